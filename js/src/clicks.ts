// What every button does about a double click, and about a request that is still under way.

import { useState } from "preact/hooks";
import { useClient } from "./client";

const DOUBLE_CLICK_MS = 500;
let lastClick = -Infinity;

/** The first click may have put another button in its place, so the second is dropped anywhere. */
function isSecondHalf(event: MouseEvent): boolean {
  if (event.detail > 1 && event.timeStamp - lastClick < DOUBLE_CLICK_MS) return true;
  lastClick = event.timeStamp;
  return false;
}

/** A click handler, and whether a change that it asked for has yet to be answered. */
export function useClick(
  act: () => void,
  repeats = false,
): [onClick: (event: MouseEvent) => void, busy: boolean] {
  const client = useClient();
  const [asked, setAsked] = useState<string[]>([]);
  const onClick = (event: MouseEvent): void => {
    if (!repeats && isSecondHalf(event)) return;
    const before = client.underWay.peek();
    act();
    const begun = [...client.underWay.peek().keys()].filter((what) => !before.has(what));
    if (begun.length) setAsked(begun);
  };
  return [onClick, asked.some((what) => client.underWay.value.has(what))];
}
