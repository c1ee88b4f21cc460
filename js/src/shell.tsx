import { type JSX, render } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { Client, ClientContext } from "./client";
import { isTypingOutside, keepFocusWithin } from "./focus";
import { settleInMarimo } from "./marimo";
import type { Model, View } from "./model";
import { keepPictureCurrent } from "./picture";
import { holdInView } from "./scroll";

type PageOf<V> = (props: { view: V }) => JSX.Element | null;

/** The second rule only closes the gap that JupyterLab leaves. A browser may not know `:has`. */
const hiding = (picture: string): string =>
  `${picture}{display:none!important}.jp-OutputArea-child:has(${picture}){display:none!important}`;

function App({
  client,
  view,
  Page,
}: {
  client: Client;
  view: View;
  Page: PageOf<View>;
}): JSX.Element {
  const connected = client.connected.value;
  const shown = connected || !view.hasPicture; // until then, the picture stands in for it
  const root = useRef<HTMLDivElement>(null);
  const waits = client.waits.value;
  // Run All scrolls to the last cell, from where a waiting one would look like a hang.
  useEffect(() => {
    if (!connected || !waits || isTypingOutside(root.current!)) return;
    return holdInView(root.current!);
  }, [connected, waits]);
  return (
    <div
      ref={root}
      class={shown ? "oxy tex2jax_ignore mathjax_ignore" : undefined}
      hidden={!shown}
      data-lm-suppress-shortcuts="true"
      onKeyDown={(event) => event.stopPropagation()}
    >
      {connected && <style>{hiding(`.oxy-static-${view.key}`)}</style>}
      <ClientContext.Provider value={client}>
        <Page view={view} />
      </ClientContext.Provider>
      {client.silent.value && (
        <p class="oxy-notice" role="status">
          {client.underWay.value.size
            ? "Waiting for the kernel, which will do this once when it is free. If it was restarted, run this cell again."
            : "The kernel is not answering. It is busy with another cell, or has been restarted."}
        </p>
      )}
    </div>
  );
}

/** What anywidget loads: a widget that draws this page once Python has answered. */
export const widgetOf =
  <V,>(Page: PageOf<V>) =>
  () => {
    let client: Client;
    return {
      initialize({ model }: { model: Model }): void {
        client = new Client(model);
        keepPictureCurrent(client);
      },
      render({ model, el }: { model: Model; el: HTMLElement }): () => void {
        const detach = client.attach();
        const release = keepFocusWithin(el);
        const leave = settleInMarimo(el, model);
        render(<App client={client} view={model.get("view")} Page={Page as PageOf<unknown>} />, el);
        return () => {
          detach();
          release();
          leave();
          render(null, el);
        };
      },
    };
  };
