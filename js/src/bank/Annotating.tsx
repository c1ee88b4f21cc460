import { useSignal } from "@preact/signals";
import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { useClient } from "../client";
import { EmbeddedDebugger } from "../embedded";
import { count } from "../format";
import type { AnnotatingState, SampleStatus } from "../generated";
import { useAction } from "../hooks";
import { Button, Problem } from "../parts";
import { Context } from "./Context";
import { Form } from "./Form";
import { FormState, type Next } from "./formState";
import { Learning, Proposal, useAdvice } from "./Learning";
import { useReadiness } from "./readiness";

const RENEW_MS = 60_000; // a sample is held for five minutes

type Action = Parameters<typeof Button>[0];

interface Props {
  reviewing: boolean;
  version: number;
  onReview: () => void;
  onExport: () => void;
}

/** One sample at a time, driven from the keyboard. */
export function Annotating({ reviewing, version, onReview, onExport }: Props): JSX.Element {
  const client = useClient();
  const [{ state, form }, setShown] = useState<{ state?: AnnotatingState; form?: FormState }>({});
  const [showsRun, setShowsRun] = useState(false);
  const [notice, setNotice] = useState("");
  const { problem, attempt } = useAction();
  const root = useRef<HTMLDivElement>(null);
  const busy = useSignal(false);
  const keys = useReadiness();
  const sample = form?.sample;
  const advice = useAdvice(state);
  const proposal =
    [state?.proposal, advice?.proposal].find((each) => each && each.sample === sample?.id) ?? null;

  const show = (state: AnnotatingState): void => {
    const { sample, author, undone } = state;
    // A reviewer judges the annotation as it is now, so a draft of another version is set aside.
    const key = ["oxy-draft", author, sample?.id, reviewing && sample?.version].join();
    setShown({ state, form: sample ? new FormState(sample, key, undone) : undefined });
    setNotice(state.notice);
    keys.shown();
  };
  const load = (): Promise<void> => client.ask("current", { reviewing }).then(show);
  useEffect(() => void attempt(load), [version]);
  useEffect(() => {
    const renew = (): void => {
      if (root.current?.matches(":focus-within") && !busy.peek())
        void client.ask("renew").then(setNotice, () => {});
    };
    const timer = setInterval(renew, RENEW_MS);
    return () => clearInterval(timer);
  }, []);

  const act = (
    request: "decide" | "accept_label" | "undo" | "revisit",
    more: object = {},
    onSaved?: () => void,
  ): void => {
    if (busy.peek()) return;
    busy.value = true;
    keys.hold();
    root.current!.focus({ preventScroll: true });
    void attempt(async () => {
      const next = await client.change(request, { reviewing, ...more });
      onSaved?.();
      setShowsRun(false);
      show(next);
    }).then(async (worked) => {
      // The sample may have changed meanwhile. What was typed comes back as its draft.
      if (!worked) await load().catch(keys.shown);
      busy.value = false;
    });
  };
  const decide = (status: SampleStatus | null, saves = false): void => {
    if (!form) return;
    const more = { sample: form.sample.id, seen: saves ? form.seen : form.sample.version, status };
    act("decide", { ...more, fields: saves ? form.answers() : null }, () => saves && form.forget());
  };
  const save = (): void => (reviewing ? decide("approved", form?.isChanged()) : decide(null, true));
  const accept = (): void => {
    if (!form || !proposal) return;
    act("accept_label", { sample: proposal.sample, seen: form.seen, label: proposal.label }, () =>
      form.forget(),
    );
  };
  const reloadAfter = (request: "order" | "choose", parameters: object): void => {
    if (busy.peek()) return;
    root.current!.focus({ preventScroll: true });
    void attempt(() => client.ask(request, parameters).then(load));
  };
  const goTo = (letter: string): boolean => {
    const question = root.current!.querySelector(`[data-key="${CSS.escape(letter)}"]`);
    const field = (): HTMLElement | null => question?.querySelector("textarea, input") ?? null;
    if (field()) field()!.focus();
    else {
      question?.querySelector("button")?.click(); // a call has no field until it is corrected
      setTimeout(() => field()?.focus());
    }
    return !!question;
  };
  const afterPick = (next: Next): void => {
    if (next === "save" && !reviewing) save();
    if (next === "correct")
      root.current!.querySelector<HTMLElement>('[data-key="C"] textarea')?.focus();
  };

  const isJudged = !!sample?.version;
  const actions: Action[] = [
    reviewing
      ? {
          label: "Approve",
          hint: "A",
          primary: true,
          onClick: save,
          disabled: !isJudged && !form?.isChanged(),
        }
      : { label: "Save", hint: "Enter", primary: true, onClick: save },
    ...(reviewing
      ? [
          { label: "Reject", hint: "R", onClick: () => decide("rejected"), disabled: !isJudged },
          {
            label: "Requeue",
            hint: "Q",
            title: "Put it back in the queue, to be annotated",
            onClick: () => decide("pending"),
          },
        ]
      : []),
    { label: "Next", hint: "N", title: "Skip it for now", onClick: () => decide(null) },
    {
      label: "Ignore",
      hint: "I",
      title: "Take it out of the queue",
      onClick: () => decide("ignored"),
    },
    { label: "Graph", hint: "G", pressed: showsRun, onClick: () => setShowsRun(!showsRun) },
  ].map((action: Action) => ({ ...action, disabled: action.disabled || !sample }));
  const undo: Action = {
    label: "Undo",
    hint: "U",
    disabled: !state?.done,
    onClick: () => act("undo"),
  };

  const onKeyDown = (event: KeyboardEvent): void => {
    const target = event.target as HTMLElement;
    if (event.isComposing || event.altKey || (event.repeat && !target.matches("input, textarea")))
      return;
    if (target.matches("input, textarea, select")) {
      if (event.key !== "Escape" && (event.key !== "Enter" || event.shiftKey)) return;
      root.current!.focus({ preventScroll: true });
      if (event.key === "Enter" && form?.isComplete()) save();
    } else if (event.ctrlKey || event.metaKey || (event.key.length > 1 && event.key !== "Enter"))
      return;
    else if (event.key === "Enter" && target.matches("button, summary, a"))
      return; // it presses that button
    else if (!keys.isReady()) keys.missed();
    else if (event.key === "Enter") {
      if (form?.isComplete()) save();
      else form?.advance();
    } else if (/^\d$/.test(event.key)) afterPick(form?.press(event.key) ?? "stay");
    else {
      const key = event.key.toUpperCase();
      const accepting: Action = { label: "Accept", hint: "A", onClick: accept };
      const offered = [...actions, undo, ...(proposal ? [accepting] : [])];
      const action = offered.find((each) => each.hint === key && !each.disabled);
      if (!action && !goTo(key)) return;
      // Beside a form that is half filled in, such a letter is more likely part of a word.
      if (action && (action.primary || !form?.isChanged())) action.onClick();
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
        class="oxy-annotating"
        ref={root}
        tabIndex={0}
        role="group"
        aria-label={reviewing ? "Review by keyboard" : "Annotate by keyboard"}
        data-sample={sample?.id}
        data-ready={keys.isReady()}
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
          {!reviewing && !state.again && (
            <Button
              label="Most useful first"
              title="Order the queue by what a label would teach, and propose labels"
              pressed={state.useful}
              onClick={() => reloadAfter("order", { useful: !state.useful })}
            />
          )}
          <span class="oxy-gap" />
          {keys.isTyping && <span class="oxy-facts">Keys work again when you stop typing ·</span>}
          <span class="oxy-soft oxy-unfocused">Click here to use the keys ·</span>
          <span class="oxy-soft oxy-clip">as {state.author}</span>
        </div>
        {form ? (
          <div class="oxy-sample" key={form.sample.id}>
            <Context sample={form.sample} />
            <Form form={form} locked={busy.value} onPick={afterPick}>
              {state.useful && form.sample.status === "pending" && (
                <Proposal proposal={proposal} busy={advice?.busy ?? true} onAccept={accept} />
              )}
            </Form>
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
        {notice && (
          <p class="oxy-notice" role="note">
            {notice}
          </p>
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
      {state.useful && advice && (
        <Learning advice={advice} onOpen={(id) => reloadAfter("choose", { sample: id })} />
      )}
      {showsRun && sample && <EmbeddedDebugger run={sample.run} />}
    </>
  );
}

function whyEmpty(
  { counts, skipped, again }: AnnotatingState,
  reviewing: boolean,
  left: number,
): string {
  if (skipped) return `You skipped ${count(skipped, "sample")}, and there is no other for you.`;
  if (again) return "No sample is left that others have annotated and you have not.";
  if (left)
    return `The other ${count(left, "sample")}: open elsewhere, or assigned to someone else.`;
  if (reviewing) return "Nothing waits for review.";
  if (Object.values(counts).some(Boolean)) return "Nothing is left to annotate.";
  return "The queue is empty. Press Queue under a run, or run %oxy collect --past.";
}
