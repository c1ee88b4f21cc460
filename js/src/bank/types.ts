import type { Listed, Status } from "../types";

export type Filters = Partial<
  Record<"name" | "status" | "tag" | "since" | "until" | "text" | "session", string>
> &
  Partial<Record<"min_score" | "max_score", number>>;

export type StoredRun = Listed & { score: number | null; corrected: boolean; tags: string[] };

export const SAMPLE_STATUSES = ["pending", "annotated", "approved", "rejected", "ignored"] as const;
export type SampleStatus = (typeof SAMPLE_STATUSES)[number];
export type Counts = Record<SampleStatus, number>;

export type Option = string | number | boolean;
export interface CallDraft {
  name: string;
  arguments: string;
}
export type Answer = Option | Option[] | CallDraft | null;
/** By the field's name. */
export type Answers = Record<string, Answer>;

export interface Field {
  name: string;
  kind: "rating" | "label" | "labels" | "text" | "answer" | "call" | "route" | "ab";
  question: string;
  required: boolean;
  choices: Option[];
  value: Answer;
}

export interface Sample {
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
  isTool: boolean;
  earlier: { role: string; text: string }[];
  request: string;
  images: string[];
  steps: { name: string; status: Status; given: string; result: string }[];
  answers: { html: string; error: string }[];
  answerText: string;
  call: CallDraft | null;
  route: string | null;
  tools: string[];
  fields: Field[];
  said: { author: string; byModel: boolean; text: string; answers: Answers }[];
}

export interface DeskState {
  sample: Sample | null;
  counts: Counts;
  author: string;
  done: number;
  skipped: number;
  again: boolean;
  notice: string;
  /** After an undo: what the form held when it was saved. */
  undone?: Answers | null;
}
