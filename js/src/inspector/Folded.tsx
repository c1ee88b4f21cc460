import type { ComponentChildren, JSX } from "preact";
import { useState } from "preact/hooks";
import { classes, count } from "../format";

const LATEST = 4;
const FEW = 12;

interface Props {
  /** What `children` say, by which their length is judged. */
  text: string;
  lines: number;
  /** About how many characters fit on a line, at most. */
  columns?: number;
  isTabStop?: boolean;
  children: ComponentChildren;
}

/** The first lines of a long text. The rest stays in the page, for the browser's own search. */
export function Folded(props: Props): JSX.Element {
  const { text, lines, columns = 110, isTabStop = true, children } = props;
  const [open, setOpen] = useState(false);
  const needed = text
    .split("\n")
    .reduce((sum, line) => sum + Math.ceil((line.length || 1) / columns), 0);
  if (needed <= lines + 1) return <>{children}</>;
  return (
    <div>
      <div class={classes(!open && "oxy-folded")} style={{ "--lines": lines }}>
        {children}
      </div>
      <button
        type="button"
        class="oxy-link oxy-unfold"
        aria-expanded={open}
        tabIndex={isTabStop ? 0 : -1}
        onClick={() => setOpen(!open)}
      >
        {open ? "Show less" : `Show all ${count(text.length, "character")}`}
      </button>
    </div>
  );
}

/** How many messages at the start of a long history are hidden, and how to show them. */
export function useEarlier(length: number): [hidden: number, show: () => void] {
  const [hidden, setHidden] = useState(length > FEW ? length - LATEST : 0);
  return [Math.min(hidden, length), () => setHidden(0)];
}
