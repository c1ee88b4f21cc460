import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useClient } from "../client";
import { EmbeddedDebugger } from "../embedded";
import { count } from "../format";
import { useAction } from "../hooks";
import { Button, Problem } from "../parts";
import { Context } from "./Context";
import { Form, useForm } from "./Form";
import type { DeskState, SampleStatus } from "./types";

const RENEW_MS = 60_000; // a sample is held for five minutes

interface Props {
  reviewing: boolean;
  version: number;
  onReview: () => void;
  onExport: () => void;
}

/** One sample at a time, driven from the keyboard. */
export function Desk({ reviewing, version, onReview, onExport }: Props): JSX.Element {
  const client = useClient();
  const [state, setState] = useState<DeskState>();
  const [turn, setTurn] = useState(0);
  const [showsRun, setShowsRun] = useState(false);
  const { problem, attempt } = useAction();
  const root = useRef<HTMLDivElement>(null);
  const busy = useRef(false);
  const sample = state?.sample ?? null;
  const form = useForm(sample, turn);

  const load = () => attempt(() => client.ask<DeskState>("current", { reviewing }).then(setState));
  useEffect(() => void load(), [version]);
  useEffect(() => {
    const renew = (): unknown => root.current?.matches(":focus-within") && !busy.current && load();
    const timer = setInterval(renew, RENEW_MS);
    return () => clearInterval(timer);
  }, []);
  // A key that comes before the next sample is on show was not meant for it.
  useLayoutEffect(() => void (busy.current = false), [turn]);

  const act = (request: string, more: object = {}): void => {
    if (busy.current) return;
    busy.current = true;
    root.current!.focus({ preventScroll: true });
    void attempt(async () => {
      setState(await client.change<DeskState>(request, { reviewing, ...more }));
      setTurn((turn) => turn + 1);
      setShowsRun(false);
    }).then((worked) => (busy.current &&= worked));
  };
  const decide = (status: SampleStatus | null, fields: object | null = null): void => {
    if (sample) act("decide", { sample: sample.id, status, fields });
  };
  const save = (): void =>
    reviewing
      ? decide("approved", form.isChanged() ? form.answers() : null)
      : decide(null, form.answers());
  const actions = [
    {
      label: reviewing ? "Approve" : "Save",
      hint: reviewing ? "A" : "Enter",
      primary: true,
      onClick: save,
    },
    ...(reviewing ? [{ label: "Reject", hint: "R", onClick: () => decide("rejected") }] : []),
    { label: "Next", hint: "N", title: "Skip it for now", onClick: () => decide(null) },
    {
      label: "Ignore",
      hint: "I",
      title: "Take it out of the queue",
      onClick: () => decide("ignored"),
    },
    { label: "Graph", hint: "G", pressed: showsRun, onClick: () => setShowsRun(!showsRun) },
  ].map((action) => ({ ...action, disabled: !sample }));
  const undo = { label: "Undo", hint: "U", disabled: !state?.done, onClick: () => act("undo") };

  const onKeyDown = (event: KeyboardEvent): void => {
    const target = event.target as HTMLElement;
    if (event.isComposing || event.altKey || (event.repeat && !target.matches("input, textarea")))
      return;
    if (target.matches("input, textarea, select")) {
      if (event.key !== "Escape" && (event.key !== "Enter" || event.shiftKey)) return;
      root.current!.focus({ preventScroll: true });
      if (event.key === "Enter" && form.isComplete()) save();
    } else if (event.ctrlKey || event.metaKey) return;
    else if (event.key === "Enter") {
      if (target !== root.current) return; // it presses the button that has the focus
      if (form.isComplete()) save();
      else form.advance();
    } else if (/^\d$/.test(event.key)) {
      if (!busy.current && form.press(event.key) && !reviewing) save();
    } else {
      const key = event.key.toUpperCase();
      const action = [...actions, undo].find((each) => each.hint === key && !each.disabled);
      const field = root.current!.querySelector<HTMLElement>(
        `[data-key="${CSS.escape(key)}"] :is(textarea, input)`,
      );
      if (!action && !field) return;
      if (action) action.onClick();
      else field!.focus();
    }
    event.preventDefault();
  };

  if (!state) return <Problem text={problem} />;
  const { counts } = state;
  const left = reviewing ? counts.annotated : counts.pending;
  const all = Object.values(counts).reduce((sum, each) => sum + each);
  const finished = reviewing ? counts.approved + counts.rejected : all - left;
  return (
    <>
      <div
        class="oxy-desk"
        ref={root}
        tabIndex={0}
        role="group"
        aria-label={reviewing ? "Review by keyboard" : "Annotate by keyboard"}
        data-sample={sample?.id}
        onKeyDown={onKeyDown}
      >
        <div class="oxy-bar">
          {!state.again && (
            <progress aria-label="Progress" value={finished} max={finished + left || 1} />
          )}
          <span class="oxy-facts" role="status">
            {state.again
              ? count(state.done, "second opinion")
              : `${finished} of ${finished + left} ${reviewing ? "reviewed" : "done"}`}
          </span>
          <span class="oxy-gap" />
          <span class="oxy-soft oxy-unfocused">Click here to use the keys ·</span>
          <span class="oxy-soft oxy-clip">as {state.author}</span>
        </div>
        {sample ? (
          <div class="oxy-sample" key={`${sample.id} ${turn}`}>
            <Context sample={sample} />
            <Form sample={sample} form={form} onDone={() => reviewing || save()} />
          </div>
        ) : (
          <div class="oxy-empty oxy-stack oxy-finished">
            <p>{whyEmpty(state, reviewing, left)}</p>
            <span class="oxy-line">
              {state.skipped > 0 && (
                <Button label="Go back to the skipped" onClick={() => act("revisit")} />
              )}
              {!reviewing && counts.annotated > 0 && (
                <Button label={`Review ${counts.annotated}`} onClick={onReview} />
              )}
              {counts.approved > 0 && (
                <Button label={`Export ${counts.approved} approved`} onClick={onExport} />
              )}
            </span>
          </div>
        )}
        <Problem text={problem} />
        <div class="oxy-bar oxy-foot">
          {actions.map((action) => (
            <Button {...action} />
          ))}
          <span class="oxy-gap" />
          <Button {...undo} />
        </div>
      </div>
      {showsRun && sample && <EmbeddedDebugger run={sample.run} />}
    </>
  );
}

function whyEmpty({ counts, skipped, again }: DeskState, reviewing: boolean, left: number): string {
  if (skipped) return `You skipped ${count(skipped, "sample")}, and there is no other for you.`;
  if (again) return "No sample is left that others have annotated and you have not.";
  if (left)
    return `The other ${count(left, "sample")}: open elsewhere, or assigned to someone else.`;
  if (reviewing) return "Nothing waits for review.";
  if (Object.values(counts).some(Boolean)) return "Nothing is left to annotate.";
  return "The queue is empty. Press Queue under a run, or run %oxy collect --past.";
}
