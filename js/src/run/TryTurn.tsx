import type { ComponentChildren, JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { useClient } from "../client";
import { count, measures } from "../format";
import type { Attempt, Side, TurnDetail } from "../generated";
import { useAction, useAsk, useUniqueId } from "../hooks";
import { Folded } from "../inspector/Folded";
import { Button, Markdown, Marks, Pane, Problem, Section, StatusWord } from "../parts";
import { type RunStore, useRun } from "./store";

interface Props {
  store: RunStore;
  number: number;
  onOpen: (run: string) => void;
}

/** A recorded turn of a model, beside what a live agent or model makes of it. */
export function TryTurn({ store, number, onOpen }: Props): JSX.Element {
  const status = store.nodes.value[number]?.status;
  const { data, error, reload } = useAsk("turn", { run: store.id, number }, status);
  const [chosenPrompt, setKeepPrompt] = useState<boolean>();
  const attempt = data?.attempt;
  const keepPrompt = chosenPrompt ?? attempt?.keep_prompt ?? false;
  return (
    <Pane label="Try this turn">
      <div class="oxy-line">
        <Button icon="left" label="Back" onClick={() => (store.trying.value = null)} />
        <b class="oxy-title">Try the turn of node {number}</b>
      </div>
      <Problem text={error} />
      {data && (
        <>
          {data.last && (
            <Section title={`It follows ${count(data.messages, "message")}. The last:`}>
              <div class="oxy-message">
                <span class="oxy-role">{data.last.role}</span>
                <Folded text={data.last.text} lines={3}>
                  <div class="oxy-text">{data.last.text}</div>
                </Folded>
              </div>
            </Section>
          )}
          <Chooser
            {...{ store, number, keepPrompt }}
            turn={data}
            onKeepPrompt={setKeepPrompt}
            onChange={reload}
          />
          <div class="oxy-sides oxy-replies">
            <Reply title="Recorded" side={data.recorded} />
            {attempt ? (
              <Live key={attempt.run} attempt={attempt} onChange={reload} onOpen={onOpen} />
            ) : (
              <div class="oxy-empty">The live reply will show here.</div>
            )}
          </div>
          <div class="oxy-stack" role="status">
            {attempt && <b class="oxy-text">{attempt.verdict}</b>}
            {attempt?.notes.map((note) => (
              <p class="oxy-remark">{note}</p>
            ))}
          </div>
          {data.datasets && <Keep {...{ store, number, keepPrompt }} turn={data} />}
        </>
      )}
    </Pane>
  );
}

interface TurnProps {
  store: RunStore;
  number: number;
  turn: TurnDetail;
  keepPrompt: boolean;
}

function Chooser(
  props: TurnProps & { onKeepPrompt: (keep: boolean) => void; onChange: () => void },
): JSX.Element {
  const { store, number, turn, keepPrompt, onChange } = props;
  const client = useClient();
  const { problem, attempt: act } = useAction();
  const [chosen, setChosen] = useState(turn.attempt?.name ?? store.lastTaker);
  const select = useRef<HTMLSelectElement>(null);
  useEffect(() => {
    if (store.askedToTry) select.current?.focus({ preventScroll: true });
    store.askedToTry = false;
  }, []);
  const taker = turn.takers.find(({ name }) => name === chosen) ?? turn.takers[0];
  if (!taker) return <p class="oxy-notice">{turn.why_none}</p>;
  const going = turn.attempt?.status === "running" ? turn.attempt.run : null;
  const start = (): void => {
    const { name } = taker;
    store.lastTaker = name;
    void act(() => store.change("try_turn", { number, name, keep_prompt: keepPrompt })).then(
      onChange,
    );
  };
  return (
    <div class="oxy-stack">
      <div class="oxy-line oxy-wrap">
        <select
          ref={select}
          class="oxy-field"
          aria-label="Agent or model"
          value={taker.name}
          onChange={(event) => setChosen(event.currentTarget.value)}
          onFocus={onChange /* a cell may have defined another meanwhile */}
        >
          {turn.takers.map(({ name, kind, practice }) => (
            <option value={name}>
              {name} ({practice ? "practice model" : kind === "llm" ? "model" : kind})
            </option>
          ))}
        </select>
        <Button primary icon="resume" label="Try" disabled={!!going} onClick={start} />
        {going && (
          <Button
            icon="cancelled"
            label="Stop"
            onClick={() => void act(() => client.change("cancel", { run: going }))}
          />
        )}
        {turn.has_prompt && (
          <label class="oxy-line">
            <input
              type="checkbox"
              checked={keepPrompt}
              onChange={() => props.onKeepPrompt(!keepPrompt)}
            />
            Keep the recorded system prompt, for an agent or a dataset
          </label>
        )}
      </div>
      <p class="oxy-soft">
        {taker.kind === "llm"
          ? "A model gets the recorded request, with its system prompt and its tools. "
          : "An agent has its own prompt and tools. "}
        It stops at its first reply, so the tools that it asks for do not run.
        {taker.external && " Its own code does run, with any tool that oxynb cannot see."}
        {turn.takers.every(({ kind }) => kind === "llm") &&
          " No agent is defined yet: %%oxy agent defines one."}
      </p>
      <Problem text={problem} />
    </div>
  );
}

function Live(props: {
  attempt: Attempt;
  onChange: () => void;
  onOpen: (run: string) => void;
}): JSX.Element {
  const { run, side } = props.attempt;
  const live = useRun(run);
  useEffect(props.onChange, [live.head.value?.status, live.nodes.value.length]);
  if (!side) return <div />;
  const streaming = live.nodes.value.findLast((node) => node.streamed);
  return (
    <Reply title="Live" side={side} isLive>
      {streaming && <div class="oxy-text">{streaming.streamed}</div>}
      <button type="button" class="oxy-link" onClick={() => props.onOpen(run)}>
        Open its run
      </button>
    </Reply>
  );
}

export function Reply(props: {
  title: string;
  side: Side;
  isLive?: boolean;
  /** Without its name, marks and measures. */
  plain?: boolean;
  children?: ComponentChildren;
}): JSX.Element {
  const { title, side } = props;
  const Changed = props.isLive ? "ins" : "del";
  return (
    <div class="oxy-stack" role="group" aria-label={props.plain ? title : `${title} reply`}>
      <div class="oxy-line oxy-wrap">
        <span class="oxy-label">{title}</span>
        {!props.plain && (
          <>
            <b class="oxy-title">{side.name}</b>
            {side.status !== "done" && <StatusWord status={side.status} />}
            <Marks marks={side.marks} />
            <span class="oxy-gap" />
            {side.status !== "running" && <span class="oxy-soft">{measures(side)}</span>}
          </>
        )}
      </div>
      {side.error && <div class="oxy-failure">{side.error}</div>}
      {side.html && <Markdown html={side.html} />}
      {side.calls.map((call) => (
        <div class="oxy-message">
          <b class="oxy-text oxy-code">→ {call.name}</b>
          <div class="oxy-pairs oxy-arguments">
            {call.arguments.map(({ name, text, differs }) => (
              <>
                <span class="oxy-key oxy-soft">{name}</span>
                <span class="oxy-text oxy-code">{differs ? <Changed>{text}</Changed> : text}</span>
              </>
            ))}
          </div>
        </div>
      ))}
      {props.children}
    </div>
  );
}

/** Makes the turn an item of a dataset, which expects one of the two replies. */
function Keep({ store, number, turn, keepPrompt }: TurnProps): JSX.Element {
  const list = useUniqueId();
  const { problem, attempt } = useAction();
  const [dataset, setDataset] = useState(store.lastDataset);
  const [told, setTold] = useState("");
  const add = (answered_by: string | null) => (): void => {
    store.lastDataset = dataset;
    setTold("");
    const asked = { number, dataset, answered_by, keep_prompt: keepPrompt };
    void attempt(() => store.change("add_turn", asked).then(setTold));
  };
  return (
    <Section title="Add this turn to a dataset">
      <div class="oxy-line oxy-wrap oxy-keep">
        <input
          class="oxy-field"
          aria-label="Dataset"
          list={list}
          value={dataset}
          onInput={(event) => setDataset(event.currentTarget.value)}
        />
        <datalist id={list}>
          {turn.datasets!.map((name) => (
            <option value={name} />
          ))}
        </datalist>
        <Button
          label="Expect the recorded reply"
          disabled={turn.recorded.status !== "done"}
          onClick={add(null)}
        />
        <Button
          label="Expect the live reply"
          disabled={turn.attempt?.status !== "done"}
          onClick={add(turn.attempt?.run ?? null)}
        />
        <span class="oxy-soft" role="status">
          {told}
        </span>
      </div>
      <Problem text={problem} />
    </Section>
  );
}
