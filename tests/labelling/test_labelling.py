import json
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from oxynb import MAS, Agent, FunctionLLM, OxyError, OxyWarning, Router, Tool, ToolCall
from tests.support.parts import calculator, echo


def queue(bank, *texts, **rule):
    bank.samples.collect(**rule)
    mas = MAS(Tool(echo), bank=bank)
    return [mas.run("echo", text) for text in texts]


def texts(samples):
    return [sample.input["text"] for sample in samples]


def test_equal_samples_are_merged_and_failures_come_first(bank):
    runs = queue(bank, "a", "b", "a", "fail")
    assert [(s.input["text"], s.count) for s in bank.samples.list()] == [
        ("fail", 1),
        ("a", 2),
        ("b", 1),
    ]
    assert bank.samples.add(runs[2]).count == 2
    assert bank.samples.list()[0].error == "ValueError: Out of paper"


def test_calls_that_differ_inside_or_in_their_conversation_are_not_merged(bank):
    mas = calculator(bank=bank)
    first, second = (mas.run("calc", "?", session="s") for _ in range(2))
    edited = mas.fork(first, "add", output=5).wait(20)
    assert len({bank.samples.add(run).id for run in (first, second, edited)}) == 3


def test_rules_collect_by_status_share_and_condition(bank, open_bank):
    open_bank().samples.collect(status="failed")  # a standing rule holds for every process
    mas = MAS(Tool(echo), bank=bank)
    mas.run("echo", "fail"), mas.run("echo", "fine")
    assert texts(bank.samples.list()) == ["fail"]
    bank.samples.stop(bank.samples.rules()[0])
    rule = bank.samples.collect("echo", when=lambda node: node.output == "FINE", past=True)
    mas.run("echo", "fail too")
    assert texts(bank.samples.list()) == ["fail", "fine"]
    bank.samples.stop(rule.id)
    bank.samples.collect("echo", rate=0.9)
    bank.samples.collect("echo", rate=0.25)  # as when its cell is edited and run again
    for run in [mas.start("echo", str(n)) for n in range(400)]:
        run.wait(60)
    assert 55 < len(bank.samples.list()) < 150


def test_a_condition_that_raises_loses_no_run(bank):
    with pytest.warns(OxyWarning, match="A rule's condition failed"):
        (run,) = queue(bank, "a", when=lambda node: node.nope)
    assert bank.load(run).output == "A"


def test_an_annotation_approves_at_once_unless_its_template_asks_for_review(bank):
    bank.define_template("strict", "fair: yes-no", review=True)
    first, second = queue(bank, "a", "b", template="strict")
    other = MAS(Tool(echo), bank=None).run("echo", "x")
    bank.annotate(first, score=1)
    bank.annotate(second, correction="B!", template="quality")
    assert texts(bank.samples.list("annotated")) == ["a"]
    assert [each.expected for each in bank.samples.list("approved")] == ["B!"]
    (waiting,) = bank.samples.list("annotated")
    assert bank.samples.review(waiting, "rejected").status == "rejected"
    assert bank.samples.review(waiting, "approved").expected == "A"
    assert bank.samples.counts() == dict(pending=1, annotated=0, approved=2, rejected=0, ignored=0)  # noqa: C408
    with pytest.raises(OxyError, match="no run"):
        bank.samples.add(other)


def test_a_refused_annotation_leaves_no_sample(bank):
    run = calculator(bank=bank).run("calc", "?")
    with pytest.raises(OxyError, match="rating is one of 1, 2, 3, 4, 5, not 9"):
        bank.annotate(run, fields={"rating": 9})
    assert bank.samples.list() == []


def test_undo_takes_back_only_ones_own_last_word(bank):
    (run,) = queue(bank, "a")
    sample = bank.samples.next(author="first")
    bank.samples.annotate(sample, {"rating": 1, "correction": "x"}, author="first")
    later = bank.samples.annotate(sample, {"rating": 5}, author="second")
    assert (later.score, later.correction, bank.count(min_score=1)) == (1, None, 1)
    assert bank.samples.undo(sample, author="second").correction == "x"
    assert bank.count(max_score=0) == 1
    assert bank.samples.undo(sample, author="first").status == "pending"
    assert bank.annotations(run) == []
    with pytest.raises(OxyError, match="nothing"):
        bank.samples.undo(sample, author="first")


