"""Telling a model that it is going round in a circle."""

from __future__ import annotations

import dataclasses
from collections import Counter
from typing import Any

from oxynb.records.messages import LLMRequest, text_of

Key = tuple[str, ...]  # a tool, its arguments, and perhaps its result

NUDGE = (
    "[You have made this same call before, with the same result. Do not make it again. "
    "Use the result to answer, or do something else.]"
)


def with_nudge(request: LLMRequest) -> tuple[LLMRequest, int]:
    """The request, with a nudge after each new result that is a repeat, and the most repeats."""
    messages = request.messages[:]
    if messages[-1]["role"] != "tool":
        return request, 0
    asked = max((n for n, m in enumerate(messages) if m["role"] == "user"), default=0)
    seen, calls, keys = Counter[Key](), dict[Any, Key](), list[Key]()
    for message in messages[asked:]:
        if message["role"] == "tool":
            keys.append((*calls.get(message.get("tool_call_id"), ()), text_of(message)))
        else:
            seen.update(set(keys))  # equal calls in one round are no circle
            calls = {
                call["id"]: (call["function"]["name"], call["function"]["arguments"])
                for call in message.get("tool_calls") or ()
            }
            keys = []
    if not (repeats := max(seen[key] for key in keys)):
        return request, 0
    results = [
        {**result, "content": f"{key[-1]}\n{NUDGE}"}
        if seen[key] and isinstance(result.get("content"), str)
        else result
        for key, result in zip(keys, messages[-len(keys) :], strict=True)
    ]
    nudged = request.messages.prefix(len(messages) - len(keys)) + results
    return dataclasses.replace(request, messages=nudged), repeats
