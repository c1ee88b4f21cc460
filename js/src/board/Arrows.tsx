import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Step } from "../generated";

/** Each message, from the step that sent it to the step that reads it. They run in the margin. */
export function Arrows({ steps }: { steps: Step[] }): JSX.Element {
  const path = useRef<SVGPathElement>(null);
  useLayoutEffect(() => {
    const sheet = path.current!.closest<HTMLElement>(".oxy-board-sheet")!;
    const draw = (): void => {
      const origin = sheet.getBoundingClientRect();
      const places = new Map<string, [number, number]>();
      for (const element of sheet.querySelectorAll<HTMLElement>("[data-step]")) {
        const { left, top, height } = element.getBoundingClientRect();
        places.set(element.dataset.step!, [left - origin.left, top - origin.top + height / 2]);
      }
      let drawn = 0;
      const arrows = steps.map(({ id, source }) => {
        const [from, to] = [places.get(source), places.get(id)];
        if (!from || !to) return "";
        const margin = Math.min(from[0], to[0]) - 8 - 4 * (drawn++ % 3);
        return `M${from[0]} ${from[1] + 3}H${margin}V${to[1] - 3}H${to[0] - 1}m-4-3l4 3-4 3`;
      });
      path.current?.setAttribute("d", arrows.join(""));
    };
    draw();
    const observer = new ResizeObserver(draw);
    observer.observe(sheet);
    return () => observer.disconnect();
  });
  return (
    <svg class="oxy-arrows" aria-hidden="true">
      <path ref={path} />
    </svg>
  );
}
