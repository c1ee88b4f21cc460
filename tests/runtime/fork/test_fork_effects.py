"""Forks and carry-ons of random systems never repeat an effect that the rules say is reused.

The judge knows only the text of each random program, and nothing of the run's timing.
"""

import asyncio
import collections
import json
import os
import random
import threading
import time
import zlib

import pytest

from oxynb import (
    MAS,
    Agent,
    Bank,
    CallError,
    Context,
    FunctionLLM,
    RunError,
    Tool,
    ToolCall,
    Workflow,
)

SEEDS = range(int(os.environ.get("OXYNB_FORK_SEEDS", 120)))
LEAVES = ["quick", "slow", "blocking", "blocking", "failing", "blocking_failing"]
CALLERS = ["flow", "agent", "calling", "blocking_calling"]

pytestmark = pytest.mark.filterwarnings("ignore::oxynb.OxyWarning")


def comes_after(site, chosen):
    """A site is a path: `.2` is the third step of a sequence, and `|2` the third of a gather."""
    for own, other in zip(site.split(), chosen.split(), strict=False):
        if own != other:
            return own[0] == "." and int(own[1:]) > int(other[1:])
    return True  # it is the chosen call, lies inside it, or must run for the fork to reach it


class System:
    def __init__(self, seed, bank):
        self.seed, self.broken = seed, True
        self.effects, self.threads = collections.Counter(), threading.Semaphore(0)
        self.begun = 0
        every = [*LEAVES, *CALLERS]
        tools = [Tool(getattr(self, name), uses=every) for name in {*every} - {"flow", "agent"}]
        self.mas = MAS(
            *tools,
            Workflow("flow", self.flow, uses=every),
            Agent("agent", uses=[name for name in every if name != "flow"]),
            FunctionLLM("default", self.model),
            bank=bank,
        )

    def dice(self, site):
        return random.Random(f"{self.seed}{site}")

    def callee(self, site):
        return self.dice(site).choice(LEAVES + CALLERS * (len(site.split()) < 4))

    # Each tool is given its site, and counts its effect there.

    async def quick(self, site: str, value: int = 0):
        self.effects[site] += 1
        return zlib.crc32(f"{site}{value}".encode())

    async def slow(self, site: str, value: int = 0):
        await asyncio.sleep(random.random() / 500)
        return await self.quick(site, value)

    def blocking(self, site: str, value: int = 0):
        self.begun += 1
        time.sleep(random.random() / 300)
        self.effects[site] += 1
        self.threads.release()
        return zlib.crc32(f"{site}{value}".encode())

    async def failing(self, ctx: Context, site: str, value: int = 0):
        if self.broken and self.dice(f"{site} stop").random() < 0.2:
            ctx.run.cancel()
            await asyncio.sleep(5)
        return self.blocking_failing(site, value)

    def blocking_failing(self, site: str, value: int = 0):
        if self.broken:
            raise ConnectionError(site)
        self.effects[site] += 1
        return 0

    async def calling(self, ctx: Context, site: str, value: int = 0):
        value = await self.sequence(ctx, site, value)
        return await self.quick(site, value)

    def blocking_calling(self, ctx: Context, site: str, value: int = 0):
        value = ctx.call_sync("quick", site=f"{site} .0", value=value)
        return self.blocking(site, value)

    async def model(self, messages, tools):
        site, turn = messages[0]["content"], sum(m["role"] == "assistant" for m in messages)
        if turn == 2:
            return "1"
        sites = [f"{site} .{2 * turn + 1} |{n}" for n in range(self.dice(site).randint(1, 3))]
        names = [self.callee(each).replace("flow", "quick") for each in sites]
        return [
            ToolCall(name, {"input" if name == "agent" else "site": each})
            for name, each in zip(names, sites, strict=True)
        ]

    async def flow(self, ctx, input):
        return await self.sequence(ctx, input["site"], input["value"])

    async def sequence(self, ctx, place, value):
        for index in range(self.dice(f"{place} length").randint(1, 2) + (not place)):
            site = f"{place} .{index}"
            dice = self.dice(f"{site} step")
            roll, is_caught = dice.random(), dice.random() < 0.5
            try:
                if roll < 0.4 and len(site.split()) < 5:
                    branches = [
                        self.sequence(ctx, f"{site} |{n}", value) for n in range(dice.randint(2, 3))
                    ]
                    value = sum(await (ctx.gather(branches) if roll < 0.3 else group(branches)))
                elif roll > 0.93:  # it is given up, though its thread goes on
                    await self.give_up(ctx.call("blocking", site=site, value=value))
                elif (name := self.callee(site)) == "agent":
                    value += int(await ctx.call(name, site))
                else:
                    value = await ctx.call(name, {"site": site, "value": value})
            except CallError:
                if not is_caught:
                    raise
        return value

    async def give_up(self, call):
        task = asyncio.create_task(call)
        await asyncio.sleep(0.001)
        task.cancel()
        await asyncio.wait([task])

    def finish(self, run):
        """Wait for its end, and for its threads. Asked whether to repeat a call, say no."""
        try:
            while node := run.wait_for_pause(20):
                try:
                    run.resume(output=0, node=node)
                except Exception:
                    assert node.status != "paused"  # it was cancelled, or its late result came
        except RunError:
            pass
        time.sleep(0.002)
        while self.begun:
            assert self.threads.acquire(timeout=20)
            self.begun -= 1
        return run


async def group(calls):
    """asyncio's own way to make calls at once."""
    try:
        async with asyncio.TaskGroup() as tasks:
            started = [tasks.create_task(call) for call in calls]
    except* CallError as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in started]


def site_of(node):
    if node.kind == "llm":
        turns = sum(message["role"] == "assistant" for message in node.input.messages)
        return f"{node.input.messages[0]['content']} .{2 * turns}"
    return node.input if node.kind == "agent" else node.input["site"]


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return Bank(tmp_path_factory.mktemp("bank"))


def started(seed, bank):
    system = System(seed, bank if seed % 3 == 0 else None)
    return system, system.finish(system.mas.start("flow", {"site": "", "value": 1}))


def as_a_user_has_it(system, run):
    return system.mas.bank.load(run.id) if system.mas.bank else run


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fork_runs_no_tool_again_that_does_not_come_after_its_node(seed, bank):
    system, run = started(seed, bank)
    rng, first = random.Random(seed), set(system.effects)
    for node in rng.sample(run.nodes, min(3, len(run.nodes))):
        system.broken = rng.random() < 0.5
        system.effects.clear()
        edit = rng.choice([{}, {"output": "7" if node.kind in ("llm", "agent") else 7}])
        system.finish(system.mas.fork(as_a_user_has_it(system, run), node.id, **edit))
        again = {site for site in first & {*system.effects} if not comes_after(site, site_of(node))}
        assert not again, json.dumps([site_of(node), edit])


@pytest.mark.parametrize("seed", SEEDS)
def test_carrying_on_again_and_again_gives_each_effect_once(seed, bank):
    system, run = started(seed, bank)
    for system.broken in (True, True, False):
        if run.status != "done":
            run = system.finish(system.mas.fork(as_a_user_has_it(system, run)))
    assert not {site for site, count in system.effects.items() if count > 1}
