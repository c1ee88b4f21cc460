// The messages between a widget and oxynb/notebook/widget.py.

import type { Results, Update } from "./generated";

/** What each request gives. The widget itself answers for its picture, and its service the rest. */
export type Replies = Results & { picture: Record<string, string> | null };
export type Request = keyof Replies;

export type View = { key: string; hasPicture: boolean } & (
  | { mode: "run"; run: string; why?: boolean }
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
