const MAIN_CONTROLS = [
  "[role=tree]",
  ".oxy-said [aria-current=true]",
  ".oxy-dialogue",
  ".oxy-annotating",
  ".oxy-pane button",
  "tbody button",
];

/** marimo puts a widget in a shadow tree, and the document sees only that tree's host. */
export function activeElement(): HTMLElement | null {
  let found = document.activeElement;
  while (found?.shadowRoot?.activeElement) found = found.shadowRoot.activeElement;
  return found as HTMLElement | null;
}

/** As in a cell's editor. */
export function isTypingOutside(root: HTMLElement): boolean {
  const active = activeElement();
  return !!active?.matches("textarea, [contenteditable=true]") && !root.contains(active);
}

/**
 * When the focused control leaves the page, as an editor does once its call goes on, move the focus
 * to the view's main control. Otherwise the next key would be a notebook shortcut.
 */
export function keepFocusWithin(root: HTMLElement): () => void {
  let focused: Element | null = null;
  root.addEventListener("focusin", (event) => (focused = event.target as Element));
  root.addEventListener("focusout", ({ target }) =>
    setTimeout(() => {
      // It lost the focus, yet is still there: the person has moved on.
      if (focused === target && focused?.isConnected && focused !== activeElement()) {
        focused = null;
      }
    }),
  );
  const observer = new MutationObserver(() => {
    if (!focused || focused.isConnected) return;
    if (activeElement() !== document.body) return void (focused = null);
    for (const selector of MAIN_CONTROLS) {
      const next = root.querySelector<HTMLElement>(selector);
      if (next) return next.focus({ preventScroll: true });
    }
  });
  observer.observe(root, { childList: true, subtree: true });
  return () => observer.disconnect();
}
