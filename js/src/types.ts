// The data that Python sends. oxynb/views/rows.py and editors.py are the other half.

export type Status =
  "running" | "paused" | "done" | "failed" | "cancelled" | "interrupted" | "denied";
export type Phase = "before" | "after" | "error" | "stand-in" | "repeat" | "approval" | "answer";

/** Anything that is drawn as a card in a tree. */
export interface Item {
  number: number;
  parent: number | null;
  name: string;
  kind: string;
  marks: string[];
  preview: string;
  status?: Status;
  streamed?: string;
}

export interface NodeRow extends Item {
  status: Status;
  phase: Phase | null;
  started: number;
  ended: number | null;
  opened: number;
  closed: number | null;
  tokens: number;
  streamed: string;
  delays: [reason: "waiting" | "paused", start: number, end: number][];
}

export interface Failure {
  type: string;
  message: string;
  traceback: string;
  where: string;
  component: string;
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
  saved: number;
  practice: boolean;
  forkedFrom: string | null;
  paused: number[];
  /** By node: when it, or a call that it waits for, was paused. */
  heldSince: Record<number, number>;
  warnings: string[];
  breakpoints: string[];
  answer: string | null;
  error: Failure | null;
}

export interface Update {
  run: RunHead;
  nodes: NodeRow[];
  since: number;
  version: number;
  /** Whether the run's last change is in this version. Its head tells of the end before that. */
  settled: boolean;
}

export interface Field {
  name: string;
  text: string;
  json: boolean;
  options: string[] | null;
  required: boolean;
  /** Whether an empty text is meant as a value, and not as leaving the argument out. */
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

export interface CallDraft {
  name: string;
  arguments: string;
  id: string;
}

export interface OfferedTool {
  name: string;
  description: string;
  parameters: string;
}

export type TextEditor = { type: "text" | "json"; text: string; images?: string[] };
export type FormEditor = { type: "form"; fields: Field[] };
export type MessagesEditor = {
  type: "messages";
  messages: Message[];
  tools: OfferedTool[];
  schema: string | null;
};
export type ReplyEditor = {
  type: "reply";
  text: string;
  reasoning: string;
  calls: CallDraft[];
  tools: CallDraft[];
};
export type Editor = TextEditor | FormEditor | MessagesEditor | ReplyEditor;

export interface Detail {
  number: number;
  phase: Phase | null;
  input: Editor;
  output: Editor;
  hasOutput: boolean;
  error: Failure | null;
  model: string | null;
  tokens: [input: number, output: number, cached: number, kept: number, reasoning: number];
  time: { working: number; waiting: number; paused: number };
  notes: string[];
  prompts: string[];
  streamed: string;
  scopes: Record<string, string> | null;
  changes: string[];
}

export interface Listed {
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
}

export type View = { key: string } & (
  | { mode: "run"; run: string }
  | { mode: "bank" }
  | { mode: "topology" }
  | { mode: "chat"; name: string; session: string }
  | { mode: "compare"; left: string; right: string }
);

/** The part of anywidget's model that is used here. */
export interface Model {
  get(name: "view"): View;
  send(message: object): void;
  on(event: "msg:custom", listener: (message: Incoming) => void): void;
}

export type Incoming =
  | { update: Update }
  | { ping: true }
  | { picture: number }
  | { id: string; result?: unknown; error?: string };
