"""Random teams, with random plans, messages, waits, failures and edits."""

import asyncio
import collections
import contextlib
import functools
import json
import os
import random
import re

from oxynb import OxyError, RunError, Tool, Workflow
from oxynb.agents.steps.board import Board
from oxynb.agents.steps.scheduler import Scheduler
from oxynb.records.node import ACTIVE
from tests.agents.steps.scripted import agent, plan, results, team

TEAMS = int(os.environ.get("OXYNB_TEAM_SEEDS", "500"))
EXECUTORS = ["think", "decision", "ask_info", "flaky", "forbidden", *["send_message"] * 5]

# What these teams are made to run into. A team carries on past a member's failure, so any other
# error, at any node, is a fault that would otherwise go unseen.
PLANTED = re.compile(
    "ConnectionError: down|ZeroDivisionError|GaveUp: |Denied: |LimitError: "
    r"|InvalidValue: The \w+ step of '\w+' got no valid result in 3 attempts. The last was 'eh'"
)


def unplanned(run):
    return [node.error for node in run.nodes if node.error and not PLANTED.match(node.error)]


def random_team(seed):
    """Each result depends only on the seed and the brief, but its timing is left to chance."""
    shape = random.Random(seed)
    names = [f"a{n}" for n in range(shape.randint(1, 4))]
    everyone = [*names, "flow", "boss"]

    def steps(rng, most):
        chosen = rng.choices(EXECUTORS, k=rng.randint(0, most))
        return plan(*(f"{name}: {rng.randrange(99)}" for name in chosen))

    def manage(rng, brief):
        if rng.random() < 0.1:
            return {"action": "take_steps", **plan(rng.choice(["agent_manager", "send_message"]))}
        if not brief["stages"]:
            known = [*brief["agents"]]
            groups = [
                rng.sample(known, rng.randint(1, len(known))) for _ in range(rng.randint(1, 2))
            ]
            goals = [[{"agent": name, "goal": "work"} for name in group] for group in groups]
            return {
                "add_stages": [{"goal": "", "members": g} for g in goals],
                "action": "next_stage",
            }
        if rng.random() < 0.15:
            return {"action": rng.choice(["retry_stage"] * 3 + ["fail_task"]), "result": "again"}
        if brief["stages"][-1]["status"] == "queued":
            return {"action": "next_stage"}
        return {"action": "finish_task", "result": json.dumps(brief["stages"])}

    rules = {
        "planning": lambda rng, brief: steps(rng, 3),
        "decision": lambda rng, brief: steps(rng, 2),
        "reflection": lambda rng, brief: steps(rng, rng.random() < 0.3),
        "process_message": lambda rng, brief: steps(rng, rng.random() < 0.4) | {"result": "ok"},
        "think": lambda rng, brief: {"result": "hm", "remember": [str(rng.randrange(3))]},
        "ask_info": lambda rng, brief: {"about": rng.choice(["agents", "stages"])},
        "instruction": lambda rng, brief: {"arguments": {"n": rng.randrange(3)}},
        "tool_decision": lambda rng, brief: {"again": rng.random() < 0.2},
        "summary": lambda rng, brief: {
            "result": str(len(results(brief))),
            "achieved": rng.random() < 0.9,
        },
        "send_message": lambda rng, brief: {
            "to": rng.sample([*everyone, "nobody"], rng.randint(1, 2)),
            "text": str(rng.randrange(99)),
            "needs_reply": rng.random() < 0.5,
            "wait": rng.random() < 0.6,
            "timeout": rng.choice([None, None, 0.0005]),
            "outlasts_stage": rng.random() < 0.2,
        },
        "agent_manager": lambda rng, brief: {
            "create": [{"name": f"new{rng.randrange(9)}", "prompt": "", "uses": ["flaky"]}]
        },
        "task_manager": manage,
    }

    async def dawdle():
        for _ in range(timing.choice([0, 0, 1, 3, 9])):
            await asyncio.sleep(0)

    async def model(brief):
        rng = random.Random(f"{seed}{brief}")
        await dawdle()
        if (luck := rng.random()) < 0.01:
            raise ConnectionError("down")
        return "eh" if luck < 0.02 else rules[brief["skill"]](rng, brief)

    async def flaky(n: int) -> float:
        await dawdle()
        return 1 / n

    async def flow(ctx, input):
        return await flaky(len(input) % 4)

    timing, script = random.Random(seed), dict.fromkeys(rules, model)
    members = [
        agent(
            name,
            script,
            uses=["flaky"],
            max_steps=12,
            retries=shape.randrange(2),
            max_concurrency=shape.choice([None, 1]),
        )
        for name in names
    ]
    limits = {"max_messages": shape.choice([5, 30]), "max_retries": 1, "max_agents": 1}
    others = {"boss": script, "uses": ["flaky"], "parts": [Tool(flaky)]}
    mas = team(model, *members, Workflow("flow", flow), **others, **limits)
    return mas, ["one", "two"] if shape.random() < 0.2 else "one"


