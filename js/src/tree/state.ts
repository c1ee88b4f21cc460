import { computed, type ReadonlySignal, signal } from "@preact/signals";
import { type Item, layOut, ownName, type Placed } from "./layout";

/** What is selected, folded and searched for in a tree. An item's number is its index. */
export class TreeState<T extends Item> {
  readonly selected = signal<number | null>(null);
  readonly collapsed = signal<ReadonlySet<number>>(new Set());
  readonly query = signal("");
  readonly zoom = signal(1);
  readonly follow = signal(true);
  readonly fitRequests = signal(0);
  readonly placed: ReadonlySignal<Placed<T>[]>;
  /** The selected item's index in `placed`, or -1. */
  readonly selectedAt: ReadonlySignal<number>;
  readonly matches: ReadonlySignal<ReadonlySet<number>>;
  /** How many matches lie below each item, for when it is folded. */
  readonly matchesBelow: ReadonlySignal<ReadonlyMap<number, number>>;

  constructor(readonly items: ReadonlySignal<T[]>) {
    this.placed = computed(() => layOut(items.value, this.collapsed.value));
    this.selectedAt = computed(() => {
      const number = this.selected.value;
      return this.placed.value.findIndex((place) => place.item.number === number);
    });
    this.matches = computed(() => {
      const query = this.query.value.trim().toLowerCase();
      if (!query) return new Set<number>();
      const all = items.value;
      const words = query.split(/[\s>]+/).filter(Boolean);
      // The words may lie anywhere along a name's path, but one must be the item's own. Otherwise
      // all that lies below a match would match too.
      const found = (item: T): boolean => {
        const own = [ownName(item, all[item.parent ?? -1]), item.preview, item.status, item.model];
        const [near, whole] = [own, [item.name, ...own]].map((texts) =>
          texts.join(" ").toLowerCase(),
        );
        return (
          words.every((word) => whole!.includes(word)) && words.some((word) => near!.includes(word))
        );
      };
      return new Set(all.filter(found).map((item) => item.number));
    });
    this.matchesBelow = computed(() => {
      const [all, counts] = [items.value, new Map<number, number>()];
      for (const number of this.matches.value)
        for (let at = all[number]!.parent; at !== null; at = all[at]!.parent)
          counts.set(at, (counts.get(at) ?? 0) + 1);
      return counts;
    });
  }

  /** Select an item, and unfold whatever hides it. */
  select(number: number): void {
    const collapsed = new Set(this.collapsed.peek());
    const items = this.items.peek();
    for (let at = items[number]?.parent; at != null; at = items[at]?.parent) collapsed.delete(at);
    if (collapsed.size !== this.collapsed.peek().size) this.collapsed.value = collapsed;
    this.selected.value = number;
  }

  toggle(number: number): void {
    const collapsed = new Set(this.collapsed.value);
    if (!collapsed.delete(number)) collapsed.add(number);
    this.collapsed.value = collapsed;
  }

  nextMatch(): void {
    const matches = [...this.matches.value];
    const next = matches.find((number) => number > (this.selected.value ?? -1)) ?? matches[0];
    if (next !== undefined) this.select(next);
  }

  zoomTo(zoom: number): void {
    this.zoom.value = Math.min(1.6, Math.max(0.3, zoom));
  }

  /** The keys of a tree view. Returns whether the key was one of them. */
  navigate(key: string): boolean {
    const placed = this.placed.value;
    const index = this.selectedAt.value;
    const here = placed[index];
    const open = here?.hasChildren && !here.collapsed;
    const targets: Record<string, Placed<T> | null | undefined> = {
      ArrowDown: placed[index + 1],
      ArrowUp: placed[Math.max(index - 1, 0)],
      ArrowRight: open ? placed[index + 1] : here,
      ArrowLeft: here?.parent,
      Home: placed[0],
      End: placed.at(-1),
    };
    if (!(key in targets)) return false;
    if (here && ((key === "ArrowLeft" && open) || (key === "ArrowRight" && here.collapsed))) {
      this.toggle(here.item.number);
    } else if (targets[key]) this.select(targets[key].item.number);
    return true;
  }
}
