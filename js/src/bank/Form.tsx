import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import { classes } from "../format";
import { useUniqueId } from "../hooks";
import { Select } from "../listing";
import { Button, Marks, TextArea } from "../parts";
import type { Answer, CallDraft, Field, Option, Sample } from "./types";

const MOST_BUTTONS = 10; // one for each digit

const hasButtons = (field: Field): boolean =>
  field.choices.length > 0 && field.choices.length <= MOST_BUTTONS;
const isEmpty = (value: Answer | undefined): boolean => value == null || value === "";
const wording = (option: Option): string =>
  option === true ? "Yes" : option === false ? "No" : String(option);

/** A rating's key is its own number. Other choices are numbered from 1. */
const keyOf = (option: Option, index: number): string =>
  String((typeof option === "number" ? option : index + 1) % 10);

/** The letter that moves to a field in which one types. */
const letterOf = (field: Field): string =>
  field.kind === "text" ? "T" : field.kind === "answer" || field.kind === "call" ? "C" : "L";

export type FormState = ReturnType<typeof useForm>;

/** Its state changes in place, so that a key can act on what the key before it did. */
export function useForm(sample: Sample | null, turn: number) {
  const redraw = useState(0)[1];
  return useMemo(() => {
    const fields = sample?.fields ?? [];
    const values = new Map(fields.map((field) => [field, field.value]));
    const keyed = fields.filter(hasButtons);
    let at = 0;
    const answers = () =>
      Object.fromEntries(fields.map((field) => [field.name, values.get(field)]));
    const untouched = JSON.stringify(answers());
    const form = {
      answers,
      get: (field: Field) => values.get(field),
      set(field: Field, value: Answer): void {
        values.set(field, value);
        redraw((count) => count + 1);
      },
      /** The field that the digits fill. */
      active: () => keyed[at],
      advance(): void {
        at = (at + 1) % (keyed.length || 1);
        redraw((count) => count + 1);
      },
      isChanged: () => JSON.stringify(answers()) !== untouched,
      isComplete: () =>
        fields.every((field) => !field.required || !isEmpty(values.get(field))) &&
        fields.some((field) => !isEmpty(values.get(field))),
      /** Gives whether that was the last choice to make. */
      pick(field: Field, option: Option): boolean {
        at = keyed.indexOf(field);
        if (field.kind === "labels") {
          const had = (values.get(field) ?? []) as Option[];
          form.set(
            field,
            had.includes(option) ? had.filter((each) => each !== option) : [...had, option],
          );
          return false;
        }
        form.set(field, option);
        const isLast = at === keyed.length - 1;
        if (!isLast) form.advance();
        return isLast && form.isComplete();
      },
      press(key: string): boolean {
        const field = keyed[at];
        const option = field?.choices.find((each, index) => keyOf(each, index) === key);
        return option !== undefined && form.pick(field!, option);
      },
    };
    return form;
  }, [sample?.id, turn]);
}

interface Props {
  sample: Sample;
  form: FormState;
  onDone: () => void;
}

export function Form({ sample, form, onDone }: Props): JSX.Element {
  const fields = useMemo(() => sample.fields, [form]); // the ones that the form's state knows
  const typed = fields.filter((field) => !hasButtons(field));
  return (
    <div class="oxy-questions oxy-stack">
      {sample.instructions && <p class="oxy-soft oxy-text">{sample.instructions}</p>}
      {fields.map((field) => {
        const letter = letterOf(field);
        const hasLetter = typed.find((each) => letterOf(each) === letter) === field;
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
            {hasButtons(field) ? (
              <Options field={field} sample={sample} form={form} onDone={onDone} />
            ) : (
              <Typed field={field} sample={sample} form={form} />
            )}
          </div>
        );
      })}
      {sample.said.map(({ author, byModel, text }) => (
        <p class="oxy-remark">
          <b>{author}</b> <Marks marks={byModel ? ["model-labelled"] : []} /> {text}
        </p>
      ))}
    </div>
  );
}

function Options({ field, sample, form, onDone }: Props & { field: Field }): JSX.Element {
  const chosen = [form.get(field)].flat();
  return (
    <div class="oxy-line oxy-wrap oxy-options">
      {field.choices.map((option, index) => (
        <Button
          label={
            wording(option) + (field.kind === "route" && option === sample.route ? " (taken)" : "")
          }
          hint={typeof option === "number" ? undefined : keyOf(option, index)}
          pressed={chosen.includes(option)}
          onClick={() => form.pick(field, option) && onDone()}
        />
      ))}
      {typeof field.choices[0] === "number" && (
        <span class="oxy-soft">{field.choices.at(-1)} is best</span>
      )}
    </div>
  );
}

function Typed({ field, sample, form }: Omit<Props, "onDone"> & { field: Field }): JSX.Element {
  const list = useUniqueId();
  const value = form.get(field);
  if (field.kind === "call") {
    const call = (value ??
      sample.call ?? { name: sample.tools[0] ?? "", arguments: "{}" }) as CallDraft;
    return (
      <>
        <Select
          label="Tool"
          value={call.name}
          options={sample.tools}
          onChange={(name) => form.set(field, { ...call, name })}
        />
        <TextArea
          code
          label="Arguments"
          value={call.arguments}
          onInput={(text) => form.set(field, { ...call, arguments: text })}
        />
      </>
    );
  }
  if (field.kind === "text" || field.kind === "answer") {
    return (
      <>
        <TextArea
          label={field.question}
          value={String(value ?? "")}
          onInput={(text) => form.set(field, text)}
        />
        {field.kind === "answer" && !value && sample.answerText.length > 40 && (
          <button type="button" class="oxy-link" onClick={() => form.set(field, sample.answerText)}>
            Start from its answer
          </button>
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
        placeholder={field.kind === "labels" ? "Several, with commas" : (sample.route ?? "")}
        defaultValue={[value ?? []].flat().join(", ")}
        onInput={({ currentTarget: { value } }) =>
          form.set(
            field,
            field.kind === "labels" ? value.split(",").filter((each) => each.trim()) : value,
          )
        }
      />
      <datalist id={list}>
        {field.choices.map((option) => (
          <option value={String(option)} />
        ))}
      </datalist>
    </>
  );
}
