import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { count } from "../format";
import type { NodeRow, RunHead } from "../generated";
import { Button } from "../parts";
import type { RunStore } from "./store";

const FRAME_MS = 450;
const MOST_LISTED = 6;
const HINT = "Click a call to see it. The dot at its left sets a breakpoint.";
const ASKS: Record<string, string> = {
  approval: "will not run unless you approve. You can edit it first.",
  repeat: "may have had its effect already. Run it again, or supply its output.",
  answer: "waits for you to play the model: answer, or call a tool.",
};

/** A node as it stood at that moment of the run, or null if it had not begun. */
export function asAt(node: NodeRow, tick: number | null): NodeRow | null {
  if (tick === null || (node.closed !== null && node.closed <= tick)) return node;
  return node.opened > tick ? null : { ...node, status: "running", preview: "" };
}

/** Below the graph: the calls that wait, or the scrubber of a run that has ended. */
export function Footer(props: { store: RunStore; head: RunHead; hint?: string }): JSX.Element {
  const { store, head, hint = HINT } = props;
  return (
    <div class="oxy-bar oxy-footer">
      {head.paused.length > 0 ? (
        <Pauses store={store} paused={head.paused} />
      ) : head.live ? (
        <span class="oxy-soft">{hint}</span>
      ) : (
        <Scrubber store={store} />
      )}
    </div>
  );
}

function Pauses({ store, paused }: { store: RunStore; paused: number[] }): JSX.Element {
  const nodes = store.nodes.value;
  const asks = (number: number): string | undefined =>
    nodes[number]?.phase === "answer" && nodes[number].kind !== "llm"
      ? "has a message for you. Write a reply, then send it."
      : ASKS[nodes[number]?.phase ?? ""];
  if (paused.length === 1) {
    const number = paused[0]!;
    return (
      <span class="oxy-soft">
        <button type="button" class="oxy-link oxy-inline" onClick={() => store.tree.select(number)}>
          <b>{nodes[number]?.name}</b>
        </button>{" "}
        {asks(number) ?? "is paused. Change what you like, then go on."}
      </span>
    );
  }
  return (
    <>
      <span class="oxy-soft">{count(paused.length, "call")} paused</span>
      {paused.slice(0, MOST_LISTED).map((number) => (
        <Button
          label={`${nodes[number]?.name} (${number})`}
          pressed={store.current?.number === number}
          onClick={() => store.tree.select(number)}
        />
      ))}
      <span class="oxy-gap" />
      {!paused.some(asks) && <Button label="Resume all" onClick={() => void store.resumeAll()} />}
    </>
  );
}

function Scrubber({ store }: { store: RunStore }): JSX.Element {
  const nodes = store.nodes.value;
  const moments = useMemo(
    () =>
      nodes
        .flatMap((node) => [
          { tick: node.opened, node, what: "starts" },
          ...(node.closed === null ? [] : [{ tick: node.closed, node, what: "ends" }]),
        ])
        .sort((a, b) => a.tick - b.tick),
    [nodes],
  );
  const last = moments.length - 1;
  const tick = store.scrubbed.value;
  const at = tick === null ? last : moments.findIndex((moment) => moment.tick === tick);
  const [playing, setPlaying] = useState(false);
  const go = (index: number): void => {
    const moment = moments[index];
    store.scrubbed.value = moment && index < last ? moment.tick : null;
    if (moment) store.tree.select(moment.node.number);
  };
  useEffect(() => {
    if (!playing || at >= last) return setPlaying(false);
    const timer = setTimeout(() => go(at + 1), FRAME_MS);
    return () => clearTimeout(timer);
  }, [playing, at]);
  const words = tick === null ? "the end" : `${moments[at]?.node.name} ${moments[at]?.what}`;
  return (
    <>
      <Button
        iconOnly
        icon={playing ? "paused" : "resume"}
        label={playing ? "Halt the replay" : "Replay"}
        onClick={() => {
          if (!playing && at >= last) go(0);
          setPlaying(!playing);
        }}
      />
      <input
        type="range"
        aria-label="Moment in the run"
        aria-valuetext={words}
        min={0}
        max={last}
        value={at}
        onInput={(event) => go(event.currentTarget.valueAsNumber)}
      />
      <span class="oxy-soft oxy-moment">{words}</span>
    </>
  );
}
