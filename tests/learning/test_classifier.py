import json
import random

import pytest

from oxynb import (
    MAS,
    Bank,
    Classifier,
    FunctionLLM,
    HumanAgent,
    HumanLLM,
    InvalidValue,
    OxyError,
    Router,
    RunError,
    Workflow,
    evaluate,
    hierarchy,
    select,
)
from oxynb.base import extras
from oxynb.learning.baseline import nearest_labels
from oxynb.records.retrieval import held_out, input_key
from tests.support.tickets import TEAMS, team_of, texts, tickets

KNOWN, SURE, ODD = tickets(60), "pin chip visa", "zebra"
PATHS = ["Bank > cards", "Bank > loans", "Leisure > travel", "Leisure > pets"]


def says(name, answer):
    return Workflow(name, lambda ctx, input: answer)


def accuracy(classifier, pairs):
    guesses = classifier.guess_all([text for text, _ in pairs])
    return sum(g.label == label for g, (_, label) in zip(guesses, pairs, strict=True)) / len(pairs)


def test_the_pool_carries_a_label_to_inputs_that_share_no_word_with_its_example():
    few, test = tickets(3), tickets(150, seed=1)
    assert accuracy(Classifier("r", examples=few, pool=texts(300)), test) > 0.95
    assert accuracy(Classifier("r", examples=few), test) < 0.85


def test_a_real_embedder_lets_names_and_descriptions_stand_for_examples(tmp_path):
    labels = {"weather": "", "credit_cards": "", "x7": "recipes and cooking"}
    mas = MAS(Classifier("r", labels=labels), bank=Bank(tmp_path, embedder=True))
    asked = ("will it rain today", "my visa was declined", "how long do I boil an egg")
    assert [mas.run("r", each).output for each in asked] == [*labels]


def test_its_confidence_falls_to_the_share_of_labels_that_it_can_get_right():
    chance, test = random.Random(0), texts(90, seed=1)
    noisy = [
        (t, chance.choice(TEAMS) if n % 2 else team) for n, (t, team) in enumerate(tickets(400))
    ]
    clean, muddled = (Classifier("r", examples=e).guess_all(test) for e in (tickets(400), noisy))
    assert sum(each.confidence for each in clean) / 90 > 0.95
    assert 0.5 < sum(each.confidence for each in muddled) / 90 < 0.72  # two in three are right


def test_it_answers_when_it_is_sure_and_else_hands_over():
    mas = MAS(Classifier("r", examples=KNOWN, fallback="agent"), says("agent", "Travel"))
    run = mas.run("r", SURE)
    assert (run.output, [node.name for node in run.nodes]) == ("cards", ["r", "r.guess"])
    assert run.node("r.guess").output["confidence"] > 0.8
    assert "% sure" in run.nodes[0].notes[0]
    run = mas.run("r", [{"role": "user", "content": ODD}])
    assert run.output == "travel" and "Handed over to 'agent'" in run.nodes[0].notes[0]


@pytest.mark.parametrize("person", [HumanAgent("me"), HumanLLM("me")])
def test_a_person_can_be_the_fallback(person):
    run = MAS(Classifier("r", examples=KNOWN, fallback="me"), person).start("r", ODD)
    run.wait_for_pause()
    run.resume(output="loans")
    assert run.wait().output == "loans"


def test_a_model_is_held_to_the_labels_which_keep_their_type():
    numbered = [(text, TEAMS.index(team)) for text, team in KNOWN]
    model = FunctionLLM("big", lambda messages, tools: json.dumps({"value": "2"}))
    mas = MAS(Classifier("r", examples=numbered, fallback="big"), model)
    run = mas.run("r", ODD)
    assert (mas.run("r", SURE).output, run.output) == (0, 2)
    assert [*run.node("big").input.output_schema["properties"]["value"]["enum"]] == ["0", "1", "2"]


def test_it_starts_with_no_labels_learns_each_approval_and_forks_as_it_was(bank):
    mas = MAS(Classifier("r", fallback="agent", threshold=0.5), says("agent", "?"), bank=bank)
    first = mas.run("r", SURE)
    assert first.output == "?" and "has no labels" in first.nodes[0].notes[0]
    bank.annotate(first, correction="cards")
    assert "only the label 'cards'" in mas.run("r", SURE).nodes[0].notes[0]
    (sample,) = select(["mortgage rate"], 1, name="r", labels=TEAMS, bank=bank).queue()
    bank.samples.annotate(sample, {"label": "loans"})
    assert [mas.run("r", each).output for each in (SURE, "mortgage rate")] == ["cards", "loans"]
    bank.samples.annotate(sample, {"label": "travel"})
    assert mas.run("r", "mortgage rate").output == "travel"

    assert mas.fork(first, "agent", output="loans").wait().output == "loans"
    edited = mas.fork(first, "r.guess", output={"label": "travel", "confidence": 1}).wait()
    assert (edited.output, len(edited.nodes)) == ("travel", 2)
    assert Classifier("r").guess("mortgage", bank=Bank(bank.path)).label == "travel"


