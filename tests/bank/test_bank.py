import collections
import dataclasses
import random
import tracemalloc

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from oxynb import (
    MAS,
    Agent,
    Context,
    FunctionLLM,
    Image,
    LLMRequest,
    OxyError,
    OxyWarning,
    Tool,
    ToolCall,
    Workflow,
)
from oxynb.records.messages import Messages
from oxynb.store import tables
from tests.support.banks import sql, stored_text
from tests.support.parts import add, calculator, until


def test_a_loaded_run_equals_the_one_that_ran(bank, open_bank):
    def odd(ctx: Context):
        ctx.session["seen"] = {1, 2}
        ctx.note("noted")
        return {"$": "blob", 1: (2.0, None), "long": "é" * 5000, "bytes": b"x"}

    calls = [ToolCall("odd"), ToolCall("add", {"a": "1", "b": 2}), ToolCall("add"), ToolCall("no")]
    run = calculator(*calls, tools=[odd, add], bank=bank).run("calc", "?", session="s")
    loaded = open_bank().load(run.id[:8])
    for name in ("id", "status", "output", "session", "started", "ended", "usage"):
        assert getattr(loaded, name) == getattr(run, name)
    for before, after in zip(run.nodes, loaded.nodes, strict=True):
        for field in dataclasses.fields(before):
            assert repr(getattr(after, field.name)) == repr(getattr(before, field.name))


def test_runs_come_newest_first_and_all_unless_limited(bank, open_bank):
    assert bank.runs() == []
    mas = MAS(Tool(add), bank=bank)
    for n in range(120):
        mas.run("add", {"a": n, "b": 0})
    assert [run.output for run in bank.runs()] == list(reversed(range(120)))
    assert [run.output for run in bank.runs(limit=2)] == [119, 118]


def test_nodes_are_written_during_the_run(bank, open_bank):
    run = calculator(bank=bank).start("calc", "?", breakpoints=["add"])
    reader = open_bank()
    run.wait_for_pause(20)
    until(lambda: reader.runs() and reader.runs()[0].status == "paused")
    assert [node.status for node in reader.load(run.id).nodes] == ["running", "done", "paused"]
    run.cancel()
    assert reader.load(run.wait(5).id).status == "cancelled"


def test_annotations_add_up(bank, open_bank):
    run = calculator(bank=bank).run("calc", "?")
    bank.annotate(run.id, score=0, correction="six", author="teacher")
    bank.annotate(run.id, run.nodes[2].id, label="slow", comment="hm", correction={"a": 1})
    first, second = open_bank().annotations(run.id)
    assert (first.node_id, first.score, first.correction, first.author) == (
        None,
        0,
        "six",
        "teacher",
    )
    assert (second.node_id, second.label, second.correction) == (run.nodes[2].id, "slow", {"a": 1})
    for bad, message in [
        (lambda: bank.annotate("nope", score=1), "no run 'nope'"),
        (lambda: bank.annotate("%", score=1), "no run '%'"),
        (lambda: bank.annotate(run.id, "other-2", score=1), "has no node"),
        (lambda: bank.annotate(run.id), "needs a score"),
        (lambda: bank.annotate(run.id, score=float("nan")), "is a number"),
    ]:
        with pytest.raises(OxyError, match=message):
            bad()


def test_branches_and_preferences_are_kept(bank, open_bank):
    mas = calculator(bank=bank)
    run, _ = mas.run("calc", "?"), mas.run("calc", "other")
    branch = mas.fork(run, "add", output=1).wait(5)
    twig = mas.fork(bank.load(branch.id), "fake#2").wait(5)
    bank.prefer(twig, run)
    tree = [(each.id, each.forked_from) for each in open_bank().branches(twig.id)]
    assert tree == [(run.id, None), (branch.id, run.id), (twig.id, branch.id)]
    assert [(p.better, p.worse) for p in bank.preferences(run)] == [(twig.id, run.id)]


@pytest.mark.parametrize(
    "text", ["a\0b", "a\ud800b", "\x1b[0m", "'); DROP TABLE runs;--", "\0" * 2000]
)
def test_any_text_comes_back_the_same(bank, text):
    echo = FunctionLLM("default", lambda messages, tools: messages[-1]["content"])
    run = MAS(echo, Agent(text), bank=bank).run(text, text, session=text)
    bank.annotate(run.id, label=text, comment=text, correction=text)
    loaded, (said,) = bank.load(run.id), bank.annotations()
    assert {loaded.name, loaded.session, loaded.input, loaded.output} == {text}
    assert {said.label, said.comment, said.correction} == {text}


