// Written by scripts/typescript.py. To change it, change oxynb/views and run that.

export type Status = "running" | "paused" | "done" | "failed" | "cancelled" | "interrupted" | "denied";

export type Phase = "before" | "after" | "error" | "stand-in" | "repeat" | "approval" | "answer";

export type SampleStatus = "pending" | "annotated" | "approved" | "rejected" | "ignored";

export type Editor = TextEditor | FormEditor | MessagesEditor | ReplyEditor;

export type Option = string | number | boolean;

export type Answer = string | number | boolean | Option[] | ChosenCall | null;

export interface Results {
  accept: null;
  accept_label: AnnotatingState;
  add_turn: string;
  advice: Advice | null;
  annotate: null;
  assign: null;
  blame: null;
  blame_choices: BlameChoices;
  board: BoardData;
  branches: Branch[];
  cancel: null;
  candidate: PromptChange[];
  changes: Update;
  choose: null;
  compare: Comparison;
  contents: BankContents;
  conversation: Transcript;
  current: AnnotatingState;
  debugger: string;
  decide: AnnotatingState;
  definition: Record<string, string>;
  delete: null;
  difference: ReportChange | null;
  edit_board: unknown;
  enqueue: string;
  export: string;
  facets: Record<"names" | "tags", string[]>;
  fork: string;
  history: ChatHistory;
  make_dataset: string;
  node: NodeDetail;
  opened: null;
  order: null;
  overview: Bucket[];
  pause: null;
  pick: null;
  prefer: null;
  promote: null;
  proposal: ProposalState;
  ranking: RankingDetail;
  rating: Rating | null;
  renew: string;
  report: WholeReport;
  resume: null;
  revisit: AnnotatingState;
  roll_back: null;
  rows: RowPage;
  run_again: RepeatedTools;
  runs: RunPage;
  samples: SamplePage;
  save_verdict: null;
  say: string;
  set_breakpoint: string[];
  set_scope: null;
  set_tags: null;
  slices: [string, ReportHead][];
  stop_blame: null;
  stop_rule: null;
  tally: Tally;
  topology: TreeRow[];
  totals: Total[];
  try_turn: null;
  turn: TurnDetail;
  undo: AnnotatingState;
  version: PromptChange[];
  versions: VersionList;
  why: WhyDetail;
}

export interface TextEditor {
  type: "text" | "json";
  text: string;
  images: string[];
}

export interface FormEditor {
  type: "form";
  fields: Field[];
}

export interface MessagesEditor {
  type: "messages";
  messages: Message[];
  tools: OfferedTool[];
  schema: string | null;
}

export interface ReplyEditor {
  type: "reply";
  text: string;
  reasoning: string;
  calls: CallDraft[];
  tools: CallDraft[];
}

export interface ChosenCall {
  name: string;
  arguments: string;
}

export interface AnnotatingState {
  sample: SampleCard | null;
  counts: Record<SampleStatus, number>;
  author: string;
  done: number;
  skipped: number;
  again: boolean;
  notice: string;
  useful: boolean;
  proposal: Proposed | null;
  undone: Record<string, Answer> | null;
}

export interface Advice {
  has_test: boolean;
  busy: boolean;
  problem: string;
  proposal: Proposed | null;
  curve: CurvePoint[];
  flagged: Flagged[];
  flags: number;
}

export interface BlameChoices {
  known: string;
  models: Taker[];
  runs: OtherRun[];
  guarded: string[];
  settings: BlameSettings;
}

export interface BoardData {
  number: number;
  boards: [number, string][];
  live: boolean;
  stages: Stage[];
  lanes: Lane[];
  more_lanes: number;
}

export interface Branch {
  id: string;
  name: string;
  status: Status;
  started: number;
  input: string;
  output: string;
  calls: number;
  tokens: number;
  practice: boolean;
  fork: string;
  parent: string | null;
  better_than: string[];
}

