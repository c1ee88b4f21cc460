import { signal } from "@preact/signals";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { count } from "../format";
import { useAsk } from "../hooks";
import { Marks, Problem, Section } from "../parts";
import { Canvas } from "../tree/Canvas";
import { type Item, ownName } from "../tree/layout";
import { TreeState } from "../tree/state";
import { Search, Zoom } from "../tree/TreeTools";

const MOST_UNFOLDED = 80;

function stateFor(components: Item[]): TreeState<Item> {
  const state = new TreeState(signal(components));
  state.selected.value = 0;
  if (components.length > MOST_UNFOLDED) {
    const inner = components.filter(({ parent }) => parent !== null);
    state.collapsed.value = new Set(inner.map(({ number }) => number));
  }
  return state;
}

export function TopologyPage(): JSX.Element {
  const { data, error } = useAsk("topology", {});
  const state = useMemo(() => data && stateFor(data), [data]);
  const size = useMemo(() => new Set(data?.map(({ name }) => name)).size, [data]);
  if (!data || !state) return <Problem text={error} />;
  const selected = data[state.selected.value ?? 0]!;
  return (
    <>
      <div class="oxy-bar oxy-header">
        <b class="oxy-title">Who may call whom</b>
        <span class="oxy-soft">{count(size, "component")}</span>
        <span class="oxy-gap" />
        <Search state={state} />
        <Zoom state={state} />
      </div>
      <div class="oxy-main" style={{ "--rows": data.length > MOST_UNFOLDED ? data.length : 0 }}>
        <Canvas state={state} label="Topology" />
        <Definition item={selected} name={ownName(selected, data[selected.parent ?? -1])} />
      </div>
    </>
  );
}

function Definition({ item, name }: { item: Item; name: string }): JSX.Element {
  const { data, error } = useAsk("definition", { name: item.name });
  const facts = { name: name === item.name ? "" : item.name, ...data };
  return (
    <div class="oxy-inspector">
      <div class="oxy-inspector-head oxy-line">
        <b class="oxy-title">{name}</b>
        <span class="oxy-soft">{item.kind}</span>
        <Marks marks={item.marks} />
      </div>
      <div class="oxy-inspector-body" role="group" aria-label="Its definition" tabIndex={0}>
        <Problem text={error} />
        {Object.entries(facts).map(
          ([title, text]) =>
            text && (
              <Section title={title}>
                <div class="oxy-text">{text}</div>
              </Section>
            ),
        )}
      </div>
    </div>
  );
}
