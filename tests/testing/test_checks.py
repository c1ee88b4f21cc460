import pytest

from oxynb import MAS, Agent, Bank, FunctionLLM, OpenAILLM, OxyError, Reply, Tool, ToolCall, Usage
from oxynb.testing import answered, called, check, expect, in_order, that, within
from tests.support.model_server import ModelServer, whole
from tests.support.parts import add, calculator

CALLS = ToolCall("add", {"a": 2, "b": 3}), ToolCall("erase", {})


@pytest.fixture(scope="module", params=["live", "stored"])
def run(request, tmp_path_factory):
    bank = Bank(tmp_path_factory.mktemp("bank"))
    made = calculator(*CALLS, bank=bank).run("calc", "2 + 3?")
    return made if request.param == "live" else bank.load(made.id)


@pytest.mark.parametrize(
    ("holds", "fails", "told"),
    [
        (called("add"), called("mul"), "The calls were: calc, fake, add, erase (denied), fake"),
        (called("add", input={"a": 2}), called("add", input={"a": 3}), '{"a": 2, "b": 3}'),
        (called("add", output=5), called("add", output="5"), "→ 5"),
        (called("add", output=lambda n: n > 4), called("add", output=len), "TypeError"),
        (called("add", by="calc"), called("add", by="fake"), "from calc"),
        (called("fake", times=2), called("fake", times=1), "fake is called once"),
        (called("mul", times=0), called("add", times=0), "add is never called"),
        (called("erase", status="denied"), called("erase"), "may not call"),
        (in_order("fake", "add", "fake"), in_order("add", "calc"), "add → calc"),
        (in_order("calc", "add"), in_order("add", "add"), "The calls were"),
        (within(calls=5, turns=2), within(calls=5, turns=1), "It took 2 turns."),
        (within(calls=5), within(tokens=10), "no token counts"),
        (answered(containing="5 |"), answered("5"), 'It is "5 |'),
        (
            that("it is ours", lambda run: run.id),
            that("it forks", lambda r: r.forked_from),
            "forks",
        ),
    ],
    ids=range(14),
)
def test_a_condition_can_hold_and_can_fail(run, holds, fails, told):
    assert check(run, holds, hint="Look.")
    assert "Hint" not in repr(check(run, holds, hint="Look."))
    verdict = check(run, holds, fails, hint="Look.")
    assert not verdict and told in repr(verdict) and repr(verdict).endswith("Hint: Look.")
    expect(run, holds)
    with pytest.raises(AssertionError, match="✗"):
        expect(run, holds, fails)


def test_tokens_are_counted():
    run = MAS(FunctionLLM("m", lambda messages, tools: Reply("a", usage=Usage(7, 3)))).run("m", "q")
    assert check(run, within(tokens=10)) and not check(run, within(tokens=9))


@pytest.mark.parametrize("attempt", [None, ..., "text", lambda: MAS().run("helper"), lambda: 1 / 0])
def test_an_unsolved_exercise_shows_its_hint_and_does_not_raise(attempt):
    verdict = check(attempt, called("add"), hint="Use <b>.")
    assert not verdict and repr(verdict).startswith("Not yet")
    assert "Hint: Use &lt;b&gt;." in verdict._repr_html_()


def test_a_run_that_failed_passes_only_if_that_is_asked_for():
    run = MAS(Tool(add)).run("add", {"a": 1})
    assert "'b' is missing" in repr(check(run, called("add"))) and not check(run, called("add"))
    assert check(run, called("add"), status="failed")


def test_a_check_that_could_not_fail_is_refused():
    run = MAS(Tool(add), Agent("calc", uses=["add"])).run("calc", "What is 1 + 2?")
    assert repr(check(run, called("add"))).startswith("Passed (with the practice model)")
    assert "Did you mean 'add'" in repr(check(run, called("ad", times=0)))
    for make in (within, answered, lambda: in_order("add"), lambda: check(run, "add")):
        with pytest.raises(OxyError):
            make()


@pytest.mark.parametrize(
    ("uses", "passes", "remark"),
    [
        (["add"], True, "It was the model, lazy, that went wrong: ✗ add is called"),
        ([], False, "It fails with the practice model too."),
    ],
)
def test_a_control_tells_a_wrong_model_from_a_wrong_solution(uses, passes, remark):
    with ModelServer() as server:
        server.responses += [whole(content="About 6.")] * 2
        model = OpenAILLM("default", model="lazy", base_url=server.url)
        mas = MAS(model, Tool(add), Agent("calc", uses=uses))
        verdict = check(lambda: mas.run("calc", "Add 2 and 3"), called("add"), control=True)
        assert (bool(verdict), remark in repr(verdict), mas["default"]) == (passes, True, model)
        alone = check(lambda: mas.run("calc", "Add 2 and 3"), called("add"))
    assert not alone and "This ran on lazy, which may go wrong" in repr(alone)
