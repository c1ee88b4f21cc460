import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { useClient } from "../client";
import { classes, count, moment, percent } from "../format";
import { useAsk, useRequests } from "../hooks";
import { Button, Marks, Problem } from "../parts";
import { Changes } from "./Changes";

export function Versions(): JSX.Element {
  const { data, error, reload } = useAsk("versions", {}, useClient().redraws.value);
  const [picked, setPicked] = useState<number>();
  const { problem, act } = useRequests(reload);
  if (!data) return <Problem text={error} />;
  const { active, defined } = data;
  const shown = picked ?? active;
  const until = /:(examples|model|classifier)$/.test(data.name)
    ? ""
    : ", until that text is edited";
  return (
    <>
      <div class="oxy-bar oxy-header">
        <b class="oxy-title">{data.name}</b>
        <span class="oxy-soft" role="status">
          {active === defined
            ? `v${active} runs, as its cell has it`
            : `v${active} runs in place of its cell’s v${defined}${until}`}
        </span>
        <span class="oxy-gap" />
        <Button label="Roll back" disabled={active === defined} onClick={act("roll_back")} />
        <Button
          primary
          label={`Promote v${shown}`}
          disabled={shown === active}
          onClick={act("promote", { number: shown })}
        />
      </div>
      <Problem text={problem} />
      <div class="oxy-halves">
        <div class="oxy-versions">
          {data.versions.map((each) => (
            <button
              type="button"
              class={classes(each.number === shown && "oxy-chosen")}
              aria-pressed={each.number === shown}
              onClick={() => setPicked(each.number)}
            >
              <span class="oxy-line oxy-wrap">
                <b>v{each.number}</b>
                <span>
                  from {each.origin}
                  {each.parent && `, after v${each.parent}`}
                </span>
                <Marks marks={each.number === active ? ["runs now"] : []} />
              </span>
              <span class="oxy-soft">
                {moment(each.created)} · {count(each.runs, "run")}
                {each.score !== null && ` · rated ${each.score.toFixed(2)}`}
              </span>
              {Object.entries(each.evaluations).map(([what, score]) => (
                <span class="oxy-text">
                  <b>{percent(score)}</b> <span class="oxy-soft">on {what}</span>
                </span>
              ))}
            </button>
          ))}
        </div>
        <Changes request="version" number={shown} />
      </div>
    </>
  );
}
