import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Board } from "../board/Board";
import { classes } from "../format";
import type { NodeRow } from "../generated";
import { Inspector } from "../inspector/Inspector";
import { Button, Choice, Icon, Problem } from "../parts";
import { Canvas } from "../tree/Canvas";
import { Search, Zoom } from "../tree/TreeTools";
import { Answer } from "./Answer";
import { Branches } from "./Branches";
import { Breakpoints } from "./Breakpoints";
import { asAt, Footer } from "./Footer";
import { Header } from "./Header";
import { Conversation, Totals } from "./Reports";
import { type RunStore, useRun } from "./store";
import { Timeline } from "./Timeline";
import { TryTurn } from "./TryTurn";
import { Why } from "./Why";

const TABS = ["Board", "Graph", "Timeline", "Conversation", "Totals", "Branches"] as const;
const LIVE_BOARD_ROWS = 10;
const BOARD_HINT = "Click a step to see it. Pause the run to change the queues.";

/** A run, and from there any branch of it. */
export function Debugger({
  run,
  why,
  onOpen,
}: {
  run: string;
  /** Whether to begin with the Why? panel open. */
  why?: boolean;
  onOpen?: (run: string) => void;
}): JSX.Element {
  const [wanted, setWanted] = useState(run);
  const [chosenTab, setTab] = useState<(typeof TABS)[number]>();
  const [editsBreakpoints, setEditsBreakpoints] = useState(false);
  // The last run stays until the next has loaded, so that the page does not jump.
  const [previous, setPrevious] = useState<RunStore>();
  const next = useRun(wanted);
  const store = next.head.value || !previous ? next : previous;
  const head = store.head.value;
  const nodes = store.nodes.value;
  const steps = nodes.filter((node) => node.kind === "step");
  const tabs = TABS.slice(steps.length ? 0 : 1);
  // A run of a team, or of a step agent, opens on its board.
  const home = steps[0] && steps[0].number <= 2 ? "Board" : store.isChat ? "Conversation" : "Graph";
  const tab = chosenTab && tabs.includes(chosenTab) ? chosenTab : home;
  const needsPerson = !!head?.paused.length;
  useEffect(() => {
    if (needsPerson && (tab === "Totals" || tab === "Branches")) setTab(undefined);
    if (needsPerson) store.trying.value = null;
  }, [needsPerson]);
  // A cell may have defined its component since.
  useEffect(() => {
    if (head && !head.forkable) void store.refresh();
  }, [store.tree.selected.value]);
  useEffect(() => {
    if (why) next.asksWhy.value = true;
  }, []);
  // The run that a tried turn or a trial is from, while that is open.
  const [origin, setOrigin] = useState<RunStore>();
  if (!head) return <Problem text={store.problem.value} />;

  const open = (id: string): void => {
    setPrevious(store);
    setWanted(id);
    onOpen?.(id);
    setTab(tab === "Graph" ? tab : undefined);
  };
  const show = (id: string, from?: RunStore): void => {
    setPrevious(store);
    setWanted(id);
    setOrigin(from);
    setTab(undefined);
  };
  const { tree } = store;
  const trying = store.trying.value;
  const selected = nodes[tree.selected.value ?? 0];
  const points = head.breakpoints.length;
  const view = trying === null ? tab : null;
  const isTree = view === "Graph" || view === "Timeline";
  // The view grows to fit the graph only once that has stopped growing.
  const rows = head.live ? 0 : nodes.length - new Set(nodes.map((node) => node.parent)).size + 1;
  const boardRows = head.live ? LIVE_BOARD_ROWS : 2 + steps.length / 2;
  const room = { "--rows": tab === "Board" ? boardRows : tab === "Conversation" ? 2 * rows : rows };
  const shortcuts = {
    b: (node: NodeRow) => void (head.forkable && store.toggleBreakpoint(node.name)),
    f: (node: NodeRow) => void (head.forkable && store.prepareFork(node.number)),
    t: (node: NodeRow) =>
      void (node.kind === "llm" && !node.phase && store.prepareTry(node.number)),
  };
  const handles = (node: NodeRow): JSX.Element => (
    <>
      <span
        class={classes("oxy-handle oxy-dot", head.breakpoints.includes(node.name) && "oxy-on")}
        title={`Breakpoint on ${node.name} (B)`}
        onClick={(event) => (event.stopPropagation(), shortcuts.b(node))}
      />
      <span class="oxy-handle oxy-fork" title="Fork here (F)" onClick={() => shortcuts.f(node)}>
        <Icon name="fork" />
      </span>
    </>
  );

  const inspector = selected && (
    <Inspector key={selected.number} store={store} node={selected} onBranch={open} />
  );

  return (
    <div class="oxy-debugger">
      <Header store={store} head={head} onBranch={open} />
      {origin && (
        <div class="oxy-bar">
          <Button
            icon="left"
            label={origin.trying.value === null ? "The verdict" : "The recorded turn"}
            onClick={() => (show(origin.id), onOpen?.(origin.id))}
          />
        </div>
      )}
      <div class="oxy-bar oxy-toolbar">
        <Choice
          tabs
          label="View"
          options={tabs}
          value={tab}
          onChange={(next) => {
            store.trying.value = null;
            setTab(next);
          }}
        />
        <span class="oxy-gap" />
        {isTree && <Search state={tree} />}
        {view === "Graph" && <Zoom state={tree} live={head.live} />}
        {head.forkable && (
          <button
            type="button"
            class="oxy-button"
            title="Breakpoints"
            aria-label={`Breakpoints${points ? ` ${points}` : ""}`}
            aria-pressed={editsBreakpoints}
            onClick={() => setEditsBreakpoints(!editsBreakpoints)}
          >
            <Icon name="breakpoint" />
            <span class="oxy-roomy">Breakpoints </span>
            {points || ""}
          </button>
        )}
      </div>
      {editsBreakpoints && <Breakpoints store={store} head={head} />}
      {head.warnings.map((warning) => (
        <p class="oxy-notice">{warning}</p>
      ))}
      <Problem text={store.problem.value || next.problem.value} />
      <div class="oxy-main" role="tabpanel" aria-label={tab} key={store.id} style={room}>
        {trying !== null && (
          <TryTurn store={store} number={trying} onOpen={(id) => show(id, store)} />
        )}
        {view === "Board" && <Board store={store} head={head} inspector={inspector} />}
        {view === "Graph" && (
          <Canvas
            state={tree}
            label="Call graph"
            shown={(node) => store.marked(asAt(node, store.scrubbed.value))}
            newest={head.live && !needsPerson ? nodes.length - 1 : undefined}
            shortcuts={shortcuts}
            extras={head.forkable ? handles : undefined}
          />
        )}
        {view === "Timeline" && <Timeline store={store} head={head} shortcuts={shortcuts} />}
        {view === "Conversation" && <Conversation store={store} shortcuts={shortcuts} />}
        {view === "Totals" && <Totals store={store} />}
        {view === "Branches" && <Branches head={head} onOpen={open} />}
        {(isTree || view === "Conversation") && inspector}
      </div>
      {(isTree || (view === "Board" && head.live)) && (
        <Footer store={store} head={head} hint={isTree ? undefined : BOARD_HINT} />
      )}
      <Answer key={`answer-${store.id}`} store={store} head={head} />
      {store.asksWhy.value && trying === null && (
        <Why key={`why-${store.id}`} store={store} onOpen={(id) => show(id, store)} />
      )}
    </div>
  );
}
