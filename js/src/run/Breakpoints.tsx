import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { RunHead } from "../generated";
import { Button } from "../parts";
import type { RunStore } from "./store";

export function Breakpoints({ store, head }: { store: RunStore; head: RunHead }): JSX.Element {
  const [spec, setSpec] = useState("");
  const add = async (): Promise<void> => {
    if (spec.trim() && (await store.act("set_breakpoint", { spec: spec.trim(), on: true }))) {
      setSpec("");
    }
  };
  return (
    <div class="oxy-bar oxy-breakpoints">
      {!head.live && <span class="oxy-soft">For the next fork:</span>}
      {head.breakpoints.map((point) => (
        <span class="oxy-chip">
          <code>{point}</code>
          <Button
            iconOnly
            icon="failed"
            label={`Remove breakpoint ${point}`}
            onClick={() => void store.toggleBreakpoint(point)}
          />
        </span>
      ))}
      <input
        type="text"
        class="oxy-field oxy-code"
        aria-label="New breakpoint"
        placeholder="such as NAME, NAME:after, *:error, @tool, NAME if x > 3"
        value={spec}
        onInput={(event) => setSpec(event.currentTarget.value)}
        onKeyDown={(event) => event.key === "Enter" && void add()}
      />
      <Button label="Add" onClick={add} />
    </div>
  );
}
