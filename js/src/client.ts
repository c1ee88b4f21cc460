import { signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { RunStore } from "./run/store";
import type { Incoming, Model } from "./types";

const SILENT_MS = 4000;
const NEW_WAIT_MS = 3000;

/** The line to Python, shared by all the views of one widget. */
export class Client {
  /** Until Python has answered once, the static picture is shown and the widget is not. */
  readonly connected = signal(false);
  /** A request has gone unanswered: the kernel is busy with another cell, or gone. */
  readonly silent = signal(false);
  /** How many times the cell has begun to wait for a person. */
  readonly waits = signal(0);
  private readonly page = Math.random().toString(36).slice(2);
  private readonly waiting = new Map<
    string,
    (reply: { result?: unknown; error?: string }) => void
  >();
  private readonly stores = new Map<string, RunStore>();
  private count = 0;
  private pingedAt = 0;
  private views = 0;
  private wasDrawn = false;

  constructor(readonly model: Model) {
    model.on("msg:custom", (message) => this.hear(message));
    this.greet();
  }

  ask<T>(request: string, parameters: object = {}): Promise<T> {
    const id = `${this.page}-${this.count++}`;
    const timer = setTimeout(() => (this.silent.value = true), SILENT_MS);
    return new Promise((resolve, reject) => {
      this.waiting.set(id, ({ result, error }) => {
        clearTimeout(timer);
        this.silent.value = false;
        this.connected.value = true;
        if (error === undefined) resolve(result as T);
        else reject(new Error(error));
      });
      this.send({ id, request, arguments: parameters });
    });
  }

  store(run: string): RunStore {
    let store = this.stores.get(run);
    if (!store) this.stores.set(run, (store = new RunStore(this, run)));
    return store;
  }

  /** Count a view in, and return the function that counts it out. */
  attach(): () => void {
    this.views++;
    this.wasDrawn = true;
    this.greet();
    return () => void this.views--;
  }

  private greet(): void {
    this.send({ page: this.page, views: this.views, wasDrawn: this.wasDrawn });
  }

  private send(message: object): void {
    try {
      this.model.send(message);
    } catch {
      this.silent.value = true; // the kernel has been restarted
    }
  }

  private hear(message: Incoming): void {
    if ("ping" in message) {
      this.greet();
      // Pings come only while a cell waits at a pause, so a first one is the start of a wait.
      if (Date.now() - this.pingedAt > NEW_WAIT_MS) this.waits.value++;
      this.pingedAt = Date.now();
    } else if ("update" in message) this.stores.get(message.update.run.id)?.apply(message.update);
    else {
      this.waiting.get(message.id)?.(message);
      this.waiting.delete(message.id);
    }
  }
}

export const ClientContext = createContext<Client>(null!);
export const useClient = (): Client => useContext(ClientContext);
