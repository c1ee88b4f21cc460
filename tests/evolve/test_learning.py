import json
import threading

import pytest

from oxynb import (
    MAS,
    Agent,
    Bank,
    Examples,
    FunctionLLM,
    OxyError,
    OxyWarning,
    Workflow,
    evaluate,
    improve,
    optimize,
    prompts,
    reward,
    scorers,
)
from oxynb.cli.app import load_app
from oxynb.share import export
from tests.evolve.systems import TICKETS, router


def turns(run):
    return [message["content"] for message in run.node("default").input.messages]


def test_the_nearest_examples_go_in_as_earlier_turns_the_nearest_last(bank, tmp_path):
    rows = [
        ("new mortgage rate", "loans"),
        ("lost card", "cards"),
        ("mortgage", "loans"),
        ("pin", "cards"),
    ]
    data = bank.import_dataset("d", [{"input": text, "expected": team} for text, team in rows])
    mas = router(bank, examples=Examples(data, k=2))
    run = mas.run("router", "a new mortgage?", session="s")
    loans = '{"value": "loans"}'
    assert turns(run) == [
        "Route it.",
        "mortgage",
        loans,
        "new mortgage rate",
        loans,
        "a new mortgage?",
    ]
    assert [node.name for node in run.nodes] == ["router", "router.examples", "default"]
    assert len(turns(mas.run("router", "zebra", session="s"))) == 1 + 4 + 2 + 1
    shown = [{"input": "x", "output": "cards"}]
    assert mas.fork(bank.load(run), "router.examples", output=shown).wait(20).output == "cards"
    bank.annotate(run, score=1)
    bank.export(tmp_path / "sft.jsonl")
    assert len(json.loads((tmp_path / "sft.jsonl").read_text())["messages"]) == 3


def test_with_an_embedder_examples_are_found_by_meaning(open_bank):
    bank = open_bank(embedder=True)
    rows = [("I want to borrow money for a house", "loans"), ("the shop declined my visa", "cards")]
    bank.import_dataset("d", [{"input": text, "expected": team} for text, team in rows])
    mas = router(bank, examples=Examples("d", k=1))
    assert [
        mas.run("router", text).output for text in ("mortgage rates", "credit card blocked")
    ] == ["loans", "cards"]


def test_a_correction_changes_the_next_run(bank, open_bank):
    mas = router(bank, examples=Examples("approved"))
    wrong = mas.run("router", "my mortgage")
    open_bank().annotate(wrong, correction="loans")
    assert (wrong.output, (right := mas.run("router", "about the mortgage")).output) == (
        "cards",
        "loans",
    )
    assert right.node("router.examples").output == [
        {"input": "my mortgage", "output": "loans", "from": "a correction"}
    ]
    bank.samples.review(bank.samples.list()[0], "rejected")
    assert mas.run("router", "about the mortgage").output == "cards"


def test_evaluation_never_lets_an_item_retrieve_itself(bank):
    twins = [{"input": text, "expected": "loans"} for text in ("Zebra?", " zebra")]
    data = bank.import_dataset("d", [*TICKETS, *twins])
    mas = router(bank, examples=Examples([data, "approved"], k=40))
    bank.annotate(mas.run("router", "zebra"), correction="loans")
    report = evaluate(mas, "router", data)
    for row in report.rows:
        shown = [
            each["input"].strip(" ?").lower()
            for each in report.run(row).node("router.examples").output
        ]
        assert len(shown) == 36 and row.input.strip(" ?").lower() not in shown
    assert turns(mas.run("router", "my pin"))[-3] == "my pin"


