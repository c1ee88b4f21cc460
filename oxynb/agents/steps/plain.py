"""A step as one plain question, for a small model.

Such a model is lost in a brief in JSON, and picks among many moves at random. So it is asked for
one thing at a time, and is not asked where the board leaves one sensible move.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from oxynb.agents.steps import moves
from oxynb.agents.steps.moves import Brief, record
from oxynb.agents.steps.state import TOOL_CALL
from oxynb.llms.parts import BACKGROUND, as_task, parts_of, starts_later, stated_steps
from oxynb.records.values import as_text, to_json

Json = dict[str, Any]

LONGEST_PLAN = 6
_TEXT = {"type": "string"}
_THINK = "Answer from your own knowledge, when no other tool fits."


class Question(NamedTuple):
    text: str
    schema: Mapping[str, Any] | None  # of the answer, unless that is plain text
    # Makes the answer into the step's result, or into the next question.
    result: Callable[[Any], Json | Question] | None = None


class Decided(NamedTuple):
    result: Json
    reason: str


def question_for(brief: Brief, prompt: str, schema: Mapping[str, Any]) -> Question | Decided:
    """`prompt` and `schema` are the skill's own, for those with no simpler form.

    The brief also has `chosen`: the skills that the agent's author named.
    """
    simpler = _SIMPLER.get(brief["skill"])
    if simpler and (found := simpler(brief)) is not None:
        return found
    listed = [_listing(key.capitalize(), brief.get(key)) for key in ("tools", "skills", "agents")]
    stages = f"Stages: {to_json(brief['stages'])}" if brief.get("stages") else ""
    parts = [*listed, stages, _situation(brief), f"This step: {brief['intention']}"]
    fields = schema["properties"]
    if list(fields) == ["result"] and fields["result"].get("type") == "string":
        own = "" if brief["skill"] in ("think", "quick_think") else prompt
        return Question(_joined(*parts, own), None, lambda text: {"result": text})
    return Question(_joined(*parts, prompt), schema)


def _joined(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _listing(title: str, described: Mapping[str, str] | None) -> str:
    lines = [f"- {name}: {text}" for name, text in (described or {}).items()]
    return "\n".join([f"{title}:", *lines]) if lines else ""


def _situation(brief: Brief) -> str:
    """What others wrote is in quotes, so that it cannot pass for a heading."""
    asked, _, background = brief["goal"].partition(BACKGROUND)
    facts = [f"You noted: {to_json(note)}" for note in brief.get("notes", ())]
    facts += map(to_json, background.splitlines())
    for turn in brief.get("conversation", ()):
        facts += [f"Earlier, the {role} said: {to_json(text)}" for role, text in turn.items()]
    for entry in moves.work_done(brief):
        outcome = to_json(as_text(entry.get("error") or entry.get("result", "")))
        if "message" in entry:
            facts.append(f"{entry['sender'] or 'The team'} wrote: {to_json(entry['intention'])}")
        elif entry["step"] == TOOL_CALL:
            given = ", ".join(f"{k}={to_json(v)}" for k, v in entry.get("arguments", {}).items())
            verb = "failed" if "error" in entry else "returned"
            facts.append(f"{entry['tool']}({given}) {verb}: {outcome}")
        else:
            facts.append(f"{entry['step']} gave: {outcome}")
    known = "\n".join(["Results so far:", *(f"- {fact}" for fact in facts)]) if facts else ""
    return _joined(f"Request: {asked}", known)


def _steps(request: str, **fields: Json) -> Json:
    """Where the user has said the steps, there is no room for one that it thinks of itself."""
    item = record(task=_TEXT, **fields)
    most = stated_steps(request) or LONGEST_PLAN
    return record(steps={"type": "array", "items": item, "minItems": 1, "maxItems": most})


def _planning(brief: Brief) -> Question | None:
    executors = brief["tools"] | {k: v for k, v in brief["skills"].items() if k in brief["chosen"]}
    if "think" in brief["skills"]:
        executors["think"] = _THINK
    if not executors:
        return None
    ask = (
        "List the steps that the request asks for, and no others. Give each its task and its tool."
    )

    def plan(answer: Json) -> Json:
        # Beside a tool's step, it would think up the result that the tool is there to give.
        listed = [*dict.fromkeys((step["tool"], step["task"]) for step in answer["steps"])]
        steps = [step for step in listed if step[0] != "think"] or listed[:1]
        return {"steps": [{"executor": tool, "intention": task} for tool, task in steps]}

    text = _joined(_listing("Tools", executors), _situation(brief), ask)
    return Question(text, _steps(brief["goal"], tool={"enum": [*executors]}), plan)


def _instruction(brief: Brief) -> Question:
    tool, step = brief["tool"], f"Next step: {brief['intention']}"
    if "tools" in tool:
        text = _joined(_listing("Tools", tool["tools"]), step, "Choose the tool for this step.")
        return Question(text, record(tool={"enum": [*tool["tools"]]}))
    ask = f"Write the arguments for the tool {tool['name']}: {tool['description']}"
    if BACKGROUND in brief["goal"]:  # or it overlooks what other members reported
        step = f"{step.rstrip('.')}, using these results."
        ask += "\nCopy the values from the results above."
    schema = {"additionalProperties": False, **tool["parameters"]}
    return Question(_joined(_situation(brief), step, ask), schema, lambda a: {"arguments": a})


def _tool_decision(brief: Brief) -> Decided:
    calls = [entry for entry in brief["history"] if entry.get("tool") == brief["tool"]["name"]]
    errors = [entry["error"] for entry in calls if "error" in entry]
    if not calls or "error" not in calls[-1]:
        return Decided({}, "the call worked")
    if len(errors) == 1 and not errors[0].startswith("Denied"):
        return Decided({"again": True}, "a call that fails is written once more")
    return Decided({}, "the call has failed for good")


def _reflection(brief: Brief) -> Decided | None:
    if "reflection" in brief["chosen"]:
        return None
    return Decided({}, "a small one would redo finished work. --skills reflection has it asked")


def _summary(brief: Brief) -> Question:
    achieved = moves.may_have_achieved(brief)
    ask = "Reply to the request in one or two sentences that state these results exactly."
    text = _joined(_situation(brief), ask if achieved else "Say briefly why this was not done.")
    return Question(text, None, lambda answer: {"result": answer, "achieved": achieved})


def _task_manager(brief: Brief) -> Question | Decided | None:
    stages, members = brief["stages"], brief.get("agents")
    if not members:
        return None
    if not stages:
        request = brief["goal"]
        if tasks := parts_of(request, stated_steps(request)):
            return _assigning(members, tasks, ())
        ask = (
            "List the steps that the request asks for, and no others. Give each all the names and "
            "numbers that it needs."
        )

        def assign(answer: Json) -> Question:
            steps = [*dict.fromkeys(step["task"] for step in answer["steps"])]
            return _assigning(members, parts_of(request, len(steps)) or steps, ())

        text = _joined(_listing("Members", members), _situation(brief), ask)
        return Question(text, _steps(request), assign)
    if failures := [f"{who}: {why}" for stage in stages for who, why in stage["failures"].items()]:
        return Decided({"action": "fail_task", "result": "\n".join(failures)}, "a member failed")
    if any(stage["status"] == "queued" for stage in stages):
        return Decided({"action": "next_stage"}, "the next stage is planned")
    reports = (f"- {who}: {to_json(text)}" for s in stages for who, text in s["reports"].items())
    ask = "Reply to the request in a few sentences that state all these results exactly."
    text = _joined(_situation(brief), "\n".join(["The members report:", *reports]), ask)
    return Question(text, None, lambda answer: {"action": "finish_task", "result": answer})


def _assigning(members: Mapping[str, str], tasks: Sequence[str], chosen: Sequence[str]) -> Question:
    """One task at a time. Asked for all at once, it takes the members in their listed order."""
    task = as_task(tasks[len(chosen)]).partition(BACKGROUND)[0]

    def go_on(answer: Json) -> Question | Json:
        agents = [*chosen, answer["member"]]
        is_last = len(agents) == len(tasks)
        return _as_stages(tasks, agents) if is_last else _assigning(members, tasks, agents)

    ask = "Choose the member for this task."
    text = _joined(_listing("Members", members), f"Task: {task}", ask)
    return Question(text, record(member={"enum": [*members]}), go_on)


def _as_stages(tasks: Sequence[str], agents: Sequence[str]) -> Json:
    """It cannot tell which tasks need the results of others, so most get a stage of their own."""
    stages, is_open = list[Json](), False
    for task, agent in zip(tasks, agents, strict=True):
        members = stages[-1]["members"] if is_open and not starts_later(task) else None
        if members is None or any(each["agent"] == agent for each in members):
            stages.append({"goal": as_task(task), "members": (members := [])})
            is_open = starts_later(task)  # in "A. Then B. C.", B and C both wait only for A
        members.append({"agent": agent, "goal": as_task(task)})
    return {"add_stages": stages, "action": "next_stage"}


_SIMPLER: dict[str, Callable[[Brief], Question | Decided | None]] = {
    "planning": _planning,
    "instruction": _instruction,
    "tool_decision": _tool_decision,
    "reflection": _reflection,
    "summary": _summary,
    "task_manager": _task_manager,
}