export interface PromptChange {
  title: string;
  pieces: (["same" | "removed" | "added", string])[];
  cell: string | null;
  facts: [string, string][];
}

export interface Update {
  run: RunHead;
  nodes: NodeRow[];
  since: number;
  version: number;
  settled: boolean;
}

export interface Comparison {
  runs: [ComparedRun, ComparedRun];
  rows: ComparedRow[];
  divergence: number | null;
  cut: boolean;
  better: string | null;
  can_prefer: boolean;
}

export interface BankContents {
  location: string;
  bytes: number;
  approved: number;
  formats: string[];
  datasets: DatasetRow[];
  collections: Record<string, number>;
  rules: Record<string, string>;
}

export interface Transcript {
  lines: Line[];
  turns: Turn[];
  more: number;
}

export interface ReportChange {
  before: ReportHead;
  after: ReportHead;
  fixed: number;
  broke: number;
  verdict: string;
}

export interface ChatHistory {
  recalled: Recalled[];
  turns: ChatTurn[];
  cut: boolean;
}

export interface NodeDetail {
  number: number;
  phase: Phase | null;
  input: Editor;
  output: Editor;
  has_output: boolean;
  error: ErrorDetail | null;
  model: string | null;
  tokens: [number, number, number, number, number];
  uncounted: boolean;
  time: TimeSplit;
  notes: string[];
  prompts: string[];
  streamed: string;
  scopes: Record<string, string> | null;
  changes: string[];
}

export interface Bucket {
  name: string;
  start: number;
  width: number;
  runs: number;
  errors: number;
  seconds: number | null;
  tokens: number;
  score: number | null;
  scored: number;
  timed: number;
  uncounted: number;
}

export interface ProposalState {
  name: string;
  budget: number | null;
  spent: number;
  tokens: number;
  uncounted: number;
  running: boolean;
  candidates: CandidateRow[];
  options: OptionRow[];
  shown: number;
  accepted: number | null;
  improved: boolean;
  verdict: string;
  notes: string[];
  curve: string;
  searched: boolean;
}

export interface RankingDetail {
  name: string;
  data: string;
  headline: string;
  components: [string, number][];
  notes: string[];
  rows: VerdictRow[];
}

export interface Rating {
  seen: string;
  score: number | null;
  correction: string;
  note: string;
}

export interface WholeReport {
  name: string;
  data: string;
  scorer: string;
  score: number;
  scores: Record<string, number>;
  interval: [number, number];
  tokens: number;
  uncounted: number;
  cost: number | null;
  latency: [number, number];
  practice: boolean;
  runs: number;
  failed: number;
  raised: number;
  remarks: string[];
  confusion: Record<string, Record<string, number>> | null;
  columns: string[];
}

export interface RowPage {
  rows: ReportRow[];
  total: number;
  size: number;
  more: boolean;
}

export interface RepeatedTools {
  calls: string[];
  more: number;
}

export interface RunPage {
  runs: StoredRunRow[];
  total: number;
  capped: boolean;
  more: boolean;
  size: number;
}

export interface SamplePage {
  samples: SampleRow[];
  more: boolean;
  size: number;
}

export interface ReportHead {
  name: string;
  data: string;
  scorer: string;
  score: number;
  scores: Record<string, number>;
  interval: [number, number];
  tokens: number;
  uncounted: number;
  cost: number | null;
  latency: [number, number];
  practice: boolean;
  runs: number;
  failed: number;
  raised: number;
  remarks: string[];
}

export interface Tally {
  counts: Record<SampleStatus, number>;
  agreement: Agreement[];
}

export interface TreeRow {
  number: number;
  parent: number | null;
  name: string;
  kind: string;
  marks: string[];
  preview: string;
}

export interface Total {
  name: string;
  kind: string;
  calls: number;
  failed: number;
  seconds: number | null;
  input: number;
  output: number;
  uncounted: number;
  cost: number | null;
}

