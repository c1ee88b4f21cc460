import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import { Button } from "./parts";

interface SelectProps {
  label: string;
  value: string;
  options: readonly string[];
  onChange: (value: string) => void;
  /** The wording of the choice that is none. */
  any?: string;
}

export const Select = ({ label, value, options, onChange, any }: SelectProps): JSX.Element => (
  <select
    class="oxy-field"
    aria-label={label}
    value={value}
    onChange={(event) => onChange(event.currentTarget.value)}
  >
    {any && <option value="">{any}</option>}
    {[...new Set([...options, value])].map(
      (option) => option && <option value={option}>{option}</option>,
    )}
  </select>
);

interface PagerProps {
  page?: { size: number; more: boolean };
  offset: number;
  onTurn: (offset: number) => void;
  words: [back: string, on: string];
}

export const Pager = ({ page, offset, onTurn, words }: PagerProps): JSX.Element => (
  <span class="oxy-group">
    <Button
      iconOnly
      icon="left"
      label={words[0]}
      disabled={!page || !offset}
      onClick={() => onTurn(offset - page!.size)}
    />
    <Button
      iconOnly
      icon="right"
      label={words[1]}
      disabled={!page?.more}
      onClick={() => onTurn(offset + page!.size)}
    />
  </span>
);

/** Go back when the page's last row has gone. */
export function usePageThatExists(
  rows: number | undefined,
  offset: number,
  back: () => void,
): void {
  useEffect(() => void (rows === 0 && offset > 0 && back()), [rows, offset]);
}

export const Heads = ({ titles }: { titles: string[] }): JSX.Element => (
  <thead>
    <tr>
      {titles.map((title) => (
        <th>{title}</th>
      ))}
    </tr>
  </thead>
);
