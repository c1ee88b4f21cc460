import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { count } from "../format";
import type { BlameChoices, BlameSettings, VerdictDetail, WhyDetail } from "../generated";
import { useAction, useAsk } from "../hooks";
import { Button, Icon, Marks, Problem, StatusWord } from "../parts";
import type { RunStore } from "./store";
import { Reply } from "./TryTurn";

const POLL_MS = 400;
const TESTS: Record<BlameSettings["test"], string> = {
  known: "it gives the known answer",
  contains: "the answer contains",
  exact: "the answer is exactly",
  numeric: "its last number is",
  judge: "a judge finds that",
  ends: "it does not fail",
};

interface Props {
  store: RunStore;
  onOpen: (run: string) => void;
}

/** Searches for the call that made a run go wrong, and shows the verdict. */
export function Why({ store, onOpen }: Props): JSX.Element {
  const choices = useAsk("blame_choices", { run: store.id }, store.ratings.value);
  const { data, error, reload } = useAsk("why", { run: store.id });
  const verdict = data?.verdict;
  const searching = verdict?.outcome === "searching";
  useEffect(() => {
    const timer = searching ? setInterval(reload, POLL_MS) : undefined;
    return () => clearInterval(timer);
  }, [searching]);
  const blamed = verdict?.calls.map((call) => call.number) ?? [];
  useEffect(() => {
    if (data) store.blame(blamed);
  }, [!data, blamed.join()]);
  return (
    <div class="oxy-why" role="group" aria-label="Why it went wrong">
      {choices.data && (
        <Form
          key={choices.data.known}
          {...{ store, searching }}
          choices={choices.data}
          onChange={reload}
          onLook={choices.reload}
        />
      )}
      <Problem text={choices.error || error || data?.error || ""} />
      {verdict && !data.error && (
        <Finding {...{ store, onOpen, verdict }} why={data} onChange={reload} />
      )}
    </div>
  );
}

function Form(props: {
  store: RunStore;
  choices: BlameChoices;
  searching: boolean;
  onChange: () => void;
  onLook: () => void;
}): JSX.Element {
  const { store, choices, searching } = props;
  const [settings, setSettings] = useState(choices.settings);
  const { problem, attempt } = useAction();
  const set = (changes: Partial<BlameSettings>): void => setSettings({ ...settings, ...changes });
  const { test, llm, against, allow } = settings;
  const start = (): void => {
    if (!searching) void attempt(() => store.change("blame", { settings }).then(props.onChange));
  };
  return (
    <div class="oxy-why-form">
      <span class="oxy-soft">It passes if</span>
      <div class="oxy-line oxy-wrap">
        <select
          class="oxy-field"
          aria-label="It passes if"
          value={test}
          onChange={(event) => set({ test: event.currentTarget.value as typeof test })}
        >
          {Object.entries(TESTS).map(
            ([key, words]) =>
              (key !== "known" || choices.known) && <option value={key}>{words}</option>,
          )}
        </select>
        {test === "known" && <span class="oxy-soft oxy-gap">{choices.known}</span>}
        {test !== "known" && test !== "ends" && (
          <input
            class="oxy-field oxy-gap"
            aria-label={test === "judge" ? "Rubric" : "Expected"}
            placeholder={test === "judge" ? "the answer names a price" : "what you expected"}
            value={settings.text}
            onInput={(event) => set({ text: event.currentTarget.value })}
            onKeyDown={(event) => event.key === "Enter" && !event.isComposing && start()}
          />
        )}
      </div>
      <span class="oxy-soft">Mend a call by</span>
      <div class="oxy-line oxy-wrap">
        <select
          class="oxy-field"
          aria-label="Mend a call by"
          value={against ? `run ${against}` : llm ? `llm ${llm}` : ""}
          onChange={({ currentTarget: { value } }) => {
            const after = (kind: string): string | null =>
              value.startsWith(kind) ? value.slice(kind.length) : null;
            set({ llm: after("llm "), against: after("run ") });
          }}
          onFocus={props.onLook /* a cell may have defined another meanwhile */}
        >
          <option value="">making it again</option>
          {choices.models.map(({ name, practice }) => (
            <option value={`llm ${name}`}>
              asking {name} {practice && "(practice model)"}
            </option>
          ))}
          {choices.runs.map(({ id, output }) => (
            <option value={`run ${id}`}>
              copying run {id.slice(0, 8)}: {output}
            </option>
          ))}
        </select>
        <label class="oxy-line oxy-soft">
          in at most
          <input
            class="oxy-field oxy-forks"
            type="number"
            min={1}
            aria-label="Most forks"
            value={settings.budget}
            onInput={(event) => set({ budget: event.currentTarget.valueAsNumber || 0 })}
          />
          forks
        </label>
        <span class="oxy-gap" />
        {searching && (
          <Button
            icon="cancelled"
            label="Stop the search"
            onClick={() => void attempt(() => store.change("stop_blame").then(props.onChange))}
          />
        )}
        <Button primary icon="resume" label="Find the cause" disabled={searching} onClick={start} />
      </div>
      {choices.guarded.length > 0 && (
        <>
          <span class="oxy-soft">Allow to run</span>
          <div class="oxy-line oxy-wrap">
            {choices.guarded.map((name) => (
              <label class="oxy-line">
                <input
                  type="checkbox"
                  checked={allow.includes(name)}
                  onChange={({ currentTarget: { checked } }) =>
                    set({ allow: checked ? [...allow, name] : allow.filter((n) => n !== name) })
                  }
                />
                {name}
              </label>
            ))}
            <span class="oxy-soft">
              (Ticked tools run for real on new inputs, with nobody asked. Others give recorded
              results.)
            </span>
          </div>
        </>
      )}
      <Problem text={problem} />
    </div>
  );
}

