import itertools
import json

import pytest

from oxynb import (
    MAS,
    Agent,
    Examples,
    FunctionLLM,
    OxyError,
    Tool,
    ToolCall,
    evaluate,
    optimize,
    prompts,
)
from tests.evolve.systems import ORDERS, TICKETS, mender, office, router, tutor

BOTH = {"components": ["reader", "writer"], "llm": "tutor"}


def test_it_repairs_two_agents_whose_faults_hide_each_other(bank):
    mas = office(bank)
    for alone in ("reader", "writer"):
        assert not optimize(
            mas, "office", ORDERS, components=[alone], llm="tutor", budget=60
        ).improved
    proposal = optimize(mas, "office", ORDERS, **BOTH)
    assert (proposal.before.score, proposal.after.score, proposal.difference.significant) == (
        0,
        1,
        True,
    )
    assert (
        proposal.verdict.startswith("Better.")
        and "+Read the note. Give the last number." in proposal.diff()
    )
    assert evaluate(mas, "office", ORDERS).score == 0
    proposal.accept()
    assert evaluate(office(bank), "office", ORDERS).score == 1
    active = prompts(mas, "writer").active
    assert (active.origin, active.parent) == ("the optimiser", prompts(mas, "writer").defined.id)
    proposal.roll_back()
    assert evaluate(mas, "office", ORDERS).score == 0


def test_it_improves_a_tools_description():
    def model(messages, tools):
        if messages[-1]["role"] == "tool":
            return messages[-1]["content"]
        fitting = [t["function"]["name"] for t in tools if "orders" in t["function"]["description"]]
        return ToolCall(fitting[0], {"text": messages[-1]["content"]}) if fitting else "?"

    def lookup(text: str):
        """Does things."""
        return f"#{text.split()[-1]}"

    rewriter = FunctionLLM("tutor", lambda messages, tools: "```Looks up orders.```")
    mas = MAS(FunctionLLM("default", model), rewriter, Tool(lookup), Agent("a", uses=["lookup"]))
    proposal = optimize(mas, "a", ORDERS, components=["lookup"], llm="tutor")
    assert (proposal.after.score, list(proposal.changes().values())) == (1, ["Looks up orders."])
    assert mas["lookup"].description == "Does things."


def test_a_reflection_model_that_raises_is_an_error():
    with pytest.raises(OxyError, match=r"'tutor' failed to rewrite 'reader'.*ZeroDivisionError"):
        optimize(office(rewrite=lambda messages, tools: 1 / 0), "office", ORDERS, **BOTH)


def test_a_reply_with_no_fence_is_never_taken_for_a_prompt():
    with pytest.raises(OxyError, match=r"no usable text.*Sure! Here it is"):
        optimize(
            office(rewrite=lambda messages, tools: "Sure! Here it is: be good."),
            "office",
            ORDERS,
            **BOTH,
        )

    def only_under_a_schema(messages, tools, request):
        return (
            json.dumps({"text": mender(messages, tools)[8:-4]})
            if request.output_schema
            else "Sure!"
        )

    assert optimize(office(rewrite=only_under_a_schema), "office", ORDERS, **BOTH).after.score == 1


def test_a_rewrite_must_keep_the_placeholders():
    mas = router(prompt="Route it for {{ app.firm }}.")
    mas.app["firm"] = "us"
    mas.add(FunctionLLM("careless", lambda messages, tools: "```\nloan means loans\n```"))
    with pytest.raises(OxyError, match="no usable text"):
        optimize(mas, "router", TICKETS, llm="careless", budget=70)
    assert "{{ app.firm }}" in str(optimize(mas, "router", TICKETS, llm="tutor").best.texts)


@pytest.mark.parametrize("budget", [45, 46, 50, 57, 64, 71, 90, 200])
def test_the_budget_is_never_exceeded(budget):
    mas, runs = router(), []
    fresh = itertools.count()  # a new text each time, so that no run is spared
    mas.add(
        FunctionLLM(
            "tutor", lambda m, t: tutor(m, t).replace("\n```\nH", f" {next(fresh)}\n```\nH")
        )
    )
    mas.subscribe(lambda event: event.type == "ended" and runs.append(event.run))
    proposal = optimize(mas, "router", TICKETS, llm="tutor", budget=budget)
    assert 18 < len(runs) == proposal.spent <= budget


def test_no_gain_is_reported_as_that(bank):
    mas = router(bank)
    mas.add(FunctionLLM("tutor", lambda messages, tools: "```\nTry harder.\n```"))
    proposal = optimize(mas, "router", TICKETS, llm="tutor")
    assert proposal.verdict.startswith("No better than before.") and not proposal.improved
    with pytest.raises(OxyError, match="No better than before"):
        proposal.accept()


def test_a_gain_on_validation_that_the_test_does_not_bear_out_is_no_gain():
    loans = [row for row in TICKETS if "loan" in row["input"]]
    cards = [row for row in TICKETS if "card" in row["input"]]
    proposal = optimize(
        router(), "router", loans[:3], validation=loans[3:], test=cards, llm="tutor"
    )
    assert (proposal.best.score, proposal.improved) == (1, False)
    assert proposal.verdict.startswith("No better than before. 100.0% → 100.0%")


def test_reflection_reads_peoples_comments_and_nothing_of_the_held_out_data(bank):
    train, validation, test = (data := bank.import_dataset("d", TICKETS)).split(0.5, 0.25)
    mas, asked = router(bank, examples=Examples(data, k=1)), []
    mas.add(FunctionLLM("default", lambda messages, tools: '{"value": "cards"}'))
    mas.add(FunctionLLM("tutor", lambda m, t: asked.append(m[-1]["content"]) or tutor(m, t)))
    bank.annotate(mas.run("router", "elsewhere"), score=0, comment="Mind the mortgages.")
    bank.annotate(mas.run("router", test[0].input), score=0, comment="A giveaway.")
    proposal = optimize(
        mas, "router", train, validation=validation, test=test, llm="tutor", budget=90
    )
    assert "Mind the mortgages." in asked[0] and "A giveaway." not in asked[0]
    assert [item.input for item in (*validation, *test) if item.input in "".join(asked)] == []
    assert {row.input for row in proposal.before.rows} == {item.input for item in test}
    with pytest.raises(OxyError, match="share 9 inputs"):
        optimize(mas, "router", data, validation=validation, test=validation, llm="tutor")


def test_what_cannot_work_is_refused_before_anything_is_spent():
    for options, message in [
        ({"budget": 20}, "at least 45"),
        ({"components": ["tutor"]}, "no description to improve"),
        ({"llm": "router"}, "not a language model"),
    ]:
        with pytest.raises(OxyError, match=message):
            optimize(router(), "router", TICKETS, **{"llm": "tutor"} | options)
    with pytest.raises(OxyError, match="not a language model"):
        optimize(MAS(Agent("a")), "a", TICKETS)