def test_a_sample_is_held_for_one_author_and_can_be_assigned(bank, monkeypatch):
    queue(bank, "a", "b", "c")
    a, b, c = bank.samples.list()
    bank.samples.assign(a, "third")
    assert [bank.samples.next(author=who).id for who in ("first", "second", "first")] == [
        b.id,
        c.id,
        b.id,
    ]
    assert bank.samples.next(author="fourth") is None
    assert bank.samples.next(author="third").id == a.id
    monkeypatch.setattr("oxynb.labelling.samples.HOLD_SECONDS", -1)
    bank.samples.next(author="first")
    assert bank.samples.next(author="fourth").id == b.id


def test_agreement_is_cohens_kappa(bank):
    bank.define_template("sort", "team: label x, y")
    queue(bank, *"abcdefghij", template="sort")
    for sample, team in zip(bank.samples.list(), "xxxxxxyyyy", strict=True):
        bank.samples.annotate(sample, {"team": team}, author="first")
    for team in "xxxxxyxyyy":
        sample = bank.samples.next(author="second", again=True)
        bank.samples.annotate(sample, {"team": team}, author="second")
    assert bank.samples.next(author="second", again=True) is None
    (pair,) = bank.samples.agreement()
    assert (pair.first, pair.second, pair.field, pair.samples) == ("first", "second", "team", 10)
    assert (pair.share, pair.kappa) == pytest.approx((0.8, (0.8 - 0.52) / 0.48))


class Triage(BaseModel):
    """Be strict."""

    helpful: int = Field(ge=1, le=5, description="Did it help?")
    team: Literal["cards", "loans"]
    faults: list[Literal["rude", "slow"]] = []
    note: str = ""
    correction: str | None = None
    call: ToolCall | None = None


LINES = """helpful: rating 1-5 | Did it help?
team: label cards, loans
faults?: labels rude slow
note?: text
correction?: answer
call?: call"""


def test_a_template_is_a_pydantic_model_or_lines(bank, open_bank):
    made = bank.define_template("triage", Triage)
    assert made.fields == bank.define_template("lines", LINES).fields
    assert open_bank().templates()["triage"] == made and made.instructions == "Be strict."
    sample = bank.samples.add(calculator(bank=bank).run("calc", "?"), template="triage")
    said = {"helpful": 4, "team": "Loans", "faults": ["slow", "rude"], "note": "hm"}
    sample = bank.samples.annotate(sample, said)
    assert (sample.score, sample.label, sample.comment) == (0.75, "loans", "hm")
    assert sample.fields["faults"] == ["rude", "slow"]
    for fields, message in [
        ({"helpful": 4}, "needs 'team'"),
        ({**said, "tem": 1}, "Did you mean 'team'"),
        ({**said, "call": {"name": "add", "arguments": "{oops"}}, "not a JSON object"),
    ]:
        with pytest.raises(OxyError, match=message):
            bank.samples.annotate(sample, fields)
    for lines, message in [("a: ratng", "'rating'"), ("a: label", "List the"), ("a", "written as")]:
        with pytest.raises(OxyError, match=message):
            bank.define_template("bad", lines)


def test_the_routing_template_offers_the_routes_and_corrects_a_wrong_one(bank):
    typed = FunctionLLM("typed", lambda messages, tools: '{"value": "cards"}')
    router = Agent("router", llm="typed", output=Literal["cards", "loans"])
    mas = calculator(tools=[echo], bank=bank)
    mas.add(typed, router)
    sample = bank.samples.add(mas.run("router", "?"), template="routing")
    assert bank.samples.annotate(sample, {"route": "cards"}).expected == "cards"
    wrong = bank.samples.annotate(sample, {"route": "loans"})
    assert (wrong.score, wrong.expected) == (0, "loans")
    with pytest.raises(OxyError, match="one of cards, loans"):
        bank.samples.annotate(sample, {"route": "tax"})


