export interface Head {
  name: string;
  data: string;
  scorer: string;
  score: number;
  scores: Record<string, number>;
  interval: [low: number, high: number];
  tokens: number;
  cost: number | null;
  latency: [median: number, slow: number];
  practice: boolean;
  runs: number;
  failed: number;
  raised: number;
  remarks: string[];
}

export interface Row {
  run: string;
  input: string;
  expected: string;
  output: string;
  failed: boolean;
  scores: Record<string, number>;
  raised: string;
  reason: string;
  before: { run: string; output: string } | null;
}

export interface Change {
  title: string;
  pieces: [what: "same" | "removed" | "added", text: string][];
  cell: string | null;
}

export interface Candidate {
  number: number;
  parent: number | null;
  score: number | null;
  spent: number;
}

export interface ProposalState {
  name: string;
  budget: number | null;
  spent: number;
  tokens: number;
  running: boolean;
  candidates: Candidate[];
  best: number;
  accepted: number | null;
  improved: boolean;
  verdict: string;
  notes: string[];
}

export const percent = (share: number): string => `${+(share * 100).toFixed(1)}%`;
