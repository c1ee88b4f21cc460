import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { count, duration, timeText } from "../format";
import type { NodeDetail, NodeRow, Phase } from "../generated";
import { useAsk } from "../hooks";
import {
  Button,
  Choice,
  FailureText,
  Marks,
  Problem,
  Section,
  StatusWord,
  TextArea,
} from "../parts";
import type { RunStore } from "../run/store";
import { ownName } from "../tree/layout";
import { type Draft, editOf, MODES, newDraft } from "./draft";
import { ValueEditor } from "./editors";
import { Scopes } from "./Scopes";
import { Prompts, Value } from "./Value";

const PAUSED: Record<Phase, string> = {
  before: "paused before",
  after: "paused after",
  error: "paused on error",
  "stand-in": "needs a value",
  repeat: "may run twice",
  approval: "needs approval",
  answer: "needs your reply",
};

interface Props {
  store: RunStore;
  node: NodeRow;
  onBranch: (run: string) => void;
}

/** All about one call, and the place where it is edited or forked. */
export function Inspector({ store, node, onBranch }: Props): JSX.Element {
  const { number } = node;
  const version = [node.status, node.phase, node.delays.length, node.preview, node.marks].join();
  const { data: detail, error } = useAsk("node", { run: store.id, number }, version);
  const forking = store.forking.value === number && !node.phase;
  const occasion = node.phase ?? (forking ? "fork" : null);
  const kept = store.drafts.value.get(number);
  const ready = detail && detail.phase === node.phase;
  const draft =
    occasion && ready ? (kept?.occasion === occasion ? kept : newDraft(detail, occasion)) : null;
  const body = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (kept && kept.occasion !== occasion) store.setDraft(number, null);
  }, [occasion]);
  useEffect(() => {
    if (forking && ready) body.current!.querySelector<HTMLElement>("[aria-checked=true]")?.focus();
  }, [forking, ready]);

  const replies = store.replyRequests.value;
  useEffect(() => {
    if (replies && ready && node.phase === "answer") {
      body.current!.querySelector("textarea")?.focus();
      store.replyRequests.value = 0;
    }
  }, [replies, ready]);

  const fork = async (): Promise<void> => {
    const made = await store.act("fork", { number, edit: editOf(draft!) });
    if (!made) return;
    store.prepareFork(null);
    store.setDraft(number, null);
    onBranch(made.result);
  };
  const submit = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || !draft) return;
    if (occasion === "approval") return; // the same keys in the reason's field must not approve
    event.preventDefault();
    void (forking ? fork() : store.resume("continue"));
  };

  const { forkable, name: root } = store.head.value!;
  const tryButton = node.kind === "llm" && !occasion && (
    <Button
      label="Try this turn with…"
      title="Give the conversation so far to a live agent or model (T)"
      onClick={() => store.prepareTry(number)}
    />
  );

  return (
    <div class="oxy-inspector" role="group" aria-label="Selected call" onKeyDown={submit}>
      <div class="oxy-inspector-head">
        <div class="oxy-line">
          <b class="oxy-title" title={node.name}>
            {ownName(node, store.nodes.peek()[node.parent ?? -1])}
          </b>
          <span class="oxy-soft oxy-clip">
            {node.kind} · node {node.number}
          </span>
          <span class="oxy-gap" />
          {forking ? (
            <>
              <Button label="Cancel" onClick={() => store.prepareFork(null)} />
              <Button primary icon="fork" label="Start fork" disabled={!draft} onClick={fork} />
            </>
          ) : !forkable ? (
            tryButton
          ) : (
            !node.phase && (
              <Button
                icon="fork"
                label="Fork here"
                title="Go on from this call in a new branch (F)"
                onClick={() => store.prepareFork(number)}
              />
            )
          )}
        </div>
        <div class="oxy-line oxy-wrap">
          <StatusWord status={node.status} word={node.phase ? PAUSED[node.phase] : undefined} />
          <Marks marks={node.marks} />
          <span class="oxy-soft">{detail && node.ended !== null && facts(detail)}</span>
        </div>
      </div>
      <div ref={body} class="oxy-inspector-body" role="group" aria-label="Its values" tabIndex={0}>
        <Problem text={error} />
        {forkable && tryButton && <div class="oxy-instead">{tryButton}</div>}
        {!forkable && !tryButton && !number && (
          <p class="oxy-soft oxy-instead">
            Select a model’s turn to try it with a live agent. A fork needs “{root}” itself, which
            is not defined here.
          </p>
        )}
        {detail?.notes.map((note) => (
          <p class="oxy-remark">{note}</p>
        ))}
        {detail?.error && <FailureText failure={detail.error} />}
        {forking && <RunAgain run={store.id} number={number} />}
        {draft ? (
          <Editing
            draft={draft}
            onChange={(next) => store.setDraft(number, next)}
            onSend={() => void store.resume("continue", node)}
          />
        ) : (
          detail && <Reading detail={detail} streamed={node.streamed || detail.streamed} />
        )}
        {node.phase && draft && (
          <Scopes draft={draft} onChange={(next) => store.setDraft(number, next)} />
        )}
      </div>
    </div>
  );
}

