import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useClient } from "../client";
import { count } from "../format";
import type { ChatTurn } from "../generated";
import { useAction, useAsk } from "../hooks";
import { Button, Markdown, Marks, Problem, TextArea } from "../parts";
import { Result } from "../run/Answer";
import { Debugger } from "../run/Debugger";
import { useRun } from "../run/store";
import { RunStore } from "../run/store";

export function ChatPage({ name, session }: { name: string; session: string }): JSX.Element {
  const client = useClient();
  const { data, reload } = useAsk("history", {});
  const { recalled = [], turns: history = [] } = data ?? {};
  const { problem, attempt } = useAction();
  const [text, setText] = useState("");
  const [sending, setSending] = useState(false);
  const [open, setOpen] = useState<string | null>(null);
  const log = useRef<HTMLDivElement>(null);
  const latest = history.at(-1);
  const store = latest && RunStore.of(client, latest.run);
  const busy = sending || (!!store && (store.head.value?.live ?? true));
  const showLatest = (): void => {
    log.current!.scrollTop = log.current!.scrollHeight;
  };
  useLayoutEffect(showLatest, [data, store?.version.value]);

  const send = async (): Promise<void> => {
    if (busy || !text.trim()) return;
    setSending(true);
    if (await attempt(() => client.change("say", { text })))
      setText((now) => (now === text ? "" : now));
    reload();
    setSending(false);
  };
  return (
    <>
      <div class="oxy-bar oxy-header">
        <b class="oxy-title">Chat with {name}</b>
        <span class="oxy-gap" />
        <span
          class="oxy-soft oxy-clip"
          title={`To go on later: %oxy chat ${name} --session ${session}`}
        >
          session <code>{session}</code>
        </span>
      </div>
      <div
        ref={log}
        class="oxy-chat"
        role="log"
        aria-label="Conversation"
        tabIndex={0}
        onLoadCapture={showLatest}
      >
        {data?.cut && <p class="oxy-empty">Earlier turns are not shown.</p>}
        {recalled.map(({ mine, text, html }) =>
          mine ? (
            <div class="oxy-bubble oxy-mine oxy-text">{text}</div>
          ) : (
            <div class="oxy-bubble">
              <Markdown html={html} />
            </div>
          ),
        )}
        {!history.length && !recalled.length && (
          <p class="oxy-empty">Say something below. Each answer has its graph.</p>
        )}
        {history.map((said) => (
          <Exchange key={said.run} said={said} open={open === said.run} onOpen={setOpen} />
        ))}
      </div>
      <Problem text={problem} />
      <div class="oxy-bar oxy-composer">
        <TextArea
          label="Message"
          placeholder={`Message ${name}`}
          value={text}
          onInput={setText}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
            event.preventDefault();
            void send();
          }}
        />
        {store?.head.value?.live && (
          <Button
            icon="cancelled"
            label="Stop"
            onClick={() => void attempt(() => store.change("cancel"))}
          />
        )}
        <Button primary label="Send" disabled={busy || !text.trim()} onClick={send} />
      </div>
      {open && <Debugger key={open} run={open} onOpen={reload} />}
    </>
  );
}

interface ExchangeProps {
  said: ChatTurn;
  open: boolean;
  onOpen: (run: string | null) => void;
}

function Exchange({ said, open, onOpen }: ExchangeProps): JSX.Element {
  const store = useRun(said.run);
  const head = store.head.value;
  useEffect(() => {
    if (head?.status === "paused") onOpen(said.run);
  }, [head?.status]);
  return (
    <>
      <div class="oxy-bubble oxy-mine oxy-text">{said.text}</div>
      {head && (
        <div class="oxy-bubble">
          <Result store={store} head={head} />
          {head.warnings.map((warning) => (
            <p class="oxy-notice">{warning}</p>
          ))}
          <div class="oxy-line">
            <button
              type="button"
              class="oxy-link"
              aria-expanded={open}
              onClick={() => onOpen(open ? null : said.run)}
            >
              {open ? "Hide graph" : "Show graph"}
            </button>
            <span class="oxy-soft">{count(store.nodes.value.length, "call")}</span>
            <Marks marks={head.practice ? ["practice"] : []} />
          </div>
        </div>
      )}
    </>
  );
}
