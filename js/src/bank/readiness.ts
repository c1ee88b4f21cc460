// A key acts on a sample only once the person has had time to see it.

import { useSignal } from "@preact/signals";
import { useRef } from "preact/hooks";

const LOOK_MS = 300;
const QUIET_MS = 1000; // longer than the pause between two words

export interface Readiness {
  isReady: () => boolean;
  /** Keys are being ignored, which the person should be told. */
  isTyping: boolean;
  /** The sample on show is about to go. */
  hold: () => void;
  /** A sample is on show. */
  shown: () => void;
  /** A key came too soon. The rest of what is being typed was not meant for this sample either. */
  missed: () => void;
}

export function useReadiness(): Readiness {
  const state = useSignal<"held" | "looking" | "ready">("held");
  const isTyping = useSignal(false);
  const timer = useRef<ReturnType<typeof setTimeout>>(undefined);
  const wait = (): void => {
    clearTimeout(timer.current);
    state.value = "looking";
    const ready = (): void => void ((state.value = "ready"), (isTyping.value = false));
    timer.current = setTimeout(ready, isTyping.value ? QUIET_MS : LOOK_MS);
  };
  return {
    isReady: () => state.value === "ready",
    isTyping: isTyping.value,
    hold: () => (clearTimeout(timer.current), void (state.value = "held")),
    shown: wait,
    missed(): void {
      isTyping.value = true;
      if (state.value !== "held") wait();
    },
  };
}
