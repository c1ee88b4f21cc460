// The debugger on a page of its own, with no kernel. oxynb/share/page.py writes that page.

import { render } from "preact";
import { Client, ClientContext } from "./client";
import { Debugger } from "./run/Debugger";
import "./styles/offline.css";
import type { Incoming, Model } from "./model";

type Answers = Record<string, unknown>;

/** Each entry is a plain value, or holds the indexes of earlier entries. */
function unpack(table: unknown[]): Answers {
  const values: unknown[] = [];
  for (const entry of table) {
    if (Array.isArray(entry)) values.push(entry.map((index: number) => values[index]));
    else if (entry === null || typeof entry !== "object") values.push(entry);
    else values.push(Object.fromEntries(Object.entries(entry).map(([k, i]) => [k, values[i]])));
  }
  return values.at(-1) as Answers;
}

/** Stands in for the kernel. */
function recorded(run: string, answers: Answers): Model {
  let hear: (message: Incoming) => void;
  return {
    get: () => ({ key: run, hasPicture: false, mode: "run", run }),
    on: (_, listener) => (hear = listener),
    send(message: { id?: string; request?: string; arguments?: { number?: number } }): void {
      const { id, request } = message;
      if (!id || !request) return;
      const number = message.arguments?.number ?? null;
      const key = number === null ? request : `${request} ${number}`;
      hear(
        key in answers ? { id, result: answers[key] } : { id, error: "This page is read-only." },
      );
    },
  };
}

/** The keys that set a breakpoint, begin a fork and try a turn. */
function ignoreEditingKeys(event: KeyboardEvent): void {
  const inTree = (event.target as Element).closest("[role=tree], .oxy-dialogue");
  if (inTree && ["b", "f", "t"].includes(event.key)) event.stopPropagation();
}

const main = document.querySelector("main")!;
const run = main.dataset.run!;
const answers = unpack(
  JSON.parse(document.querySelector("[type='application/json']")!.textContent),
);
main.replaceChildren();
main.addEventListener("keydown", ignoreEditingKeys, { capture: true });
render(
  <ClientContext.Provider value={new Client(recorded(run, answers))}>
    <Debugger run={run} />
  </ClientContext.Provider>,
  main,
);
