import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { classes, count } from "../format";
import type { Line, NodeRow } from "../generated";
import { Folded } from "../inspector/Folded";
import { Pictures } from "../inspector/Value";
import { Markdown, Marks, StatusWord } from "../parts";
import type { Shortcuts } from "../tree/aria";
import type { RunStore } from "./store";

/** How many lines show before the rest is folded away. */
const ROOM: Record<string, number> = { system: 3, tool: 2, user: 10, assistant: 30 };

interface Props {
  store: RunStore;
  lines: Line[];
  more: number;
  shortcuts: Shortcuts<NodeRow>;
}

/** One conversation, from top to bottom. Of its calls, only the selected one is a stop for Tab. */
export function Dialogue({ store, lines, more, shortcuts }: Props): JSX.Element {
  const pane = useRef<HTMLDivElement>(null);
  const nodes = store.nodes.value;
  const selected = store.tree.selected.value ?? 0;
  const numbers = lines.flatMap((line) => line.number ?? []);
  const tabStop = numbers.includes(selected) ? selected : numbers[0];
  const turnOf = (number?: number) =>
    pane.current!.querySelector<HTMLElement>(`[data-node="${number}"]`);

  // Not scrollIntoView, which would move the notebook too.
  useLayoutEffect(() => {
    const [box, turn] = [pane.current!, turnOf(selected)];
    if (!turn || turn.matches(":hover")) return;
    const end = turn.offsetTop + turn.offsetHeight + 8 - box.clientHeight;
    box.scrollTop = Math.min(Math.max(box.scrollTop, end), turn.offsetTop - 8);
  }, [selected, numbers.includes(selected)]);

  const navigate = (event: KeyboardEvent): void => {
    const onTurn = (event.target as Element).closest("[data-node]");
    if (!onTurn || event.ctrlKey || event.metaKey || event.altKey) return;
    const here = Number(onTurn.getAttribute("data-node"));
    const at = numbers.indexOf(here);
    const moves: Record<string, number | undefined> = {
      ArrowDown: numbers[here === selected ? at + 1 : at] ?? here,
      ArrowUp: numbers[at - 1] ?? here,
      Home: numbers[0],
      End: numbers.at(-1),
    };
    const [next, shortcut] = [moves[event.key], shortcuts[event.key]];
    if (next !== undefined) {
      store.tree.select(next);
      turnOf(next)!.querySelector("button")!.focus({ preventScroll: true });
    } else if (shortcut) shortcut(nodes[here]!);
    else return;
    event.preventDefault();
  };

  return (
    <div
      ref={pane}
      class="oxy-pane oxy-dialogue"
      role="group"
      aria-label="Conversation"
      tabIndex={0}
      onKeyDown={navigate}
    >
      {lines.map((line) => {
        const node = nodes[line.number ?? -1];
        return (
          <Said
            line={line}
            node={node}
            chosen={node?.number === selected}
            isTabStop={!node || node.number === tabStop}
            onSelect={node && (() => store.tree.select(node.number))}
          />
        );
      })}
      {more > 0 && <p class="oxy-soft">… and {count(more, "more turn")}, which the graph shows</p>}
    </div>
  );
}

function Said(props: {
  line: Line;
  node?: NodeRow;
  chosen: boolean;
  isTabStop: boolean;
  onSelect?: () => void;
}): JSX.Element {
  const { line, node, chosen, isTabStop } = props;
  const who = (
    <>
      <span class="oxy-role">{line.role}</span> <b>{line.name}</b>
    </>
  );
  return (
    <div
      class={classes("oxy-said", `oxy-by-${line.role}`, chosen && "oxy-chosen")}
      data-node={node?.number}
      onClick={props.onSelect}
    >
      <div class="oxy-line oxy-wrap">
        {node ? (
          <button
            type="button"
            class="oxy-link oxy-clip"
            aria-current={chosen}
            tabIndex={isTabStop ? 0 : -1}
          >
            {who} <span class="oxy-soft">· node {node.number}</span>
          </button>
        ) : (
          <span class="oxy-clip">{who}</span>
        )}
        {node && node.status !== "done" && <StatusWord status={node.status} />}
        <Marks marks={node?.marks ?? []} />
      </div>
      {line.text && (
        <Folded text={line.text} lines={ROOM[line.role] ?? 10} isTabStop={isTabStop}>
          {line.html ? (
            <Markdown html={line.html} />
          ) : (
            <div class={classes("oxy-text", line.role === "tool" && "oxy-code")}>{line.text}</div>
          )}
          {line.cut > 0 && (
            <p class="oxy-soft">… and {count(line.cut, "more character")}, which its call shows</p>
          )}
        </Folded>
      )}
      {node?.kind === "tool" && node.status === "done" && !line.text && (
        <p class="oxy-soft">An empty result</p>
      )}
      <Pictures urls={line.images} />
      {line.calls.map((call) => (
        <Folded text={call} lines={3} isTabStop={isTabStop}>
          <div class="oxy-text oxy-code">→ {call}</div>
        </Folded>
      ))}
    </div>
  );
}
