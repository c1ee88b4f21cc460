"""Every format that was ever written opens, whole."""

import contextlib
import sqlite3
from pathlib import Path

import pytest

from oxynb import Bank, prompts
from oxynb.bank import tables
from oxynb.evolve.cases import input_of
from tests.evolve.systems import router
from tests.support.parts import calculator


def fixture_bank(folder, revision):
    with contextlib.closing(sqlite3.connect(folder / "old.sqlite")) as connection:
        connection.executescript(Path(__file__).with_name(f"format_{revision}.sql").read_text())
    return folder / "old.sqlite"


def check_whole(bank, revision):
    branch, run = bank.runs(name="calc")
    assert (run.output, branch.output, branch.forked_from) == ("5", "7", run.id)
    assert run.node("fake#2").input.messages[-1]["content"] == "5"
    assert [(each.score, each.correction) for each in bank.annotations(run)] == [(1, "five")]
    assert (bank.preferences()[0].better, bank.cache.count()) == (run.id, 3)
    again = calculator().fork(run, "fake#2").wait(5)
    assert (again.output, again.node("add").reused) == ("5", True)
    assert [each.id for each in bank.runs(text="7", name="calc")] == [branch.id]
    assert [each.id for each in bank.runs(min_score=1, name="calc")] == [run.id]
    assert [each.expected for each in bank.samples.list("approved", name="calc")] == ["five"]
    bank.check(runs=True)


@pytest.mark.parametrize("revision", tables.REVISIONS)
def test_a_bank_of_each_format_opens_whole(tmp_path, revision):
    check_whole(Bank(fixture_bank(tmp_path, revision)), revision)


@pytest.mark.parametrize("revision", tables.REVISIONS)
def test_a_bank_of_each_format_merges_whole_and_is_left_as_it_is(tmp_path, bank, revision):
    file = fixture_bank(tmp_path, revision)
    before = file.read_bytes()
    bank.merge(file, settings=True)
    assert bank.merge(file) == 0
    check_whole(bank, revision)
    assert file.read_bytes() == before


@pytest.mark.parametrize("revision", tables.REVISIONS[1:])
def test_what_format_2_added_opens_whole(tmp_path, bank, revision, monkeypatch):
    monkeypatch.setenv("OXYBANK_AUTHOR", "fixture")
    bank.merge(fixture_bank(tmp_path, revision), settings=True)
    for opened in (bank, Bank(tmp_path / "old.sqlite")):
        mas = router(opened)
        assert (mas.app, opened.count(tag="kept")) == ({"seen": {"ids": (1, 2)}}, 1)
        (sample,) = opened.samples.list("approved", template="triage")
        assert (sample.fields, opened.templates()["triage"].review) == ({"team": "loans"}, True)
        assert [rule.name for rule in opened.samples.rules()] == ["router"]
        assert opened.count(min_score=0.5, max_score=0.5) == 1
        assert input_of(opened.dataset("tickets")[0], opened).endswith("attached")
        assert opened.knowledge("notes").search("pelican")[0].citation == "birds.md, Birds"
        assert mas["router"].prompt == "loan means loans"
        assert list(prompts(mas, "router").scores()[2]["evaluations"].values()) == [1]
        assert (
            len(calculator(bank=opened).run("calc", "?", session="s").nodes[1].input.messages) == 6
        )
