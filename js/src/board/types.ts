// What oxynb/views/board.py sends.

import type { Status } from "../types";

export interface Step {
  id: string;
  executor: string;
  intention: string;
  status: Status | "queued";
  stage: string;
  node: number | null;
  tool: string;
  /** If it deals with a message: the kind, who sent it, and the id of the step that did. */
  message: string;
  sender: string;
  source: string;
  /** What a person did to it in the queue. */
  changed: "" | "added" | "edited" | "moved";
}

export interface Lane {
  name: string;
  manages: boolean;
  steps: Step[];
  moreSteps: number;
  waitsFor: string[];
  notes: string[];
  executors: string[];
}

export interface Stage {
  id: string;
  goal?: string;
  status?: Status | "queued" | "reported";
  retries?: number;
}

export interface BoardData {
  number: number;
  boards: [number: number, name: string][];
  live: boolean;
  stages: Stage[];
  lanes: Lane[];
  moreLanes: number;
}

/** What is being written beside the board: a message, a new step, or a change to a queued one. */
export interface Form {
  what: "send" | "insert" | "edit";
  agent: string;
  step?: string;
}
