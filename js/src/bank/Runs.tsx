import type { JSX } from "preact";
import { useRef, useState } from "preact/hooks";
import { useClient } from "../client";
import { EmbeddedDebugger } from "../embedded";
import { moment, shortId, unmarked } from "../format";
import type { RunPage, StoredRunRow } from "../generated";
import { useAction, useAsk } from "../hooks";
import { Heads, Pager, usePageThatExists } from "../listing";
import { Button, Marks, Problem, StatusWord } from "../parts";
import type { Filters } from "./FilterBar";

const rating = (score: number | null): string =>
  score === null ? "" : score === 1 ? "good" : score === 0 ? "bad" : String(+score.toFixed(2));

interface Props {
  filters: Filters;
  filterBar: JSX.Element;
  version: number;
}

export function Runs({ filters, filterBar, version }: Props): JSX.Element {
  const [place, setPlace] = useState({ filters, offset: 0 });
  const offset = place.filters === filters ? place.offset : 0;
  const [open, setOpen] = useState<StoredRunRow | null>(null);
  const { data, error } = useAsk("runs", { offset, filters }, `${version} ${open?.id}`);
  // The last page stays until the next has come, so that the list does not blink while typing.
  const last = useRef<RunPage | undefined>(undefined);
  const page = (last.current = data ?? last.current);
  usePageThatExists(data?.runs.length, offset, () =>
    setPlace({ filters, offset: offset - data!.size }),
  );
  if (open) return <Opened run={open} onClose={() => setOpen(null)} />;
  const isFiltered = Object.values(filters).some((value) => value !== "");
  return (
    <>
      {filterBar}
      <Problem text={error} />
      {page?.total === 0 && (
        <p class="oxy-empty">
          {isFiltered ? "No run matches." : "No runs yet. %%oxy run puts each one here."}
        </p>
      )}
      {!!page?.runs.length && (
        <>
          <table class="oxy-table oxy-rows oxy-runs" aria-busy={!data}>
            <Heads titles={["Run", "Status", "Input and output", "Rating"]} />
            <tbody>
              {page.runs.map((run) => (
                <Row key={run.id} run={run} onOpen={() => setOpen(run)} />
              ))}
            </tbody>
          </table>
          <div class="oxy-bar oxy-foot">
            <span class="oxy-soft" role="status">
              {offset + 1} to {offset + page.runs.length} of {page.capped && "over "}
              {page.total.toLocaleString("en")}, newest first
            </span>
            <span class="oxy-gap" />
            <Pager
              page={data}
              offset={offset}
              words={["Newer", "Older"]}
              onTurn={(offset) => setPlace({ filters, offset })}
            />
          </div>
        </>
      )}
    </>
  );
}

const Row = ({ run, onOpen }: { run: StoredRunRow; onOpen: () => void }): JSX.Element => (
  <tr onClick={onOpen}>
    <td>
      <button
        type="button"
        class="oxy-link oxy-clip"
        aria-label={`Open run ${shortId(run.id)} of ${run.name}`}
      >
        <b>{run.name}</b>
      </button>
      <div class="oxy-soft oxy-clip">
        <code>{shortId(run.id)}</code> {moment(run.started)}
      </div>
    </td>
    <td>
      <StatusWord status={run.status} />
      <div>
        <Marks marks={run.practice ? ["practice"] : []} />
      </div>
    </td>
    <td>
      <div class="oxy-clip">
        {[...(run.fork ? [`fork · ${run.fork}`] : []), ...run.tags].map((mark) => (
          <>
            <span class="oxy-mark">{mark}</span>{" "}
          </>
        ))}
        {run.input}
      </div>
      <div class="oxy-clip oxy-soft">{unmarked(run.output)}</div>
    </td>
    <td>
      {rating(run.score)}
      <div class="oxy-soft">{run.corrected && "corrected"}</div>
    </td>
  </tr>
);

function Opened({ run, onClose }: { run: StoredRunRow; onClose: () => void }): JSX.Element {
  const client = useClient();
  const { problem, attempt } = useAction();
  const [tags, setTags] = useState(run.tags.join(", "));
  const [deleting, setDeleting] = useState(false);
  const ask = (request: "set_tags" | "delete", more = {}) =>
    attempt(() => client.change(request, { run: run.id, ...more }));
  return (
    <>
      <div class="oxy-bar oxy-filters">
        <Button icon="left" label="All runs" onClick={onClose} />
        <span class="oxy-gap" />
        <input
          class="oxy-field"
          aria-label="Tags"
          placeholder="Tags, with commas"
          value={tags}
          onInput={(event) => setTags(event.currentTarget.value)}
          onChange={(event) => void ask("set_tags", { text: event.currentTarget.value })}
        />
        {deleting && (
          <Button
            label="Delete for good"
            onClick={() => void ask("delete").then((gone) => gone && onClose())}
          />
        )}
        <Button label={deleting ? "Keep" : "Delete"} onClick={() => setDeleting(!deleting)} />
      </div>
      <Problem text={problem} />
      <EmbeddedDebugger run={run.id} />
    </>
  );
}
