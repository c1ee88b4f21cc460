"""The rules for a step agent's skills. Each reads the step's brief, which comes as JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oxynb.base.errors import ModelError
from oxynb.llms.parts import BACKGROUND
from oxynb.llms.practice import words
from oxynb.llms.practice.arguments import NUMBER, Missing, fill
from oxynb.llms.practice.clauses import (
    CONNECT,
    EARLIER,
    LONGEST_REQUEST,
    TOO_LONG,
    Clause,
    best,
    plan,
    with_result,
)
from oxynb.llms.signatures import Function
from oxynb.records.messages import text_of
from oxynb.records.values import excerpt, to_json

Brief = Mapping[str, Any]
Json = dict[str, Any]

_ADDRESSED = re.compile(r"(ask|tell)\s+([\w-]+)[:,]?\s+(?:to\s+)?(.+)", re.IGNORECASE | re.DOTALL)
_REMEMBER = re.compile(r"remember(?: that|:)?\s+(.+)", re.IGNORECASE | re.DOTALL)
_NO_FINDING = ("decision", "send_message", "process_message", "summary")
_CANNOT = "I cannot do"
_GENERAL_SKILLS = ("think", "quick_think", "decision", "send_message", "ask_info", "agent_manager")


def brief_in(messages: Sequence[Mapping[str, Any]]) -> Brief | None:
    text = next((text_of(message) for message in messages if message["role"] == "user"), "")
    try:
        brief = json.loads(text)
    except (ValueError, RecursionError):
        return None
    is_brief = isinstance(brief, dict) and brief.keys() >= {"agent", "skill", "goal", "intention"}
    return brief if is_brief else None


def result(brief: Brief, schema: Mapping[str, Any]) -> Json:
    if len(brief["intention"].partition(BACKGROUND)[0]) > LONGEST_REQUEST:
        raise ModelError(TOO_LONG)
    if brief["skill"] in _RULES:
        return _RULES[brief["skill"]](brief)
    if schema["properties"]["result"].get("type") == "string":
        return _think(brief)
    return _filled(brief["intention"], {"name": brief["skill"], "parameters": schema})


def _functions(described: Mapping[str, str]) -> list[Function]:
    return [{"name": name, "description": text} for name, text in described.items()]


def _clauses(request: str, described: Mapping[str, str]) -> list[Clause]:
    return plan(request.partition(BACKGROUND)[0], _functions(described))


def _addressed(text: str, brief: Brief) -> tuple[str, str, str] | None:
    """The verb, the agent and the rest of "ask NAME …" or "tell NAME …"."""
    match = _ADDRESSED.match(text)
    if match is None or match[2] not in brief.get("agents", ()):
        return None
    return match[1].lower(), match[2], match[3]


def _steps(brief: Brief) -> list[Json]:
    own = {name: text for name, text in brief["skills"].items() if name not in _GENERAL_SKILLS}
    steps = []
    for clause in _clauses(brief["intention"], brief["tools"] | own):
        executor = clause.function["name"] if clause.function else "quick_think"
        if _addressed(clause.text, brief):
            executor = "send_message"
        elif _REMEMBER.match(clause.text) or words.is_negated(clause.text):
            executor = "quick_think"
        steps.append({"executor": executor, "intention": clause.text})
    return steps


def _findings(brief: Brief) -> list[str]:
    """What came of the steps since the latest plan, in words."""
    lines: list[str] = []
    for entry in brief.get("history", ()):
        found = entry.get("result")
        if entry["step"] == "planning":
            lines = []
        elif "error" in entry or entry.get("message") == "notice":
            lines.append(f"{_CANNOT} it: {entry.get('error') or entry['intention']}")
        elif entry["step"] == "tool_call":
            lines.append(_marked(f"`{entry['tool']}` gives", found))
        elif entry.get("message") == "reply":
            lines.append(_marked(f"{entry['sender']} says", entry["intention"]))
        elif entry["step"] not in _NO_FINDING:
            lines.append(found if isinstance(found, str) else to_json(found))
    return [line for line in lines if line]


def _marked(source: str, value: str) -> str:
    """A short value is set in bold, which is how a later step finds it."""
    return f"{source} **{value}**." if re.fullmatch(r"[^\n*]{1,120}", value) else value


def _resolved(text: str, brief: Brief, function: Function) -> str:
    """With the latest result in the place of "it" or "that"."""
    earlier = [brief["goal"].partition(BACKGROUND)[2], *_findings(brief)][-1]
    return with_result(text, earlier, function) if earlier and EARLIER.search(text) else text


def _filled(text: str, function: Function) -> Json:
    try:
        return fill(text, function)
    except Missing as missing:
        where = f"for `{function['name']}` in “{excerpt(text, 80)}”"
        raise ModelError(f"I cannot find `{missing}` {where}. {CONNECT}") from None


def _instruction(brief: Brief) -> Json:
    tool, text = brief["tool"], brief["intention"]
    if "tools" in tool:
        if (chosen := best(text, _functions(tool["tools"]))) is None:
            raise ModelError(f"I have no tool for “{excerpt(text, 80)}”. {CONNECT}")
        return {"tool": chosen["name"]}
    text = _resolved(text, brief, tool)
    arguments = _filled(text, tool)
    given = list(arguments.values())
    if not any(isinstance(value, str) for value in given) and (
        len(NUMBER.findall(text)) > len(NUMBER.findall(to_json(given))) > 0
    ):
        raise ModelError(f"“{excerpt(text, 80)}” has more numbers than `{tool['name']}` takes.")
    return {"arguments": arguments}


def _think(brief: Brief) -> Json:
    if note := _REMEMBER.match(brief["intention"]):
        return {"result": "I have made a note.", "remember": [note[1]]}
    return {"result": f"{_CANNOT} “{excerpt(brief['intention'], 80)}” by my rules."}


def _summary(brief: Brief) -> Json:
    lines = _findings(brief) or [f"{_CANNOT} anything with that."]
    achieved = not any(line.startswith(_CANNOT) for line in lines)
    return {"result": "\n\n".join(lines if achieved else [*lines, CONNECT]), "achieved": achieved}


def _send_message(brief: Brief) -> Json:
    if (addressed := _addressed(brief["intention"], brief)) is None:
        raise ModelError(f"I send a message only for “ask NAME …” or “tell NAME …”. {CONNECT}")
    verb, agent, text = addressed
    return {"to": [agent], "text": _resolved(text, brief, {"name": ""}), "wait": verb == "ask"}


def _process_message(brief: Brief) -> Json:
    kind = brief["message"]["kind"]
    if kind in ("reply", "notice"):
        return {}
    steps = _steps(brief)
    is_useful = any(
        s["executor"] != "quick_think" or _REMEMBER.match(s["intention"]) for s in steps
    )
    return {"steps": steps} if is_useful or kind == "question" else {}


def _stages(brief: Brief) -> list[dict[str, str]]:
    """Each clause goes to the member that it names or fits, and "then" begins a new stage."""
    stages: list[dict[str, str]] = []
    agents = brief.get("agents", {})
    for clause in _clauses(brief["goal"], agents):
        agent, text = clause.function["name"] if clause.function else None, clause.text
        if addressed := _addressed(text, brief):
            _, agent, text = addressed
        elif agent is None and len(agents) == 1:
            (agent,) = agents
        if agent is None:
            raise ModelError(f"I have no member for “{excerpt(text, 80)}”. {CONNECT}")
        if clause.follows or not stages:
            stages.append({})
        stages[-1][agent] = f"{stages[-1][agent]}; {text}" if agent in stages[-1] else text
    return stages


def _task_manager(brief: Brief) -> Json:
    stages = brief["stages"]
    if not stages:
        added = [
            {
                "goal": "; ".join(goals.values()),
                "members": [{"agent": agent, "goal": goal} for agent, goal in goals.items()],
            }
            for goals in _stages(brief)
        ]
        if not added:
            return {"action": "fail_task", "result": "I was asked nothing."}
        return {"add_stages": added, "action": "next_stage"}
    if failures := [why for stage in stages for why in stage["failures"].values()]:
        return {"action": "fail_task", "result": "\n".join(failures)}  # rules would fail again
    if any(stage["status"] == "queued" for stage in stages):
        return {"action": "next_stage"}
    lines = (f"{who}: {text}" for stage in stages for who, text in stage["reports"].items())
    return {"action": "finish_task", "result": "\n\n".join(lines)}


def _ask_info(brief: Brief) -> Json:
    topics = ("tasks", "stages", "agents", "tools")
    return {"about": next((t for t in topics if t[:-1] in brief["intention"].lower()), "tools")}


_RULES: dict[str, Callable[[Brief], Json]] = {
    "planning": lambda brief: {"steps": _steps(brief)},
    "decision": lambda brief: {"steps": _steps(brief)},
    "reflection": lambda brief: {},
    "tool_decision": lambda brief: {},
    "agent_manager": lambda brief: {},
    "instruction": _instruction,
    "summary": _summary,
    "send_message": _send_message,
    "process_message": _process_message,
    "task_manager": _task_manager,
    "ask_info": _ask_info,
}
