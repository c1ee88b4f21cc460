import type { ComponentChildren, JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { classes } from "../format";
import { useUniqueId, useViewport } from "../hooks";
import { Icon } from "../parts";
import { itemProps, type Shortcuts, spoken, treeProps } from "./aria";
import { firstFrom, type Item, ownName, type Placed } from "./layout";
import type { TreeState } from "./state";

const NARROWEST = 140;
const WIDEST = 210;
const HEIGHT = 44;
const GAP = 28;
const ROW = HEIGHT + 8;
const MARGIN = 14;
const SPARE_ROWS = 3;

interface Props<T extends Item> {
  state: TreeState<T>;
  label: string;
  /** The item as it should show now, or null if it should not. */
  shown?: (item: T) => T | null;
  /** The item that "follow" keeps in view. */
  newest?: number;
  shortcuts?: Shortcuts<T>;
  extras?: (item: T) => ComponentChildren;
}

const top = (place: Placed<Item>): number => MARGIN + place.row * ROW;
const isActive = (item: Item): boolean => item.status === "running" || item.status === "paused";

/** Cut off beyond the rows that are drawn, since a trunk can be a million pixels long. */
function edge(place: Placed<Item>, x: number, first: number, last: number): string {
  const middle = (row: number): number =>
    MARGIN + Math.min(Math.max(row, first - 1), last + 1) * ROW + HEIGHT / 2;
  const [from, to] = [middle(place.parent!.row), middle(place.row)];
  if (from === to) return `M${x - GAP} ${to}H${x}`;
  return `M${x - GAP} ${from}h${GAP / 2}V${to - 6}q0 6 6 6H${x}`;
}

/** A tree of cards that pans and zooms. Only the cards in view are in the page. */
export function Canvas<T extends Item>(props: Props<T>): JSX.Element {
  const { state, shown = (item) => item } = props;
  const id = useUniqueId();
  const ref = useRef<HTMLDivElement>(null);
  const viewport = useViewport(ref);
  const [placed, zoom, selected] = [state.placed.value, state.zoom.value, state.selected.value];
  // Sized so that three columns fit, however many there are now, so that no card ever resizes.
  const fitting = Math.floor((viewport.width - 2 * MARGIN - 2 * GAP) / 3);
  const cardWidth = Math.min(WIDEST, Math.max(NARROWEST, fitting));
  const left = (place: Placed<Item>): number => MARGIN + place.depth * (cardWidth + GAP);
  const deepest = useMemo(() => placed.reduce((most, p) => Math.max(most, p.depth), 0), [placed]);
  const width = 2 * MARGIN + deepest * (cardWidth + GAP) + cardWidth;
  const height = 2 * MARGIN + HEIGHT + ROW * (placed.at(-1)?.row ?? 0);

  const reveal = (number: number | null | undefined): void => {
    const place = placed.findLast((each) => each.item.number === number);
    const box = ref.current!;
    if (!place) return;
    const within = (at: number, start: number, size: number, room: number): number =>
      Math.min(Math.max(at, (start + size + MARGIN) * zoom - room), (start - MARGIN) * zoom);
    box.scrollLeft = within(box.scrollLeft, left(place), cardWidth, box.clientWidth);
    box.scrollTop = within(box.scrollTop, top(place), HEIGHT, box.clientHeight);
  };
  useLayoutEffect(() => reveal(selected), [selected]);
  useLayoutEffect(() => {
    if (state.follow.value) reveal(props.newest);
  }, [props.newest, state.follow.value]);
  useEffect(() => {
    const { clientWidth, clientHeight } = ref.current!;
    if (state.fitRequests.value)
      state.zoomTo(Math.min(1, clientWidth / width, clientHeight / height));
  }, [state.fitRequests.value]);

  const pan = (event: PointerEvent): void => {
    const box = ref.current!;
    const target = event.target as Element;
    if (event.pointerType !== "mouse" || target === box || target.closest(".oxy-card")) return;
    box.setPointerCapture(event.pointerId);
    box.onpointermove = (move) => {
      box.scrollBy(-move.movementX, -move.movementY);
      state.follow.value = false;
    };
    box.onpointerup = () => (box.onpointermove = null);
  };
  const wheel = (event: WheelEvent): void => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    state.zoomTo(zoom * (event.deltaY < 0 ? 1.1 : 1 / 1.1));
  };

  const first = Math.floor(viewport.top / zoom / ROW) - SPARE_ROWS;
  const last = Math.ceil((viewport.top + viewport.height) / zoom / ROW) + SPARE_ROWS;
  const near = placed.slice(firstFrom(placed, first), firstFrom(placed, last + 1));
  // The edge to a last child draws the whole trunk, however far away both of its ends are.
  const trunks: Placed<T>[] = [];
  for (let above = near.at(-1)?.parent; above; above = above.parent)
    if (above.lastChild!.row > last) trunks.push(above.lastChild!);
  const lines = ["", ""];
  for (const place of [...near, ...trunks]) {
    const item = place.parent && shown(place.item);
    if (item) lines[+isActive(item)] += edge(place, left(place), first, last);
  }
  // The selected card stays in the page, for a screen reader.
  const chosen = placed[state.selectedAt.value];
  if (chosen && chosen.row < first) near.unshift(chosen);
  else if (chosen && chosen.row > last) near.push(chosen);
  const cards = near.flatMap((place) => {
    const item = shown(place.item);
    return item ? [[place, item] as const] : [];
  });

  return (
    <div
      ref={ref}
      class="oxy-canvas"
      {...treeProps(state, id, props.label, props.shortcuts)}
      onPointerDown={pan}
      onWheel={wheel}
    >
      <div class="oxy-sheet" style={{ width: `${width * zoom}px`, height: `${height * zoom}px` }}>
        <div style={{ transform: `scale(${zoom})` }}>
          <svg class="oxy-edges" aria-hidden="true">
            <path d={lines[0]} />
            <path d={lines[1]} class="oxy-active" />
          </svg>
          {cards.map(([place, item]) => (
            <div
              key={item.number}
              {...itemProps(state, id, { ...place, item })}
              class={classes(
                "oxy-card",
                `oxy-kind-${item.kind}`,
                item.status && `oxy-is-${item.status}`,
                ...item.marks.map((mark) => `oxy-was-${mark.replaceAll(" ", "-")}`),
                state.matches.value.has(item.number) && "oxy-match",
              )}
              style={{ left: `${left(place)}px`, top: `${top(place)}px`, width: `${cardWidth}px` }}
            >
              <Card
                item={item}
                name={ownName(item, place.parent?.item)}
                hidden={place.collapsed ? state.matchesBelow.value.get(item.number) : 0}
              />
              {props.extras?.(item)}
              {place.hasChildren && (
                <span
                  class={classes("oxy-handle oxy-fold", place.collapsed && "oxy-on")}
                  title={place.collapsed ? "Expand (→)" : "Collapse (←)"}
                  onClick={(event) => (event.stopPropagation(), state.toggle(item.number))}
                >
                  <Icon name={place.collapsed ? "plus" : "minus"} />
                </span>
              )}
            </div>
          ))}
        </div>
      </div>
    </div>
  );
}

/** `hidden` counts the search's matches that are folded away below it. */
function Card(props: { item: Item; name: string; hidden?: number }): JSX.Element {
  const { item, name, hidden } = props;
  // In a hierarchy every card is an agent, and the names need the room. So does a model's.
  const kind = name === item.name && !item.model ? item.kind : "";
  const unusual = item.status && item.status !== "done" ? item.status : undefined;
  return (
    <>
      <span class="oxy-spoken">{spoken(item)}</span>
      <div class="oxy-card-head" aria-hidden="true">
        {item.status && <Icon name={item.status} />}
        <b title={[item.name, item.model].filter(Boolean).join(": ")}>
          {name}
          {item.model && <span class="oxy-card-model">{item.model}</span>}
        </b>
        {hidden ? (
          <span class="oxy-card-note oxy-match">{hidden.toLocaleString("en")} inside</span>
        ) : (
          <span class="oxy-card-note">{unusual ?? item.marks[0] ?? kind}</span>
        )}
      </div>
      {item.streamed ? (
        <div class="oxy-card-text oxy-streaming">
          <span>{item.streamed.slice(-60)}</span>
        </div>
      ) : (
        <div class="oxy-card-text">{item.preview}</div>
      )}
    </>
  );
}
