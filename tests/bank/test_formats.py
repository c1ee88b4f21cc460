"""Every format that was ever written opens, whole."""

import contextlib
import json
import sqlite3
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from oxynb import MAS, Bank, Workflow, prompts
from oxynb.evolve.cases import input_of
from oxynb.store import tables
from oxynb.store.postgres import SCHEMA
from tests.evolve.systems import router
from tests.support.banks import fixture_bank, sql
from tests.support.parts import calculator


def on_postgres(file, revision, url):
    """The same rows, in the tables that the release of that format made there."""
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection, contextlib.closing(sqlite3.connect(file)) as source:
        connection.exec_driver_sql(f"CREATE SCHEMA {SCHEMA}; SET search_path = {SCHEMA}")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "oxynb.store:migrations")
        command.upgrade(config, revision)
        (made := sa.MetaData()).reflect(connection, only=lambda name, _: "version" not in name)
        for table in made.tables.values():
            names = [column.name for column in table.columns if not column.computed]
            query = f"SELECT {', '.join(f'[{name}]' for name in names)} FROM {table.name}"
            for row in source.execute(query):
                connection.execute(table.insert(), dict(zip(names, row, strict=True)))
    engine.dispose()


@pytest.fixture
def old_bank(tmp_path, place, open_bank, revision):
    file = fixture_bank(tmp_path, revision)
    if place.startswith("postgresql"):
        on_postgres(file, revision, place)
    else:
        Path(place).mkdir()
        file.rename(Path(place, "bank.sqlite"))
    return open_bank()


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
def test_a_bank_of_each_format_opens_whole(old_bank, revision):
    check_whole(old_bank, revision)


@pytest.mark.parametrize("revision", tables.REVISIONS)
def test_deleting_from_a_bank_of_each_format_spares_what_the_rest_needs(
    old_bank, revision, monkeypatch
):
    monkeypatch.setenv("OXYBANK_AUTHOR", "fixture")
    for run in old_bank.runs()[::-1]:
        old_bank.delete(run)
        old_bank.check(runs=True)
        old_bank.samples.list()
    mas = calculator(bank=old_bank)
    run = mas.run("calc", "?", session="s")
    assert len(run.nodes[1].input.messages) == (2 if revision == "0001" else 6)
    old_bank.prune(days=0, annotated=True)
    assert sql(old_bank, "SELECT * FROM blobs") == sql(old_bank, "SELECT * FROM uses") == []


@pytest.mark.parametrize("revision", tables.REVISIONS[2:])
def test_a_scope_that_was_written_in_parts_opens_whole(old_bank, revision, monkeypatch):
    monkeypatch.setenv("OXYBANK_AUTHOR", "fixture")
    lines = [f"line {n} {'of the diary ' * 4}" for n in range(22)]
    mas = MAS(Workflow("diary", lambda ctx, input: dict(ctx.session)), bank=old_bank)
    whole = {"lines": lines, "by number": dict(enumerate(lines))}
    assert mas.run("diary", session="diary").output == whole
    earlier = old_bank.runs(name="diary")[1]
    assert mas.fork(earlier, 0).wait(20).output["lines"] == lines[:-1]


def test_migrating_indexes_anew_the_words_that_were_cut_apart(tmp_path):
    with contextlib.closing(sqlite3.connect(file := fixture_bank(tmp_path, "0002"))) as old, old:
        old.execute("UPDATE nodes SET input = ? WHERE name = 'calc'", ['"किताब"'])
        old.execute("UPDATE run_words SET words = 'क त ब'")
        old.execute("UPDATE chunks SET text = 'किताब'")
    bank = Bank(file)
    assert (bank.count(text="किताब"), len(bank.knowledge("notes").search("किताब"))) == (2, 1)


@pytest.mark.parametrize("revision", tables.REVISIONS)
def test_a_bank_of_each_format_exports_what_was_approved_in_it(old_bank, revision, tmp_path):
    old_bank.export(file := tmp_path / "sft.jsonl")
    (row,) = map(json.loads, file.read_text().splitlines())
    assert (row["messages"][1]["content"], row["messages"][-1]["content"]) == ("2 + 3?", "five")


def test_migrating_indexes_the_rest_of_a_long_text(tmp_path):
    with contextlib.closing(sqlite3.connect(file := fixture_bank(tmp_path, "0002"))) as old, old:
        text = f'"{"word " * 30_000} heron"'
        old.execute("UPDATE nodes SET input = ? WHERE name = 'calc'", [text])
        old.execute("UPDATE runs SET size = ? WHERE name = 'calc'", [len(text)])
    assert Bank(file).count(text="heron") == 2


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
