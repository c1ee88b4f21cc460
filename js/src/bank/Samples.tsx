import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { useClient } from "../client";
import { unmarked } from "../format";
import type { SampleStatus } from "../generated";
import { useAction, useAsk } from "../hooks";
import { Heads, Pager, usePageThatExists } from "../listing";
import { Button, Marks, Problem } from "../parts";

const SAMPLE_STATUSES: SampleStatus[] = ["pending", "annotated", "approved", "rejected", "ignored"];

interface Props {
  version: number;
  onOpen: (id: string, status: SampleStatus) => void;
}

export function Samples({ version, onOpen }: Props): JSX.Element {
  const client = useClient();
  const [which, setWhich] = useState({ status: null as SampleStatus | null, offset: 0 });
  const { data: page, error } = useAsk("samples", which, version);
  const { data: tally } = useAsk("tally", {}, version);
  usePageThatExists(page && page.samples.length, which.offset, () =>
    setWhich({ ...which, offset: which.offset - page!.size }),
  );
  const { problem, attempt } = useAction();
  return (
    <>
      <div class="oxy-bar">
        {SAMPLE_STATUSES.map((status) => (
          <Button
            label={`${tally?.counts[status] ?? 0} ${status}`}
            pressed={which.status === status}
            onClick={() => setWhich({ status: which.status === status ? null : status, offset: 0 })}
          />
        ))}
        <span class="oxy-gap" />
        <Pager
          page={page}
          offset={which.offset}
          words={["Earlier", "Later"]}
          onTurn={(offset) => setWhich({ ...which, offset })}
        />
      </div>
      <Problem text={error || problem} />
      {page?.samples.length === 0 && <p class="oxy-empty">No such samples.</p>}
      {!!page?.samples.length && (
        <table class="oxy-table oxy-rows oxy-samples">
          <Heads titles={["Sample", "Input and output", "Annotation", "Assigned to"]} />
          <tbody>
            {page.samples.map((row) => (
              <tr key={row.id} onClick={() => onOpen(row.id, row.status)}>
                <td>
                  <button type="button" class="oxy-link oxy-clip">
                    <b>{row.name}</b>
                  </button>
                  <div class="oxy-soft oxy-clip">
                    {row.status} {row.count > 1 && `×${row.count}`}
                  </div>
                </td>
                <td>
                  <div class="oxy-clip">{row.input}</div>
                  <div class="oxy-clip oxy-soft">{unmarked(row.output)}</div>
                </td>
                <td>
                  <div class="oxy-clip">{row.said}</div>
                  <Marks
                    marks={row.conflict ? ["conflict"] : row.by_model ? ["model-labelled"] : []}
                  />
                </td>
                <td onClick={(event) => event.stopPropagation()}>
                  <input
                    class="oxy-field"
                    aria-label="Assigned to"
                    placeholder="anyone"
                    defaultValue={row.assignee ?? ""}
                    onChange={({ currentTarget: { value: to } }) =>
                      void attempt(() => client.change("assign", { sample: row.id, to }))
                    }
                  />
                </td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {!!tally?.agreement.length && (
        <table
          class="oxy-table oxy-numbers oxy-flush oxy-ruled"
          aria-label="Agreement between authors"
        >
          <Heads titles={["Agreement between", "On", "Samples", "Same", "Cohen’s κ"]} />
          <tbody>
            {tally.agreement.map((pair) => (
              <tr>
                <td class="oxy-text">
                  {pair.first} and {pair.second}
                </td>
                <td>{pair.field}</td>
                <td>{pair.samples}</td>
                <td>{Math.round(pair.share * 100)}%</td>
                <td>{pair.kappa?.toFixed(2) ?? "–"}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </>
  );
}
