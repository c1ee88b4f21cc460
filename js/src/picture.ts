// A reloaded page ignores the kernel's updates to an output, so its saved picture would go stale.
// JupyterLab and Notebook let a widget reach its document. Other front ends are left alone.

import type { Client } from "./client";

const UPDATE_MS = 100; // the kernel's own update, where it works, comes within this

type Bundle = Record<string, string>;

interface Outputs {
  length: number;
  get(index: number): { data: Partial<Bundle> };
  set(index: number, output: object): void;
}

interface Host {
  widget_manager?: { context?: { model?: { cells?: Iterable<{ outputs?: Outputs }> } } };
}

function find(host: Host, key: string): { outputs: Outputs; index: number; has: number } | null {
  const own = new RegExp(`^<div class="oxy-static oxy-static-${key} [^"]*" data-picture="(\\d+)"`);
  for (const { outputs } of host.widget_manager?.context?.model?.cells ?? []) {
    for (let index = 0; outputs && index < outputs.length; index++) {
      const match = own.exec(String(outputs.get(index).data["text/html"]));
      if (match) return { outputs, index, has: Number(match[1]) };
    }
  }
  return null;
}

export function keepPictureCurrent(client: Client): void {
  const { model } = client;
  const place = () => find(model as Host, model.get("view").key);
  const check = async (latest: number): Promise<void> => {
    const has = place()?.has;
    if (has === undefined || has >= latest) return;
    const data = await client.ask("picture", { has });
    const now = place();
    if (data && now)
      now.outputs.set(now.index, { output_type: "display_data", data, metadata: {} });
  };
  model.on("msg:custom", (message) => {
    if ("picture" in message) setTimeout(() => void check(message.picture), UPDATE_MS);
  });
  void check(Infinity); // the run may have gone on while no page was open
}