def meddle(run, rng):
    """Make a random edit at each pause, until the run ends."""
    with contextlib.suppress(RunError):
        while node := run.wait_for_pause(20):
            with contextlib.suppress(OxyError):  # many such edits are refused
                board = Board(run)
                name, lane = rng.choice([*board.lanes.items()])
                step = rng.choice([each.id for each in lane.queued] or ["none"])
                edit, *arguments = rng.choice(
                    [
                        (board.delete, step),
                        (board.move, step, rng.randrange(3)),
                        (board.insert, name, rng.choice(EXECUTORS), "more", rng.randrange(2)),
                        (functools.partial(board.edit, executor=rng.choice(EXECUTORS)), step),
                        (board.send, name, "hello"),
                    ]
                )
                if rng.random() < 0.5:
                    edit(*arguments)
            with contextlib.suppress(OxyError):  # the team may have ended meanwhile
                run.resume(node=node)
    return run.wait(20)


def start(seed):
    """A person meddles with every fourth team."""
    mas, task = random_team(seed)
    points = ["planning", "send_message", "summary"] if seed % 4 == 0 else []
    return mas, meddle(mas.start("desk", task, breakpoints=points), random.Random(seed))


def test_every_random_team_ends_with_no_node_left_running():
    endings, seen = collections.Counter(), ""
    for seed in range(TEAMS):
        _, run = start(seed)
        assert run.id not in str([*Scheduler.live]), seed
        assert unplanned(run) == [], seed
        for node in run.nodes[1:]:
            assert node.status not in ACTIVE, seed
            # The run's end closes any node that was left behind, and this would show it.
            assert node.closed < run.nodes[node.parent_number].closed, seed
        endings[run.error.type if run.error else run.status] += 1
        notices = (n.given for n in run.nodes if n.kind == "step")
        seen += "".join(each["intention"] for each in notices if each.get("message") == "notice")
    assert endings.keys() == {"done", "LimitError", "GaveUp", "InvalidValue", "ConnectionError"}
    assert endings["done"] > TEAMS / 3
    for notice in ("cannot wait", "timed out", "no agent", "has failed", "could not reply"):
        assert notice in seen


def test_a_fork_anywhere_in_a_random_team_reuses_all_the_work_before_it():
    endings = collections.Counter()
    for seed in range(TEAMS // 8):
        mas, run = start(seed)
        for generation in range(2):
            leaves = [n for n in run.nodes if n.kind in ("llm", "tool") and n.status == "done"]
            if not leaves:
                break
            chosen = random.Random(seed + generation).choice(leaves)
            branch = mas.fork(run, chosen).wait(20)
            assert branch.status in ("done", "failed") and unplanned(branch) == [], seed
            endings[branch.status] += 1
            earlier = [n for n in leaves if n.closed < chosen.opened]
            wanted = collections.Counter(repr((n.name, n.given)) for n in earlier)
            reused = collections.Counter(repr((n.name, n.given)) for n in branch.nodes if n.reused)
            assert not wanted - reused, seed
            run = branch
    assert endings["done"] > endings.total() / 3
