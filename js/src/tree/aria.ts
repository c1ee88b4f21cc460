import type { HTMLAttributes } from "preact";
import { type Item, type Placed } from "./layout";
import type { TreeState } from "./state";

type Attributes = HTMLAttributes<HTMLDivElement>;
export type Shortcuts<T> = Record<string, (item: T) => void>;

/** The tree is one stop for the Tab key, and the arrow keys move within it. */
export function treeProps<T extends Item>(
  state: TreeState<T>,
  id: string,
  label: string,
  shortcuts: Shortcuts<T> = {},
): Attributes {
  const selected = state.selected.value;
  return {
    role: "tree",
    tabIndex: 0,
    "aria-label": label,
    "aria-activedescendant": selected === null ? undefined : `${id}-${selected}`,
    onKeyDown(event) {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const item = state.items.value[state.selected.value ?? -1];
      const shortcut = shortcuts[event.key];
      if (item && shortcut) shortcut(item);
      else if (!state.navigate(event.key)) return;
      event.preventDefault();
    },
  };
}

export function itemProps<T extends Item>(
  state: TreeState<T>,
  id: string,
  { item, depth, hasChildren, collapsed }: Placed<T>,
): Attributes {
  return {
    id: `${id}-${item.number}`,
    role: "treeitem",
    "aria-level": depth + 1,
    "aria-selected": state.selected.value === item.number,
    "aria-expanded": hasChildren ? !collapsed : undefined,
    onClick: () => state.select(item.number),
  };
}

/** What a screen reader says of an item, in place of the icons and colours. */
export const spoken = (item: Item): string =>
  [item.name, item.kind, item.status, ...item.marks, item.model].filter(Boolean).join(", ");
