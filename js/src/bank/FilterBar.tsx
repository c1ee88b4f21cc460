import type { JSX } from "preact";
import { useAsk } from "../hooks";
import { Select } from "../listing";
import { Button } from "../parts";

const STATUSES = ["done", "failed", "cancelled", "interrupted", "running", "paused"];
const SCORES: Record<string, Filters> = {
  good: { min_score: 0.51 },
  bad: { max_score: 0.49 },
  scored: { min_score: -1e9 },
};

export type Filters = Partial<
  Record<"name" | "status" | "tag" | "since" | "until" | "text" | "session", string>
> &
  Partial<Record<"min_score" | "max_score", number>>;

interface Props {
  filters: Filters;
  onChange: (filters: Filters) => void;
  version: number;
}

export function FilterBar({ filters, onChange, version }: Props): JSX.Element {
  const { data: facets } = useAsk("facets", {}, version);
  const { min_score: least, max_score: most, ...unscored } = filters;
  const named = Object.entries(SCORES).find(
    ([, range]) => range.min_score === least && range.max_score === most,
  );
  const isAny = least === undefined && most === undefined;
  const select = (key: "name" | "status" | "tag", what: string, options: string[] = []) => (
    <Select
      label={what}
      any={`Any ${what.toLowerCase()}`}
      value={filters[key] ?? ""}
      options={options}
      onChange={(value) => onChange({ ...filters, [key]: value })}
    />
  );
  const input = (key: "text" | "since" | "until", label: string, type: "search" | "date") => (
    <input
      class="oxy-field"
      type={type as "date"}
      aria-label={label}
      placeholder={label}
      value={filters[key] ?? ""}
      onInput={(event) => onChange({ ...filters, [key]: event.currentTarget.value })}
    />
  );
  return (
    <div class="oxy-bar oxy-filters" role="search">
      {input("text", "Search the runs", "search")}
      {filters.session && (
        <Button
          icon="failed"
          label={`Session ${filters.session}`}
          title="Show all sessions"
          onClick={() => onChange({ ...filters, session: "" })}
        />
      )}
      {select("name", "Component", facets?.names)}
      {select("status", "Status", STATUSES)}
      {select("tag", "Tag", facets?.tags)}
      <Select
        label="Score"
        any="Any score"
        value={named?.[0] ?? (isAny ? "" : `${least ?? "…"} to ${most ?? "…"}`)}
        options={Object.keys(SCORES)}
        onChange={(value) => onChange({ ...unscored, ...SCORES[value] })}
      />
      <span class="oxy-line oxy-soft">
        {input("since", "From", "date")} to {input("until", "To", "date")}
      </span>
    </div>
  );
}
