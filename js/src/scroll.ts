const EVERY_MS = 300;
const HOLD_MS = 10_000;

/**
 * Bring an element into view, and again for a while: on a slow machine, Jupyter goes on scrolling
 * to the last cell as outputs arrive. It lets go as soon as the person does anything.
 */
export function holdInView(element: HTMLElement): () => void {
  const listening = new AbortController();
  const repeat = setInterval(() => element.scrollIntoView({ block: "nearest" }), EVERY_MS);
  const limit = setTimeout(letGo, HOLD_MS);
  for (const act of ["wheel", "pointerdown", "keydown"]) {
    window.addEventListener(act, letGo, { capture: true, passive: true, signal: listening.signal });
  }
  function letGo(): void {
    clearInterval(repeat);
    clearTimeout(limit);
    listening.abort();
  }
  return letGo;
}
