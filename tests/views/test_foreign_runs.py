"""How the views show runs that no component here made, and what was not seen of them."""

import io
import threading

import pytest
from rich.console import Console

from oxynb import (
    MAS,
    Agent,
    Bank,
    Budget,
    External,
    FunctionLLM,
    LimitError,
    OxyError,
    Tool,
    ToolCall,
    evaluate,
    watched,
)
from oxynb.cli.terminal import Tree
from oxynb.views.pages import RunService
from oxynb.views.requests import as_json
from oxynb.views.workbench.sample_card import SampleCard
from oxynb.views.workbench.samples import Workbench
from tests.support.chat_log import Clerk, chat, imported
from tests.support.parts import add, asks_for, calculator

USAGE = {"prompt_tokens": 90, "completion_tokens": 10}


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path / "bank")


@pytest.fixture
def run(bank, tmp_path):
    return imported(bank, tmp_path, [*chat("lamp", "desk"), {"role": "user", "content": "Bye"}])


def test_a_log_reads_as_one_conversation_with_nothing_lost_or_repeated(run):
    service = RunService(run, None)
    lines = service.conversation(run.id).lines
    assert [(line.role, line.number) for line in lines] == [
        *[("system", None), ("user", None), ("assistant", 1), ("tool", 2), ("assistant", 3)],
        *[("user", None), ("assistant", 4), ("tool", 5), ("assistant", 6), ("note", None)],
    ]
    assert lines[6].calls == ['order(item="desk", count=1)'] and lines[-1].text.endswith("Bye")
    assert service.changes(run.id, 0).run.is_chat


def test_a_session_s_history_shows_but_agents_that_call_agents_are_no_one_conversation():
    mas = calculator()
    mas.run("calc", "first", session="s")
    run = mas.run("calc", "second", session="s")
    service = RunService(run, mas)
    lines = service.conversation(run.id).lines
    assert [(line.text, line.number) for line in lines if line.name == "add"] == [
        ("5", None),
        ("5", 2),
    ]
    assert not service.changes(run.id, 0).run.is_chat

    mas.add(FunctionLLM("boss", asks_for(ToolCall("calc", {"input": "?"}))))
    mas.add(Agent("master", llm="boss", uses=["calc"]))
    run = mas.run("master", "?")
    transcript = RunService(run, mas).conversation(run.id)
    assert (transcript.lines, len(transcript.turns)) == ([], 6)


def test_a_run_is_forkable_once_its_component_is_defined(run):
    service = RunService(run, mas := MAS())
    assert not service.changes(run.id, 0).run.forkable
    mas.add(Agent(run.name))
    assert service.changes(run.id, 1).run.forkable


def test_a_log_s_time_and_tokens_are_unknown_in_every_view(run, bank, tmp_path):
    counted = chat("rug")
    counted[-1]["usage"] = USAGE
    partly = imported(bank, tmp_path, counted)
    service = RunService(run, None)
    model = next(row for row in service.totals(run.id) if row.kind == "llm")
    assert (model.seconds, model.uncounted, model.cost) == (None, 4, None)
    sides = service.compare(run.id, partly.id).runs
    assert [(s.seconds, s.tokens, s.uncounted) for s in sides] == [(None, 0, 4), (None, 100, 1)]
    assert "7 calls · tokens unknown" in service.picture()["text/plain"]

    Console(file=(screen := io.StringIO()), width=100).print(Tree(partly))
    assert "at least 100 tokens" in screen.getvalue() and " ms" not in screen.getvalue()

    real = MAS(Agent(run.name), bank=bank).run(run.name, "Hi")
    workbench = Workbench(None, bank)
    buckets = workbench.overview({})
    assert [sum(getattr(b, n) for b in buckets) for n in ("timed", "uncounted")] == [1, 2]
    (seconds,) = (bucket.seconds for bucket in buckets if bucket.seconds is not None)
    assert seconds == pytest.approx(real.ended - real.started, rel=0.01)
    assert "at least" in workbench.picture()["text/plain"]
    assert bank.to_pandas(tag="imported")[["seconds", "tokens"]].isna().all(axis=None)


