// What marimo needs of a widget. It is the one host that draws each in a shadow tree.

import type { Model } from "./model";

export function settleInMarimo(place: HTMLElement, model: Model): () => void {
  const tree = place.getRootNode();
  if (!(tree instanceof ShadowRoot) || place.closest(".oxy")) return () => {};
  const styles = (model as unknown as { get(name: "_css"): string }).get("_css");
  // While a page with several widgets loads, marimo can lose the style sheet that it was given.
  const sheet = Object.assign(document.createElement("style"), { textContent: styles });
  tree.append(sheet);
  // It would cut the output off just above the answer and its buttons.
  const output = tree.host.closest<HTMLElement>(".output-area");
  output?.style.setProperty("max-height", "none");
  return () => {
    sheet.remove();
    output?.style.removeProperty("max-height");
  };
}
