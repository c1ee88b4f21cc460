"""What is exported is what a person said, and what another approved as it stands."""

import contextlib
import json
import os
import random
import sqlite3
from dataclasses import dataclass

import pytest

from oxynb import MAS, Agent, Bank, FunctionLLM, OxyError
from tests.support.banks import fixture_bank

SEEDS = range(int(os.environ.get("OXYNB_REVIEW_SEEDS", 8)))
FORM = "rating: rating 1-5\ncorrection?: answer"


def system(bank):
    bank.define_template("strict", FORM, review=True)
    bank.define_template("free", FORM)
    return MAS(FunctionLLM("default", lambda messages, tools: "wrong"), Agent("a"), bank=bank)


def exported(bank, folder):
    """The answer of each row, by its question."""
    (file := folder / "sft.jsonl").unlink(missing_ok=True)
    with contextlib.suppress(OxyError):  # there is nothing to export
        bank.export(file, "sft")
    rows = [json.loads(line)["messages"] for line in file.open()] if file.exists() else []
    return {messages[0]["content"]: messages[-1]["content"] for messages in rows}


def correct(bank, sample, text, author, seen=None):
    fields = {"rating": 1, "correction": text}
    return bank.samples.annotate(sample, fields, author=author, seen=seen)


@dataclass(frozen=True)
class Said:
    """The test's own record. `text` is the correction that it makes, judges, or undoes."""

    number: int
    question: str
    author: str
    kind: str
    text: object
    run: str = ""


class Office:
    """One bank, and all that the test knows to have been said in it."""

    def __init__(self, bank):
        self.bank, self.mas, self.said = bank, system(bank), set()

    def standing(self, question):
        undone = {each.text for each in self.said if each.kind == "undo"}
        own = (each for each in self.said if each.question == question and each.kind != "undo")
        return sorted((e for e in own if e.number not in undone), key=lambda each: each.number)

    def delete(self, run):
        self.bank.delete(run)
        left = {sample.input for sample in self.bank.samples.list()}
        self.said = {each for each in self.said if each.run != run.id and each.question in left}


@pytest.mark.parametrize("seed", SEEDS)
def test_every_exported_row_stands_and_was_approved_as_it_stands(seed, bank, tmp_path):
    rng, forms, rows = random.Random(seed), {}, 0
    offices = [Office(bank), Office(Bank(tmp_path / "other"))]
    for number in range(70):
        here, there = rng.sample(offices, 2) if rng.random() < 0.3 else offices
        samples, roll = here.bank.samples, rng.random()
        if roll < 0.1 or not (listed := samples.list()):
            question = rng.choice(["strict", "strict", "free"])
            samples.add(here.mas.run("a", question), template=question)
            continue
        author, now = rng.choice(["first", "second", "reviewer"]), rng.choice(listed)
        # A person may act on a form that they opened some time ago.
        key = (id(here), author, now.id)
        shown = forms.pop(key, now) if rng.random() < 0.7 else forms.setdefault(key, now)
        if roll < 0.17:
            here.delete(rng.choice(here.bank.runs()))
        elif roll < 0.25:
            here.bank.merge(there.bank)
            here.said |= there.said
        elif roll < 0.4:
            if own := [each for each in here.standing(now.input) if each.author == author]:
                samples.undo(now, author=author)
                here.said.add(Said(number, now.input, author, "undo", own[-1].number))
        elif author != "reviewer":
            correct(here.bank, now, f"answer {number}", author, shown.version)
            here.said.add(Said(number, now.input, author, "said", f"answer {number}", now.run_id))
        elif shown.version:
            status = rng.choice(["approved"] * 4 + ["rejected", "ignored", "pending"])
            with contextlib.suppress(OxyError):  # it has changed since
                samples.review(now, status, author=author, seen=shown.version)
                here.said.add(Said(number, now.input, author, status, shown.correction))

        for question, answer in exported(here.bank, tmp_path).items():
            about_it = [each.kind for each in here.standing(question) if each.text == answer]
            assert "said" in about_it
            assert about_it[-1] == "approved" or (question == "free" and about_it[-1] != "rejected")
            rows += 1
    assert rows or seed >= 8  # the seeds that CI runs all export something


