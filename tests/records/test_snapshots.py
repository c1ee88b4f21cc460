"""Common values take shorter ways. Each must give what the long way gives."""

import asyncio
import enum
import inspect
import os
import pickle
import random
import subprocess
import sys

import pytest

from oxynb import MAS, OxyError, Redact, Reply, Tool, ToolCall, Usage
from oxynb.base import secrets, threads
from oxynb.records.for_model import uncut_text
from oxynb.records.run import new_run_id
from oxynb.records.snapshots import Copier, is_flat, snapshot
from oxynb.records.values import as_text
from oxynb.tools.arguments import Arguments


class Colour(enum.StrEnum):
    RED = "a"


KEY = "sk-" + "x" * 30
VALUES = [0, 7, 2**80, 2**20_000, True, None, 1.5, "", "3", "yes", KEY, "y" * 3000, Colour.RED, [1]]
NAMES = ["a", "b", "self", "password", KEY, "k" * 300, 1, Colour.RED]


def typed(value):
    """Tells apart what == does not: 1 from True, and a stand-in from a text."""
    if isinstance(value, dict):
        return [(typed(key), typed(item)) for key, item in value.items()]
    return type(value), value


@pytest.mark.parametrize("mask", [True, False])
def test_a_flat_dict_is_copied_as_any_other_is(mask):
    dice, flat = random.Random(0), 0
    for _ in range(2000):
        fields = {dice.choice(NAMES): dice.choice(VALUES) for _ in range(dice.randrange(3))}
        flat += is_flat(fields, mask=mask)
        long_way = Copier(mask).copy(fields, 0)
        kept = snapshot(fields, mask=mask)
        assert kept is not fields and typed(kept) == typed(long_way)
        if not mask:
            assert uncut_text(fields) == as_text(long_way)
    assert 800 < flat < 1600


def test_a_picture_in_a_flat_dict_reads_as_one_in_any_other():
    picture = {"url": "data:image/png;base64,AAAA"}
    assert (uncut_text(picture), uncut_text([picture])) == ("(a picture)", '["(a picture)"]')


def test_a_key_of_a_dict_is_masked_from_the_moment_that_it_is_a_secret():
    name = f"word-{os.urandom(8).hex()}"

    def recorded(*aspects):
        mas = MAS(Tool(lambda **given: None, name="take"), aspects=aspects)
        return mas.run("take", {name: 1}).nodes[0].given

    assert recorded() == {name: 1}
    assert recorded(Redact(name)) == {secrets.MASK: 1}
    secrets.register(name)
    assert recorded() == {secrets.MASK: 1}


def outcome(validate, given):
    try:
        return sorted(typed(validate(dict(given))), key=repr)
    except OxyError as error:
        return str(error)


def test_simple_arguments_are_described_and_checked_as_pydantic_does_it():
    dice, empty, untouched = random.Random(0), inspect.Parameter.empty, 0
    for _ in range(60):
        parameters = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                annotation=dice.choice([str, int, float, bool]),
                default=dice.choice([empty, 1]),
            )
            for name in dice.sample(["z", "a", "self"], dice.randrange(4))
        ]
        short, long = (Arguments(parameters, "f", takes_any=False) for _ in range(2))
        assert short._is_simple
        long._is_simple = False
        assert repr(short.schema()) == repr(long.schema())  # a model reads it in order
        for _ in range(40):
            given = {
                p.name: dice.choice([p.annotation(3)] * 9 + VALUES[4:10])
                for p in parameters
                if dice.random() < 0.9
            }
            given |= {"extra": 1} if dice.random() < 0.1 else {}
            result = outcome(short.validate, given)
            assert result == outcome(long.validate, given)
            untouched += result == sorted(typed(given), key=repr)
    assert 800 < untouched < 2000


def test_an_agent_with_simple_tools_runs_without_importing_pydantic():
    script = """
import sys
from oxynb import MAS, Agent, ScriptedLLM, Tool, ToolCall

def add(a: int, b: int = 1) -> int:
    return a + b

model = ScriptedLLM("default", [ToolCall("add", {"a": 2}), "3"])
mas = MAS(model, Tool(add), Agent("calc", uses=["add"]))
print(mas.run("calc", "?").node("add").output, "pydantic" in sys.modules)
print(mas.run("add", {"a": "2"}).output, "pydantic" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["3", "False", "3", "True"], done.stderr


def test_a_reply_keeps_its_parts_when_it_is_pickled_or_changed():
    reply = Reply("hi", [ToolCall("f", {"a": 1})], Usage(1, 2), "thought", {"signature": "s"})
    for copy in (pickle.loads(pickle.dumps(reply)), reply.changed()):
        parts = copy, copy.tool_calls, copy.usage, copy.reasoning, copy.state
        assert parts == ("hi", reply.tool_calls, Usage(1, 2), "thought", {"signature": "s"})


def test_run_ids_differ_whatever_the_seed_and_in_a_forked_process():
    script = """
import os, random
from oxynb.records.run import new_run_id

random.seed(0)
child = os.fork()
os.write(1, f"{new_run_id()} ".encode())
if child:
    os.wait()
"""
    command = [sys.executable, "-c", script]
    ids = [each for _ in range(2) for each in subprocess.check_output(command, text=True).split()]
    assert len(set(ids)) == 4 and {len(each) for each in (*ids, new_run_id())} == {16}


def test_waits_that_share_a_timer_each_end_and_none_early():
    async def waits():
        loop = asyncio.get_running_loop()

        async def wait(after, *, answered=False):
            await asyncio.sleep(after)
            future, began = loop.create_future(), loop.time()
            threads.resolve_within(0.1, future)
            if answered:
                future.set_result("answered")
            return await future or loop.time() - began >= 0.099

        late = [wait(after) for after in (0.03, 0.06, 0.3)]
        return await asyncio.wait_for(asyncio.gather(wait(0, answered=True), *late), 20)

    assert threads.run_on_loop(waits(), "a test") == ["answered", True, True, True]
