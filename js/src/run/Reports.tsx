import type { JSX } from "preact";
import { classes, count, dollars, duration, tokenFigure } from "../format";
import type { NodeRow } from "../generated";
import { useAsk } from "../hooks";
import { Markdown, Pane, Problem } from "../parts";
import type { Shortcuts } from "../tree/aria";
import { Dialogue } from "./Dialogue";
import type { RunStore } from "./store";

export function Conversation(props: {
  store: RunStore;
  shortcuts: Shortcuts<NodeRow>;
}): JSX.Element {
  const { store } = props;
  const { data, error } = useAsk("conversation", { run: store.id }, store.version.value);
  if (data?.lines.length) return <Dialogue {...props} lines={data.lines} more={data.more} />;
  return (
    <Pane label="Conversation">
      <Problem text={error} />
      {data?.turns.map((turn) => (
        <div
          class={classes("oxy-turn", store.tree.selected.value === turn.number && "oxy-chosen")}
          style={{ marginLeft: `${Math.min(turn.depth, 6) * 18}px` }}
        >
          <button type="button" class="oxy-link" onClick={() => store.tree.select(turn.number)}>
            <b>{turn.speaker}</b>
            {turn.listener !== turn.speaker && ` to ${turn.listener}`}
          </button>
          {turn.html ? (
            <Markdown html={turn.html} />
          ) : (
            <div class="oxy-text oxy-code">{turn.text}</div>
          )}
        </div>
      ))}
      {!!data?.more && <p class="oxy-soft">… and {count(data.more, "more turn")}</p>}
    </Pane>
  );
}

export function Totals({ store }: { store: RunStore }): JSX.Element {
  const { data, error } = useAsk("totals", { run: store.id }, store.version.value);
  const number = (n: number): string => (n ? n.toLocaleString("en") : "–");
  const figure = (tokens: number, uncounted: number): string =>
    uncounted ? tokenFigure({ tokens, uncounted }) : number(tokens);
  return (
    <Pane label="Totals">
      <Problem text={error} />
      <table class="oxy-table oxy-numbers">
        <thead>
          <tr>
            {["Component", "Calls", "Failed", "Time", "Tokens in", "Tokens out", "Cost"].map(
              (h) => (
                <th>{h}</th>
              ),
            )}
          </tr>
        </thead>
        <tbody>
          {data?.map((row) => (
            <tr>
              <td>
                <b>{row.name}</b> <span class="oxy-soft">{row.kind}</span>
              </td>
              <td>{number(row.calls)}</td>
              <td>{number(row.failed)}</td>
              <td>{duration(row.seconds)}</td>
              <td>{figure(row.input, row.uncounted)}</td>
              <td>{figure(row.output, row.uncounted)}</td>
              <td>{dollars(row.cost)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <p class="oxy-soft">
        A component's time includes its own calls. A model's tokens also count for its caller.
        Reused and cached calls cost nothing.
      </p>
    </Pane>
  );
}
