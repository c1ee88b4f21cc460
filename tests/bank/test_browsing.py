import datetime
import os
import time

import pytest

from oxynb import MAS, Context, FunctionLLM, OxyError, Tool, Workflow
from tests.support.banks import sql, stored_text
from tests.support.parts import calculator, echo


def inputs(runs):
    return [run.input["text"] for run in runs]


def test_runs_are_filtered_and_paged(bank):
    mas = MAS(Tool(echo), Tool(echo, name="other"), bank=bank)
    first = mas.run("echo", "one")
    with bank.tagging("trial"):
        second, third = mas.run("other", "two"), mas.run("echo", "fail")
    bank.tag(first, "keep", "trial")
    bank.untag(third, "trial")
    bank.annotate(first, score=0)
    bank.annotate(first, score=1)
    bank.annotate(second, score=0.2)
    today = datetime.date.today()
    for filters, expected in [
        ({"name": "echo"}, ["fail", "one"]),
        ({"status": "failed"}, ["fail"]),
        ({"tag": "trial"}, ["two", "one"]),
        ({"tag": "trial", "name": "other"}, ["two"]),
        ({"min_score": 0.5}, ["one"]),
        ({"max_score": 0.5}, ["two"]),
        ({"since": second.started}, ["fail", "two"]),
        ({"until": second.started}, ["one"]),
        ({"since": str(today), "until": today}, ["fail", "two", "one"]),
        ({"until": "2020-01-01"}, []),
        ({"text": "paper"}, ["fail"]),
    ]:
        assert inputs(bank.runs(**filters)) == expected, filters
        assert bank.count(**filters) == len(expected)
    assert inputs(bank.runs(1, offset=1, name="echo")) == ["one"]
    assert bank.tags(first) == ["keep", "trial"]
    for filters, message in [
        ({"component": "echo"}, "Did you mean 'name'"),
        ({"status": "broken"}, "one of running"),
        ({"since": "1/2/27"}, "a date such as"),
        ({"min_score": "high"}, "is a number"),
    ]:
        with pytest.raises(OxyError, match=message):
            bank.runs(**filters)


def test_search_finds_words_as_people_type_them(bank):
    texts = [
        "Refunded the Café order",
        "我想申请退款",
        "配送の状況",
        "100% of a_b 'x' \"y\"",
        "Straße",
    ]
    mas = MAS(Tool(echo), bank=bank)
    for text in texts:
        mas.run("echo", text)
    for query, index in [
        *[(words, 0) for words in ("refunds", "CAFE", "order café", "refu")],
        *[("退款", 1), ("款", 1), ("申请退款", 1), ("配送", 2), ("100%", 3), ("a_b", 3)],
        *[("'x' \"y", 3), ("strasse", 4)],
    ]:
        assert inputs(bank.runs(text=query)) == [texts[index]], query
    for query in ("款退", "order missing", "*", "NOT order", "!order & | (zzz", "\0zz", "\ud800"):
        assert bank.runs(text=query) == [], query


def test_search_reaches_inner_calls_and_runs_that_are_still_going(bank):
    run = calculator(bank=bank).start("calc", "pelican", breakpoints=["fake:after if False", "add"])
    run.wait_for_pause(20)
    deadline = time.monotonic() + 20
    while not bank.runs(status="paused"):
        assert time.monotonic() < deadline
    assert bank.count(text="pelican") == 1
    with pytest.raises(OxyError, match="Stop it first"):
        bank.delete(run)
    assert bank.prune(days=0) == 0
    run.resume(input={"a": 4000, "b": 321})
    run.wait(20)
    assert bank.count(text="4000 pelican") == 1
    sql(bank, "UPDATE runs SET status = 'running', host = 'elsewhere', heartbeat = 0")
    assert (bank.count(status="interrupted"), bank.count(status="running")) == (1, 0)


def test_search_covers_a_long_input_and_still_finds_the_answer(bank):
    mas = MAS(Workflow("read", lambda ctx, input: {"verdict": "heron"}), bank=bank)
    mas.run("read", f"{'word ' * 39_990} pelican {'word ' * 20_000} stork")
    found = [bank.count(text=word) for word in ("pelican", "heron", "verdict", "stork")]
    assert found == [1, 1, 1, 0]


