import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { useAsk } from "../hooks";
import { Button, Problem } from "../parts";

const TAGS = { same: "span", removed: "del", added: "ins" } as const;

/** The texts of a candidate or a version, with what was taken out and put in. */
export function Changes({
  request,
  number,
}: {
  request: "candidate" | "version";
  number: number;
}): JSX.Element {
  const { data: changes, error } = useAsk(request, { number });
  const [asCell, setAsCell] = useState<string | null>(null);
  return (
    <div class="oxy-changes oxy-stack" role="group" aria-label="Changes" tabIndex={0}>
      <Problem text={error} />
      {changes?.map(({ title, pieces, cell, facts }) => (
        <div>
          <div class="oxy-line">
            <span class="oxy-label oxy-gap">{title}</span>
            {cell && (
              <Button
                label="As a cell"
                title="To paste over the cell that defines it"
                pressed={asCell === title}
                onClick={() => setAsCell(asCell === title ? null : title)}
              />
            )}
          </div>
          {cell && asCell === title ? (
            <div class="oxy-text oxy-code oxy-cell">{cell}</div>
          ) : facts.length > 0 ? (
            <dl class="oxy-facts-list">
              {facts.map(([what, text]) => (
                <>
                  <dt class="oxy-soft">{what}</dt>
                  <dd>{text}</dd>
                </>
              ))}
            </dl>
          ) : (
            <div class="oxy-text">
              {pieces.length === 0 && <span class="oxy-soft">(none)</span>}
              {pieces.map(([what, text]) => {
                const Tag = TAGS[what];
                return <Tag>{text}</Tag>;
              })}
            </div>
          )}
        </div>
      ))}
    </div>
  );
}
