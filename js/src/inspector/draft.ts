import type { Editor, NodeDetail, Phase } from "../generated";

export type Mode =
  "Edit input" | "Edit output" | "Supply output" | "Retry" | "Fail" | "Let it fail";

/** What a person may do with a call, first choice first. */
export const MODES: Record<Phase | "fork", readonly [Mode, ...Mode[]]> = {
  before: ["Edit input", "Supply output", "Fail"],
  after: ["Edit output", "Retry", "Fail"],
  error: ["Retry", "Supply output", "Let it fail"],
  "stand-in": ["Edit input", "Supply output"],
  repeat: ["Edit input", "Supply output"],
  approval: ["Edit input"],
  answer: ["Supply output"],
  fork: ["Edit input", "Supply output"],
};

export interface Draft {
  occasion: Phase | "fork";
  mode: Mode;
  original: NodeDetail;
  input: Editor;
  output: Editor;
  error: string;
  scopes: Record<string, string>;
}

export const newDraft = (detail: NodeDetail, occasion: Phase | "fork"): Draft => ({
  occasion,
  mode: MODES[occasion][0],
  original: detail,
  input: detail.input,
  output: detail.output,
  error: "",
  scopes: detail.scopes ?? {},
});

const differs = (a: Editor, b: Editor): boolean => JSON.stringify(a) !== JSON.stringify(b);

/** The edit to send. What was left as it was is not one. */
export function editOf({ mode, original, input, output, error }: Draft): object {
  switch (mode) {
    case "Edit input":
    case "Retry":
      return differs(input, original.input) ? { input } : {};
    case "Edit output":
      return differs(output, original.output) ? { output } : {};
    case "Supply output":
      return { output };
    case "Fail":
      return { error: error || "A person made this call fail." };
    case "Let it fail":
      return {};
  }
}
