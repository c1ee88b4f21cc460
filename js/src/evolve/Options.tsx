import type { JSX } from "preact";
import { classes, percent } from "../format";
import type { OptionRow } from "../generated";
import { Heads } from "../listing";
import { Marks } from "../parts";

interface Props {
  options: OptionRow[];
  shown: number;
  accepted: number | null;
  onPick: (number: number) => void;
}

/** What a round weighed, on the same rows. Those that are only to compare with cannot be picked. */
export function Options({ options, shown, accepted, onPick }: Props): JSX.Element {
  return (
    <div class="oxy-options" role="group" aria-label="Options" tabIndex={0}>
      <table class="oxy-table oxy-rows">
        <Heads titles={["Option", "Score", "Tokens a run", "Cost of 1,000", "Median time"]} />
        <tbody>
          {options.map(({ title, candidate, score, interval: [low, high], costs }) => (
            <tr
              class={classes(candidate === shown && "oxy-chosen", !candidate && "oxy-fixed")}
              onClick={() => candidate && onPick(candidate)}
            >
              <td>
                <span class="oxy-line">
                  {candidate ? (
                    <button type="button" class="oxy-link" aria-pressed={candidate === shown}>
                      {title}
                    </button>
                  ) : (
                    title
                  )}
                  <Marks marks={candidate && candidate === accepted ? ["runs now"] : []} />
                </span>
              </td>
              <td title={`95% interval: ${percent(low)} to ${percent(high)}`}>
                <span class="oxy-line">
                  <b>{percent(score)}</b>
                  <span class="oxy-range" aria-hidden="true">
                    <i style={{ left: percent(low), right: percent(1 - high) }} />
                    <b style={{ left: percent(score) }} />
                  </span>
                </span>
              </td>
              {costs.map((cost) => (
                <td>{cost}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