def test_search_finds_what_a_flow_asked_a_model(bank):
    async def ask(ctx, input):
        return await ctx.call("default", "Describe a pelican.")

    model = FunctionLLM("default", lambda messages, tools: "A bird.")
    MAS(model, Workflow("ask", ask, uses=["default"]), bank=bank).run("ask")
    assert bank.count(text="pelican") == 1


def test_the_overview_and_the_dataframe_add_up(bank):
    assert bank.overview() == [] and list(bank.to_pandas().columns[:2]) == ["id", "name"]
    mas = MAS(Tool(echo), Tool(echo, name="other"), bank=bank)
    runs = [mas.run(*each) for each in [("echo", "a"), ("echo", "fail"), ("other", "b")]]
    bank.annotate(runs[0], score=0.25)
    shift = 3 * 86400
    sql(bank, f"UPDATE runs SET started = started - {shift}, ended = ended - {shift}, "
        f"place = place - {shift * 10**6 << 12} WHERE name = 'other'")  # fmt: skip
    old, *new = bank.overview()
    assert (old["name"], old["runs"], old["width"]) == ("other", 1, 6 * 3600)
    assert old["start"] <= runs[2].started - shift < old["start"] + old["width"]
    assert [sum(row[key] for row in new) for key in ("runs", "errors", "scored")] == [2, 1, 1]
    frame = bank.to_pandas(name="echo")
    assert list(frame.status) == ["failed", "done"]
    assert (frame.output[1], frame.score[1]) == ("A", 0.25)


def test_deleting_a_run_takes_what_was_its_alone(bank):
    mas = calculator(bank=bank)
    kept, twin = mas.run("calc", "x" * 5000), mas.run("calc", "x" * 5000)
    before = stored_text(bank)
    gone = mas.run("calc", "private " * 1000)
    bank.annotate(gone, score=0)
    bank.prefer(kept, gone)
    sample = bank.samples.add(twin)
    bank.samples.add(kept)
    bank.delete(gone)
    assert stored_text(bank) == before
    assert bank.annotations() == bank.preferences() == bank.runs(text="private") == []
    bank.delete(twin.id)
    assert [(s.id, s.run_id, s.count) for s in bank.samples.list()] == [(sample.id, kept.id, 1)]
    bank.check(runs=True)
    assert bank.load(kept).node("fake#2").input.messages[1]["content"] == "x" * 5000


def test_pruning_by_age_spares_annotated_runs_unless_told(bank):
    mas = MAS(Tool(echo), bank=bank)
    runs = [mas.run("echo", text) for text in ("old", "rated", "new")]
    bank.annotate(runs[1], score=1)
    sql(bank, f"UPDATE runs SET started = started - 40 * 86400 WHERE id != '{runs[2].id}'")
    assert (bank.prune(days=30), inputs(bank.runs())) == (1, ["new", "rated"])
    assert (bank.prune(days=30, annotated=True), inputs(bank.runs())) == (1, ["new"])
    with pytest.raises(OxyError, match="days="):
        bank.prune()


def test_pruning_by_size_takes_the_oldest_and_no_more_than_it_must(bank):
    mas = calculator(bank=bank)
    runs = [mas.run("calc", os.urandom(100_000).hex()) for _ in range(20)]
    bank.prune(days=1)
    target = bank.database.size() - 1_000_000
    assert 5 <= (deleted := bank.prune(megabytes=target / 1e6)) <= 7
    assert bank.database.size() <= target
    assert [run.id for run in bank.runs()] == [run.id for run in runs[deleted:]][::-1]


def test_pruning_keeps_a_conversation_whose_runs_are_gone(open_bank):
    def keep(ctx: Context, text: str):
        return ctx.session.setdefault("first", text)

    MAS(Tool(keep), bank=(bank := open_bank())).run("keep", "x" * 5000, session="s")
    bank.delete(*bank.runs())
    assert MAS(Tool(keep), bank=open_bank()).run("keep", "y", session="s").output == "x" * 5000
