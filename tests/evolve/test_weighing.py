from typing import Literal

import pytest

from oxynb import MAS, Agent, Bank, Classifier, FunctionLLM, OxyError, Tool, improve, prompts
from oxynb.cli.app import load_app
from oxynb.share import export
from tests.evolve.systems import TICKETS, router


def labelled(bank, rows=TICKETS):
    mas = router(bank)
    for row in rows:
        bank.annotate(mas.run("router", row["input"]), correction=row["expected"])
    return mas


def test_a_round_weighs_each_option_on_the_same_rows(tmp_path):
    proposal = improve(labelled(Bank(tmp_path), TICKETS[:24]), "router", TICKETS[24:])
    options = {each.name: each for each in proposal.options}
    assert list(options) == ["before", "examples", "classifier", "nearest"]
    for each in options.values():
        assert [row.input for row in each.report.rows] == [row["input"] for row in TICKETS[24:]]
    assert options["before"].report.score == 0.5 < options["classifier"].report.score
    assert options["nearest"].tokens == 0 <= options["classifier"].tokens < options["before"].tokens
    assert (options["nearest"].cost, options["before"].cost) == (0, None)
    assert "Median time" in repr(proposal) and "Baseline" in repr(proposal)
    proposal.accept()
    assert [str(target) for target in proposal.changes(proposal.accepted)] == ["router:examples"]
    versions = prompts(proposal.mas, "router:examples")
    assert (versions.defined.number, versions.active.number) == (1, 2)
    with pytest.raises(OxyError, match="has 'examples', 'classifier'"):
        proposal.accept("nearest")


def test_its_text_leads_with_the_best_option_and_its_versions_come_in_order(tmp_path):
    mas = labelled(Bank(tmp_path))
    mas.add(FunctionLLM("default", lambda messages, tools: "cards"))
    proposal = improve(mas, "router")
    assert repr(proposal).startswith("A classifier in front: Better. 50.0% →")
    with pytest.raises(OxyError, match="'examples', 'classifier'"):
        proposal.accept()
    origins = [each.origin for each in prompts(mas, "router:classifier")]
    assert origins == ["its definition", "a round"]
    with pytest.raises(OxyError, match="needs no round"):
        improve(MAS(Classifier("router"), bank=mas.bank), "router")


def test_a_gain_over_runs_that_failed_says_so(tmp_path):
    (mas := labelled(Bank(tmp_path), TICKETS[:6])).remove("default")
    assert "Before the change: Most runs failed" in repr(improve(mas, "router"))


def test_no_option_copies_a_rows_own_label(tmp_path):
    words = ["ant", "bee", "cow", "doe", "elk", "fox", "gnu", "hen"]
    rows = [{"input": w, "expected": ["cards", "loans"][n % 2]} for n, w in enumerate(words)]
    proposal = improve(labelled(Bank(tmp_path), rows), "router")
    assert len(proposal.options) == 4 and all(each.report.score < 0.8 for each in proposal.options)


def test_an_accepted_classifier_answers_when_sure_and_else_leaves_it_to_the_agent(tmp_path):
    proposal = improve(labelled(Bank(tmp_path)), "router")
    proposal.accept("examples")
    proposal.accept("classifier")  # in its place
    mas = router(Bank(tmp_path))
    sure, unsure = mas.run("router", "my loan", session="s"), mas.run("router", "zebra")
    assert (sure.output, len(sure.nodes), mas["router"].examples) == ("loans", 2, None)
    assert [node.name for node in unsure.nodes[1:]] == ["router.classifier.guess", "default"]
    follow_up = mas.run("router", "my card", session="s")
    assert "loans" in follow_up.node("default").input.messages[2]["content"]

    mas.remove("tutor"), mas.remove("default")
    export(mas, tmp_path / "app.py")
    prompts(mas, "router:classifier").roll_back()
    assert len(load_app(str(tmp_path / "app.py")).run("router", "my loan").nodes) == 2
    assert router(mas.bank).run("router", "my loan").output == "cards"


def test_no_classifier_goes_in_front_of_an_agent_with_tools(tmp_path):
    mas = labelled(Bank(tmp_path), TICKETS[:6])
    mas.add(Tool(lambda: "", name="file"), Agent("router", uses=["file"]))
    proposal = improve(mas, "router")
    assert [each.name for each in proposal.options] == ["before", "examples", "nearest"]
    assert "No classifier was tried" in repr(proposal)


def test_a_new_prompt_is_weighed_within_the_budget(tmp_path):
    mas = labelled(
        bank := Bank(tmp_path), TICKETS[:1] + TICKETS[3:4] + TICKETS[6:7] + TICKETS[9:10]
    )
    before = bank.count()
    proposal = improve(mas, "router", TICKETS, optimize=True, budget=130, llm="tutor")
    names = [each.name for each in proposal.options]
    assert names == ["before", "examples", "prompt", "classifier", "nearest"]
    assert bank.count() - before == proposal.spent <= 130
    proposal.accept("prompt")
    assert "means" in mas["router"].prompt and not mas["router"].front


def test_accepted_examples_are_exported_for_anyone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mas = MAS(Agent("router", output=Literal["cards", "loans"]), bank=Bank())
    for row in TICKETS[:8]:
        mas.bank.annotate(mas.run("router", f"cards {row['input']}").id, correction="loans")
    improve(mas, "router").accept("examples")
    with pytest.raises(OxyError, match="For its examples, name router:examples"):
        prompts(mas, "router").roll_back()
    export(mas, "app.py")

    for author in ("deploy", ""):
        monkeypatch.setenv("OXYBANK_AUTHOR", author)
        run = load_app("app.py").run("router", "cards, please")
        assert len(run.node("router.examples").output) == 4
