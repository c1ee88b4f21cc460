import threading

import pytest

from oxynb import MAS, InvalidValue, Workflow, select
from oxynb.learning.learner import Learner
from oxynb.views.workbench.samples import Workbench
from tests.support.parts import until
from tests.support.tickets import TEAMS, team_of, texts, tickets


def queued(bank, count, labelled=0):
    samples = select(texts(count), count, name="router", labels=TEAMS, bank=bank).queue()
    for sample in samples[:labelled]:
        bank.samples.annotate(sample, {"label": team_of(sample.input)})
    return samples


def test_the_order_goes_to_what_has_no_label_yet(open_bank):
    bank = open_bank()
    samples, learner = queued(bank, 18), bank.learner("router")
    assert {team_of(each.input) for each in learner.most_useful(3)} == {*TEAMS}
    for team in ("cards", "loans"):
        for sample in [each for each in samples if team_of(each.input) == team][:4]:
            bank.samples.annotate(sample, {"label": team})
    order = learner.most_useful(99)
    assert team_of(order[0].input) == "travel" and len(order) == 10
    assert bank.samples.next(first=[order[3].id, order[0].id]) == order[3]


def test_an_accepted_label_is_the_models_and_a_person_approved_it(bank):
    sample = queued(bank, 16, labelled=15)[-1]
    learner = bank.learner("router")
    assert learner.propose(sample).label == team_of(sample.input)
    now = learner.accept(sample, author="ann")
    assert (now.status, now.model_labelled, now.author) == ("approved", True, "classifier")
    assert now.expected == team_of(sample.input)
    with pytest.raises(InvalidValue, match="approved already"):
        learner.accept(sample)
    assert bank.samples.undo(sample, author="ann").status == "annotated"


def test_accepting_skips_no_review_and_needs_a_form_that_asks_for_a_label(bank):
    mas = MAS(Workflow("desk", lambda ctx, input: "ok"), bank=bank)
    bank.define_template("strict", "team: label cards, loans, travel", review=True)
    learner = bank.learner("desk", examples=tickets(30))
    run = mas.run("desk", "pin chip")
    now = learner.accept(bank.samples.add(run, template="strict"), author="ann")
    assert (now.status, now.label, now.author) == ("annotated", "cards", "ann")
    with pytest.raises(InvalidValue, match="No label is proposed"):
        learner.accept(bank.samples.add(run, template="quality"))


def test_the_curve_is_from_labels_that_were_held_out(bank):
    samples = queued(bank, 32, labelled=4)
    learner = bank.learner("router")
    assert learner.curve() == []
    for sample in samples[4:]:
        bank.samples.annotate(sample, {"label": team_of(sample.input)})
    curve = learner.curve()
    assert [point.labels for point in curve] == [5, 10, 15, 20, 25, 30, 32]
    assert curve[0].accuracy < 0.9 < curve[-1].accuracy
    assert curve[-1].expected is None  # nothing is left to estimate it from
    wider = bank.learner("router", pool=texts(90, 1)).curve()
    assert wider[0].expected < wider[-1].expected < 1
    last = bank.learner("router", test=[(text, "cards") for text in texts(30, 1)]).curve()[-1]
    assert (last.tested, last.accuracy) == (30, pytest.approx(1 / 3, abs=0.04))
    nonsense = [(f"code{n:03}x{n}", "abcd"[n * 7 % 11 % 4]) for n in range(40)]
    for test in ((), nonsense[:20]):
        assert bank.learner("other", examples=nonsense, test=test).curve()[-1].accuracy < 0.5


def test_a_slip_is_flagged_until_it_is_put_right_or_given_again(bank):
    samples, learner = queued(bank, 45, labelled=45), bank.learner("router")
    assert learner.suspects() == []
    slip = next(each for each in reversed(samples) if team_of(each.input) == "cards")
    bank.samples.annotate(slip, {"label": "travel"})
    suspect = learner.suspects()[0]
    assert (suspect.sample.id, suspect.label, suspect.guess.label) == (slip.id, "travel", "cards")
    bank.samples.annotate(slip, {"label": "travel"})
    assert slip.id not in [each.sample.id for each in learner.suspects()]


def settled(workbench):
    return until(lambda: not (advice := workbench.advice()).busy and advice, 30)


def test_accepting_never_approves_what_someone_else_said_meanwhile(bank):
    queued(bank, 16, labelled=15)
    workbench = Workbench(None, bank, name="router", author="ann", useful=True)
    card, proposal = workbench.current(False).sample, settled(workbench).proposal
    other = next(team for team in TEAMS if team != proposal.label)
    bank.samples.annotate(card.id, {"label": other}, author="bob")
    assert "you differ" in workbench.accept_label(False, card.id, "", proposal.label).notice
    assert bank.samples.get(card.id).conflict
    workbench.undo(False)
    assert [each.author for each in bank.samples.annotations(card.id)] == ["bob"]


def test_labelling_goes_on_while_the_learner_is_slow_and_when_it_fails(bank, monkeypatch):
    samples, release = queued(bank, 3), threading.Event()

    def stuck(self):
        release.wait(30)
        raise InvalidValue("The embedder is down.")

    monkeypatch.setattr(Learner, "_learn", stuck)
    workbench = Workbench(None, bank, name="router", useful=True)
    card = workbench.current(False).sample
    state = workbench.decide(False, card.id, "", {"label": "cards"}, None)
    assert state.sample.id == samples[1].id and workbench.advice().busy
    release.set()
    assert settled(workbench).problem == "The embedder is down."
