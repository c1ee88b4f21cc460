import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { count, shortId, timeText, tokensText } from "../format";
import type { NodeRow, RunHead } from "../generated";
import { Button, Marks, StatusWord } from "../parts";
import type { RunStore } from "./store";

const ARMING_MS = 500;

interface Props {
  store: RunStore;
  head: RunHead;
  onBranch: (run: string) => void;
}

export function Header({ store, head, onBranch }: Props): JSX.Element {
  const nodes = store.nodes.value;
  const pauses = nodes[0]?.delays.filter(([reason]) => reason === "paused") ?? [];
  const paused = pauses.reduce((sum, [, start, end]) => sum + end - start, 0);
  const facts = [
    count(nodes.length, "call"),
    head.ended !== null && timeText(nodes[0]?.untimed ? null : head.ended - head.started - paused),
    head.tokens + head.uncounted > 0 && tokensText(head),
    head.saved > 0 && `${count(head.saved, "token")} saved`,
  ];
  const carryOn = async (): Promise<void> => {
    const made = await store.act("fork", { number: null, edit: {} });
    if (made) onBranch(made.result);
  };
  return (
    <div class="oxy-bar oxy-header">
      <span role="status">
        <StatusWord status={head.status} word={head.pausing ? "pausing" : undefined} />
      </span>
      <b class="oxy-title" title={`Run ${head.id}`}>
        {head.name}
      </b>
      <Marks marks={head.practice ? ["practice"] : []} />
      {head.forked_from && <span class="oxy-mark">fork of {shortId(head.forked_from)}</span>}
      <span class="oxy-soft oxy-facts">{facts.filter(Boolean).join(" · ")}</span>
      <span class="oxy-gap" />
      {head.live ? (
        <Controls store={store} head={head} />
      ) : (
        <>
          {head.forkable && ["failed", "cancelled", "interrupted"].includes(head.status) && (
            <Button
              icon="resume"
              label="Carry on"
              title="Run again only what did not finish well"
              onClick={carryOn}
            />
          )}
          <code class="oxy-soft" title="The run's id">
            {shortId(head.id)}
          </code>
        </>
      )}
    </div>
  );
}

function wayOn(store: RunStore, node: NodeRow): string {
  if (node.phase === "answer") return "Send";
  if (store.repeats(node)) return "Run again";
  return store.retries(node) ? "Retry" : "Resume";
}

function Controls({ store, head }: { store: RunStore; head: RunHead }): JSX.Element {
  const node = store.current;
  const fails = node && store.drafts.value.get(node.number)?.mode === "Fail";
  const stop = <Button icon="cancelled" label="Stop" onClick={() => void store.act("cancel")} />;
  if (node?.phase === "approval") {
    return (
      <span class="oxy-line" key={`approval-${node.number}`}>
        <Approval store={store} number={node.number} />
        {stop}
      </span>
    );
  }
  return (
    <span class="oxy-line">
      <span class="oxy-main-control">
        {node ? (
          <Button
            primary
            icon="resume"
            label={wayOn(store, node)}
            title="Go on, with any edit (Ctrl+Enter in a field)"
            onClick={() => void store.resume("continue")}
          />
        ) : (
          <Button
            icon="paused"
            label="Pause"
            disabled={head.pausing}
            onClick={() => void store.act("pause")}
          />
        )}
      </span>
      <span class="oxy-group">
        {(["into", "over", "out"] as const).map((how) => (
          <Button
            iconOnly
            icon={how}
            label={`Step ${how}`}
            disabled={!node || store.retries(node) || store.repeats(node) || fails}
            onClick={() => void store.resume(how)}
          />
        ))}
      </span>
      {stop}
    </span>
  );
}

function Approval({ store, number }: { store: RunStore; number: number }): JSX.Element {
  // The second half of a double click must not approve the next call unseen.
  const [armed, setArmed] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setArmed(true), ARMING_MS);
    return () => clearTimeout(timer);
  }, []);
  return (
    <>
      <Button icon="denied" label="Reject" onClick={() => void store.reject(number)} />
      <Button
        primary
        icon="done"
        label="Approve"
        disabled={!armed || store.tree.selected.value !== number}
        onClick={() => void store.resume("continue")}
      />
    </>
  );
}
