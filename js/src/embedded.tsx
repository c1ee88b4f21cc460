import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { useClient } from "./client";
import { useAsk } from "./hooks";
import type { Incoming, Model } from "./model";
import { Problem } from "./parts";

interface Loaded {
  default: () => {
    initialize(props: { model: Model }): void;
    render(props: { model: Model; el: HTMLElement }): () => void;
  };
}

let loading: Promise<Loaded> | undefined;

/** The debugger inside another widget. It is a bundle of its own, which Python sends on demand. */
export function EmbeddedDebugger({ run, why }: { run: string; why?: boolean }): JSX.Element {
  const { model } = useClient();
  const { data: script, error } = useAsk("debugger", {});
  const place = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (!script) return;
    let open = true;
    let release = (): void => {};
    const own: Model = {
      get: () => ({ mode: "run", run, why, key: "embedded", hasPicture: true }),
      send: (message) => model.send(message),
      on: (event, hear) => model.on(event, (message: Incoming) => open && hear(message)),
    };
    const code = new Blob([script], { type: "text/javascript" });
    loading ??= import(URL.createObjectURL(code)) as Promise<Loaded>;
    void loading.then((loaded) => {
      if (!open) return;
      const widget = loaded.default();
      widget.initialize({ model: own });
      release = widget.render({ model: own, el: place.current! });
    });
    return () => {
      open = false;
      release();
    };
  }, [script, run]);
  return (
    <>
      <Problem text={error} />
      <div class="oxy-embedded">
        <div ref={place} />
      </div>
    </>
  );
}
