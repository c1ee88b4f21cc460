"""Splits a request into clauses, and picks a tool for each."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from oxynb.llms.practice import words
from oxynb.llms.practice.arguments import NUMBER, Missing, fill
from oxynb.llms.signatures import Function, delegates
from oxynb.records.values import excerpt

LONGEST_REQUEST = 2_000
CONNECT = (
    "I am the practice model: a few rules, not a language model. For a real one, run "
    "`%oxy llm default --local`, which needs no key."
)
TOO_LONG = f"I cannot read more than {LONGEST_REQUEST:,} characters. {CONNECT}"

_BREAK = re.compile(r"(?:[?;!\n]|\.(?=\s))\s*|,?\s+(?=(?:and )?then\b)", re.IGNORECASE)
_AND = re.compile(r",?\s+and\s+")
_THEN = re.compile(r"(?:and )?then\b,?\s*", re.IGNORECASE)
EARLIER = re.compile(r"\bthe (?:result|answer|total)\b|\b(?:that|it)\b", re.IGNORECASE)


@dataclass
class Clause:
    text: str
    function: Function | None
    follows: bool  # it waits for the result of the step before it


def best(text: str, functions: Sequence[Function]) -> Function | None:
    fitting = [(score, f) for f in functions if (score := words.relevance(text, f)) > 0]
    return max(fitting, key=lambda pair: (pair[0], _fits(text, pair[1])))[1] if fitting else None


def rival(step: Clause, functions: Sequence[Function]) -> Function | None:
    """Another tool that fits the clause as well, or that one side of an "and" in it asks for."""
    if step.function is None or delegates(step.function):
        return None

    def score(function: Function) -> int:  # not by its arguments, which km_to_miles would lose by
        return words.relevance(step.text, {**function, "parameters": {}})

    own = score(step.function)
    equals = (f for f in functions if own and score(f) == own and _fits(step.text, f))
    sides = (
        f
        for part in _split(step.text, _AND)
        for f in functions
        if _is_named(f, part, step.function)
    )
    return next((f for f in (*equals, *sides) if f is not step.function), None)


def _is_named(function: Function, text: str, chosen: Function) -> bool:
    named = words.asked_for(text) & words.roots(function["name"])
    return bool(named) and not words.relevance(text, chosen)


def _fits(text: str, function: Function | None) -> bool:
    try:
        return function is not None and fill(text, function) is not None
    except Missing:
        return False


def _split(text: str, pattern: re.Pattern[str]) -> list[str]:
    """Split, but not inside quotation marks."""
    masked = words.QUOTED.sub(lambda quote: "_" * len(quote[0]), text)
    cuts = [0, *(edge for match in pattern.finditer(masked) for edge in match.span()), len(text)]
    parts = (text[start:end].strip(" .") for start, end in zip(cuts[::2], cuts[1::2], strict=True))
    return [part for part in parts if part]


def _clauses(sentence: str, functions: Sequence[Function]) -> list[str]:
    """Split at "and" only where both sides ask for something: not in "add 2 and 3"."""
    clauses: list[str] = []
    for part in _split(sentence, _AND):
        if clauses and not all(_fits(each, best(each, functions)) for each in (clauses[-1], part)):
            clauses[-1] += f" and {part}"
        else:
            clauses.append(part)
    return clauses


def plan(question: str, functions: Sequence[Function]) -> list[Clause]:
    only_delegate = functions[0] if len(functions) == 1 and delegates(functions[0]) else None
    if only_delegate and question:
        return [Clause(question, only_delegate, False)]
    steps: list[Clause] = []
    for sentence in _split(question, _BREAK):
        for clause in _clauses(sentence, functions):
            then = _THEN.match(clause)
            text = clause[then.end() :] if then else clause
            step = Clause(text, best(text, functions), bool(then and steps))
            last = steps[-1] if steps else None
            if (
                last
                and step.function
                and step.function is last.function
                and delegates(step.function)
            ):
                last.text += f", then {text}" if then else f"; {text}"
            else:
                steps.append(step)
    # "I have 17 and 25. Add them." is one request, though neither half can be met alone.
    if len(steps) > 1 and not any(_fits(step.text, step.function) for step in steps):
        return [Clause(question, best(question, functions), False)]
    return steps


def with_result(text: str, result: str, function: Function) -> str:
    bold = re.findall(r"\*\*(.+?)\*\*", result)  # how another practice agent marks its result
    value = bold[-1] if bold else excerpt(result, 200)
    if not NUMBER.fullmatch(value):
        value = f'"{value}"'
    if EARLIER.search(text):
        return EARLIER.sub(lambda _: value, text, count=1)
    return text if _fits(text, function) else f"{value} {text}"
