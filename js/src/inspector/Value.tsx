import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { classes, count } from "../format";
import type { Editor, Message, MessagesEditor } from "../generated";
import { Button } from "../parts";
import { Folded, useEarlier } from "./Folded";

const MESSAGE_LINES = 6;
const LONGEST_TEXT = 20_000;

function Text({ text, code }: { text: string; code?: boolean }): JSX.Element {
  const [whole, setWhole] = useState(false);
  const cut = !whole && text.length > LONGEST_TEXT;
  return (
    <div class={classes("oxy-text", code && "oxy-code")}>
      {cut ? text.slice(0, LONGEST_TEXT) : text}
      {cut && (
        <Button
          label={`Show all ${count(text.length, "character")}`}
          onClick={() => setWhole(true)}
        />
      )}
    </div>
  );
}

export const Pictures = ({ urls = [] }: { urls?: string[] }): JSX.Element => (
  <>
    {urls.map((url) => (
      <img class="oxy-picture" src={url} alt="A picture in this value" />
    ))}
  </>
);

/** What a model is given besides the messages. */
const Offer = ({
  value: { tools, schema },
  open,
}: {
  value: MessagesEditor;
  open?: boolean;
}): JSX.Element => (
  <>
    {tools.length > 0 && (
      <details class="oxy-offer" open={open}>
        <summary>{count(tools.length, "tool")} offered</summary>
        {tools.map((tool) => (
          <div class="oxy-message">
            <b>{tool.name}</b>
            <Text text={tool.description} />
            <Text code text={tool.parameters} />
          </div>
        ))}
      </details>
    )}
    {schema && (
      <details class="oxy-offer" open={open}>
        <summary>The answer's schema</summary>
        <Text code text={schema} />
      </details>
    )}
  </>
);

/** The very texts that a model read. One reply may take several. */
export const Prompts = ({ texts }: { texts: string[] }): JSX.Element => (
  <>
    {texts.map((text, index) => (
      <details class="oxy-offer">
        <summary>The exact prompt{texts.length > 1 && `, ${index + 1} of ${texts.length}`}</summary>
        <Text code text={text} />
      </details>
    ))}
  </>
);

function History({ messages }: { messages: Message[] }): JSX.Element {
  const [hidden, showEarlier] = useEarlier(messages.length);
  return (
    <div class="oxy-stack">
      {hidden > 0 && (
        <Button label={`Show ${count(hidden, "earlier message")}`} onClick={showEarlier} />
      )}
      {messages.slice(hidden).map((message) => (
        <div class="oxy-message" key={message.source}>
          <span class="oxy-role">{message.role}</span>
          {message.text && (
            <Folded text={message.text} lines={MESSAGE_LINES} columns={60}>
              <div class="oxy-text">{message.text}</div>
            </Folded>
          )}
          <Pictures urls={message.images} />
          {message.calls.map((call) => (
            <Text code text={`→\u00a0${call}`} />
          ))}
        </div>
      ))}
    </div>
  );
}

/** A recorded value, to read. */
export function Value({ value, open }: { value: Editor; open?: boolean }): JSX.Element {
  switch (value.type) {
    case "messages":
      return (
        <>
          <History messages={value.messages} />
          <Offer value={value} open={open} />
        </>
      );
    case "form": {
      const given = value.fields.filter((field) => field.text !== "");
      if (!given.length) return <p class="oxy-soft">No arguments</p>;
      return (
        <div class="oxy-pairs">
          {given.map((field) => (
            <>
              <span class="oxy-key">{field.name}</span>
              <Text code={field.json} text={field.text} />
            </>
          ))}
        </div>
      );
    }
    case "reply":
      return (
        <>
          {value.reasoning && (
            <details class="oxy-soft">
              <summary>Reasoning</summary>
              <Text text={value.reasoning} />
            </details>
          )}
          {value.text && <Text text={value.text} />}
          {value.calls.map((call) => (
            <Text code text={`→\u00a0${call.name}(${call.arguments})`} />
          ))}
        </>
      );
    default:
      return (
        <>
          <Text code={value.type === "json"} text={value.text} />
          <Pictures urls={value.images} />
        </>
      );
  }
}
