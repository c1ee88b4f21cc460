// What the labels so far say: a proposed label, the learning curve, and labels that look wrong.

import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import { count } from "../format";
import type { Advice, CurvePoint, Proposed } from "../generated";
import { useAsk } from "../hooks";
import { Button, Problem, Section } from "../parts";

const POLL_MS = 300;
const [WIDE, HIGH] = [100, 100];

const percent = (share: number): string => `${Math.round(share * 100)}%`;

/** Asked again whenever `version` changes, and for as long as Python is learning. */
export function useAdvice(version: unknown): Advice | null {
  const { data, reload } = useAsk("advice", {}, version);
  useEffect(() => {
    const timer = data?.busy ? setTimeout(reload, POLL_MS) : undefined;
    return () => clearTimeout(timer);
  }, [data]);
  return data ?? null;
}

interface ProposalProps {
  proposal: Proposed | null;
  busy: boolean;
  onAccept: () => void;
}

export const Proposal = ({ proposal, busy, onAccept }: ProposalProps): JSX.Element => (
  <div class="oxy-proposal oxy-line" role="group" aria-label="Proposed label">
    {proposal ? (
      <>
        <span class="oxy-proposed">
          <b class="oxy-clip" title={proposal.label}>
            {proposal.label}
          </b>
          <span class="oxy-soft oxy-clip">
            <span class="oxy-roomy">Proposed, </span>
            {percent(Math.min(proposal.confidence, 0.99))} sure
          </span>
        </span>
        <span class="oxy-gap" />
        <Button label="Accept" hint="A" onClick={onAccept} />
      </>
    ) : (
      <span class="oxy-soft">{busy ? "Learning…" : "No label is proposed."}</span>
    )}
  </div>
);

interface Line {
  of: (point: CurvePoint) => number;
  style: "oxy-solid" | "oxy-dashed";
  title: string;
  about: string;
}

/** The solid line is the best that is known of the accuracy on real traffic. */
function linesOf(curve: CurvePoint[], hasTest: boolean): Line[] {
  if (!curve.length) return [];
  const of: Line["of"] = (point) => point.accuracy;
  const tested = count(curve[0]!.tested, "test item");
  if (hasTest) return [{ of, style: "oxy-solid", title: "right", about: `Measured on ${tested}.` }];
  const heldOut: Line = {
    of,
    style: "oxy-dashed",
    title: "on your labels",
    about: "Each is held out. They are harder than most.",
  };
  if (curve.some((point) => point.expected === null)) return [heldOut];
  const about = "An estimate, from its confidence.";
  return [
    { of: (point) => point.expected!, style: "oxy-solid", title: "on all traffic", about },
    heldOut,
  ];
}

export function Learning(props: { advice: Advice; onOpen: (id: string) => void }): JSX.Element {
  const { curve, flagged, flags, problem, has_test } = props.advice;
  const last = curve.at(-1);
  const lines = linesOf(curve, has_test);
  return (
    <>
      <Problem text={problem} />
      <div class="oxy-learning">
        <Section title="Learning curve">
          <div class="oxy-curve">
            <Curve points={curve} lines={lines} />
            <ul class="oxy-soft">
              {lines.map(({ of, style, title, about }) => (
                <li class={style}>
                  <b>
                    {percent(of(last!))} {title}
                  </b>
                  {about}
                </li>
              ))}
              {!last && <li>It starts at five labels.</li>}
            </ul>
          </div>
        </Section>
        <Section title="Labels that look wrong">
          <ul class="oxy-flagged">
            {flagged.map(({ sample, input, label, other }) => (
              <li class="oxy-line">
                <span class="oxy-text">
                  {input}
                  <div class="oxy-soft">
                    Labelled {label}, but looks like {other}
                  </div>
                </span>
                <span class="oxy-gap" />
                {sample && <Button label="Open" onClick={() => props.onOpen(sample)} />}
              </li>
            ))}
            {flags > flagged.length && <li class="oxy-soft">And {flags - flagged.length} more.</li>}
            {!flags && <li class="oxy-soft">None so far.</li>}
          </ul>
        </Section>
      </div>
    </>
  );
}

function Curve({ points, lines }: { points: CurvePoint[]; lines: Line[] }): JSX.Element {
  const most = points.at(-1)?.labels ?? 0;
  const at = (line: Line, point: CurvePoint): string =>
    `${(WIDE * point.labels) / most} ${HIGH * (1 - line.of(point))}`;
  const told = (line: Line, point: CurvePoint): string =>
    `${percent(line.of(point))} ${line.title}, with ${count(point.labels, "label")}`;
  const all = lines.flatMap((line) => points.map((point) => told(line, point)));
  return (
    <figure class="oxy-soft">
      <div class="oxy-scale">
        <span>100%</span>
        <span>50%</span>
        <span>0%</span>
      </div>
      <svg
        viewBox={`0 0 ${WIDE} ${HIGH}`}
        preserveAspectRatio="none"
        role="img"
        aria-label={all.join("; ") || "No curve yet"}
      >
        {[0, HIGH / 2, HIGH].map((y) => (
          <line x2={WIDE} y1={y} y2={y} />
        ))}
        {lines.map((line) => (
          <g class={line.style}>
            <polyline points={points.map((point) => at(line, point)).join(" ")} />
            {points.map((point) => (
              <path d={`M${at(line, point)}h0`}>
                <title>{told(line, point)}</title>
              </path>
            ))}
          </g>
        ))}
      </svg>
      <figcaption class="oxy-line">
        <span>0</span>
        <span class="oxy-gap" />
        <span>{most ? count(most, "label") : "labels"}</span>
      </figcaption>
    </figure>
  );
}