def test_every_prompt_that_ran_is_a_version_with_its_scores(bank):
    first = router(bank).run("router", "my loan")
    mas = router(bank, prompt="Route it.\nloan means loans")
    bank.annotate(second := mas.run("router", "my loan"), score=1)
    evaluate(mas, "router", bank.import_dataset("tickets", TICKETS))
    old, new = versions = prompts(mas, "router")
    assert (new.parent, new.origin, versions.active) == (old.id, "its definition", new)
    assert [bank.prompts_of(run) for run in (first, second)] == [[old], [new]]
    assert versions.scores()[2] == {
        "runs": 37,
        "score": 1,
        "evaluations": {"tickets@1, by exact": 24 / 36},
    }
    assert versions.diff(1).endswith(" Route it.\n+loan means loans")


def test_a_promotion_outlasts_its_cell_until_that_is_edited(bank, open_bank, monkeypatch):
    def answer(**options):
        return router(open_bank(), **options).run("router", "my loan").output

    answer(prompt="loan means loans")
    versions = prompts(mas := router(bank), "router")
    versions.promote(1)
    assert (mas["router"].prompt, versions.defined.number) == ("loan means loans", 2)
    assert [answer(), answer(prompt="Route it well.")] == ["loans", "cards"]
    with monkeypatch.context() as patch:
        patch.setenv("OXYBANK_AUTHOR", "someone else")
        assert answer() == "cards"
    versions.promote(3)
    assert (versions.roll_back().number, answer()) == (1, "loans")
    assert (versions.roll_back().number, answer()) == (2, "cards")
    with pytest.raises(OxyError, match="nothing to roll back"):
        versions.roll_back()


@pytest.mark.parametrize("restart", [False, True])
def test_undoing_an_edit_does_not_revive_the_promotion_that_it_ended(bank, restart):
    router(bank, prompt="loan means loans").run("router", "my loan")
    prompts(mas := router(bank), "router").promote(1)
    mas.add(router()["router"])
    assert mas["router"].prompt == "loan means loans"
    if restart:
        (mas := router(bank, prompt="Edited.")).run("router", "my loan")
    else:
        mas.add(router(prompt="Edited.")["router"])
    mas.add(router()["router"])
    assert mas["router"].prompt == router(bank)["router"].prompt == "Route it."


def test_a_reward_scores_runs_off_their_path_and_is_checked_against_people(bank):
    gate = threading.Event()

    def judge(messages, tools):
        assert gate.wait(30)
        return json.dumps(
            {
                "grade": "meets"
                if "card" in json.loads(messages[1]["content"])["request"]
                else "fails"
            }
        )

    mas = router(bank)
    mas.add(FunctionLLM("judge", judge))
    bank.samples.collect()
    early = mas.run("router", "card, early")
    reward(mas, "router", scorer := scorers.judge("Right team.", llm="judge"))
    attached = reward(mas, "router", scorer, past=True)  # in place of the first
    runs = [mas.run("router", text) for text in ("my card", "my pin", "my loan")]
    assert attached.scores() == {} and "not been checked" in repr(attached)
    gate.set()
    assert (
        sorted(attached.wait(30).scores().values()) == [0, 0, 1, 1]
        and bank.count(name="judge") == 4
    )
    assert [sample.input for sample in bank.samples.list()][:2] == ["my pin", "my loan"]
    assert {run.id for run in bank.runs(min_score=1)} == {early.id, runs[0].id}
    for run, score in zip(runs, (1, 1, 0), strict=True):
        bank.annotate(run, score=score)
    assert "agrees with people on 67% of 3 calls" in repr(attached)
    assert "67% of 3 calls" in str(evaluate(mas, "router", TICKETS[:2], scorer=scorer))
    assert bank.samples.agreement()[0].share == 2 / 3
    attached.stop()
    mas.run("router", "later")
    assert len(attached.wait(30).scores()) == 4


def test_a_reward_that_fails_warns_once_and_changes_no_run(bank):
    mas = MAS(FunctionLLM("default", lambda messages, tools: "hi"), Agent("a"), bank=bank)
    with pytest.raises(OxyError, match="needs an expected answer"):
        reward(mas, "a", "exact")
    attached = reward(mas, "a", lambda output: 1 / 0)
    with pytest.warns(OxyWarning, match="ZeroDivisionError") as caught:
        assert [mas.run("a", "?").output for _ in range(2)] == ["hi", "hi"]
        attached.wait(30)
    assert len(caught) == 1


