import { batch, signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { type Client, useClient } from "../client";
import type { NodeRow, RunHead, Update } from "../generated";
import { type Draft, editOf } from "../inspector/draft";
import type { Replies, Request } from "../model";
import { TreeState } from "../tree/state";

const POLL_MS = 1000;

/** One run as the page knows it. */
export class RunStore {
  readonly head = signal<RunHead | null>(null);
  readonly nodes = signal<NodeRow[]>([]);
  readonly tree = new TreeState(this.nodes);
  readonly version = signal(0);
  /** Edits that have not been sent yet, by node. */
  readonly drafts = signal<ReadonlyMap<number, Draft>>(new Map());
  /** The node whose fork is being prepared. */
  readonly forking = signal<number | null>(null);
  /** The model's node whose turn is being tried, in the place of the views. */
  readonly trying = signal<number | null>(null);
  /** Whether the Why? panel is open, and the calls that its verdict names. */
  readonly asksWhy = signal(false);
  readonly blamed = signal<number[]>([]);
  showsEvidence = false;
  /** Counts the ratings that were saved here, each of which may say what is expected. */
  readonly ratings = signal(0);
  /** Where the scrubber stands on the run's logical clock; null at the end. */
  readonly scrubbed = signal<number | null>(null);
  readonly problem = signal("");
  /** Counts the times that a person asked to be taken to the reply box. */
  readonly replyRequests = signal(0);
  /** Sends what is written in the board's form, if anything is. Resolves to whether it worked. */
  unsaved: (() => Promise<boolean>) | undefined;
  /** Whether it had ended when the page first saw it, and is one long conversation. */
  isChat = false;
  /** Whether a person has just asked to try a turn, and so wants the focus there. */
  askedToTry = false;
  /** What they chose for the last turn, to offer for the next. */
  lastTaker = "";
  lastDataset = "turns";
  private readonly undrawn: Update[] = [];
  private heardVersion = 0;
  private heardAt = 0;
  private refreshing = false;
  private settled = true;

  /** All the views of a run in one widget share its store. */
  static of(client: Client, run: string): RunStore {
    if (!client.followers.has(run)) client.followers.set(run, new RunStore(client, run));
    return client.followers.get(run) as RunStore;
  }

  private constructor(
    private readonly client: Client,
    readonly id: string,
  ) {}

  /** Keep up with the run until the returned function is called. */
  watch(): () => void {
    void this.refresh();
    // Some front ends drop what the kernel sends from a thread, so silence means asking.
    const timer = setInterval(() => {
      const status = this.head.peek()?.status;
      const going = status === "running" || status === "paused";
      if ((going || !this.settled) && Date.now() - this.heardAt > POLL_MS) void this.refresh();
    }, POLL_MS / 2);
    return () => clearInterval(timer);
  }

  async refresh(): Promise<void> {
    if (this.refreshing) return;
    this.refreshing = true;
    try {
      const update = await this.ask("changes", { since: this.heardVersion });
      this.refreshing = false;
      this.apply(update);
    } catch (error) {
      this.refreshing = false;
      this.problem.value = (error as Error).message;
    }
  }

  apply(update: Update): void {
    if (update.since > this.heardVersion) return void this.refresh(); // one went missing
    if (update.version < this.heardVersion) return;
    this.heardAt = Date.now();
    this.heardVersion = update.version;
    this.settled = update.settled;
    const isFirst = this.undrawn.push(update) === 1;
    if (update.run.status !== this.head.peek()?.status) this.draw();
    else if (isFirst) this.afterAFrame(() => this.draw());
  }

  /** A hidden tab has no frames, so there a timer stands in. */
  private afterAFrame(work: () => void): void {
    const timer = setTimeout(work, POLL_MS);
    requestAnimationFrame(() => (clearTimeout(timer), setTimeout(work)));
  }

  /** All that has arrived, at once, so that a slow page skips updates and never falls behind. */
  private draw(): void {
    const updates = this.undrawn.splice(0);
    const latest = updates.at(-1);
    if (!latest) return;
    batch(() => {
      const changed = updates.flatMap((update) => update.nodes);
      if (changed.length) {
        const nodes = this.nodes.peek().slice();
        for (const node of changed) nodes[node.number] = node;
        this.nodes.value = nodes;
      }
      const before = this.head.peek();
      if (!before) this.begin(updates[0]!.run);
      this.head.value = latest.run;
      this.version.value = latest.version;
      if (before && before.status !== latest.run.status) this.problem.value = "";
      this.attendTo(latest.run, before);
    });
  }

  private begin({ is_chat, tried, has_verdict }: RunHead): void {
    if (has_verdict) this.asksWhy.value = true;
    this.isChat = is_chat;
    this.trying.value = tried;
    if (tried !== null) this.tree.select(tried);
  }

  /** Select the call that needs a person: one that has paused, or where the failure began. */
  private attendTo(run: RunHead, before: RunHead | null): void {
    const { selected } = this.tree;
    const changed = run.paused.join() !== before?.paused.join();
    if (changed && run.paused.length && !run.paused.includes(selected.peek() ?? -1)) {
      this.tree.select(run.paused[0]!);
    } else if (run.error && !before?.error) {
      const failed = (node: NodeRow): boolean =>
        node.name === run.error!.component && ["failed", "denied"].includes(node.status);
      this.tree.select(this.nodes.peek().findLast(failed)?.number ?? 0);
    } else if (selected.peek() === null && this.nodes.peek().length) selected.value = 0;
  }

  ask<R extends Request>(request: R, parameters: object = {}): Promise<Replies[R]> {
    return this.client.ask(request, { run: this.id, ...parameters });
  }

  change<R extends Request>(request: R, parameters: object = {}): Promise<Replies[R]> {
    return this.client.change(request, { run: this.id, ...parameters });
  }

  /** Make a request for its effect, and show why if it is refused. */
  async act<R extends Request>(
    request: R,
    parameters: object = {},
  ): Promise<{ result: Replies[R] } | undefined> {
    try {
      const result = await this.change(request, parameters);
      this.problem.value = "";
      void this.refresh();
      return { result };
    } catch (error) {
      this.problem.value = (error as Error).message;
      return undefined;
    }
  }

  setDraft(number: number, draft: Draft | null): void {
    const drafts = new Map(this.drafts.peek());
    if (draft) drafts.set(number, draft);
    else drafts.delete(number);
    this.drafts.value = drafts;
  }

  /** The paused call that the controls act on. */
  get current(): NodeRow | undefined {
    const paused = this.head.value?.paused ?? [];
    const selected = this.tree.selected.value ?? -1;
    return this.nodes.value[paused.includes(selected) ? selected : (paused[0] ?? -1)];
  }

  /** Whether going on means running the call again. */
  retries(node: NodeRow): boolean {
    const mode = this.drafts.value.get(node.number)?.mode;
    return mode ? mode === "Retry" : node.phase === "error";
  }

  /** Whether going on runs a tool that may have had its effect already. */
  repeats(node: NodeRow): boolean {
    return node.phase === "repeat" && this.drafts.value.get(node.number)?.mode !== "Supply output";
  }

  private async saveForm(): Promise<boolean> {
    const worked = await this.unsaved!();
    if (worked) this.unsaved = undefined;
    return worked;
  }

  /** Let a paused call go on, with its edits. Resolves to whether they were accepted. */
  async resume(how: "continue" | "into" | "over" | "out", node = this.current): Promise<boolean> {
    if (!node || (this.unsaved && !(await this.saveForm()))) return false;
    const { number } = node;
    const draft = this.drafts.value.get(number);
    for (const [scope, text] of Object.entries(draft?.scopes ?? {})) {
      if (text === draft!.original.scopes?.[scope]) continue;
      if (!(await this.act("set_scope", { number, scope, text }))) return false;
    }
    const edit = draft ? editOf(draft) : {};
    const done = await this.act("resume", {
      number,
      how: this.retries(node) ? "retry" : how,
      edit,
    });
    if (done && this.drafts.peek().get(number) === draft) this.setDraft(number, null);
    return !!done;
  }

  async resumeAll(): Promise<void> {
    const { paused, breakpoints } = this.head.value!;
    if (this.unsaved && !(await this.saveForm())) return;
    if (!breakpoints.length && !this.drafts.value.size)
      return void (await this.act("resume", { number: null, how: "continue", edit: {} }));
    // Each by its number, so that a call which meets a breakpoint meanwhile is not swept along.
    for (const number of paused) {
      if (!(await this.resume("continue", this.nodes.value[number])))
        return this.tree.select(number);
    }
  }

  reject(number: number): Promise<unknown> {
    const error = this.drafts.value.get(number)?.error ?? "";
    return this.act("resume", { number, how: "reject", edit: { error } });
  }

  toggleBreakpoint(spec: string): Promise<unknown> {
    return this.act("set_breakpoint", { spec, on: !this.head.peek()?.breakpoints.includes(spec) });
  }

  prepareFork(number: number | null): void {
    if (number !== null) this.tree.select(number);
    this.forking.value = number;
    this.problem.value = "";
  }

  blame(numbers: number[]): void {
    this.blamed.value = numbers;
    if (numbers.length) this.tree.select(numbers[0]!);
  }

  /** The node with the mark that a verdict gives it. */
  marked<T extends NodeRow | null>(node: T): T {
    const isBlamed = node && this.blamed.value.includes(node.number);
    return isBlamed ? { ...node, marks: ["blamed", ...node.marks] } : node;
  }

  prepareTry(number: number): void {
    this.tree.select(number);
    this.askedToTry = true;
    this.trying.value = number;
  }
}

export function useRun(run: string): RunStore {
  const store = RunStore.of(useClient(), run);
  useEffect(() => store.watch(), [store]);
  return store;
}