function Finding(
  props: Props & { verdict: VerdictDetail; why: WhyDetail; onChange: () => void },
): JSX.Element {
  const { store, verdict, why, onOpen } = props;
  const { problem, attempt } = useAction();
  const save = (kind: string) => (): void =>
    void attempt(() => store.change("save_verdict", { kind }).then(props.onChange));
  const searching = verdict.outcome === "searching";
  return (
    <>
      <div class="oxy-line oxy-wrap">
        {searching && <Icon name="running" />}
        <b class="oxy-gap" role="status">
          {verdict.headline}
        </b>
        <span class="oxy-soft">{verdict.spent}</span>
      </div>
      {verdict.calls.map((call) => (
        <div class="oxy-sides oxy-replies">
          <Reply title="What it gave" side={call.did} plain />
          <Reply title="What works" side={call.works} isLive plain />
        </div>
      ))}
      {!searching && (
        <p>
          {verdict.reasons} <span class="oxy-soft">{verdict.goal}</span>
        </p>
      )}
      {verdict.notes.map((note) => (
        <p class="oxy-remark">{note}</p>
      ))}
      {verdict.fork && !searching && (
        <div class="oxy-line oxy-wrap">
          <Button
            icon="fork"
            label="Open the fork that passes"
            onClick={() => onOpen(verdict.fork!)}
          />
          {why.can_save && <Button label="Save as a correction" onClick={save("correction")} />}
          {why.can_save && <Button label="Save as a preference" onClick={save("preference")} />}
          <span class="oxy-soft" role="status">
            {why.saved}
          </span>
        </div>
      )}
      <Problem text={problem} />
      {verdict.trials.length > 0 && (
        <details
          open={store.showsEvidence}
          onToggle={(e) => (store.showsEvidence = e.currentTarget.open)}
        >
          <summary>The evidence: {count(verdict.trials.length, "fork")}</summary>
          <table class="oxy-table oxy-trials">
            <tbody>
              {verdict.trials.map(({ run, purpose, passed, result, simulated }) => (
                <tr key={run}>
                  <td>
                    <button type="button" class="oxy-link" onClick={() => onOpen(run)}>
                      {purpose}
                    </button>
                  </td>
                  <td>
                    {passed === null ? (
                      <StatusWord status={searching ? "running" : "cancelled"} />
                    ) : (
                      <StatusWord
                        status={passed ? "done" : "failed"}
                        word={passed ? "passes" : "fails"}
                      />
                    )}
                  </td>
                  <td class="oxy-clip" title={result}>
                    <Marks marks={simulated ? ["simulated"] : []} /> {result}
                  </td>
                </tr>
              ))}
            </tbody>
          </table>
        </details>
      )}
    </>
  );
}
