import type { JSX } from "preact";
import { count } from "../format";
import type { SampleCard } from "../generated";
import { Markdown, Marks, Section, StatusWord } from "../parts";

/** What was asked, what was done about it, and what came of it. */
export function Context({ sample }: { sample: SampleCard }): JSX.Element {
  const { earlier, steps, answers } = sample;
  const marks = [
    ...(sample.practice ? ["practice"] : []),
    ...(sample.count > 1 ? [`${sample.count} equal calls`] : []),
    ...(sample.status === "pending" ? [] : [sample.status]),
    ...(sample.conflict ? ["conflict"] : []),
  ];
  return (
    <div class="oxy-context oxy-stack" role="group" aria-label="The sample" tabIndex={0}>
      <div class="oxy-line oxy-wrap">
        <b class="oxy-title">{sample.name}</b>
        <Marks marks={marks} />
      </div>
      {earlier.length > 0 && (
        <details>
          <summary class="oxy-soft">{count(earlier.length, "earlier message")}</summary>
          {earlier.map(({ role, text }) => (
            <Section title={role}>
              <div class="oxy-text">{text}</div>
            </Section>
          ))}
        </details>
      )}
      <Section title="Request">
        <div class="oxy-text oxy-request">{sample.request}</div>
        {sample.images.map((source) => (
          <img src={source} alt="A picture in the request" />
        ))}
      </Section>
      {steps.length > 0 && (
        <Section title="Calls">
          {steps.map((step) => (
            <div class="oxy-earlier">
              <StatusWord status={step.status} word={step.status === "done" ? "" : undefined} />
              <div class="oxy-text">
                <code>
                  {step.name}({step.given})
                </code>
                {!sample.is_tool && <span class="oxy-soft"> → {step.result}</span>}
              </div>
            </div>
          ))}
        </Section>
      )}
      <div class="oxy-answers">
        {answers.map(({ html, error }, index) => (
          <Section
            title={
              answers.length > 1 ? `Answer ${"AB"[index]}` : sample.is_tool ? "Result" : "Answer"
            }
          >
            <div class="oxy-given">
              {error ? <div class="oxy-text oxy-error">{error}</div> : <Markdown html={html} />}
            </div>
          </Section>
        ))}
      </div>
    </div>
  );
}
