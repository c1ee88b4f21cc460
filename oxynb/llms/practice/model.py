"""Calls a tool for each clause of a request, and answers from the results."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from oxynb.base.errors import ModelError
from oxynb.llms.base import LLM
from oxynb.llms.parts import BACKGROUND
from oxynb.llms.practice import skills, words
from oxynb.llms.practice.arguments import NUMBER, Missing, fill, names_in
from oxynb.llms.practice.clauses import (
    CONNECT,
    EARLIER,
    LONGEST_REQUEST,
    TOO_LONG,
    Clause,
    plan,
    rival,
    with_result,
)
from oxynb.llms.signatures import Function, delegates, properties_of
from oxynb.records.messages import LLMRequest, ToolCall, text_of
from oxynb.records.retrieval import PASSAGES
from oxynb.records.values import excerpt, to_json
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options


class PracticeLLM(LLM):
    """Rules that stand in for a model, so that everything can be tried with no key.

    It picks tools by the words of their names and descriptions, and fills their arguments from
    the request. It does not read the prompt, and says nothing about how a real model would do.
    """

    practice = True

    def __init__(self, name: str = "default", **options: Unpack[Options]) -> None:
        options.setdefault("description", "A few rules that stand in for a language model.")
        super().__init__(name, **options)

    def identity(self) -> Any:
        return super().identity()  # its rules are fixed, so its name is enough

    async def complete(self, ctx: Context, request: LLMRequest) -> str | list[ToolCall]:
        messages = request.messages[:]
        asked = max((i for i, m in enumerate(messages) if m["role"] == "user"), default=0)
        if request.output_schema and (brief := skills.brief_in(messages)):
            return to_json(skills.result(brief, request.output_schema))
        question, _, background = text_of(messages[asked]).strip().partition(BACKGROUND)
        if len(question) > LONGEST_REQUEST:
            return TOO_LONG
        done = _results(messages[asked:])
        functions = [tool["function"] for tool in request.tools]
        calls, gaps = _next_calls(plan(question, functions), functions, done, background)
        if calls:
            return calls
        if request.output_schema:
            return _typed(question, done, request.output_schema, messages[:asked])
        if not done and (quoted := _quotation(question, text_of(messages[0]))):
            return quoted
        lines = [_report(call, result) for call, result in done]
        if functions or not done:
            lines += gaps or ([] if done else ["I was asked nothing."])
            if (gaps or not done) and not any(CONNECT in line for line in lines):
                lines.append(CONNECT)
        return "\n\n".join(lines)


def _results(messages: Sequence[Mapping[str, Any]]) -> list[tuple[ToolCall, str]]:
    results = {m.get("tool_call_id"): text_of(m) for m in messages if m["role"] == "tool"}
    return [
        (ToolCall(c["function"]["name"], json.loads(c["function"]["arguments"])), results[c["id"]])
        for message in messages
        for c in message.get("tool_calls") or ()
        if c["id"] in results
    ]


def _quotation(question: str, prompt: str) -> str | None:
    """Of the first passage that was retrieved, the sentence that shares most with the question."""
    first = re.search(r"\n\n\[1\] .*\n((?s:.*?))(?=\n\n\[2\] |\Z)", prompt.partition(PASSAGES)[2])
    lines = re.split(r"(?<=[.!?])\s+|\n\n|^#.*$", first[1] if first else "", flags=re.MULTILINE)
    wanted, sentences = words.roots(question), [line for line in lines if line.strip()]
    best = max(sentences, key=lambda each: len(words.roots(each) & wanted), default=None)
    return best and f"“{excerpt(best, 400)}” [1]"


def _typed(
    question: str,
    done: list[tuple[ToolCall, str]],
    schema: Mapping[str, Any],
    earlier: Sequence[Mapping[str, Any]],
) -> str:
    """An answer of a given form: from the last result or the request, or else as the last one."""
    last = text_of(earlier[-1]) if earlier and earlier[-1]["role"] == "assistant" else ""
    # A step agent's report has its results in bold.
    found = [result for _, result in done] or re.findall(r"gives \*\*(.+?)\*\*", last)
    try:
        return to_json(fill(found[-1] if found else question, {"name": "", "parameters": schema}))
    except Missing as missing:
        if last:  # such as the nearest example's
            return last
        raise ModelError(
            f"I cannot find the answer's `{missing}` in the words. {CONNECT}"
        ) from None


def _next_calls(
    steps: list[Clause],
    functions: list[Function],
    done: list[tuple[ToolCall, str]],
    background: str,
) -> tuple[list[ToolCall], list[str]]:
    """The calls that can be made now, and what cannot be done at all."""
    calls: list[ToolCall] = []
    gaps: list[str] = []
    results = iter(done)
    previous: str | None = None
    for step in steps:
        text, quoted = step.text, f"“{excerpt(step.text, 80)}”"
        if step.follows and calls:
            break
        earlier, previous = previous, None
        if step.function is None:
            gaps.append(f"I have no tool for {quoted}.")
            continue
        if words.is_negated(text) and not delegates(step.function):
            gaps.append(f"I do not understand negation, so I did nothing about {quoted}.")
            continue
        if other := rival(step, functions):
            gaps.append(
                f"I cannot tell if {quoted} needs `{step.function['name']}` or `{other['name']}`."
            )
            continue
        if step.follows:
            if earlier is None or earlier.startswith("Error: "):
                gaps.append(f"I could not go on to {quoted}.")
                continue
            text = with_result(text, earlier, step.function)
        elif background and EARLIER.search(text):
            text = with_result(text, background, step.function)
        if len(words.operations(text)) > 1 and not _takes_text(step.function):
            gaps.append(f"I can do only one operation at a time, and {quoted} has several.")
            continue
        try:
            arguments = fill(text, step.function)
        except Missing as missing:
            gaps.append(f"I cannot find `{missing}` for `{step.function['name']}` in {quoted}.")
            continue
        for name in names_in(text):
            if re.search(rf"\band (?:\w+ )?{re.escape(name)}", text) and name not in to_json(
                arguments
            ):
                gaps.append(f"I left out “{name}”. Ask for it in a sentence of its own.")
        unused = len(NUMBER.findall(text)) - len(NUMBER.findall(to_json(list(arguments.values()))))
        if unused > 0 and not _takes_text(step.function):
            gaps.append(f"{quoted} has more numbers than `{step.function['name']}` takes.")
        elif (result := next(results, None)) is not None:
            previous = result[1]
        else:
            calls.append(ToolCall(step.function["name"], arguments))
    return calls, gaps


def _takes_text(function: Function) -> bool:
    properties = properties_of(function).values()
    return not properties or any(
        p.get("type") == "string" and "format" not in p for p in properties
    )


def _report(call: ToolCall, result: str) -> str:
    assert not isinstance(call.arguments, str)
    if result.startswith("Error: "):
        return f"`{call.name}` failed. {result.removeprefix('Error: ')}"
    if list(call.arguments) == ["input"]:
        return result
    given = ", ".join(f"{key}={to_json(value)}" for key, value in call.arguments.items())
    said = f"`{call.name}({excerpt(given, 120).replace('`', '')})` gives"
    if len(result) > 120 or "\n" in result or "*" in result or not result.strip():
        return f"{said}:\n\n{result}"
    return f"{said} **{result.strip()}**."
