import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { EmbeddedDebugger } from "../embedded";
import { percent } from "../format";
import { useAsk } from "../hooks";
import { Heads, Pager } from "../listing";
import { Button, Problem } from "../parts";
import { Notes } from "./Report";

const PAGE = 10;

/** Which components caused a report's wrong rows. Each row opens on its verdict. */
export function Ranking(): JSX.Element {
  const { data, error } = useAsk("ranking", {});
  const [open, setOpen] = useState<string>();
  const [offset, setOffset] = useState(0);
  if (!data) return <Problem text={error} />;
  const total = data.rows.length;
  return (
    <>
      <div class="oxy-bar oxy-header">
        <b class="oxy-title">{data.headline}</b>
        <span class="oxy-soft oxy-clip">
          {data.name} on {data.data}
        </span>
      </div>
      {data.components.length > 0 && (
        <div class="oxy-ranking" role="group" aria-label="Failures by component">
          {data.components.map(([name, failures]) => (
            <>
              <b class="oxy-clip">{name}</b>
              <div aria-hidden="true">
                <i style={{ width: percent(failures / total) }} />
              </div>
              <span>
                {failures} of {total}
              </span>
            </>
          ))}
        </div>
      )}
      <Notes notes={data.notes} />
      {total > 0 && (
        <div class="oxy-bar oxy-ruled">
          {open ? (
            <Button icon="left" label="All verdicts" onClick={() => setOpen(undefined)} />
          ) : (
            <>
              <span class="oxy-soft oxy-gap">
                Wrong rows {offset + 1} to {Math.min(offset + PAGE, total)} of {total}
              </span>
              <Pager
                page={{ size: PAGE, more: offset + PAGE < total }}
                offset={offset}
                words={["Earlier", "Later"]}
                onTurn={setOffset}
              />
            </>
          )}
        </div>
      )}
      {open && <EmbeddedDebugger run={open} />}
      {!open && total > 0 && (
        <table class="oxy-table oxy-rows">
          <Heads titles={["Input", "Verdict"]} />
          <tbody>
            {data.rows.slice(offset, offset + PAGE).map(({ run, input, headline }) => (
              <tr key={run} onClick={() => setOpen(run)}>
                <td>
                  <button type="button" class="oxy-link oxy-clip" title={input}>
                    {input || "(empty)"}
                  </button>
                </td>
                <td class="oxy-clip" title={headline}>
                  {headline}
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </>
  );
}