export interface TurnDetail {
  messages: number;
  last: Message | null;
  has_prompt: boolean;
  takers: Taker[];
  why_none: string;
  recorded: Side;
  attempt: Attempt | null;
  datasets: string[] | null;
}

export interface VersionList {
  name: string;
  active: number;
  defined: number;
  versions: VersionRow[];
}

export interface WhyDetail {
  verdict: VerdictDetail | null;
  error: string;
  can_save: boolean;
  saved: string;
}

export interface Field {
  name: string;
  text: string;
  json: boolean;
  options: string[] | null;
  required: boolean;
  given: boolean;
  hint: string;
  help: string;
  default: string;
}

export interface Message {
  source: number | null;
  role: string;
  text: string;
  images: string[];
  calls: string[];
}

export interface OfferedTool {
  name: string;
  description: string;
  parameters: string;
}

export interface CallDraft {
  name: string;
  arguments: string;
  id: string;
}

export interface SampleCard {
  id: string;
  run: string;
  name: string;
  status: SampleStatus;
  version: string;
  conflict: boolean;
  count: number;
  template: string;
  instructions: string;
  practice: boolean;
  is_tool: boolean;
  earlier: EarlierMessage[];
  request: string;
  images: string[];
  steps: SampleStep[];
  answers: SampleOutput[];
  answer_text: string;
  call: ChosenCall | null;
  route: string | null;
  tools: string[];
  fields: Question[];
  said: Opinion[];
}

export interface Proposed {
  sample: string;
  label: string;
  confidence: number;
}

export interface CurvePoint {
  labels: number;
  accuracy: number;
  tested: number;
  expected: number | null;
}

export interface Flagged {
  sample: string | null;
  input: string;
  label: string;
  other: string;
}

export interface Taker {
  name: string;
  kind: string;
  practice: boolean;
  external: boolean;
}

export interface OtherRun {
  id: string;
  output: string;
}

export interface BlameSettings {
  test: "known" | "contains" | "exact" | "numeric" | "judge" | "ends";
  text: string;
  llm: string | null;
  against: string | null;
  allow: string[];
  budget: number;
}

export interface Stage {
  id: string;
  goal: string;
  status: Status | "queued" | "reported";
  retries: number;
}

export interface Lane {
  name: string;
  manages: boolean;
  steps: Step[];
  more_steps: number;
  waits_for: string[];
  notes: string[];
  executors: string[];
}

export interface RunHead {
  id: string;
  name: string;
  status: Status;
  live: boolean;
  pausing: boolean;
  started: number;
  ended: number | null;
  now: number;
  tokens: number;
  uncounted: number;
  saved: number;
  practice: boolean;
  forked_from: string | null;
  paused: number[];
  held_since: Record<number, number>;
  warnings: string[];
  breakpoints: string[];
  answer: string | null;
  error: ErrorDetail | null;
  forkable: boolean;
  is_chat: boolean;
  tried: number | null;
  has_verdict: boolean;
}

export interface NodeRow {
  number: number;
  parent: number | null;
  name: string;
  kind: string;
  model: string;
  status: Status;
  phase: Phase | null;
  started: number;
  ended: number | null;
  untimed: boolean;
  opened: number;
  closed: number | null;
  tokens: number;
  marks: string[];
  preview: string;
  streamed: string;
  delays: ([reason: "waiting" | "paused", start: number, end: number])[];
}

export interface ComparedRun {
  id: string;
  name: string;
  status: Status;
  practice: boolean;
  seconds: number | null;
  tokens: number;
  uncounted: number;
}

export interface ComparedRow {
  depth: number;
  cells: (ComparedCall | null)[];
  input: [[boolean, string][], [boolean, string][]] | null;
  output: [[boolean, string][], [boolean, string][]] | null;
}

export interface DatasetRow {
  name: string;
  version: number;
  length: number;
  origin: string;
  created: number;
}

export interface Line {
  role: string;
  name: string;
  number: number | null;
  text: string;
  html: string | null;
  cut: number;
  calls: string[];
  images: string[];
}

