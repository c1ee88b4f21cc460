import type { JSX } from "preact";
import { useClient } from "../client";
import { classes, count, duration, measures, shortId } from "../format";
import type { ComparedCall, ComparedRow, ComparedRun } from "../generated";
import { useAction, useAsk } from "../hooks";
import { Folded } from "../inspector/Folded";
import { Button, Icon, Marks, Problem, StatusWord } from "../parts";

type Measured = ComparedCall | ComparedRun;

function change(before: Measured, after: Measured): string {
  const signed = (by: number, text: string): string => `${by < 0 ? "−" : "+"}${text}`;
  // Nothing can be said of a difference from what is unknown.
  const seconds =
    after.seconds === null || before.seconds === null ? 0 : after.seconds - before.seconds;
  const tokens = after.uncounted || before.uncounted ? 0 : after.tokens - before.tokens;
  const parts = [
    Math.abs(seconds) >= 0.001 && signed(seconds, duration(Math.abs(seconds))),
    tokens !== 0 && signed(tokens, count(Math.abs(tokens), "token")),
  ].filter(Boolean);
  return parts.length ? ` (${parts.join(", ")})` : "";
}

export function Compare({ left, right }: { left: string; right: string }): JSX.Element {
  const client = useClient();
  const { data, error, reload } = useAsk("compare", { left, right });
  const { problem, attempt } = useAction();
  if (!data) return <Problem text={error} />;
  const prefer = (better: string): void => {
    const worse = better === left ? right : left;
    void attempt(() => client.change("prefer", { better, worse })).then(reload);
  };
  return (
    <div class="oxy-compare">
      <Problem text={problem} />
      <div class="oxy-sides oxy-compare-head">
        {data.runs.map((run, side) => (
          <div>
            <div class="oxy-line oxy-wrap">
              <StatusWord status={run.status} />
              <b>{run.name}</b>
              <code class="oxy-soft">{shortId(run.id)}</code>
              <Marks marks={run.practice ? ["practice"] : []} />
            </div>
            <div class="oxy-line oxy-wrap">
              <span class="oxy-soft">
                {measures(run)}
                {side === 1 && change(...data.runs)}
              </span>
              <span class="oxy-gap" />
              {data.can_prefer && (
                <Button
                  icon={data.better === run.id ? "done" : "good"}
                  label="This one is better"
                  pressed={data.better === run.id}
                  onClick={() => prefer(run.id)}
                />
              )}
            </div>
          </div>
        ))}
      </div>
      {data.divergence === null && <p class="oxy-remark">The runs agree in every call.</p>}
      {data.rows.map((row, index) => (
        <div class={classes(index === data.divergence && "oxy-divergence")}>
          {index === data.divergence && <div class="oxy-label">First divergence</div>}
          <div class="oxy-sides">
            {[0, 1].map((side) => (
              <Cell row={row} side={side} />
            ))}
          </div>
        </div>
      ))}
      {data.cut && <p class="oxy-soft">Only the first {count(data.rows.length, "call")} show.</p>}
    </div>
  );
}

function Cell({ row, side }: { row: ComparedRow; side: number }): JSX.Element {
  const cell = row.cells[side];
  const indent = { paddingLeft: `${8 + Math.min(row.depth, 8) * 14}px` };
  if (!cell) {
    return (
      <div class="oxy-soft" style={indent}>
        not called
      </div>
    );
  }
  const Changed = side ? "ins" : "del";
  // A framework's whole state, with all its ids, would push the calls out of sight.
  const room = row.depth ? Infinity : 6;
  return (
    <div style={indent}>
      <div class="oxy-line">
        <span class={`oxy-status oxy-is-${cell.status}`}>
          <Icon name={cell.status} />
          {cell.status !== "done" && cell.status}
        </span>
        <b class="oxy-title">{cell.name}</b>
        <Marks marks={cell.marks.filter((mark) => mark !== "practice")} />
        <span class="oxy-soft oxy-clip oxy-gap">{!row.output && cell.preview}</span>
        <span class="oxy-soft oxy-facts">{measures(cell)}</span>
      </div>
      {(["input", "output"] as const).map(
        (what) =>
          row[what] && (
            <div class="oxy-diff">
              <span class="oxy-role">{what}</span>
              <Folded
                text={row[what][side]!.map(([, text]) => text).join("")}
                lines={room}
                columns={70}
              >
                <span class="oxy-text">
                  {row[what][side]!.map(([differs, text]) =>
                    differs ? <Changed>{text}</Changed> : text,
                  )}
                </span>
              </Folded>
            </div>
          ),
      )}
    </div>
  );
}