/** Before a fork: the tools with effects that it would not reuse. */
function RunAgain(props: { run: string; number: number }): JSX.Element | null {
  const { data } = useAsk("run_again", props);
  if (!data?.calls.length) return null;
  return (
    <div class="oxy-notice" role="note">
      The fork may run these tools again, as they are not reused:
      {data.calls.map((call) => (
        <div class="oxy-text oxy-code">{call}</div>
      ))}
      {data.more > 0 && `… and ${data.more.toLocaleString("en")} more`}
    </div>
  );
}

function facts({ time, tokens, uncounted, model }: NodeDetail): string {
  const [input, output, cached, , reasoning] = tokens;
  const part = (n: number, what: string): string =>
    n ? ` (${n.toLocaleString("en")} ${what})` : "";
  return [
    timeText(time.working),
    time.waiting > 0 && `waited ${duration(time.waiting)}`,
    time.paused > 0 && `paused ${duration(time.paused)}`,
    input + output > 0 &&
      `${input.toLocaleString("en")} in${part(cached, "cached")}, ` +
        `${count(output, "token")} out${part(reasoning, "reasoning")}`,
    uncounted && "tokens unknown",
    model,
  ]
    .filter(Boolean)
    .join(" · ");
}

function Reading({ detail, streamed }: { detail: NodeDetail; streamed: string }): JSX.Element {
  const input = (
    <Section title="Input">
      <Value value={detail.input} />
      <Prompts texts={detail.prompts} />
    </Section>
  );
  const output = (detail.has_output || streamed) && (
    <Section title="Output">
      <Value
        value={detail.has_output ? detail.output : { type: "text", text: streamed, images: [] }}
      />
    </Section>
  );
  return (
    <>
      {/* A model's history is long, and would push its reply out of sight. */}
      {detail.input.type === "messages" ? [output, input] : [input, output]}
      {detail.changes.length > 0 && (
        <Section title="Scope changes">
          <div class="oxy-text oxy-code">{detail.changes.join("\n")}</div>
        </Section>
      )}
    </>
  );
}

function Editing(props: {
  draft: Draft;
  onChange: (draft: Draft) => void;
  onSend: () => void;
}): JSX.Element {
  const { draft } = props;
  const { mode, occasion } = draft;
  const set = (patch: Partial<Draft>): void => props.onChange({ ...draft, ...patch });
  if (occasion === "answer" && draft.output.type === "text") {
    return (
      <>
        <Section title="Inbox">
          <Value value={draft.original.input} />
        </Section>
        <Section title="Your reply">
          <ValueEditor
            label="Your reply"
            value={draft.output}
            onChange={(output) => set({ output })}
          />
        </Section>
        <div class="oxy-line">
          <span class="oxy-gap" />
          <Button primary label="Send reply" onClick={props.onSend} />
        </div>
      </>
    );
  }
  const editsInput = mode === "Edit input" || mode === "Retry";
  return (
    <>
      {MODES[occasion].length > 1 && (
        <Choice
          label="What to do"
          options={MODES[occasion]}
          value={mode}
          onChange={(mode) => set({ mode })}
        />
      )}
      {mode.endsWith("output") && (
        <Section title="Output">
          <ValueEditor label="Output" value={draft.output} onChange={(output) => set({ output })} />
        </Section>
      )}
      {mode === "Fail" && (
        <Section title="Error">
          <TextArea
            label="Error message"
            placeholder="What went wrong?"
            value={draft.error}
            onInput={(error) => set({ error })}
          />
        </Section>
      )}
      <Section title="Input">
        {editsInput ? (
          <ValueEditor label="Input" value={draft.input} onChange={(input) => set({ input })} />
        ) : (
          <Value value={draft.original.input} open={occasion === "answer"} />
        )}
      </Section>
      {occasion === "approval" && (
        <Section title="If you reject it">
          <TextArea
            label="Reason for rejecting"
            placeholder="A reason, for its caller (optional)"
            value={draft.error}
            onInput={(error) => set({ error })}
          />
        </Section>
      )}
      {occasion === "fork" && (
        <p class="oxy-soft">
          Earlier and parallel calls are reused.{" "}
          {editsInput ? "This one runs again, edited or not. " : ""}
          What follows runs live.
        </p>
      )}
    </>
  );
}