def test_a_correction_in_another_case_is_no_new_label(bank):
    mas = MAS(Classifier("r", labels=TEAMS), bank=bank)
    bank.annotate(mas.run("r", "my overdraft"), correction="Loans ")
    assert mas.run("r", "my overdraft").output == "loans"


def test_an_evaluation_never_shows_it_the_answer():
    chance = random.Random(0)
    arbitrary = [(f"code{n:03}x{n}", chance.choice("abcd")) for n in range(40)]
    mas = MAS(router := Classifier("r", examples=arbitrary))
    assert accuracy(router, arbitrary) > 0.9
    assert evaluate(mas, "r", arbitrary).score < 0.5
    copied = nearest_labels(arbitrary, dict(arbitrary))
    assert sum(a == b for a, (_, b) in zip(copied, arbitrary, strict=True)) < 20
    assert nearest_labels(KNOWN, [SURE]) == ["cards"]


def test_holding_labels_out_equals_never_having_had_them():
    pool, gone = texts(250), [*KNOWN[:9], (ODD, "animals")]
    mas = MAS(Classifier("all", examples=KNOWN[9:] + gone, pool=pool))
    rest = Classifier("rest", examples=KNOWN[9:], pool=pool)
    token = held_out.set(frozenset(input_key(text) for text, _ in gone))
    try:
        for text, _ in gone[-4:]:
            guess, wanted = mas.run("all", text).node("all.guess").output, rest.guess(text)
            assert guess["label"] == wanted.label
            assert guess["confidence"] == pytest.approx(wanted.confidence, abs=0.003)
    finally:
        held_out.reset(token)


def test_it_chooses_for_a_router_with_no_model():
    router = Router("desk", ["cards", "loans"], chooser="r", fallback="other")
    members = [says(name, f"{name} here") for name in ("cards", "loans", "other")]
    mas = MAS(router, Classifier("r", examples=KNOWN), *members)
    runs = [mas.run("desk", text) for text in (SURE, "flight hotel")]
    assert [run.output for run in runs] == ["cards here", "other here"]
    assert "llm" not in {node.kind for run in runs for node in run.nodes}


def test_it_chooses_at_each_level_of_a_hierarchy_and_hands_over_only_that_level(bank):
    paths = {path.split(" > ")[1]: path for path in PATHS}
    examples = bank.import_dataset("d", [{"input": t, "expected": paths[k]} for t, k in KNOWN])
    chooser = Classifier("r", examples=[examples, "approved"], fallback="agent", threshold=0.85)
    mas = MAS(chooser, says("agent", "Bank > loans"), *hierarchy(PATHS, chooser="r"), bank=bank)
    for text in texts(3):
        run = mas.run("taxonomy", text)
        assert run.output == paths[team_of(text)] and "agent" not in {n.name for n in run.nodes}
    run = mas.run("taxonomy", torn := "pin chip mortgage")
    assert run.output == "Bank > loans" and '["cards", "loans"]' in run.node("agent").input
    bank.annotate(run, "r#2", correction="cards")
    assert chooser.guess(torn).label == "Bank > cards"

    mas.add(Classifier("r", examples=KNOWN))
    with pytest.raises(RunError, match="'cards' of 'r' is no path"):
        _ = mas.run("taxonomy", SURE).output


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda: Classifier("r", examples=[]), "has no examples"),
        (lambda: Classifier("r", examples=[("a", "x"), ("b", "x")]).guess("a"), "only the label"),
        (lambda: Classifier("r", examples=[("a", None)]).guess("a"), "has no labels"),
        (lambda: Classifier("r", examples=KNOWN).guess(" "), "is empty"),
        (lambda: Classifier("r").guess("a"), "MAS's bank"),
        (lambda: Classifier("r", threshold=80), "from 0 to 1"),
        (lambda: Classifier("r", fallback=HumanAgent("me")), "component's name"),
        (lambda: hierarchy(PATHS, chooser="r", llm="big"), "as its fallback"),
    ],
)
def test_a_mistake_is_named(call, said):
    with pytest.raises(InvalidValue, match=said):
        call()


def test_a_missing_extra_is_named(monkeypatch, bank):
    monkeypatch.setattr(extras, "has", lambda extra: False)
    for call in (lambda: Classifier("r"), lambda: select(["a"], 1), bank.learner):
        with pytest.raises(OxyError, match='pip install "scikit-learn'):
            call()