export interface Turn {
  number: number;
  depth: number;
  speaker: string;
  listener: string;
  text: string;
  html: string | null;
}

export interface Recalled {
  mine: boolean;
  text: string;
  html: string;
}

export interface ChatTurn {
  run: string;
  text: string;
}

export interface ErrorDetail {
  type: string;
  message: string;
  traceback: string;
  where: string;
  component: string;
}

export interface TimeSplit {
  waiting: number;
  paused: number;
  working: number | null;
}

export interface CandidateRow {
  number: number;
  parent: number | null;
  score: number | null;
  spent: number;
}

export interface OptionRow {
  title: string;
  candidate: number | null;
  score: number;
  interval: [number, number];
  costs: string[];
}

export interface VerdictRow {
  run: string;
  input: string;
  components: string[];
  headline: string;
}

export interface ReportRow {
  run: string;
  input: string;
  expected: string;
  output: string;
  failed: boolean;
  scores: Record<string, number>;
  raised: string;
  reason: string;
  before: ReportRow | null;
}

export interface StoredRunRow {
  id: string;
  name: string;
  status: Status;
  started: number;
  input: string;
  output: string;
  calls: number;
  tokens: number;
  practice: boolean;
  fork: string;
  score: number | null;
  corrected: boolean;
  tags: string[];
}

export interface SampleRow {
  id: string;
  name: string;
  status: SampleStatus;
  count: number;
  assignee: string | null;
  conflict: boolean;
  input: string;
  output: string;
  said: string;
  by_model: boolean;
}

export interface Agreement {
  first: string;
  second: string;
  field: string;
  samples: number;
  share: number;
  kappa: number | null;
}

export interface Side {
  run: string;
  name: string;
  status: Status;
  marks: string[];
  seconds: number | null;
  tokens: number;
  uncounted: number;
  html: string;
  calls: AskedCall[];
  error: string;
}

export interface Attempt {
  run: string;
  name: string;
  status: Status;
  keep_prompt: boolean;
  verdict: string;
  notes: string[];
  side: Side | null;
}

export interface VersionRow {
  number: number;
  parent: number | null;
  origin: string;
  created: number;
  runs: number;
  score: number | null;
  evaluations: Record<string, number>;
}

export interface VerdictDetail {
  outcome: "searching" | "found" | "several" | "flaky" | "outdated" | "nothing" | "passes" | "stopped";
  headline: string;
  reasons: string;
  notes: string[];
  goal: string;
  spent: string;
  fork: string | null;
  calls: BlamedCall[];
  trials: TrialRow[];
}

export interface EarlierMessage {
  role: string;
  text: string;
}

export interface SampleStep {
  name: string;
  status: Status;
  given: string;
  result: string;
}

export interface SampleOutput {
  html: string;
  error: string;
}

export interface Question {
  name: string;
  kind: "rating" | "label" | "labels" | "text" | "answer" | "call" | "route" | "ab";
  question: string;
  required: boolean;
  choices: Option[];
  value: Answer;
}

export interface Opinion {
  author: string;
  by_model: boolean;
  text: string;
  answers: Record<string, Answer>;
}

export interface Step {
  id: string;
  executor: string;
  intention: string;
  status: Status | "queued";
  stage: string;
  node: number | null;
  tool: string;
  message: string;
  sender: string;
  source: string;
  changed: string;
}

export interface ComparedCall {
  name: string;
  status: Status;
  preview: string;
  marks: string[];
  seconds: number | null;
  tokens: number;
  uncounted: number;
}

export interface AskedCall {
  name: string;
  arguments: Argument[];
}

export interface BlamedCall {
  number: number;
  did: Side;
  works: Side;
}

export interface TrialRow {
  run: string;
  purpose: string;
  passed: boolean | null;
  result: string;
  simulated: boolean;
}

export interface Argument {
  name: string;
  text: string;
  differs: boolean;
}