def correct(mas, rows):
    for row in rows:
        mas.bank.annotate(mas.run("router", row["input"]), correction=row["expected"])


def test_a_round_offers_the_approved_samples_as_examples(bank, open_bank):
    correct(mas := router(bank), TICKETS[:6])
    first = improve(mas, "router", TICKETS[12:])
    assert (first.before.score, first.after.score, first.improved) == (0.5, 1, True)
    assert mas.run("router", "a loan").output == "cards"
    first.accept()
    run = router(open_bank()).run("router", "a loan")
    assert (run.output, {v.part for v in bank.prompts_of(run)}) == ("loans", {"prompt", "examples"})
    again = improve(mas, "router", TICKETS[12:])
    assert again.verdict.startswith("No better") and "0 are new" in again.notes[0]
    first.roll_back()
    assert mas.run("router", "a loan").output == "cards"


def test_a_round_measures_examples_that_are_in_use_already_and_can_optimise(bank):
    correct(mas := router(bank, examples=Examples(k=1)), TICKETS[:12])
    proposal = improve(mas, "router")
    assert (proposal.before.score, proposal.after.score) == (0.5, 1)
    assert "in use already" in proposal.notes[0] and proposal.changes() == {}
    before = bank.count()
    proposal = improve(router(bank), "router", TICKETS, optimize=True, budget=120, llm="tutor")
    assert proposal.improved and bank.count() - before == proposal.spent <= 120


def test_an_item_is_not_given_its_answer_through_knowledge_or_other_words(bank):
    async def relay(ctx, input):
        return await ctx.call("router", f"Ticket: {input}")

    mas = router(bank, examples=Examples(), knowledge="faq")
    mas.add(Workflow("relay", relay, uses=["router"]))
    with pytest.warns(OxyWarning, match="'faq' is empty"):
        bank.annotate(mas.run("router", "Ticket: zebra"), correction="loans")
    bank.knowledge("faq").add_samples()
    bank.knowledge("faq").add_text("Unrelated.")
    assert mas.run("router", "Ticket: zebra").node("router.faq").output
    assert evaluate(mas, "relay", [("zebra", "loans")]).score == 0
    assert (
        evaluate(mas, "router", [("Ticket: zebra", "loans")]).run(0).node("router.faq").output == []
    )


def test_citations_are_neither_scored_nor_learnt(bank):
    bank.knowledge("rules").add_text("A refund takes 14 days.")
    model = FunctionLLM("default", lambda messages, tools: "14 days [1]")
    mas = MAS(model, Agent("a", knowledge="rules"), bank=bank)
    report = evaluate(mas, "a", [("refund?", 14)], scorer="numeric")
    bank.annotate(report.run(0), score=1)
    assert (report.score, bank.make_dataset("d")[0].expected) == (1, "14 days [1]")


def test_a_proposal_is_not_accepted_over_a_newer_prompt(bank):
    proposal = optimize(mas := router(bank), "router", TICKETS, llm="tutor")
    mas.add(router(prompt="Something new.")["router"])
    with pytest.raises(OxyError, match="has changed since"):
        proposal.accept()


def test_an_exported_module_carries_what_was_promoted(tmp_path, monkeypatch):
    correct(mas := router(Bank(tmp_path)), TICKETS[:6])
    improve(mas, "router", TICKETS[12:]).accept()
    mas.remove("tutor"), mas.remove("default")
    export(mas, tmp_path / "app.py")
    monkeypatch.setenv("OXYBANK_AUTHOR", "someone else")
    assert "router-approved@1" in str(load_app(str(tmp_path / "app.py"))["router"].examples)
