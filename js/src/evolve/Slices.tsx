import type { JSX } from "preact";
import { classes, percent } from "../format";
import { useAsk } from "../hooks";
import { Heads, Select } from "../listing";
import { Problem } from "../parts";

/** A column of the dataset, and one of its values. Either is empty until it is chosen. */
export interface Slice {
  column: string;
  value: string;
}

interface Props {
  columns: string[];
  slice: Slice;
  onChange: (slice: Slice) => void;
}

/** The scores for each value in a column. Choosing a value narrows the rows below. */
export function Slices({ columns, slice: { column, value }, onChange }: Props): JSX.Element {
  const { data: parts, error } = useAsk("slices", { column });
  return (
    <>
      <label class="oxy-bar oxy-ruled oxy-slicer">
        <span class="oxy-label">Slice by</span>
        <Select
          label="Slice by"
          any="no column"
          value={column}
          options={columns}
          onChange={(column) => onChange({ column, value: "" })}
        />
      </label>
      <Problem text={error} />
      {parts?.[0] && (
        <div class="oxy-slices" role="group" aria-label="Slices">
          <table class="oxy-table oxy-rows">
            <Heads titles={[column, "Runs", ...Object.keys(parts[0][1].scores)]} />
            <tbody>
              {parts.map(([label, part]) => (
                <tr
                  class={classes(label === value && "oxy-chosen")}
                  onClick={() => onChange({ column, value: label === value ? "" : label })}
                >
                  <td>
                    <button
                      type="button"
                      class="oxy-link oxy-clip"
                      title={label}
                      aria-pressed={label === value}
                    >
                      {label}
                    </button>
                  </td>
                  <td>{part.runs.toLocaleString("en")}</td>
                  {Object.values(part.scores).map((score, index) => (
                    <td>
                      {percent(score)}{" "}
                      <span class="oxy-soft" title="95% interval">
                        {index === 0 && `(${part.interval.map(percent).join(" to ")})`}
                      </span>
                    </td>
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </>
  );
}
