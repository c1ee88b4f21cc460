// What an annotator has filled in. The screen and the save both read it, and nothing else holds it.

import { signal } from "@preact/signals";
import type { Answer, Option, Question, SampleCard } from "../generated";

const MOST_BUTTONS = 10; // one for each digit

export const hasButtons = (field: Question): boolean =>
  field.choices.length > 0 && field.choices.length <= MOST_BUTTONS;
export const isCorrection = (field: Question): boolean => ["answer", "call"].includes(field.kind);
const isEmpty = (value: Answer | undefined): boolean =>
  value == null || (typeof value === "string" && !value.trim());

/** A rating's key is its own number. Other choices are numbered from 1. */
export const keyOf = (option: Option, index: number): string =>
  String((typeof option === "number" ? option : index + 1) % 10);

/** By the field's name. */
export type Answers = Record<string, Answer>;

interface Draft {
  answers: Answers;
  seen: string;
}

type Drafts = Pick<Storage, "getItem" | "setItem" | "removeItem">;

function openDrafts(): Drafts {
  try {
    return sessionStorage;
  } catch {
    // A sandboxed page has no storage, so there a draft lasts only until a reload.
    const held = new Map<string, string>();
    return {
      getItem: (key) => held.get(key) ?? null,
      setItem: (key, text) => void held.set(key, text),
      removeItem: (key) => void held.delete(key),
    };
  }
}

const drafts = openDrafts();

/** What comes after a choice. */
export type Next = "stay" | "save" | "correct";

export class FormState {
  /** The sample's version when this form was begun. */
  readonly seen: string;
  private readonly values = signal<Answers>({});
  private readonly at = signal(0);
  private readonly keyed: Question[];
  private readonly untouched: string;

  /** A draft is kept under `key` until it is saved, also through a reload. */
  constructor(
    readonly sample: SampleCard,
    private readonly key: string,
    undone?: Answers | null,
  ) {
    this.keyed = sample.fields.filter(hasButtons);
    this.values.value = Object.fromEntries(sample.fields.map((field) => [field.name, field.value]));
    this.untouched = JSON.stringify(this.answers());
    const draft = undone ? null : (JSON.parse(drafts.getItem(key) ?? "null") as Draft | null);
    this.seen = draft?.seen ?? sample.version;
    const earlier = undone ?? draft?.answers;
    if (earlier) this.fill(earlier);
  }

  get(field: Question): Answer {
    return this.values.value[field.name] ?? null;
  }

  set(field: Question, value: Answer): void {
    this.fill({ [field.name]: value });
  }

  fill(answers: Answers): void {
    this.values.value = { ...this.values.peek(), ...answers };
    const draft: Draft = { answers: this.values.peek(), seen: this.seen };
    if (this.isChanged()) drafts.setItem(this.key, JSON.stringify(draft));
    else this.forget();
  }

  forget(): void {
    drafts.removeItem(this.key);
  }

  /** As Python takes them. */
  answers(): Answers {
    const read = (field: Question, value: Answer): Answer =>
      isEmpty(value)
        ? null
        : field.kind === "labels" && typeof value === "string"
          ? value.split(",").flatMap((label) => label.trim() || [])
          : value;
    return Object.fromEntries(
      this.sample.fields.map((field) => [field.name, read(field, this.get(field))]),
    );
  }

  isChanged(): boolean {
    return JSON.stringify(this.answers()) !== this.untouched;
  }

  isComplete(): boolean {
    const { fields } = this.sample;
    const isFilled = (field: Question): boolean => !isEmpty(this.get(field));
    return fields.some(isFilled) && fields.every((field) => !field.required || isFilled(field));
  }

  /** The field that the digits fill. */
  active(): Question | undefined {
    return this.keyed[this.at.value];
  }

  advance(): void {
    this.at.value = (this.at.value + 1) % (this.keyed.length || 1);
  }

  pick(field: Question, option: Option): Next {
    this.at.value = this.keyed.indexOf(field);
    if (field.kind === "labels") {
      const had = (this.get(field) ?? []) as Option[];
      this.set(field, had.includes(option) ? had.filter((o) => o !== option) : [...had, option]);
      return "stay";
    }
    this.set(field, option);
    if (field !== this.keyed.at(-1)) return (this.advance(), "stay");
    // Where there is more to type, saving now would send that text to the next sample.
    if (this.sample.fields.every(hasButtons)) return this.isComplete() ? "save" : "stay";
    return field.kind === "rating" && option !== field.choices.at(-1) ? "correct" : "stay";
  }

  press(key: string): Next {
    const field = this.active();
    const option = field?.choices.find((each, index) => keyOf(each, index) === key);
    return option === undefined ? "stay" : this.pick(field!, option);
  }
}
