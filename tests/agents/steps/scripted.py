"""Step agents whose model is a script, for testing the logic around it."""

import asyncio
import json

from oxynb import MAS, FunctionLLM, StepAgent, Team
from oxynb.records.messages import text_of


def results(brief):
    """What the agent's own thinking, tools and messages have given it."""
    found = []
    for entry in brief["history"]:
        if "message" in entry:
            found.append(entry["intention"])
        elif "error" in entry or isinstance(entry["result"], str):
            found.append(entry.get("error") or entry["result"])
    return found


def plan(*steps):
    """Each step is "executor" or "executor: intention"."""
    parts = (step.partition(": ") for step in steps)
    return {"steps": [{"executor": name, "intention": text or name} for name, _, text in parts]}


def stages(*each):
    """A manager that runs these stages, each a dict of goals by member, and gives the reports."""

    def manage(brief):
        if not brief["stages"]:
            members = ([{"agent": a, "goal": goal} for a, goal in s.items()] for s in each)
            added = [{"goal": f"stage {n}", "members": m} for n, m in enumerate(members, 1)]
            return {"add_stages": added, "action": "next_stage"}
        if brief["stages"][-1]["status"] == "queued":
            return {"action": "next_stage"}
        last = brief["stages"][-1]
        return {"action": "finish_task", "result": json.dumps(last["reports"] | last["failures"])}

    return manage


DEFAULTS = {
    "planning": plan(),
    "reflection": {},
    "tool_decision": {},
    "think": lambda brief: {"result": brief["intention"]},
    "quick_think": lambda brief: {"result": brief["intention"]},
    "process_message": lambda brief: {"result": f"{brief['agent']} read {brief['intention']}"},
    "summary": lambda brief: {"result": " | ".join(results(brief))},
}


def agent(name, script=(), **options):
    """The agent and its model. `script` has a result, or a function of the brief, by skill."""
    rules = DEFAULTS | dict(script)

    async def model(messages, tools):
        brief = json.loads(text_of(messages[1]))
        await asyncio.sleep(0)  # as any real model lets others work meanwhile
        rule = rules[brief["skill"]]
        result = rule(brief) if callable(rule) else rule
        result = await result if hasattr(result, "__await__") else result
        return result if isinstance(result, str) else json.dumps(result)

    llm = FunctionLLM(f"scripted-{name}", model)
    return [llm, StepAgent(name, llm=llm.name, **options)]


def team(manage, *members, parts=(), boss=(), uses=(), bank=None, **options):
    """A MAS with the team "desk". A member is a component, or what `agent` gives."""
    groups = [each if isinstance(each, list) else [each] for each in members]
    return MAS(
        *agent("boss", {"task_manager": manage, **dict(boss)}, uses=uses),
        *(oxy for group in groups for oxy in group),
        *parts,
        Team("desk", manager="boss", members=[group[-1].name for group in groups], **options),
        bank=bank,
    )


def asks(*to, **how):
    """A script that sends one question, and waits."""
    message = {"to": list(to), "text": "well?", "wait": True, **how}
    return {"planning": plan("send_message"), "send_message": message}


def steps_of(run, name):
    return [n.name for n in run.nodes if n.kind == "step" and n.given["id"].startswith(f"{name}.")]


def briefs(run, skill):
    requests = (node.input for node in run.nodes if node.kind == "llm")
    every = (json.loads(text_of(request.messages[1])) for request in requests)
    return [brief for brief in every if brief["skill"] == skill]
