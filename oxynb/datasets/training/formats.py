"""One line of each kind of training file, as TRL and OpenAI read them."""

from __future__ import annotations

import json
from typing import Any

from oxynb.datasets.training.dialogue import Dialogue, Message
from oxynb.records.messages import images_of

Line = dict[str, Any]


class Unfit(Exception):
    """Why a sample stays out of a file."""


def _for_trl(dialogue: Dialogue) -> list[Message]:
    """Chat templates want arguments as objects, a tool's name on its result, and no null text."""
    names, messages = dict[str, str](), []
    for message in dialogue.messages:
        if images_of(message):
            raise Unfit("it holds a picture")
        made = {"role": message["role"], "content": message.get("content") or ""}
        if calls := message.get("tool_calls"):
            names |= {call["id"]: call["function"]["name"] for call in calls}
            made["tool_calls"] = [_call_for_trl(**call["function"]) for call in calls]
        if message["role"] == "tool":
            made["name"] = names.get(message.get("tool_call_id", ""), "")
        messages.append(made)
    return messages


def _call_for_trl(name: str, arguments: str) -> Message:
    try:
        return {"type": "function", "function": {"name": name, "arguments": json.loads(arguments)}}
    except ValueError:
        raise Unfit("a call's arguments are not JSON") from None


def sft(dialogue: Dialogue) -> Line:
    return {"messages": _for_trl(dialogue), "tools": dialogue.tools}


def kto(dialogue: Dialogue, good: bool) -> Line:
    messages, start = _for_trl(dialogue), dialogue.start
    line = {"prompt": messages[:start], "completion": messages[start:]}
    return {**line, "label": good, "tools": dialogue.tools}


def dpo(better: Dialogue, worse: Dialogue) -> Line:
    chosen = _for_trl(better)
    return {
        "prompt": chosen[: better.start],
        "chosen": chosen[better.start :],
        "rejected": _for_trl(worse)[worse.start :],
        "tools": better.tools or worse.tools,
    }


def openai_sft(dialogue: Dialogue) -> Line:
    """Earlier turns are only context, which a weight of 0 says."""
    messages = [
        {**message, "weight": 0}
        if n < dialogue.start and message["role"] == "assistant"
        else message
        for n, message in enumerate(dialogue.messages)
    ]
    return {"messages": messages} | ({"tools": dialogue.tools} if dialogue.tools else {})


def openai_dpo(better: Dialogue, worse: Dialogue) -> Line:
    """It takes one turn on each side."""
    tools = better.tools or worse.tools
    return {
        "input": {"messages": better.messages[: better.start]}
        | ({"tools": tools} if tools else {}),
        "preferred_output": [better.messages[better.start]],
        "non_preferred_output": [worse.messages[worse.start]],
    }
