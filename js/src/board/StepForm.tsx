import { activeElement } from "../focus";
import type { JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Lane } from "../generated";
import { Button, Section, TextArea } from "../parts";
import type { RunStore } from "../run/store";

/** What is being written beside the board: a message, a new step, or a change to a queued one. */
export interface Form {
  what: "send" | "insert" | "edit";
  agent: string;
  step?: string;
}

interface Props {
  form: Form;
  lane: Lane;
  editable: boolean;
  store: RunStore;
  /** Resolves to nothing if the edit was refused. */
  act: (what: string, details: object) => Promise<unknown>;
  onClose: () => void;
}

const WORDS = {
  send: ["Message to", "Send message"],
  insert: ["Next step of", "Add step"],
  edit: ["Queued step of", "Save"],
} as const;

export function StepForm({ form, lane, editable, store, act, onClose }: Props): JSX.Element {
  const { what, agent, step } = form;
  const queue = lane.steps.filter(({ status }) => status === "queued");
  const index = queue.findIndex(({ id }) => id === step);
  const [original] = useState(queue[index]);
  const [executor, setExecutor] = useState(original?.executor ?? lane.executors[0] ?? "");
  const [text, setText] = useState(original?.intention ?? "");
  const root = useRef<HTMLDivElement>(null);
  const [opener] = useState(activeElement);
  // At once, or the first keys of a quick typist would be lost.
  useLayoutEffect(
    () => root.current!.querySelector("textarea")!.focus({ preventScroll: true }),
    [],
  );
  const locked = what !== "send" && !editable;
  const label = what === "send" ? "Message" : "Intention";

  const close = (): void => {
    opener?.focus({ preventScroll: true });
    onClose();
  };
  const finish = async (what: string, details: object): Promise<boolean> => {
    const worked = !!(await act(what, details));
    if (worked) close();
    return worked;
  };
  // Only what was changed is sent, since the text on show may have had a secret masked.
  const changed = (now: string, before?: string): string | null => (now === before ? null : now);
  const details = {
    send: { agent, text },
    insert: { agent, executor, intention: text },
    edit: {
      step,
      executor: changed(executor, original?.executor),
      intention: changed(text, original?.intention),
    },
  };
  const submit = (): void => void finish(what, details[what]);
  const isEdited =
    text !== (original?.intention ?? "") || (!!original && executor !== original.executor);
  useLayoutEffect(() => {
    store.unsaved = isEdited ? () => finish(what, details[what]) : undefined;
    return () => void (store.unsaved = undefined);
  });
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Escape") close();
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit();
  };
  const mover = (label: string, to: number): JSX.Element => (
    <Button
      label={label}
      disabled={locked || index < 0 || !queue[to]}
      onClick={() => void act("move", { step, index: to })}
    />
  );

  return (
    <div ref={root} class="oxy-inspector" role="group" aria-label="Edit" onKeyDown={onKeyDown}>
      <div class="oxy-inspector-head">
        <div class="oxy-title">
          {WORDS[what][0]} <b>{agent}</b>
        </div>
      </div>
      <div class="oxy-inspector-body">
        {what !== "send" && (
          <Section title="Skill or tool">
            <select
              class="oxy-field"
              aria-label="Skill or tool"
              value={executor}
              onChange={(event) => setExecutor(event.currentTarget.value)}
            >
              {[...new Set([original?.executor ?? executor, ...lane.executors])].map((name) => (
                <option>{name}</option>
              ))}
            </select>
          </Section>
        )}
        <Section title={label}>
          <TextArea label={label} value={text} onInput={setText} />
        </Section>
        {what === "edit" && (
          <div class="oxy-line oxy-wrap">
            {mover("Earlier", index - 1)}
            {mover("Later", index + 1)}
            <Button
              icon="failed"
              label="Delete"
              disabled={locked}
              onClick={() => void finish("delete", { step })}
            />
          </div>
        )}
        <div class="oxy-line">
          <span class="oxy-soft oxy-gap">{locked && "Pause the run to change a queue."}</span>
          <Button label="Cancel" onClick={close} />
          <Button primary label={WORDS[what][1]} disabled={locked} onClick={submit} />
        </div>
      </div>
    </div>
  );
}
