"""What a node keeps of a value."""

import os
import pickle
import subprocess
import sys

from oxynb import MAS, Redact, Reply, Tool, ToolCall, Usage
from oxynb.base import secrets


def test_a_key_of_a_dict_is_masked_from_the_moment_that_it_is_a_secret():
    name = f"word-{os.urandom(8).hex()}"

    def recorded(*aspects):
        mas = MAS(Tool(lambda **given: None, name="take"), aspects=aspects)
        return mas.run("take", {name: 1}).nodes[0].given

    assert recorded() == {name: 1}
    assert recorded(Redact(name)) == {secrets.MASK: 1}
    secrets.register(name)
    assert recorded() == {secrets.MASK: 1}


def test_a_reply_keeps_its_parts_when_it_is_pickled_or_changed():
    reply = Reply("hi", [ToolCall("f", {"a": 1})], Usage(1, 2), "thought", {"signature": "s"})
    for copy in (pickle.loads(pickle.dumps(reply)), reply.changed()):
        parts = copy, copy.tool_calls, copy.usage, copy.reasoning, copy.state
        assert parts == ("hi", reply.tool_calls, Usage(1, 2), "thought", {"signature": "s"})


def recorded(value):
    return MAS(Tool(lambda: value, name="give")).run("give").nodes[0].output


def test_a_later_change_to_a_value_does_not_reach_its_record():
    value = {"a": 1, "items": [{"b": 2}]}
    kept = recorded(value)
    value["a"], value["items"][0]["b"] = 0, 0
    assert kept == {"a": 1, "items": [{"b": 2}]}


def test_a_cycle_is_cut_but_a_part_that_is_only_shared_is_not():
    shared, ring = [1], {"name": "ring"}
    ring["self"] = [ring]
    assert recorded([shared, shared]) == [[1], [1]]
    assert recorded(ring) == {"name": "ring", "self": ["<the dict that holds this>"]}


def test_a_secret_is_masked_as_a_value_as_a_key_and_by_its_keys_name():
    key = "sk-" + "x" * 30
    kept = recorded({"a": key, key: 1, "password": "hunter2", "b": 2**20_000})
    masked = {"a": secrets.MASK, secrets.MASK: 1, "password": secrets.MASK}
    assert kept == {**masked, "b": "<an integer of 20,001 bits>"}


def test_run_ids_differ_whatever_the_seed_and_in_a_forked_process():
    script = """
import os, random
from oxynb import MAS, Tool

random.seed(0)
child = os.fork()
os.write(1, f"{MAS(Tool(lambda: 1, name='t')).run('t').id} ".encode())
if child:
    os.wait()
"""
    command = [sys.executable, "-c", script]
    ids = [each for _ in range(2) for each in subprocess.check_output(command, text=True).split()]
    assert len(set(ids)) == 4 and {len(each) for each in ids} == {16}