@pytest.fixture
def sample(bank):
    return bank.samples.add(system(bank).run("a", "q"), template="strict")


def test_an_approval_ends_with_the_annotation_that_it_judged(bank, sample, tmp_path):
    bank.samples.add(system(bank).run("a", "q"), template="strict")
    correct(bank, sample, "right", "first")
    bank.samples.review(sample, "approved", author="reviewer")
    assert exported(bank, tmp_path) == {"q": "right"}
    assert bank.samples.undo(sample, author="first").status == "pending"

    correct(bank, sample, "right", "first")
    bank.samples.review(sample, "approved", author="reviewer")
    bank.delete(sample.run_id)
    assert (bank.samples.get(sample).status, exported(bank, tmp_path)) == ("pending", {})


def test_a_review_of_an_annotation_that_has_changed_is_refused(bank, sample):
    seen = correct(bank, sample, "old", "first").version
    correct(bank, sample, "new", "first")
    with pytest.raises(OxyError, match="has changed since you opened it"):
        bank.samples.review(sample, "approved", seen=seen)


def test_bad_does_not_bring_back_a_rejected_correction(bank):
    run = system(bank).run("a", "q")
    name = bank.annotate(run, correction="rude").sample_id
    bank.samples.review(name, "rejected", author="reviewer")
    bank.annotate(run, score=0)
    assert bank.samples.get(name).correction is None


def test_two_forms_that_differ_are_both_kept_until_someone_who_saw_both_decides(bank):
    sample = bank.samples.add(system(bank).run("a", "q"), template="free")
    correct(bank, sample, "one", "first", seen="")
    assert not correct(bank, sample, "one", "second", seen="").conflict
    torn = correct(bank, sample, "two", "third", seen="")
    assert (torn.conflict, torn.status) == (True, "annotated")
    assert len(bank.samples.annotations(sample)) == 3
    settled = correct(bank, sample, "one", "reviewer", seen=torn.version)
    assert (settled.conflict, settled.status, settled.expected) == (False, "approved", "one")


def test_a_bad_answer_is_never_its_own_correction(bank, tmp_path):
    sample = bank.samples.add(system(bank).run("a", "q"), template="free")
    with pytest.raises(OxyError, match="same as the original"):
        correct(bank, sample, "wrong", "first", seen="")
    assert correct(bank, sample, "wrong", "first").good is False
    assert exported(bank, tmp_path) == {}


def test_a_hold_keeps_others_out_but_not_its_own_author(bank, sample):
    assert bank.samples.next(author="first", holder="before the restart").id == sample.id
    assert bank.samples.next(author="firs") is None
    assert bank.samples.next(author="first", holder="after it").id == sample.id


@pytest.mark.parametrize(
    "slip",
    [
        "INSERT INTO reviews VALUES ('u', :sample, NULL, :said, 'fixture', 2e9)",
        "DELETE FROM annotations WHERE id = :said",
    ],
    ids=["undone", "deleted"],
)
def test_an_old_approval_that_outlived_its_annotation_lapses(tmp_path, slip):
    with contextlib.closing(sqlite3.connect(file := fixture_bank(tmp_path, "0002"))) as old, old:
        said, sample = old.execute(
            "SELECT id, sample FROM annotations WHERE needs_review"
        ).fetchone()
        old.execute(slip, {"said": said, "sample": sample})
    assert Bank(file).samples.get(sample).status == "pending"


def test_a_run_is_found_by_its_id_and_by_its_session(bank):
    mas = system(bank)
    first, second = mas.run("a", "q", session="mon-1"), mas.run("a", "q", session="tue")
    assert [run.id for run in bank.runs(session="tue")] == [second.id]
    for text in ("mon-1", first.id[:8], f" {first.id} "):
        assert [run.id for run in bank.runs(text=text)] == [first.id]
