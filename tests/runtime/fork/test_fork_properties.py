"""Forks of random systems: nested, parallel, with equal calls, scope writes and failures."""

import asyncio
import contextvars
import os
import random
import time
import zlib

import pytest

from oxynb import MAS, Bank, CallError, Context, Tool, Workflow

SEEDS = range(int(os.environ.get("OXYNB_FORK_SEEDS", 120)))

# Where in the program a call is made. It is no part of the call's input, so equal calls stay
# equal, yet each gives its own result: one that is handed another's record is found out.
site = contextvars.ContextVar("site", default="")


def number(*parts):
    return zlib.crc32(repr(parts).encode()) % 1000


def random_steps(rng, level, nesting=0):
    steps = []
    for _ in range(rng.randint(1, 3) + (level == 0 and nesting == 0)):
        roll = rng.random()
        if roll < 0.25 and nesting < (1 if level else 2):
            branches = [random_steps(rng, level, nesting + 1) for _ in range(rng.randint(2, 3))]
            steps.append(("parallel", branches))
        elif roll < 0.35:
            steps.append(("write",))
        else:
            flows = [f"flow{level + 1}"] if level < 2 else []
            name = rng.choice(["fast", "slow", "blocking", "failing", *flows])
            steps.append(("call", name, rng.random() < 0.5, nesting > 0 or rng.random() < 0.9))
    return steps


class System:
    def __init__(self, seed, bank=None):
        rng = random.Random(seed)
        self.effects, self.sites, self.inject = [], {}, {}
        names = ["fast", "slow", "blocking", "failing", "flow1", "flow2"]
        flows = [
            Workflow(f"flow{level}", self.flow(random_steps(rng, level)), uses=names)
            for level in range(3)
        ]
        tools = [Tool(getattr(self, name)) for name in names[:4]]
        self.mas = MAS(*flows, *tools, aspects=[self.watch], bank=bank)

    async def watch(self, call, proceed):
        self.sites[call.ctx.run.id, call.ctx._frame.node.number] = site.get()
        edit = self.inject.get(site.get(), {})
        if "output" in edit:
            return edit["output"]
        call.input = edit.get("input", call.input)
        return await proceed()

    def effect(self, ctx, x):
        self.effects.append(site.get())
        ctx.request["log"].append(site.get())
        ctx.session["by site"][site.get()] = x
        return number(site.get(), x)

    async def fast(self, ctx: Context, x: int):
        return self.effect(ctx, x)

    async def slow(self, ctx: Context, x: int):
        await asyncio.sleep(number(site.get()) % 3 / 1000)
        return self.effect(ctx, x)

    def blocking(self, x: int):
        self.effects.append(site.get())
        time.sleep(number(site.get()) % 2 / 1000)
        return number(site.get(), x)

    async def failing(self, ctx: Context, x: int):
        raise ValueError(self.effect(ctx, x))

    def flow(self, steps):
        async def run(ctx, input):
            if site.get():
                return await self.perform(ctx, steps, input, site.get())
            ctx.request["log"], ctx.session["by site"] = [], {}
            try:
                value = await self.perform(ctx, steps, input, "")
            except CallError as error:
                value = str(error)
            return value, dict(ctx.session["by site"]), ctx.request["log"]

        return run

    async def perform(self, ctx, steps, value, place):
        for index, step in enumerate(steps):
            here = f"{place}/{index}"
            if step[0] == "write":
                ctx.request["log"].append(here)
                ctx.session["by site"][here] = value
            elif step[0] == "parallel":
                branches = enumerate(step[1])
                values = await ctx.gather(
                    self.perform(ctx, branch, value, f"{here}.{n}") for n, branch in branches
                )
                value = number(values)
            else:
                _, name, constant, caught = step
                site.set(here)
                try:
                    result = await ctx.call(name, 0 if constant else value)
                except CallError as error:
                    if not caught:
                        raise
                    result = str(error)
                # What a call left in a scope must be there for its caller, reused or not.
                value = number(value, result, ctx.session["by site"].get(here))
        return value


def settled(run):
    """A run's result, without the order of its log, in which live calls may race."""
    value, by_site, log = run.output
    return value, by_site, sorted(log)


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return Bank(tmp_path_factory.mktemp("bank"))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_fork_is_exact(seed, bank):
    stored = seed % 3 == 0
    system, rng = System(seed, bank if stored else None), random.Random(seed)
    run = system.mas.run("flow0", 1)
    source = bank.load(run.id) if stored else run
    for node in rng.sample(run.nodes, min(3, len(run.nodes))):
        here = system.sites[run.id, node.number]
        earlier = {system.sites[run.id, each.number] for each in run.nodes[: node.number]}

        system.effects.clear()
        branch = system.mas.fork(source, node.id).wait(20)
        assert settled(branch) == settled(run)
        assert not earlier.intersection(system.effects)
        logged = sum(
            len(change.value)
            for each in run.nodes
            for change in each.changes
            if change.path == ("log",) and change.tick < node.opened
        )
        assert branch.output[2][:logged] == run.output[2][:logged]
        assert settled(system.mas.fork(branch, rng.choice(branch.nodes)).wait(20)) == settled(run)

        if node.parent_id is not None:
            new_input = {"x": 4321} if node.kind == "tool" else 4321
            edit = rng.choice([{"output": 1234}, {"input": new_input}])
            system.effects.clear()
            edited = system.mas.fork(source, node.id, **edit).wait(20)
            assert not earlier.intersection(system.effects)
            fresh = System(seed)
            fresh.inject[here] = edit
            assert settled(edited) == settled(fresh.mas.run("flow0", 1))
