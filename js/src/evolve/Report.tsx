import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { dollars, duration, percent, tokenFigure } from "../format";
import type { ReportChange, ReportHead } from "../generated";
import { useAsk } from "../hooks";
import { Marks, Problem } from "../parts";
import { Rows } from "./Rows";
import { Slices } from "./Slices";

type Matrix = Record<string, Record<string, number>>;

/** A score, with its interval as a bar on the scale from 0 to 1. */
function Score({ head, title }: { head: ReportHead; title: string }): JSX.Element {
  const [low, high] = head.interval;
  return (
    <div class="oxy-figure oxy-score">
      <div class="oxy-label">{title}</div>
      <div class="oxy-line">
        <b class="oxy-big">{percent(head.score)}</b>
        <div class="oxy-range" aria-hidden="true">
          <i style={{ left: percent(low), right: percent(1 - high) }} />
          <b style={{ left: percent(head.score) }} />
        </div>
      </div>
      <div class="oxy-soft">
        95% interval: {percent(low)} to {percent(high)}
      </div>
    </div>
  );
}

const Figure = (props: { title: string; value: string; below: string }): JSX.Element => (
  <div class="oxy-figure">
    <div class="oxy-label">{props.title}</div>
    <div class="oxy-big">{props.value}</div>
    <div class="oxy-soft">{props.below}</div>
  </div>
);

const Title = ({ head }: { head: ReportHead }): JSX.Element => (
  <div class="oxy-bar oxy-header">
    <b class="oxy-title">{head.name}</b>
    <span class="oxy-soft oxy-clip">
      on {head.data}, by {Object.keys(head.scores).join(", ") || head.scorer}
    </span>
    <Marks marks={head.practice ? ["practice"] : []} />
  </div>
);

export const Notes = ({ notes }: { notes: string[] }): JSX.Element => (
  <>
    {notes.map((note) => (
      <p class="oxy-note">{note}</p>
    ))}
  </>
);

export function Report(): JSX.Element {
  const { data: head, error } = useAsk("report", {});
  const [slice, setSlice] = useState({ column: "", value: "" });
  if (!head) return <Problem text={error} />;
  const others = Object.entries(head.scores).slice(1);
  const cost = head.cost === null ? "cost unknown" : head.cost ? dollars(head.cost) : "no cost";
  return (
    <>
      <Title head={head} />
      <div class="oxy-figures">
        <Score head={head} title={others.length ? `Score by ${head.scorer}` : "Score"} />
        {others.map(([name, score]) => (
          <Figure title={`By ${name}`} value={percent(score)} below="" />
        ))}
        <Figure
          title="Runs"
          value={head.runs.toLocaleString("en")}
          below={`${head.failed} failed`}
        />
        <Figure title="Tokens" value={tokenFigure(head)} below={cost} />
        <Figure
          title="Median time"
          value={duration(head.latency[0])}
          below={`95% within ${duration(head.latency[1])}`}
        />
      </div>
      <Notes notes={head.remarks} />
      {head.confusion && <Confusion matrix={head.confusion} />}
      {head.columns.length > 0 && (
        <Slices columns={head.columns} slice={slice} onChange={setSlice} />
      )}
      <Rows
        kinds={{
          wrong: "Wrong",
          failed: "Failed",
          ...(head.raised ? { raised: "A tool raised" } : {}),
          all: "All",
        }}
        first={Object.values(head.scores).some((score) => score < 1) ? "wrong" : "all"}
        slice={slice}
      />
    </>
  );
}

function Confusion({ matrix }: { matrix: Matrix }): JSX.Element {
  const rows = Object.entries(matrix);
  const columns = Object.keys(rows[0]![1]);
  const slanted = columns.join("").length > 44;
  return (
    <div class="oxy-confusion oxy-ruled" role="group" aria-label="Confusion matrix" tabIndex={0}>
      <table class={slanted ? "oxy-slanted" : undefined}>
        <tbody>
          <tr>
            <td class="oxy-soft">expected ↓ · given →</td>
            {columns.map((column) => (
              <th scope="col">
                <span>{column}</span>
              </th>
            ))}
          </tr>
          {rows.map(([label, counts]) => {
            const total = Object.values(counts).reduce((sum, each) => sum + each);
            return (
              <tr>
                <th scope="row">{label}</th>
                {columns.map((column) => (
                  <td
                    class={column === label ? "oxy-hit" : "oxy-miss"}
                    style={{ "--share": counts[column]! / total }}
                  >
                    {counts[column] || ""}
                  </td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}

export const BothScores = ({ difference }: { difference: ReportChange }): JSX.Element => (
  <div class="oxy-figures">
    <Score head={difference.before} title="Before" />
    <Score head={difference.after} title="After" />
    <Figure
      title="Tokens"
      value={tokenFigure(difference.after)}
      below={`${tokenFigure(difference.before)} before`}
    />
  </div>
);

export const ChangedRows = ({
  difference: { fixed, broke },
}: {
  difference: ReportChange;
}): JSX.Element => (
  <Rows
    kinds={{ fixed: `${fixed} fixed`, broke: `${broke} broke` }}
    first={broke > fixed ? "broke" : "fixed"}
  />
);

export function DifferencePage(): JSX.Element {
  const { data: difference, error } = useAsk("difference", {});
  if (!difference) return <Problem text={error} />;
  return (
    <>
      <Title head={difference.after} />
      <BothScores difference={difference} />
      <Notes notes={[difference.verdict, ...difference.after.remarks]} />
      <ChangedRows difference={difference} />
    </>
  );
}
