import type { JSX } from "preact";
import { count } from "../format";
import type { Editor, Field, FormEditor, MessagesEditor, ReplyEditor } from "../generated";
import { Button, TextArea } from "../parts";
import { useEarlier } from "./Folded";
import { Pictures } from "./Value";

interface Props<T> {
  value: T;
  onChange: (value: T) => void;
}

const patched = <T,>(list: T[], index: number, patch: Partial<T>): T[] =>
  list.with(index, { ...list[index]!, ...patch });

export function ValueEditor(props: Props<Editor> & { label: string }): JSX.Element {
  const { value, onChange, label } = props;
  switch (value.type) {
    case "form":
      return <Form value={value} onChange={onChange} />;
    case "messages":
      return <Messages value={value} onChange={onChange} />;
    case "reply":
      return <Reply value={value} onChange={onChange} />;
    case "json":
      return (
        <Json label={label} value={value.text} onChange={(text) => onChange({ ...value, text })} />
      );
    case "text":
      return (
        <TextArea
          label={label}
          value={value.text}
          onInput={(text) => onChange({ ...value, text })}
        />
      );
  }
}

function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

export const Json = (
  props: Props<string> & { label: string; placeholder?: string },
): JSX.Element => (
  <div class="oxy-json">
    <TextArea
      code
      label={props.label}
      placeholder={props.placeholder ?? "JSON"}
      value={props.value}
      onInput={props.onChange}
    />
    {props.value !== "" && !isJson(props.value) && <small>Not valid JSON yet</small>}
  </div>
);

function Form({ value, onChange }: Props<FormEditor>): JSX.Element {
  if (!value.fields.length) return <p class="oxy-soft">It takes no arguments.</p>;
  const set = (index: number, patch: Partial<Field>): void =>
    onChange({ ...value, fields: patched(value.fields, index, patch) });
  return (
    <div class="oxy-pairs">
      {value.fields.map((field, index) => (
        <>
          <span class="oxy-key">
            {field.name} <small>{field.hint}</small>
          </span>
          <div>
            <FieldInput field={field} onChange={(text) => set(index, { text, given: true })} />
            {field.given && !field.required && !field.json && field.text === "" && (
              <button
                type="button"
                class="oxy-link"
                aria-label={`Leave ${field.name} out`}
                onClick={() => set(index, { given: false })}
              >
                Leave it out
              </button>
            )}
            {field.help && <small class="oxy-soft">{field.help}</small>}
          </div>
        </>
      ))}
    </div>
  );
}

function FieldInput(props: { field: Field; onChange: (text: string) => void }): JSX.Element {
  const { field, onChange } = props;
  const { name, text, options } = field;
  const isEmptyText = !field.json && (field.given || field.required);
  const placeholder = isEmptyText ? "empty text" : field.default && `default: ${field.default}`;
  if (options) {
    return (
      <select
        class="oxy-field"
        aria-label={name}
        value={text}
        onChange={(event) => onChange(event.currentTarget.value)}
      >
        {(!field.required || !text) && <option value="">{placeholder}</option>}
        {[...new Set([...options, text])].filter(Boolean).map((option) => (
          <option value={option}>{option.replace(/^"(.*)"$/, "$1")}</option>
        ))}
      </select>
    );
  }
  if (field.json && field.hint !== "integer" && field.hint !== "number") {
    return <Json label={name} placeholder={placeholder} value={text} onChange={onChange} />;
  }
  return (
    <TextArea
      code={field.json}
      label={name}
      placeholder={placeholder}
      value={text}
      onInput={onChange}
    />
  );
}

function Messages({ value, onChange }: Props<MessagesEditor>): JSX.Element {
  const { messages } = value;
  const [hidden, showEarlier] = useEarlier(messages.length);
  const set = (next: typeof messages): void => onChange({ ...value, messages: next });
  const blank = (role: string) => ({ source: null, role, text: "", images: [], calls: [] });
  return (
    <div class="oxy-stack">
      {hidden > 0 && (
        <Button label={`Show ${count(hidden, "earlier message")}`} onClick={showEarlier} />
      )}
      {!hidden && messages[0]?.role !== "system" && (
        <Button
          icon="plus"
          label="System prompt"
          onClick={() => set([blank("system"), ...messages])}
        />
      )}
      {messages.map(
        (message, index) =>
          index >= hidden && (
            <div class="oxy-message">
              <div class="oxy-line">
                {message.source === null ? (
                  <select
                    class="oxy-field"
                    aria-label={`Role of message ${index + 1}`}
                    value={message.role}
                    onChange={(e) => set(patched(messages, index, { role: e.currentTarget.value }))}
                  >
                    {["system", "user", "assistant"].map((role) => (
                      <option>{role}</option>
                    ))}
                  </select>
                ) : (
                  <span class="oxy-role">{message.role}</span>
                )}
                <span class="oxy-gap" />
                <Button
                  iconOnly
                  icon="failed"
                  label={`Drop message ${index + 1}`}
                  onClick={() => set(messages.toSpliced(index, 1))}
                />
              </div>
              {(message.text || !message.calls.length) && (
                <TextArea
                  label={`Message ${index + 1}`}
                  value={message.text}
                  onInput={(text) => set(patched(messages, index, { text }))}
                />
              )}
              <Pictures urls={message.images} />
              {message.calls.map((call) => (
                <div class="oxy-text oxy-code">→ {call}</div>
              ))}
            </div>
          ),
      )}
      <Button icon="plus" label="Add a message" onClick={() => set([...messages, blank("user")])} />
    </div>
  );
}

function Reply({ value, onChange }: Props<ReplyEditor>): JSX.Element {
  const { calls, tools } = value;
  const set = (next: typeof calls): void => onChange({ ...value, calls: next });
  const blank = (name: string) => tools.find((tool) => tool.name === name)!;
  return (
    <div class="oxy-stack">
      <TextArea
        label="Answer"
        placeholder="The model's answer"
        value={value.text}
        onInput={(text) => onChange({ ...value, text })}
      />
      {calls.map((call, index) => (
        <div class="oxy-message">
          <div class="oxy-line">
            <span class="oxy-role">call</span>
            <select
              class="oxy-field"
              aria-label={`Tool of call ${index + 1}`}
              value={call.name}
              onChange={(event) => set(calls.with(index, blank(event.currentTarget.value) ?? call))}
            >
              {[...new Set([...tools, call].map((tool) => tool.name))].map((name) => (
                <option>{name}</option>
              ))}
            </select>
            <span class="oxy-gap" />
            <Button
              iconOnly
              icon="failed"
              label={`Drop call ${index + 1}`}
              onClick={() => set(calls.toSpliced(index, 1))}
            />
          </div>
          <Json
            label={`Arguments of call ${index + 1}`}
            value={call.arguments}
            onChange={(text) => set(patched(calls, index, { arguments: text }))}
          />
        </div>
      ))}
      {tools[0] && (
        <Button icon="plus" label="Call a tool" onClick={() => set([...calls, tools[0]!])} />
      )}
    </div>
  );
}
