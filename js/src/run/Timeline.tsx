import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { classes, duration } from "../format";
import type { NodeRow, RunHead } from "../generated";
import { useUniqueId, useViewport } from "../hooks";
import { Icon } from "../parts";
import { itemProps, type Shortcuts, spoken, treeProps } from "../tree/aria";
import { ownName } from "../tree/layout";
import { asAt } from "./Footer";
import type { RunStore } from "./store";

const ROW = 26;

interface Props {
  store: RunStore;
  head: RunHead;
  shortcuts: Shortcuts<NodeRow>;
}

export function Timeline({ store, head, shortcuts }: Props): JSX.Element {
  const { tree } = store;
  const id = useUniqueId();
  const ref = useRef<HTMLDivElement>(null);
  const viewport = useViewport(ref);
  const placed = tree.placed.value;
  const nodes = store.nodes.value;
  const latest = useMemo(
    () => nodes.reduce((at, node) => Math.max(at, node.ended ?? node.started), 0),
    [nodes],
  );
  const end = head.live ? Math.max(head.now, latest) : latest;
  const total = Math.max(end - head.started, 1e-6);
  const span = (from: number, to: number) => ({
    left: `${((from - head.started) / total) * 100}%`,
    width: `${((to - from) / total) * 100}%`,
  });
  const selected = tree.selectedAt.value;
  useLayoutEffect(() => {
    const box = ref.current!;
    const least = (selected + 1) * ROW - box.clientHeight;
    box.scrollTop = Math.min(Math.max(box.scrollTop, least), selected * ROW);
  }, [tree.selected.value]);
  const first = Math.floor(viewport.top / ROW) - 4;
  const near = Array.from({ length: viewport.height / ROW + 10 }, (_, row) => first + row);
  const indexes = [...new Set([...near, selected])].sort((a, b) => a - b);

  return (
    <div class="oxy-timeline">
      <div class="oxy-legend oxy-soft">
        {["working", "waiting", "paused"].map((reason) => (
          <span>
            <i class={`oxy-span oxy-${reason}`} /> {reason}
          </span>
        ))}
        <span class="oxy-gap" />
        {nodes[0]?.untimed ? "Its times were not recorded" : `${duration(total)} in all`}
      </div>
      <div ref={ref} class="oxy-lanes" {...treeProps(tree, id, "Timeline", shortcuts)}>
        <div style={{ height: `${placed.length * ROW}px` }}>
          {indexes.map((index) => {
            const place = placed[index];
            const node = place && asAt(place.item, store.scrubbed.value);
            if (!node) return null;
            const until = node.ended ?? end;
            const held = head.held_since[node.number];
            const delays: NodeRow["delays"] = held
              ? [...node.delays, ["paused", held, until]]
              : node.delays;
            const idle = delays.reduce((sum, [, from, to]) => sum + to - from, 0);
            return (
              <div
                key={node.number}
                {...itemProps(tree, id, place)}
                class={classes(
                  "oxy-lane",
                  `oxy-is-${node.status}`,
                  tree.matches.value.has(node.number) && "oxy-match",
                )}
                style={{ top: `${index * ROW}px` }}
              >
                <span class="oxy-spoken">{spoken(node)}</span>
                <span
                  aria-hidden="true"
                  class="oxy-lane-name"
                  style={{ paddingLeft: `${place.depth * 12}px` }}
                >
                  <Icon name={node.status} />
                  <span>{ownName(node, place.parent?.item)}</span>
                </span>
                <span class="oxy-track">
                  {!node.untimed && (
                    <i class="oxy-span oxy-working" style={span(node.started, until)} />
                  )}
                  {delays.map(([reason, from, to]) => (
                    <i
                      class={`oxy-span oxy-${reason}`}
                      title={`${reason} ${duration(to - from)}`}
                      style={span(from, to)}
                    />
                  ))}
                </span>
                <span class="oxy-lane-time">
                  {node.ended === null
                    ? held
                      ? "paused"
                      : node.status
                    : duration(node.untimed ? null : until - node.started - idle)}
                </span>
              </div>
            );
          })}
        </div>
      </div>
    </div>
  );
}
