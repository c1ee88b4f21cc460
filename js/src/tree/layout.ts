import type { Status } from "../generated";

/** Anything that is drawn as a card in a tree. */
export interface Item {
  number: number;
  parent: number | null;
  name: string;
  kind: string;
  marks: string[];
  preview: string;
  status?: Status;
  streamed?: string;
  model?: string;
}

export interface Placed<T> {
  item: T;
  parent: Placed<T> | null;
  depth: number;
  /** A card shares the row of its first child, so that a new call moves none before it. */
  row: number;
  /** The last of its children that shows. */
  lastChild: Placed<T> | null;
  hasChildren: boolean;
  collapsed: boolean;
}

const NONE = -1;

/** The items that are not folded away, in reading order. Parents must precede their children. */
export function layOut<T extends Item>(items: T[], collapsed: ReadonlySet<number>): Placed<T>[] {
  // Linked by number, since a long run is laid out again many times a second.
  const top = items.length;
  const firstChild = new Int32Array(top + 1).fill(NONE);
  const nextSibling = new Int32Array(top);
  for (let number = top - 1; number >= 0; number--) {
    const parent = items[number]!.parent ?? top;
    nextSibling[number] = firstChild[parent]!;
    firstChild[parent] = number;
  }
  const placed: Placed<T>[] = [];
  let row = 0;
  const visit = (first: number, parent: Placed<T> | null, depth: number): void => {
    for (let number = first; number !== NONE; number = nextSibling[number]!) {
      const hasChildren = firstChild[number] !== NONE;
      const place: Placed<T> = {
        item: items[number]!,
        parent,
        depth,
        row,
        lastChild: null,
        hasChildren,
        collapsed: hasChildren && collapsed.has(number),
      };
      placed.push(place);
      if (parent) parent.lastChild = place;
      if (!hasChildren || place.collapsed) row++;
      else visit(firstChild[number]!, place, depth + 1);
    }
  };
  visit(firstChild[top]!, null, 0);
  return placed;
}

/** The index of the first place in this row or below it. */
export function firstFrom(placed: Placed<Item>[], row: number): number {
  let [low, high] = [0, placed.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (placed[middle]!.row < row) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A name without its caller's, which the names in a hierarchy all begin with. */
export const ownName = (item: Item, parent: Item | undefined): string =>
  parent && item.name.length > parent.name.length && item.name.startsWith(`${parent.name} > `)
    ? item.name.slice(parent.name.length + 3)
    : item.name;