def test_an_opaque_agent_s_report_says_unknown_even_if_it_fails():
    mas = MAS(External("opaque", lambda text: 1 / int(text)))
    for item in [("1", "1"), ("0", "1")]:
        assert "tokens unknown · cost unknown" in str(evaluate(mas, "opaque", [item]))
    with pytest.raises(LimitError, match="tokens are unknown"):
        evaluate(mas, "opaque", [("1", "1")], budget=Budget(tokens=100))
    assert " 0 tokens · $0.0000" in str(evaluate(MAS(Tool(add)), "add", [({"a": 1, "b": 1}, 2)]))


def test_a_watched_tool_is_not_taken_for_a_component_with_its_name():
    @watched
    def add(text: str) -> str:
        return text

    ours = Tool(lambda a: a, name="add", repeatable=True)
    mas = MAS(ours, External("theirs", lambda text: add(add(text))))
    run = mas.run("theirs", "x")
    service = RunService(run, mas)
    assert [field.name for field in service.node(run.id, 1).input.fields] == ["text"]
    assert service.run_again(run.id, 1).calls == ['add(text="x")']


def test_a_name_with_a_colon_takes_a_breakpoint():
    ask = watched(lambda text: text, name="llama3:8b")
    run = (mas := MAS(External("theirs", ask))).run("theirs", "x")
    service = RunService(run, mas)
    assert service.set_breakpoint(run.id, "llama3:8b", True) == ["llama3:8b"]
    service.fork(run.id, 0, {})
    assert service.on_show.wait_for_pause(10).name == "llama3:8b"
    service.on_show.cancel()


def test_a_conversation_that_is_an_agent_s_input_is_edited_as_messages():
    clerk = Clerk()
    run = clerk.mas.run("clerk", chat("lamp", "desk")[1:6])
    service = RunService(run, clerk.mas)
    editor = as_json(service.node(run.id, 0).input)
    editor["messages"][-1]["text"] = "I want rug"
    service.fork(run.id, 0, {"input": editor})
    assert service.on_show.wait(10).output == "Your rug is on its way."
    assert service.on_show.input[:4] == run.input[:4]


def test_a_turn_is_tried_once_at_a_time_and_is_there_after_a_reload(run):
    gate = threading.Event()
    mas = MAS(FunctionLLM("slow", lambda messages, tools: gate.wait(10) and "Sold out."))
    service = RunService(run, mas)
    assert [taker.name for taker in service.turn(run.id, 4).takers] == ["slow", "default"]
    service.try_turn(run.id, 4, "slow", False)
    with pytest.raises(OxyError, match="still on this turn"):
        service.try_turn(run.id, 4, "slow", False)
    gate.set()
    (live,) = service.own_runs
    live.wait(10)
    assert service.changes(run.id, 0).run.tried == 4
    assert "the live one answers" in service.turn(run.id, 4).attempt.verdict
    assert "Sold out." in service.picture()["text/html"]
    service.add_turn(run.id, 4, "turns", live.id, False)
    assert run.bank.dataset("turns")[0].expected == "Sold out."


def test_with_no_system_a_turn_says_what_to_do(run):
    service = RunService(run, None)
    assert "%load_ext oxynb" in service.turn(run.id, 1).why_none
    with pytest.raises(OxyError, match="%load_ext oxynb"):
        service.try_turn(run.id, 1, "default", False)


def test_an_annotator_sees_the_request_that_a_log_s_last_answer_is_to(run, bank):
    card = SampleCard(bank, bank.samples.add(run), blind=False)
    assert (card.request, len(card.earlier)) == ("I want desk", 5)
    assert [step.given for step in card.steps] == ['item="desk", count=1']
