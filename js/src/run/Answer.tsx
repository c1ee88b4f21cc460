import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { RunHead } from "../generated";
import { useAction, useAsk } from "../hooks";
import { Button, FailureText, Markdown, Problem, TextArea } from "../parts";
import type { RunStore } from "./store";

/** The answer, or the failure, or the text that is streaming in. */
export function Result({ store, head }: { store: RunStore; head: RunHead }): JSX.Element {
  if (head.answer !== null) return <Markdown html={head.answer} />;
  if (head.error) return <FailureText failure={head.error} />;
  const streaming = head.live && store.nodes.value.findLast((node) => node.streamed);
  if (streaming) return <div class="oxy-text">{streaming.streamed}</div>;
  const going = head.status === "running" || head.status === "paused";
  return <div class="oxy-soft">{going ? "No answer yet." : `The run was ${head.status}.`}</div>;
}

export function Answer({ store, head }: { store: RunStore; head: RunHead }): JSX.Element {
  // Below a tried turn, it would be taken for one of the two replies.
  return (
    <div class="oxy-answer" hidden={store.trying.value !== null}>
      <div class="oxy-result" role="group" aria-label="The answer" tabIndex={0}>
        <Result store={store} head={head} />
      </div>
      {(head.status === "done" || head.status === "failed") && <Rating store={store} head={head} />}
    </div>
  );
}

function Rating({ store, head }: { store: RunStore; head: RunHead }): JSX.Element | null {
  const { data: said, reload } = useAsk("rating", { run: store.id });
  const [typed, setTyped] = useState<string | null>(null);
  const [saved, setSaved] = useState(false);
  const [queued, setQueued] = useState<number>();
  const { problem, attempt } = useAction();
  const why = head.forkable && (
    <Button
      label="Why?"
      title="Find the call that made this run go wrong"
      pressed={store.asksWhy.value}
      onClick={() => (store.asksWhy.value = !store.asksWhy.value)}
    />
  );
  if (!said) return said === null && why ? <div class="oxy-line oxy-rating">{why}</div> : null;
  const number = store.tree.selected.value ?? 0;
  const text = typed ?? said.correction;
  const unsaved = text.trim() !== said.correction.trim();
  // A click on Good or Bad also saves what has been typed, so that it cannot be lost.
  const save = async (score: number | null): Promise<void> => {
    const correction = unsaved ? text.trim() && text : null;
    const worked = await attempt(() =>
      store.change("annotate", { score, correction, seen: said.seen }),
    );
    setSaved(worked);
    store.ratings.value++;
    if (!unsaved) setTyped(null); // Good takes back a saved correction
    reload();
  };
  return (
    <>
      <div class="oxy-line oxy-rating">
        <Button icon="good" label="Good" pressed={said.score === 1} onClick={() => void save(1)} />
        <Button icon="bad" label="Bad" pressed={said.score === 0} onClick={() => void save(0)} />
        {why}
        <TextArea
          label="Correction"
          placeholder="What should the answer have been?"
          value={text}
          onInput={setTyped}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
            event.preventDefault();
            if (unsaved) void save(null);
          }}
        />
        <span class="oxy-soft oxy-saved" role="status">
          {saved && !unsaved && "Saved"}
        </span>
        <Button label="Save" disabled={!unsaved} onClick={() => void save(null)} />
        <Button
          label={queued === number ? "Queued" : "Queue"}
          title={`Send ${number ? store.nodes.value[number]?.name : "this run"} to the annotation queue`}
          pressed={queued === number}
          onClick={() =>
            void attempt(() => store.change("enqueue", { number }).then(() => setQueued(number)))
          }
        />
      </div>
      {said.note && <p class="oxy-soft">{said.note}</p>}
      <Problem text={problem} />
    </>
  );
}
