"""What is stored, and the work of storing it, follow what has changed."""

import copy
import itertools
import random

import pytest

from oxynb import MAS, Agent, Bank, FunctionLLM, ToolCall, Workflow
from oxynb.records.snapshots import Copier
from oxynb.store.codec import Encoder
from tests.support.banks import sql, stored_text
from tests.support.parts import calculator

LINE = "word " * 40
CHANGES = {
    "list": lambda scope, n: scope.setdefault("log", []).append({"said": f"{n} {LINE}"}),
    "dict": lambda scope, n: scope.setdefault("by id", {}).update({n: f"{n} {LINE}"}),
    "nested": lambda scope, n: (
        scope.setdefault("users", {}).setdefault(n % 7, []).append(f"{n} {LINE}")
    ),
    "assigned": lambda scope, n: scope.update(log=[*scope.get("log", ()), f"{n} {LINE}"]),
    "keys": lambda scope, n: scope.update({n: f"{n} {LINE}"}),
}


def changing(change, bank):
    async def flow(ctx, input):
        return copy.deepcopy(dict(ctx.session)) if input is None else change(ctx.session, input)

    return MAS(Workflow("flow", flow), bank=bank)


def all_text(bank):
    others = ("SELECT sum(length(scopes)) FROM runs", "SELECT sum(length(details)) FROM nodes")
    return stored_text(bank) + sum(sql(bank, query)[0][0] or 0 for query in others)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_an_item_that_is_added_to_a_large_scope_is_all_that_is_stored(tmp_path, change):
    mas, expected = changing(change, bank := Bank(tmp_path)), {}
    for n in range(300):
        if n == 270:
            before = all_text(bank)
        mas.run("flow", n, session="s")
        change(expected, n)
    assert (all_text(bank) - before) / 30 < 3_500  # the scope holds 60,000
    assert changing(change, Bank(tmp_path)).run("flow", session="s").output == expected


@pytest.mark.parametrize("kind", ["list", "dict", "nested"])
def test_an_item_that_is_added_in_place_is_all_that_is_copied_and_encoded(
    tmp_path, monkeypatch, kind
):
    scope, counter = {}, itertools.count()
    for n in range(3_000):
        CHANGES[kind](scope, n)
    mas = changing(CHANGES[kind], Bank(tmp_path))
    mas.run("flow", 3_000, session="s", scopes={"session": scope})

    def counted(method):
        return lambda *args: (next(counter), method(*args))[1]

    monkeypatch.setattr(Copier, "copy", counted(Copier.copy))
    monkeypatch.setattr(Encoder, "_json", counted(Encoder._json))
    mas.run("flow", 3_001, session="s")
    assert next(counter) < 300


def edit_at_random(scope, seed):
    chance = random.Random(seed)
    holder = scope.setdefault("state", {"log": [], "by id": {}})
    log, by_id = holder["log"], holder["by id"]
    items = [seed, f"{seed} {LINE}", "é\ud800" * 600, {"$": "blob", "v": [seed]}, (seed, None)]
    for _ in range(chance.randrange(12)):
        item, roll = copy.deepcopy(chance.choice(items)), chance.random()
        if roll < 0.4:
            log.append(item)
        elif roll < 0.8:
            by_id[chance.choice([chance.randrange(60), f"k{seed}", "$"])] = item
        elif roll < 0.9 and log:
            log[chance.randrange(len(log))] = item
        elif roll < 0.95 and log:
            del log[chance.randrange(len(log))]
        elif by_id:
            del by_id[chance.choice(list(by_id))]


def test_every_run_keeps_its_scopes_through_deleting_and_merging(open_bank, tmp_path):
    mas, other = changing(edit_at_random, open_bank()), open_bank()
    chance, scope, found = random.Random(0), {}, {}
    for seed in range(60):
        found[mas.run("flow", seed, session="s").id] = copy.deepcopy(scope)
        edit_at_random(scope, seed)
        if chance.random() < 0.4:
            other.delete(gone := chance.choice(list(found)[-3:]))
            del found[gone]
    (merged := Bank(tmp_path / "merged")).merge(other, settings=True)
    for bank in (other, merged):
        reader = MAS(Workflow("flow", lambda ctx, input: dict(ctx.session)), bank=bank)
        for run_id, expected in found.items():
            assert repr(reader.fork(bank.load(run_id), 0).wait(20).output) == repr(expected)
        bank.delete(*bank.runs())
        assert repr(reader.run("flow", session="s").output) == repr(scope)
        bank.delete(*bank.runs())
        reader.forget("s")
        assert sql(bank, "SELECT * FROM blobs") == sql(bank, "SELECT * FROM uses") == []


def test_a_scope_is_written_again_if_another_process_deleted_all_that_held_it(open_bank):
    mas, other = calculator(bank=open_bank()), open_bank()
    mas.app["log"] = [f"{n} {LINE}" for n in range(50)]
    mas.run("calc", "first")
    other.delete(*other.runs())
    MAS(bank=other).forget()
    mas.app["log"].append("more")
    mas.run("calc", "second")
    other.check(runs=True)
    assert MAS(bank=open_bank()).app == mas.app


def test_a_merge_keeps_nothing_of_the_scopes_that_it_leaves_out(bank, tmp_path):
    calculator(bank=(theirs := Bank(tmp_path / "theirs"))).run("calc", "private", session="s")
    bank.merge(theirs)
    bank.delete(*bank.runs())
    assert sql(bank, "SELECT * FROM blobs") == []


def test_deleting_a_run_takes_no_more_steps_in_a_larger_bank(tmp_path, monkeypatch):
    mas = calculator(bank=(bank := Bank(tmp_path)))
    bank.samples.collect()
    begin, steps = bank.database._begin_writing, []

    def counting(connection):
        connection.connection.set_progress_handler(lambda: steps.append(None), 10)
        begin(connection)

    def cost(size):
        runs = [mas.run("calc", f"{size} {n}") for n in range(size)]
        with monkeypatch.context() as patch:
            patch.setattr(bank.database, "_begin_writing", counting)
            before = len(steps)
            bank.delete(runs[5])
        return len(steps) - before

    small = cost(20)
    assert cost(200) < 1.5 * small


def test_turns_past_max_history_share_their_start_here_and_in_another_kernel(tmp_path):
    sent = []

    def answer(messages, tools):
        sent.append(list(messages))
        return "answer " * 50

    def afresh():
        agent = Agent("a", prompt="Be brief.", max_history=4_000)
        return MAS(FunctionLLM("default", answer), agent, bank=Bank(tmp_path))

    mas = afresh()
    for n in range(120):
        run = (mas if n % 5 else afresh()).run("a", f"question {n}", session="s")
    assert "left out, to keep within max_history" in run.nodes[0].notes[0]
    pairs = list(itertools.pairwise(full := sent[70:]))
    assert sum(later[: len(earlier)] != earlier for earlier, later in pairs) <= len(pairs) / 7
    assert all(64 < len(each) <= 84 and each[1]["role"] == "user" for each in full)
    assert stored_text(mas.bank) < 120 * 5_000  # a history holds 16,000


def test_no_two_calls_in_a_history_that_has_lost_turns_share_an_id():
    def script(messages, tools):
        ids = [m["tool_call_id"] for m in messages if m["role"] == "tool"]
        assert len(set(ids)) == len(ids)
        return "done" if messages[-1]["role"] == "tool" else ToolCall("add", {"a": 1, "b": 1})

    mas = calculator()
    mas.add(FunctionLLM("default", script), Agent("a", uses=["add"], max_history=200))
    assert {mas.run("a", "?", session="s").output for _ in range(40)} == {"done"}