def test_messages_come_back_the_same_from_histories_that_branch(bank):
    odd = {"role": "user", "content": "é" * 2000, "$": {"$": "blob", "v": "\ud800"}}

    async def ask(ctx, input):
        history = Messages([{"role": "system", "content": "Be brief."}])
        for turn in ({"role": "user", "content": "?"}, odd, {"role": "assistant", "content": "!"}):
            await ctx.call("default", LLMRequest(history + [turn, turn]))  # noqa: RUF005
            await ctx.call("default", LLMRequest(history))
            history += [turn]

    model = FunctionLLM("default", lambda messages, tools: "ok")
    run = MAS(model, Workflow("ask", ask, uses=["default"]), bank=bank).run("ask")
    sent = [node.input.messages for node in run.nodes[1:]]
    assert list(map(len, sent)) == [3, 1, 4, 2, 5, 3]
    assert [node.input.messages for node in bank.load(run.id).nodes[1:]] == sent
    assert sql(bank, "SELECT count(*) FROM blobs") == [(8,)]  # seven messages, and the long text


def test_the_turns_that_answer_one_request_are_neighbours_in_the_index(bank):
    mas = calculator(bank=bank)
    for question in ("one?", "two?", "two?"):
        mas.run("calc", question)
    names = sql(
        bank, "SELECT digest FROM blobs WHERE body LIKE '%%role%%' AND body NOT LIKE '%%system%%'"
    )
    assert sorted(collections.Counter(name[:6] for (name,) in names).values()) == [3, 3]


def test_a_run_from_another_machine_is_interrupted_once_its_heartbeat_stops(bank, open_bank):
    calculator(bank=bank).run("calc", "?")
    sql(bank, "UPDATE runs SET status = 'running', host = 'elsewhere'")
    assert bank.runs()[0].status == "running"
    sql(bank, "UPDATE runs SET heartbeat = heartbeat - 100")
    assert bank.runs()[0].status == "interrupted"


def test_a_trace_grows_linearly_and_long_text_is_stored_once(bank):
    def size(turns, question):
        def script(messages, tools):
            return "done" if len(messages) > 2 * turns else ToolCall("add", {"a": 1, "b": turns})

        before = stored_text(bank)
        agent = Agent("a", uses=["add"], max_turns=1000, max_history=10**7)
        MAS(FunctionLLM("default", script), Tool(add), agent, bank=bank).run("a", question)
        return stored_text(bank) - before

    assert size(400, "?") < 4.4 * size(100, "!")
    assert size(20, "x" * 2_000_000) < 2_100_000


def test_a_large_picture_is_stored_once_and_read_only_when_it_is_asked_for(bank):
    picture = Image(b"\x89PNG" + random.Random(0).randbytes(3_000_000))
    run = calculator(bank=bank).run("calc", ["What is this?", picture])
    assert stored_text(bank) < 1.1 * len(picture.url)
    tracemalloc.start()
    loaded = bank.load(run.id)
    assert (loaded.output, loaded.node("add").input) == ("5", {"a": 2, "b": 3})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000
    first, second = (loaded.node(f"fake#{n}").input.messages[1]["content"][1] for n in (1, 2))
    assert first["image_url"]["url"] == picture.url
    assert first is second


def test_the_migrations_make_the_tables_that_the_code_uses(bank):
    def is_ours(name, kind, parents):
        return kind != "table" or "_words" not in name  # each database has its own full text

    with bank.database.reading() as connection:
        options = {"version_table": tables.VERSION_TABLE, "include_name": is_ours}
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == tables.REVISIONS[-1]


def test_a_bank_from_a_newer_release_is_refused(bank, open_bank):
    sql(bank, "UPDATE oxybank_version SET version_num = '9999'")
    with pytest.warns(OxyWarning, match="newer release"):
        assert calculator(bank=open_bank()).run("calc", "?").output == "5"
    assert sql(bank, "SELECT count(*) FROM runs") == [(0,)]


def test_check_names_a_damaged_run(bank):
    run = calculator(bank=bank).run("calc", "?")
    bank.check(runs=True)
    sql(bank, "DELETE FROM blobs")
    with pytest.raises(OxyError, match=f"Run {run.id} is damaged"):
        bank.check(runs=True)
