import { signal } from "@preact/signals";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Update } from "./generated";
import type { Incoming, Model, Replies, Request } from "./model";

const SILENT_MS = 4000;
const SLOW_CHANGE_MS = 1000;
const NEW_WAIT_MS = 3000;

interface Change {
  message: object;
  answer: Promise<unknown>;
}

/** The line to Python, shared by all the views of one widget. */
export class Client {
  /** Until Python has answered once, the static picture is shown and the widget is not. */
  readonly connected = signal(false);
  /** A request has gone unanswered: the kernel is busy with another cell, or gone. */
  readonly silent = signal(false);
  /** How many times the cell has begun to wait for a person. */
  readonly waits = signal(0);
  /** Grows when Python has drawn the saved picture anew, so what it shows has changed. */
  readonly redraws = signal(0);
  /** The changes that Python has yet to answer, by what they ask for. */
  readonly underWay = signal<ReadonlyMap<string, Change>>(new Map());
  /** Who takes the updates of each run, by its id. */
  readonly followers = new Map<string, { apply(update: Update): void }>();
  private readonly page = Math.random().toString(36).slice(2);
  private readonly waiting = new Map<
    string,
    (reply: { result?: unknown; error?: string }) => void
  >();
  private count = 0;
  private pingedAt = 0;
  private views = 0;
  private wasDrawn = false;

  constructor(readonly model: Model) {
    model.on("msg:custom", (message) => this.hear(message));
    this.greet();
  }

  ask<R extends Request>(request: R, parameters: object = {}): Promise<Replies[R]> {
    return this.exchange({ id: this.newId(), request, arguments: parameters }, SILENT_MS);
  }

  /**
   * Ask for something that must happen once. Asked again before it is answered, it goes under the
   * same id, and Python answers that without doing it again.
   */
  change<R extends Request>(request: R, parameters: object = {}): Promise<Replies[R]> {
    const what = JSON.stringify([request, parameters]);
    const earlier = this.underWay.peek().get(what);
    if (earlier) {
      this.send(earlier.message);
      return earlier.answer as Promise<Replies[R]>;
    }
    const message = { id: this.newId(), request, arguments: parameters, changes: true };
    const answer = this.exchange<Replies[R]>(message, SLOW_CHANGE_MS).finally(() => {
      this.underWay.value = new Map([...this.underWay.peek()].filter(([key]) => key !== what));
    });
    this.underWay.value = new Map(this.underWay.peek()).set(what, { message, answer });
    return answer;
  }

  private newId(): string {
    return `${this.page}-${this.count++}`;
  }

  private exchange<T>(
    message: Record<string, unknown> & { id: string },
    patience: number,
  ): Promise<T> {
    const timer = setTimeout(() => (this.silent.value = true), patience);
    return new Promise((resolve, reject) => {
      this.waiting.set(message.id, ({ result, error }) => {
        clearTimeout(timer);
        this.silent.value = false;
        this.connected.value = true;
        if (error === undefined) resolve(result as T);
        else reject(new Error(error));
      });
      this.send(message);
    });
  }

  /** Count a view in, and return the function that counts it out. */
  attach(): () => void {
    this.views++;
    this.wasDrawn = true;
    this.greet();
    return () => void this.views--;
  }

  private greet(): void {
    // Without this, anywidget can draw no view, so a paused cell must not wait for one.
    if (!this.wasDrawn && !("any" in AbortSignal)) return;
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
    } else if ("update" in message)
      this.followers.get(message.update.run.id)?.apply(message.update);
    else if ("picture" in message) this.redraws.value = message.picture;
    else if ("id" in message) {
      this.waiting.get(message.id)?.(message);
      this.waiting.delete(message.id);
    }
  }
}

export const ClientContext = createContext<Client>(null!);
export const useClient = (): Client => useContext(ClientContext);
