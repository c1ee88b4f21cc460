export function duration(seconds: number | null): string {
  if (seconds === null) return "unknown";
  if (seconds < 0.001) return "<1 ms";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  return `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export const count = (n: number, thing: string): string =>
  `${n.toLocaleString("en")} ${thing}${n === 1 ? "" : "s"}`;

/** A sum of tokens, which leaves out those of `uncounted` calls. */
interface Counted {
  tokens: number;
  uncounted: number;
}

/** As a figure, under a heading that says what is counted. */
export function tokenFigure({ tokens, uncounted }: Counted): string {
  if (uncounted && !tokens) return "unknown";
  return `${uncounted ? "at least " : ""}${tokens.toLocaleString("en")}`;
}

export function tokensText(sum: Counted): string {
  if (!sum.uncounted) return count(sum.tokens, "token");
  return sum.tokens ? `${tokenFigure(sum)} tokens` : "tokens unknown";
}

export const timeText = (seconds: number | null): string =>
  seconds === null ? "time unknown" : duration(seconds);

export const measures = (of: Counted & { seconds: number | null }): string =>
  timeText(of.seconds) + (of.tokens || of.uncounted ? ` · ${tokensText(of)}` : "");

export function dollars(cost: number | null): string {
  if (cost === null) return "unknown";
  return cost === 0 ? "–" : `$${cost < 0.01 ? cost.toPrecision(2) : cost.toFixed(2)}`;
}

export const day = (seconds: number): string =>
  new Date(seconds * 1000).toLocaleDateString([], { month: "short", day: "numeric" });

export function moment(seconds: number): string {
  const date = new Date(seconds * 1000);
  const time = date.toLocaleTimeString([], { timeStyle: "short" });
  if (date.toDateString() === new Date().toDateString()) return time;
  return `${day(seconds)}, ${time}`;
}

/** Markdown's commonest marks, which only clutter a one-line preview. */
export const unmarked = (text: string): string => text.replaceAll(/\*\*|`/g, "");

export const shortId = (id: string): string => id.slice(0, 8);

export const classes = (...names: (string | false | null | undefined)[]): string =>
  names.filter(Boolean).join(" ");

export const percent = (share: number): string => `${+(share * 100).toFixed(1)}%`;
