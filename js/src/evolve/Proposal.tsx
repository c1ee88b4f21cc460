import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import { useClient } from "../client";
import { classes, count, percent, tokensText } from "../format";
import type { ProposalState } from "../generated";
import { useAsk, useRequests } from "../hooks";
import { Button, Problem, StatusWord } from "../parts";
import { Changes } from "./Changes";
import { Options } from "./Options";
import { BothScores, ChangedRows, Notes } from "./Report";

const POLL_MS = 400;

export function Proposal(): JSX.Element {
  const { data: state, error, reload } = useAsk("proposal", {}, useClient().redraws.value);
  const { data: difference } = useAsk("difference", {}, `${state?.running} ${state?.shown}`);
  const { problem, act } = useRequests(reload);
  useEffect(() => {
    if (!state?.running) return;
    const timer = setTimeout(reload, POLL_MS);
    return () => clearTimeout(timer);
  }, [state]);
  if (!state) return <Problem text={error} />;
  const { running, accepted, candidates, budget, options, shown, improved: isProven } = state;
  const pick = (number: number): void => act("pick", { number })();
  const hasFigure = Boolean(state.curve || (budget && state.searched));
  return (
    <>
      <div class="oxy-bar oxy-header">
        <b class="oxy-title">{state.name}</b>
        <span role="status">
          {running ? (
            <StatusWord status="running" word="optimising" />
          ) : (
            accepted !== null && <StatusWord status="done" word="promoted" />
          )}
        </span>
        {budget && (
          <span class="oxy-soft oxy-facts">
            {state.spent} of {count(budget, "run")} · {tokensText(state)}
          </span>
        )}
        <span class="oxy-gap" />
        {accepted !== null && <Button label="Roll back" onClick={act("roll_back")} />}
        {accepted !== shown && (
          <Button
            primary={isProven}
            label={isProven || running || !shown ? "Accept" : "Accept all the same"}
            disabled={running || !shown}
            onClick={act("accept", { number: shown })}
          />
        )}
      </div>
      <Problem text={problem} />
      {options.length > 0 && (
        <Options options={options} shown={shown} accepted={accepted} onPick={pick} />
      )}
      <div class={classes("oxy-halves", !hasFigure && "oxy-whole")}>
        {state.curve ? (
          <figure class="oxy-loss">
            <figcaption class="oxy-label">Training loss</figcaption>
            <div dangerouslySetInnerHTML={{ __html: state.curve }} />
          </figure>
        ) : (
          hasFigure && <Plot state={state} shown={shown} onPick={pick} />
        )}
        {candidates.length > 0 && <Changes request="candidate" number={shown} />}
      </div>
      {!running && (
        <p class="oxy-note oxy-ruled">
          <b>{state.verdict}</b>
        </p>
      )}
      <Notes notes={state.notes} />
      {!running && difference && <BothScores difference={difference} />}
      {!running && difference && <ChangedRows key={shown} difference={difference} />}
    </>
  );
}

interface PlotProps {
  state: ProposalState;
  shown: number;
  onPick: (number: number) => void;
}

/** The validation score of each candidate, against the runs spent when it was found. */
function Plot({ state, shown, onPick }: PlotProps): JSX.Element {
  const points = state.candidates.flatMap(({ number, score, spent }) =>
    score === null
      ? []
      : [{ number, score, x: (100 * spent) / state.budget!, y: 100 - 100 * score }],
  );
  let top = 100;
  const steps = points.map(
    ({ x, y }, index) => `${index ? "H" : "M"}${x}${index ? "V" : " "}${(top = Math.min(top, y))}`,
  );
  return (
    <figure class="oxy-plot oxy-search-plot">
      <figcaption class="oxy-label">Validation score, by runs spent</figcaption>
      <div class="oxy-area">
        {[0, 50, 100].map((y) => (
          <span class="oxy-tick oxy-soft oxy-axis" style={{ top: `${y}%` }}>
            {100 - y}%
          </span>
        ))}
        <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
          <path class="oxy-grid" d="M0 0h100M0 50h100M0 100h100" />
          {points.length > 0 && (
            <path d={`${steps.join("")}H${(100 * state.spent) / state.budget!}`} />
          )}
        </svg>
        {points.map(({ number, score, x, y }) => {
          const label = `${number === points[0]!.number ? "At the start" : `Candidate ${number}`}: ${percent(score)}`;
          return (
            <div key={number} class="oxy-point" style={{ left: `${x}%`, top: `${y}%` }}>
              <button
                type="button"
                aria-label={label}
                title={label}
                aria-pressed={number === shown}
                onClick={() => onPick(number)}
              />
            </div>
          );
        })}
      </div>
      <div class="oxy-line oxy-soft oxy-axis">
        <span>0</span>
        <span class="oxy-gap" />
        <span>{state.budget}</span>
      </div>
    </figure>
  );
}