def test_a_models_annotation_is_marked_and_waits_for_a_person_or_a_rule(bank):
    def judge(messages, tools, request):
        assert request.output_schema["required"] == ["rating"]
        text = messages[-1]["content"]
        return "nonsense" if "ODD" in text else json.dumps({"rating": 5 if "GOOD" in text else 2})

    runs = queue(bank, "good", "poor", "odd", "mine")
    bank.annotate(runs[3], score=1)
    mas = MAS(FunctionLLM("judge", judge), bank=bank)
    with pytest.warns(OxyWarning, match="1 of the samples stay pending"):
        good, poor = bank.samples.annotate_with(mas, "judge", approve=lambda s: s.score == 1)
    assert [(s.status, s.model_labelled) for s in (good, poor)] == [
        ("approved", True),
        ("annotated", True),
    ]
    assert texts(bank.samples.list("pending")) == ["odd"]  # and none of the judge's own runs
    assert [run.id for run in bank.runs(min_score=0)] == [runs[3].id]
    mine = bank.samples.annotate(poor, {"rating": 4})
    assert (mine.status, mine.model_labelled, mine.score) == ("approved", False, 0.75)
    with pytest.raises(OxyError, match="could annotate no sample"):
        bank.samples.annotate_with(mas, "judge")


def test_a_tool_can_annotate(bank):
    queue(bank, "a", "long one")
    mas = MAS(Tool(lambda output: 5 if len(output) < 3 else 1, name="brief"))
    assert [sample.score for sample in bank.samples.annotate_with(mas, "brief")] == [1, 0]
    assert bank.samples.counts()["annotated"] == 2


def test_good_takes_back_a_correction_and_a_score_off_the_scale_is_no_verdict(bank):
    first, second = queue(bank, "a", "b")
    bank.annotate(first, correction="oops")
    bank.annotate(first, score=0)
    assert bank.samples.list("approved")[0].expected == "oops"
    bank.annotate(first, score=1)
    with pytest.warns(OxyWarning, match="from 0 to 1"):
        bank.annotate(second, score=2)
    assert [sample.expected for sample in bank.samples.list("approved")] == ["A", None]


def test_a_correction_must_fit_what_the_model_was_held_to(bank):
    class Ticket(BaseModel):
        team: Literal["cards", "loans"]

    mas = calculator(bank=bank)
    mas.add(FunctionLLM("default", lambda messages, tools: messages[-1]["content"]))
    mas.add(Agent("choice", output=Literal["cards", "loans"]), Agent("form", output=Ticket))
    choice, form, calc = (
        mas.run("choice", "cards"),
        mas.run("form", '{"team": "cards"}'),
        mas.run("calc", "?"),
    )
    assert bank.annotate(choice, correction=" Loans").correction == "loans"
    for fitting in (Ticket(team="loans"), {"team": "loans"}, '{"team": "loans"}'):
        bank.annotate(form, correction=fitting)
    for run, correction, message in [
        (choice, "Loan", "not one of"),
        (form, "loans", "not of type 'object'"),
        (form, {"team": "tax"}, "not one of"),
        (calc, ToolCall("ad", {}), "Did you mean 'add'"),
        (calc, ToolCall("add", {"a": "x", "b": 1}), "not a valid call of 'add'"),
    ]:
        with pytest.raises(OxyError, match=message):
            bank.annotate(run, correction=correction)


def test_a_routers_routes_and_no_short_follow_up_form_a_dataset(bank):
    echoing = FunctionLLM("default", lambda messages, tools: messages[-1]["content"])
    mas = MAS(echoing, Agent("x"), Agent("y"), Router("router", ["x", "y"]), bank=bank)
    for text in "xy":
        sample = bank.samples.add(mas.run("router", text), template="routing")
        assert bank.samples.annotate(sample, {"route": "y"}).score == (text == "y")
    assert [item.expected for item in bank.make_dataset("routes")] == ["y", "y"]
    for text in ("Paris?", "And its size?", "How large is the city of Rome?"):
        bank.annotate(mas.run("x", text, session="s"), score=1)
    assert len(bank.make_dataset("d", component="x")) == 2
