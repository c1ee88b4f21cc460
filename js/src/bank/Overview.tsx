import type { JSX } from "preact";
import { day, duration, moment } from "../format";
import type { Bucket } from "../generated";
import { useAsk } from "../hooks";
import { Heads } from "../listing";
import { Problem } from "../parts";
import type { Filters } from "./FilterBar";

interface Measure {
  title: string;
  /** Sums are stacked as bars, and means are drawn as lines. */
  isSum: boolean;
  of: (buckets: Bucket[]) => number | null;
  shown: (value: number) => string;
  /** Whether some runs are left out of it, since their figures were not seen. */
  lacks?: (bucket: Bucket) => boolean;
}

const COLOURS = 6;
const OTHERS = "all others";
const [WIDE, HIGH] = [100, 100];

const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
const total = (buckets: Bucket[], of: (bucket: Bucket) => number): number =>
  buckets.reduce((sum, bucket) => sum + of(bucket), 0);
const sum = (title: string, key: "runs" | "errors" | "tokens"): Measure => ({
  title,
  isSum: true,
  of: (buckets) => total(buckets, (bucket) => bucket[key]),
  shown: compact,
});
const mean = (
  title: string,
  key: "seconds" | "score",
  by: "timed" | "scored",
  shown: Measure["shown"],
): Measure => ({
  title,
  isSum: false,
  of(buckets) {
    const known = buckets.filter((bucket) => bucket[key] !== null);
    const weight = total(known, (bucket) => bucket[by]);
    return weight ? total(known, (bucket) => bucket[key]! * bucket[by]) / weight : null;
  },
  shown,
});
const MEASURES: Measure[] = [
  sum("Runs", "runs"),
  sum("Errors", "errors"),
  { ...mean("Mean latency", "seconds", "timed", duration), lacks: (b) => b.timed < b.runs },
  { ...sum("Tokens", "tokens"), lacks: (bucket) => bucket.uncounted > 0 },
  mean("Mean score", "score", "scored", (value) => value.toFixed(2)),
];

function figure({ of, shown, isSum, lacks }: Measure, buckets: Bucket[]): string {
  const value = of(buckets);
  if (!lacks || !buckets.some(lacks)) return value === null ? "–" : shown(value);
  return value ? `${isSum ? "at least " : ""}${shown(value)}` : "unknown";
}

type Series = [name: string, buckets: Bucket[]];

function seriesOf(buckets: Bucket[]): Series[] {
  const byName = new Map<string, Bucket[]>();
  for (const bucket of buckets)
    byName.set(bucket.name, [...(byName.get(bucket.name) ?? []), bucket]);
  const all = [...byName].sort(([, a], [, b]) => MEASURES[0]!.of(b)! - MEASURES[0]!.of(a)!);
  if (all.length <= COLOURS) return all;
  const rest = all.slice(COLOURS - 1).flatMap(([, own]) => own);
  return [...all.slice(0, COLOURS - 1), [OTHERS, rest]];
}

export function Overview({ filters, version }: { filters: Filters; version: number }): JSX.Element {
  const { data: buckets, error } = useAsk("overview", { filters }, version);
  if (!buckets?.length)
    return buckets ? <p class="oxy-empty">No run to plot.</p> : <Problem text={error} />;
  const series = seriesOf(buckets);
  const { start, width } = buckets[0]!;
  const slots = Math.round((buckets.at(-1)!.start - start) / width) + 1;
  const starts = Array.from({ length: slots }, (_, slot) => start + slot * width);
  return (
    <>
      <div class="oxy-plots">
        {MEASURES.map((measure) => (
          <Plot measure={measure} series={series} starts={starts} width={width} />
        ))}
      </div>
      <table class="oxy-table oxy-numbers oxy-flush">
        <Heads titles={["Component", ...MEASURES.map((measure) => measure.title)]} />
        <tbody>
          {series.map(([name, own], index) => (
            <tr>
              <td class="oxy-text">
                <span class={`oxy-swatch oxy-series-${index}`} /> {name}
              </td>
              {MEASURES.map((measure) => (
                <td>{figure(measure, own)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </>
  );
}

interface PlotProps {
  measure: Measure;
  series: Series[];
  starts: number[];
  width: number;
}

function Plot({ measure, series, starts, width }: PlotProps): JSX.Element {
  const values = series.map(([, own]) =>
    starts.map((start) =>
      measure.of(own.filter((bucket) => Math.abs(bucket.start - start) < width / 2)),
    ),
  );
  const below = (index: number, slot: number): number =>
    measure.isSum ? values.slice(0, index).reduce((sum, row) => sum + row[slot]!, 0) : 0;
  const top = Math.max(
    ...values.flatMap((row, index) => row.map((value, slot) => (value ?? 0) + below(index, slot))),
  );
  const isPartial = series.some(([, own]) => own.some((bucket) => measure.lacks?.(bucket)));
  const none = isPartial ? "unknown" : "none";
  const when = width < 86400 ? moment : day;
  const step = WIDE / starts.length;
  const bar = Math.min(step * 0.8, 12);
  const x = (slot: number): number => (slot + 0.5) * step;
  const y = (value: number): number => HIGH - (Math.max(value, 0) / (top || 1)) * (HIGH - 4);
  return (
    <figure class="oxy-plot">
      <figcaption class="oxy-line">
        <span class="oxy-label">{measure.title}</span>
        <span class="oxy-gap" />
        <span class="oxy-soft">{top ? `up to ${measure.shown(top)}` : none}</span>
      </figcaption>
      <svg
        viewBox={`0 0 ${WIDE} ${HIGH}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={`${measure.title} over time`}
      >
        {values.map((row, index) => {
          const points = row.flatMap((value, slot) => (value === null ? [] : [{ value, slot }]));
          return (
            <g class={`oxy-series-${index}`}>
              {!measure.isSum && (
                <polyline points={points.map((p) => `${x(p.slot)},${y(p.value)}`).join(" ")} />
              )}
              {points.map(({ value, slot }) => {
                const told = (
                  <title>{`${series[index]![0]}, ${when(starts[slot]!)}: ${measure.shown(value)}`}</title>
                );
                const upper = y(value + below(index, slot));
                return measure.isSum ? (
                  <rect x={x(slot) - bar / 2} y={upper} width={bar} height={HIGH - y(value)}>
                    {told}
                  </rect>
                ) : (
                  <path d={`M${x(slot)} ${upper}h0`}>{told}</path>
                );
              })}
            </g>
          );
        })}
      </svg>
      <div class="oxy-line oxy-soft oxy-axis">
        <span>{when(starts[0]!)}</span>
        <span class="oxy-gap" />
        <span>{when(starts.at(-1)!)}</span>
      </div>
    </figure>
  );
}
