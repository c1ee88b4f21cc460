import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { useClient } from "../client";
import { count, moment } from "../format";
import { useAction, useAsk } from "../hooks";
import { Select } from "../listing";
import { Button, Problem, Section } from "../parts";

const fileFor = (format: string): string =>
  ({ csv: "samples.csv", bank: "bank-copy.sqlite" })[format] ?? `${format}.jsonl`;

export function Data({ version }: { version: number }): JSX.Element {
  const client = useClient();
  const { data, error, reload } = useAsk("contents", {}, version);
  const { problem, attempt } = useAction();
  const [wanted, setWanted] = useState({
    format: "sft",
    file: fileFor("sft"),
    practice: false,
    edited: false,
    force: false,
  });
  const [name, setName] = useState("");
  const [told, setTold] = useState<Record<string, string>>({});
  if (!data) return <Problem text={error} />;
  const ask = (request: "export" | "make_dataset" | "stop_rule", parameters: object) => () =>
    void attempt(async () => {
      setTold({});
      setTold({ [request]: (await client.change(request, parameters)) ?? "" });
      setWanted((now) => ({ ...now, force: false })); // it is meant for one export
      reload();
    });
  const outcome = (request: string) => (
    <p class={told[request] && "oxy-remark oxy-text"} role="status">
      {told[request]}
    </p>
  );
  const option = (key: "practice" | "edited" | "force", words: string) => (
    <label class="oxy-line">
      <input
        type="checkbox"
        checked={wanted[key]}
        onChange={() => setWanted({ ...wanted, [key]: !wanted[key] })}
      />
      {words}
    </label>
  );
  return (
    <>
      <Problem text={problem} />
      <div class="oxy-contents">
        <Section title={`Export · ${data.approved} approved`}>
          <div class="oxy-line">
            <Select
              label="Format"
              value={wanted.format}
              options={data.formats}
              onChange={(format) => setWanted({ ...wanted, format, file: fileFor(format) })}
            />
            <input
              class="oxy-field"
              aria-label="File"
              value={wanted.file}
              onInput={(event) => setWanted({ ...wanted, file: event.currentTarget.value })}
            />
            <Button primary label="Export" onClick={ask("export", wanted)} />
          </div>
          {option("practice", "Let in the practice model’s output")}
          {option("edited", "Let in turns after an edited tool result")}
          {option("force", "Replace any file of that name")}
          {outcome("export")}
        </Section>
        <Section title="Datasets">
          <div class="oxy-line">
            <input
              class="oxy-field"
              aria-label="Dataset’s name"
              placeholder="A name"
              value={name}
              onInput={(event) => setName(event.currentTarget.value)}
            />
            <Button
              label="Freeze the approved"
              disabled={!name.trim()}
              onClick={ask("make_dataset", { name })}
            />
          </div>
          {outcome("make_dataset")}
          <List none="%oxy dataset imports one from a file.">
            {data.datasets.map((each) => (
              <li>
                <b>
                  {each.name}@{each.version}
                </b>{" "}
                <span class="oxy-soft">
                  {count(each.length, "item")} from {each.origin}, {moment(each.created)}
                </span>
              </li>
            ))}
          </List>
        </Section>
        <Section title="Standing rules">
          <List none="%oxy collect sets one.">
            {Object.entries(data.rules).map(([rule, words]) => (
              <li class="oxy-line">
                <span class="oxy-gap">Collects {words}</span>
                <Button label="Stop" onClick={ask("stop_rule", { rule })} />
              </li>
            ))}
          </List>
        </Section>
        <Section title="Knowledge">
          <List none="%oxy knowledge fills a collection.">
            {Object.entries(data.collections).map(([collection, passages]) => (
              <li>
                <b>{collection}</b> <span class="oxy-soft">{count(passages, "passage")}</span>
              </li>
            ))}
          </List>
        </Section>
      </div>
      <div class="oxy-bar oxy-foot oxy-soft">
        <span class="oxy-clip oxy-gap" title={data.location}>
          {data.location}
        </span>
        <span class="oxy-facts">{(data.bytes / 1e6).toFixed(1)} MB</span>
      </div>
    </>
  );
}

const List = ({ none, children }: { none: string; children: ComponentChildren[] }): JSX.Element =>
  children.length ? (
    <ul class="oxy-stack">{children}</ul>
  ) : (
    <p class="oxy-soft">None yet. {none}</p>
  );
