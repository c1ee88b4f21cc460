import type { ComponentChildren, JSX } from "preact";
import { classes } from "../format";
import type { ChosenCall, Option, Question } from "../generated";
import { useUniqueId } from "../hooks";
import { Select } from "../listing";
import { Button, Marks, TextArea } from "../parts";
import { type FormState, hasButtons, isCorrection, keyOf, type Next } from "./formState";

const wording = (option: Option): string =>
  option === true ? "Yes" : option === false ? "No" : String(option);

/** The letter that moves to a field in which one types. */
const letterOf = (field: Question): string =>
  field.kind === "text" ? "T" : isCorrection(field) ? "C" : "L";

interface Props {
  form: FormState;
  onPick: (next: Next) => void;
}

interface FieldProps extends Props {
  field: Question;
}

export function Form(props: Props & { locked: boolean; children: ComponentChildren }): JSX.Element {
  const { form, locked, onPick } = props;
  const { sample } = form;
  const typed = sample.fields.filter((field) => !hasButtons(field));
  return (
    <div class="oxy-questions">
      <fieldset class="oxy-stack" disabled={locked}>
        {props.children}
        {sample.instructions && <p class="oxy-soft oxy-text">{sample.instructions}</p>}
        {sample.conflict && (
          <p class="oxy-notice">These annotations differ. The form holds the last of them.</p>
        )}
        {sample.conflict && <Said form={form} />}
        {sample.fields.map((field) => {
          const letter = letterOf(field);
          const hasLetter = typed.find((each) => letterOf(each) === letter) === field;
          const Control = hasButtons(field) ? Options : field.kind === "call" ? Call : Typed;
          return (
            <div
              class={classes("oxy-question", form.active() === field && "oxy-active")}
              role="group"
              aria-label={field.question}
              data-key={hasLetter ? letter : undefined}
            >
              <div class="oxy-line">
                <span class="oxy-text">{field.question}</span>
                {hasLetter && <kbd aria-hidden="true">{letter}</kbd>}
              </div>
              <Control field={field} form={form} onPick={onPick} />
            </div>
          );
        })}
        {!sample.conflict && <Said form={form} />}
      </fieldset>
    </div>
  );
}

const Link = (props: { text: string; label?: string; onClick: () => void }): JSX.Element => (
  <button type="button" class="oxy-link" aria-label={props.label} onClick={props.onClick}>
    {props.text}
  </button>
);

const Said = ({ form }: { form: FormState }): JSX.Element => (
  <>
    {form.sample.said.map(({ author, by_model, text, answers }) => (
      <div class="oxy-remark">
        <b>{author}</b> <Marks marks={by_model ? ["model-labelled"] : []} /> {text}
        {form.sample.said.length > 1 && (
          <Link text="Use this" label={`Use ${author}’s`} onClick={() => form.fill(answers)} />
        )}
      </div>
    ))}
  </>
);

function Options({ field, form, onPick }: FieldProps): JSX.Element {
  const value = form.get(field);
  const isTaken = (option: Option): boolean =>
    field.kind === "route" && option === form.sample.route;
  const click = (option: Option): void =>
    option === value && !field.required ? form.set(field, null) : onPick(form.pick(field, option));
  return (
    <div class="oxy-line oxy-wrap oxy-answers">
      {field.choices.map((option, index) => (
        <Button
          label={wording(option) + (isTaken(option) ? " (taken)" : "")}
          hint={typeof option === "number" ? undefined : keyOf(option, index)}
          pressed={[value].flat().includes(option)}
          onClick={() => click(option)}
        />
      ))}
      {typeof field.choices[0] === "number" && (
        <span class="oxy-soft">{field.choices.at(-1)} is best</span>
      )}
    </div>
  );
}

/** It shows a call only once there is a correction, since all that it shows is saved. */
function Call({ field, form }: FieldProps): JSX.Element {
  const { call: made, tools } = form.sample;
  const call = form.get(field) as ChosenCall | null;
  if (!call) {
    const first = made ?? { name: tools[0] ?? "", arguments: "{}" };
    return <Link text="Correct the call" onClick={() => form.set(field, first)} />;
  }
  const set = (part: Partial<ChosenCall>): void =>
    form.set(field, { ...(form.get(field) as ChosenCall), ...part });
  return (
    <>
      <Select label="Tool" value={call.name} options={tools} onChange={(name) => set({ name })} />
      <TextArea
        code
        label="Arguments"
        value={call.arguments}
        onInput={(text) => set({ arguments: text })}
      />
      <Link text="Remove the correction" onClick={() => form.set(field, null)} />
    </>
  );
}

function Typed({ field, form }: FieldProps): JSX.Element {
  const list = useUniqueId();
  const { answer_text, route } = form.sample;
  const text = [form.get(field) ?? []].flat().join(", ");
  if (field.kind === "text" || field.kind === "answer") {
    return (
      <>
        <TextArea label={field.question} value={text} onInput={(now) => form.set(field, now)} />
        {field.kind === "answer" && !text && answer_text.length > 40 && (
          <Link text="Start from its answer" onClick={() => form.set(field, answer_text)} />
        )}
      </>
    );
  }
  return (
    <>
      <input
        class="oxy-field"
        list={list}
        aria-label={field.question}
        placeholder={field.kind === "labels" ? "Several, with commas" : (route ?? "")}
        value={text}
        onInput={(event) => form.set(field, event.currentTarget.value)}
      />
      <datalist id={list}>
        {field.choices.map((option) => (
          <option value={String(option)} />
        ))}
      </datalist>
    </>
  );
}
