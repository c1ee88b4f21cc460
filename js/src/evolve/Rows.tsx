import type { JSX } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { EmbeddedDebugger } from "../embedded";
import { classes, unmarked } from "../format";
import type { ReportRow } from "../generated";
import { useAsk } from "../hooks";
import { Heads, Pager } from "../listing";
import { Button, Marks, Problem, StatusWord } from "../parts";
import type { Slice } from "./Slices";

/** A page of results, each of which opens in the debugger. `kinds` has a label for each list. */
export function Rows({
  kinds,
  first,
  slice,
}: {
  kinds: Record<string, string>;
  first: string;
  slice?: Slice;
}): JSX.Element {
  const [asked, setAsked] = useState({ which: first, offset: 0 });
  const [open, setOpen] = useState<{ row: ReportRow; run: string; why?: boolean } | null>(null);
  const { data: page, error } = useAsk("rows", { ...asked, ...slice });
  useLayoutEffect(() => {
    setAsked({ ...asked, offset: 0 });
    setOpen(null);
  }, [slice]);
  if (open) {
    const { row, run } = open;
    return (
      <>
        <div class="oxy-bar oxy-ruled">
          <Button icon="left" label="All results" onClick={() => setOpen(null)} />
          {row.before &&
            Object.entries({ Before: row.before.run, After: row.run }).map(([label, id]) => (
              <Button
                label={label}
                pressed={run === id}
                onClick={() => setOpen({ row, run: id })}
              />
            ))}
          <span class="oxy-soft oxy-clip oxy-gap">
            {row.expected && `Expected: ${row.expected}`} {row.reason}
          </span>
        </div>
        <EmbeddedDebugger run={run} why={open.why} />
      </>
    );
  }
  const paired = page?.rows[0]?.before;
  const scorers = Object.keys(page?.rows[0]?.scores ?? {});
  return (
    <>
      <div class="oxy-bar oxy-ruled">
        {Object.entries(kinds).map(([which, label]) => (
          <Button
            label={label}
            pressed={asked.which === which}
            onClick={() => setAsked({ which, offset: 0 })}
          />
        ))}
        <span class="oxy-soft oxy-clip oxy-gap">
          {slice?.value && `where ${slice.column} is ${slice.value}`}
        </span>
        <span class="oxy-soft">
          {page &&
            (page.total
              ? `${asked.offset + 1} to ${asked.offset + page.rows.length} of ${page.total}`
              : "none")}
        </span>
        <Pager
          page={page}
          offset={asked.offset}
          words={["Earlier", "Later"]}
          onTurn={(offset) => setAsked({ ...asked, offset })}
        />
      </div>
      <Problem text={error} />
      {!!page?.rows.length && (
        <table
          class={classes(
            "oxy-table oxy-rows oxy-results",
            paired && "oxy-paired",
            scorers.length > 1 && "oxy-several",
          )}
        >
          <Heads
            titles={[
              "Input",
              ...(paired ? ["Before", "After"] : ["Output"]),
              "Expected",
              ...(scorers.length > 1 ? scorers : ["Score"]),
              "Cause",
            ]}
          />
          <tbody>
            {page.rows.map((row) => (
              <tr key={row.run} onClick={() => setOpen({ row, run: row.run })}>
                <td>
                  <button type="button" class="oxy-link oxy-clip" title={row.input}>
                    {row.input || "(empty)"}
                  </button>
                </td>
                {row.before && <td class="oxy-clip oxy-soft">{unmarked(row.before.output)}</td>}
                <td title={row.output}>
                  <div class="oxy-clip">{unmarked(row.output)}</div>
                  <div class="oxy-clip oxy-soft" title={row.reason}>
                    {row.reason}
                  </div>
                  {row.raised && (
                    <div class="oxy-clip oxy-soft" title={row.raised}>
                      <Marks marks={["tool raised"]} /> {row.raised}
                    </div>
                  )}
                </td>
                <td class="oxy-clip">{row.expected}</td>
                {Object.values(row.scores).map((score) => (
                  <td>
                    <StatusWord
                      status={score === 1 ? "done" : "failed"}
                      word={row.failed ? "failed" : String(+score.toFixed(2))}
                    />
                  </td>
                ))}
                <td onClick={(event) => event.stopPropagation()}>
                  {Object.values(row.scores).some((score) => score < 1) && (
                    <button
                      type="button"
                      class="oxy-link"
                      onClick={() => setOpen({ row, run: row.run, why: true })}
                    >
                      Why?
                    </button>
                  )}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </>
  );
}
