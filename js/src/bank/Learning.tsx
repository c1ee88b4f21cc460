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
        <span class="oxy-text">
          <span class="oxy-soft">Proposed </span>
          <b>{proposal.label}</b>
          <span class="oxy-soft"> · {percent(Math.min(proposal.confidence, 0.99))} sure</span>
        </span>
        <span class="oxy-gap" />
        <Button label="Accept" hint="A" onClick={onAccept} />
      </>
    ) : (
      <span class="oxy-soft">{busy ? "Learning…" : "No label is proposed."}</span>
    )}
  </div>
);

export function Learning(props: { advice: Advice; onOpen: (id: string) => void }): JSX.Element {
  const { curve, flagged, flags, problem, has_test } = props.advice;
  const last = curve.at(-1);
  return (
    <>
      <Problem text={problem} />
      <div class="oxy-learning">
        <Section title="Learning curve">
          <div class="oxy-curve">
            <Curve points={curve} />
            <p class="oxy-soft">
              {last ? (
                <>
                  <b>
                    {percent(last.accuracy)} right with {count(last.labels, "label")}
                  </b>
                  {has_test
                    ? `Measured on your ${count(last.tested, "test item")}.`
                    : "Each label is guessed from the others. Chosen samples are the hard ones, so expect more on real traffic."}
                </>
              ) : (
                "It starts at five labels."
              )}
            </p>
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

function Curve({ points }: { points: CurvePoint[] }): JSX.Element {
  const most = points.at(-1)?.labels ?? 0;
  const at = (point: CurvePoint): string =>
    `${(WIDE * point.labels) / most} ${HIGH * (1 - point.accuracy)}`;
  const told = (point: CurvePoint): string =>
    `${percent(point.accuracy)} with ${count(point.labels, "label")}`;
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
        aria-label={`Accuracy: ${points.map(told).join(", ") || "not yet known"}`}
      >
        {[0, HIGH / 2, HIGH].map((y) => (
          <line x2={WIDE} y1={y} y2={y} />
        ))}
        <polyline points={points.map(at).join(" ")} />
        {points.map((point) => (
          <path d={`M${at(point)}h0`}>
            <title>{told(point)}</title>
          </path>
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
