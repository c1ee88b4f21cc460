import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { classes, shortId, unmarked } from "../format";
import type { Branch, RunHead } from "../generated";
import { useAsk } from "../hooks";
import { Button, Pane, Problem, StatusWord } from "../parts";
import { Compare } from "./Compare";

const ROW = 48;
const LANE = 16;

/** Each branch, followed by its own forks. */
function inOrder(branches: Branch[]): { branch: Branch; lane: number; from: number }[] {
  const rows: { branch: Branch; lane: number; from: number }[] = [];
  const visit = (branch: Branch, lane: number, from: number): void => {
    const own = rows.push({ branch, lane, from }) - 1;
    for (const fork of branches) if (fork.parent === branch.id) visit(fork, lane + 1, own);
  };
  for (const branch of branches) {
    if (!branches.some((other) => other.id === branch.parent)) visit(branch, 0, -1);
  }
  return rows;
}

interface Props {
  head: RunHead;
  onOpen: (run: string) => void;
}

export function Branches({ head, onOpen }: Props): JSX.Element {
  const { id: run, status } = head;
  const [other, setOther] = useState<string | null>(null);
  const { data = [], error } = useAsk("branches", { run }, `${status} ${other}`);
  const rows = inOrder(data);
  if (other) {
    const [left, right] = data.map(({ id }) => id).filter((id) => id === run || id === other);
    return (
      <Pane label="Comparison">
        <Button icon="left" label="Branches" onClick={() => setOther(null)} />
        <Compare left={left!} right={right!} />
      </Pane>
    );
  }
  const x = (lane: number): number => 10 + lane * LANE;
  const y = (row: number): number => (row + 0.5) * ROW;
  const width = x(Math.max(0, ...rows.map(({ lane }) => lane))) + 14;
  return (
    <Pane label="Branches">
      <Problem text={error} />
      <div class="oxy-branches">
        <svg width={width} height={rows.length * ROW} aria-hidden="true">
          {rows.map(
            ({ lane, from }, row) =>
              from >= 0 && (
                <path d={`M${x(lane - 1)} ${y(from)}V${y(row) - 12}q0 12 12 12H${x(lane)}`} />
              ),
          )}
          {rows.map(({ branch, lane }, row) => (
            <circle cx={x(lane)} cy={y(row)} r={5} class={classes(branch.id === run && "oxy-on")} />
          ))}
        </svg>
        <ul>
          {rows.map(({ branch }) => (
            <li aria-current={branch.id === run}>
              <div class="oxy-branch">
                <div class="oxy-clip">
                  <b>{branch.fork || "original"}</b>{" "}
                  <code class="oxy-soft">{shortId(branch.id)}</code>
                </div>
                <div class="oxy-clip oxy-soft">{unmarked(branch.output)}</div>
              </div>
              {branch.better_than.length > 0 && (
                <span
                  class="oxy-mark oxy-mark-preferred"
                  title={`Judged better than ${branch.better_than.map(shortId).join(", ")}`}
                >
                  preferred
                </span>
              )}
              <StatusWord status={branch.status} />
              <span class="oxy-branch-actions">
                {branch.id === run ? (
                  <span class="oxy-mark">shown</span>
                ) : (
                  <>
                    <Button label="Open" onClick={() => onOpen(branch.id)} />
                    <Button label="Compare" onClick={() => setOther(branch.id)} />
                  </>
                )}
              </span>
            </li>
          ))}
        </ul>
      </div>
      {rows.length === 1 && (
        <p class="oxy-soft">
          {head.forkable
            ? "No forks yet. Select a call in the graph, and choose “Fork here”."
            : `To fork this run, first run the cells that define “${head.name}”.`}
        </p>
      )}
    </Pane>
  );
}
