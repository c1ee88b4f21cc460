import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useClick } from "./clicks";
import { classes } from "./format";
import type { ErrorDetail, Status } from "./generated";

const PATHS = {
  done: "M3.5 8.5l3 3 6-7",
  failed: "M4 4l8 8M12 4l-8 8",
  denied: "M8 2.5a5.5 5.5 0 100 11 5.5 5.5 0 000-11zM4.2 4.2l7.6 7.6",
  cancelled: "M4 4h8v8H4z",
  interrupted: "M9 2L4 9h4l-1 5 5-7H8z",
  paused: "M5.5 3.5v9M10.5 3.5v9",
  running: "M8 2.5A5.5 5.5 0 112.5 8",
  resume: "M5 3l8 5-8 5z",
  into: "M8 2v7.5M5 6.5l3 3 3-3M8 13.5v.01",
  out: "M8 10V2.5M5 5.5l3-3 3 3M8 13.5v.01",
  over: "M2.5 9a5.5 5.5 0 0110.5-2M13.5 3.5V7.5h-4M8 12.5v.01",
  fork: "M4.5 2.5v11M11.5 2.5v2c0 4-7 2.5-7 7",
  breakpoint: "M8 4.5a3.5 3.5 0 100 7 3.5 3.5 0 000-7z",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  follow: "M8 5.5a2.5 2.5 0 100 5 2.5 2.5 0 000-5zM8 1.5v4M8 10.5v4M1.5 8h4M10.5 8h4",
  left: "M10 3.5L5.5 8l4.5 4.5",
  right: "M6 3.5L10.5 8 6 12.5",
  good: "M5 7l2.5-4.5c1.5 0 1.7 1.5 1.2 3.8H13c1 0 .3 6.7-1.2 6.7H5zM2.5 7v6",
  bad: "M5 9l2.5 4.5c1.5 0 1.7-1.5 1.2-3.8H13c1 0 .3-6.7-1.2-6.7H5zM2.5 9V3",
};
export type IconName = keyof typeof PATHS;

export const Icon = ({ name }: { name: IconName }): JSX.Element => (
  <svg class={`oxy-icon oxy-icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);

export const StatusWord = ({ status, word }: { status: Status; word?: string }): JSX.Element => (
  <span class={`oxy-status oxy-is-${status}`}>
    <Icon name={status} />
    {word ?? status}
  </span>
);

interface ButtonProps {
  label: string;
  onClick: () => void;
  icon?: IconName;
  iconOnly?: boolean;
  primary?: boolean;
  pressed?: boolean;
  disabled?: boolean;
  title?: string;
  /** The key that does the same. */
  hint?: string;
  /** A double click counts twice. */
  repeats?: boolean;
}

// aria-disabled, since a disabled button would drop the keyboard's focus between two steps.
export function Button(props: ButtonProps): JSX.Element {
  const [onClick, busy] = useClick(() => props.disabled || props.onClick(), props.repeats);
  return (
    <button
      type="button"
      class={classes("oxy-button", props.primary && "oxy-primary", props.iconOnly && "oxy-square")}
      aria-label={props.iconOnly ? props.label : undefined}
      aria-pressed={props.pressed}
      aria-disabled={props.disabled}
      aria-busy={busy || undefined}
      aria-keyshortcuts={props.hint}
      title={props.title ?? (props.iconOnly ? props.label : undefined)}
      onClick={onClick}
    >
      {props.icon && <Icon name={props.icon} />}
      {!props.iconOnly && props.label}
      {props.hint && <kbd aria-hidden="true">{props.hint}</kbd>}
    </button>
  );
}

interface ChoiceProps<T> {
  label: string;
  options: readonly T[];
  value: T;
  onChange: (value: T) => void;
  tabs?: boolean;
}

/** One of a few, as tabs or as a segmented control. The arrow keys move between them. */
export function Choice<T extends string>(props: ChoiceProps<T>): JSX.Element {
  const { options, value, tabs } = props;
  const move = (event: KeyboardEvent): void => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    const next = (options.indexOf(value) + step + options.length) % options.length;
    props.onChange(options[next]!);
    ((event.currentTarget as HTMLElement).children[next] as HTMLElement).focus();
  };
  return (
    <div
      class={tabs ? "oxy-tabs" : "oxy-segments"}
      role={tabs ? "tablist" : "radiogroup"}
      aria-label={props.label}
      onKeyDown={move}
    >
      {options.map((option) => (
        <button
          type="button"
          role={tabs ? "tab" : "radio"}
          {...{ [tabs ? "aria-selected" : "aria-checked"]: option === value }}
          class={classes(option === value && "oxy-chosen")}
          tabIndex={option === value ? 0 : -1}
          onClick={() => props.onChange(option)}
        >
          {option}
        </button>
      ))}
    </div>
  );
}

interface TextAreaProps {
  value: string;
  onInput: (text: string) => void;
  label: string;
  code?: boolean;
  placeholder?: string;
  onKeyDown?: (event: KeyboardEvent) => void;
}

/** A text field that grows with its text. */
export function TextArea(props: TextAreaProps): JSX.Element {
  const ref = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    const { style } = ref.current!;
    style.height = "auto";
    if (ref.current!.scrollHeight) style.height = `${ref.current!.scrollHeight + 2}px`;
  }, [props.value]);
  return (
    <textarea
      ref={ref}
      rows={1}
      class={classes("oxy-field", props.code && "oxy-code")}
      aria-label={props.label}
      placeholder={props.placeholder}
      spellcheck={false}
      value={props.value}
      onInput={(event) => props.onInput(event.currentTarget.value)}
      onKeyDown={props.onKeyDown}
    />
  );
}

const PRACTICE = "A few rules, not a language model. %oxy llm default --local runs a real one.";

export const Marks = ({ marks }: { marks: string[] }): JSX.Element => (
  <>
    {marks.map((mark) => (
      <span
        class={`oxy-mark oxy-mark-${mark.replaceAll(" ", "-")}`}
        title={mark === "practice" ? PRACTICE : undefined}
      >
        {mark === "practice" ? "practice model" : mark}
      </span>
    ))}
  </>
);

export const Problem = ({ text }: { text: string }): JSX.Element | null =>
  text ? (
    <p class="oxy-problem" role="alert">
      {text}
    </p>
  ) : null;

export const Section = (props: { title: string; children: ComponentChildren }): JSX.Element => (
  <div class="oxy-section" role="group" aria-label={props.title}>
    <div class="oxy-label">{props.title}</div>
    {props.children}
  </div>
);

export const FailureText = ({ failure }: { failure: ErrorDetail }): JSX.Element => (
  <div class="oxy-failure">
    <div>
      <b>{failure.type}</b> {failure.message}
    </div>
    {failure.where && <div class="oxy-text oxy-code">{failure.where}</div>}
    {failure.traceback && (
      <details>
        <summary>Traceback</summary>
        <div class="oxy-text oxy-code">{failure.traceback}</div>
      </details>
    )}
  </div>
);

/** Python rendered this with raw HTML and images turned off. */
export const Markdown = ({ html }: { html: string }): JSX.Element => (
  <div class="oxy-markdown" dangerouslySetInnerHTML={{ __html: html }} />
);

export const Pane = (props: { label: string; children: ComponentChildren }): JSX.Element => (
  <div class="oxy-pane" role="group" aria-label={props.label} tabIndex={0}>
    {props.children}
  </div>
);
