"""A bank that fails for a while, or is taken away, ends up with every run whole."""

import contextlib
import shutil
import sqlite3

import pytest

from oxynb import MAS, Agent, Bank, FunctionLLM, OxyWarning, Tool
from oxynb.runtime.events import Event
from oxynb.store import rows, writer
from tests.support.banks import sql
from tests.support.parts import add, calculator, until

pytestmark = pytest.mark.filterwarnings("ignore::oxynb.OxyWarning")


@contextlib.contextmanager
def failing(bank, method="_begin_writing"):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bank.database, method, fail)
        yield


def talker(bank):
    asked = FunctionLLM("default", lambda said, tools: " ".join(m["content"] for m in said[::2]))
    return MAS(asked, Agent("talk"), bank=bank)


def paused_and_stored(mas, **options):
    run = mas.start("calc", "x" * 5000, breakpoints=["add"], **options)
    until(lambda: mas.bank.count(status="paused"))
    return run


def test_a_run_that_ends_on_a_full_disk_is_saved_with_all_that_follows_from_it(bank, open_bank):
    bank.samples.collect()
    mas = calculator(bank=bank)
    run = paused_and_stored(mas, session="s")
    with failing(bank), bank.tagging("trial"):
        run.resume()
        assert "kept in memory" in run.wait(20).warnings[0]
        unseen = mas.run("calc", "another")
    mas.run("add", {"a": 1, "b": 1})
    assert [bank.load(each).output for each in (run, unseen)] == ["5", "5"]
    assert (bank.tags(unseen), len(bank.prompts_of(run))) == (["trial"], 1)
    assert len(bank.samples.list(name="calc")) == 2
    again = calculator(bank=open_bank()).run("calc", "?", session="s")
    assert len(again.nodes[1].input.messages) == 6


def test_an_unsaved_run_is_saved_though_no_other_follows(bank, monkeypatch):
    monkeypatch.setattr(rows, "HEARTBEAT_SECONDS", 0.02)
    with failing(bank):
        calculator(bank=bank).run("calc", "?")
    until(lambda: bank.count(status="done"))


def test_closing_saves_what_is_unsaved_and_only_so_many_runs_wait(bank, monkeypatch):
    monkeypatch.setattr(writer, "MOST_UNSAVED", 2)
    mas = MAS(Tool(add), bank=bank)
    with failing(bank), pytest.warns(OxyWarning, match="the oldest will not be"):
        for n in range(3):
            mas.run("add", {"a": n, "b": 0})
    bank.close()
    assert [run.output for run in bank.runs()] == [2, 1]


def test_a_run_that_does_not_fit_holds_up_no_other(tmp_path, monkeypatch):
    mas = calculator(bank=(bank := Bank(tmp_path)))
    mas.run("calc", "first")
    begin = bank.database._begin_writing

    def with_little_room(connection):
        connection.connection.execute("PRAGMA max_page_count = 200")
        begin(connection)

    monkeypatch.setattr(bank.database, "_begin_writing", with_little_room)
    assert "disk space" in mas.run("calc", "x" * 2_000_000).warnings[0]
    assert mas.run("calc", "small").warnings == []
    assert [run.input for run in bank.runs()] == ["small", "first"]


def test_a_commit_whose_answer_was_lost_adds_no_turn_twice(bank, open_bank):
    mas, locked = talker(bank), bank.database._locked
    mas.run("talk", "a", session="s")

    @contextlib.contextmanager
    def unanswered(engine):
        with locked(engine) as connection:
            yield connection
        raise OSError("the link dropped")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bank.database, "_locked", unanswered)
        mas.run("talk", "b", session="s")
    mas.run("talk", "c", session="s")
    assert talker(open_bank()).run("talk", "d", session="s").output == "a b c d"


def test_a_session_that_could_not_be_read_is_told_of_and_keeps_its_turns(bank, open_bank):
    talker(open_bank()).run("talk", "a", session="s")
    mas = talker(bank)
    with failing(bank, "_begin_reading"), pytest.warns(OxyWarning) as told:
        assert mas.run("talk", "b", session="s").output == "b"
    assert any("may lack earlier turns" in str(each.message) for each in told)
    assert mas.run("talk", "c", session="s").output == "a b c"


def test_a_bank_that_is_deleted_while_open_starts_again_whole(bank, open_bank):
    mas = calculator(bank=bank)
    mas.app["log"] = [f"{n} {'word ' * 40}" for n in range(50)]
    mas.run("calc", "first", session="s")
    paused = paused_and_stored(mas)
    if bank.path:
        shutil.rmtree(bank.path.parent)
    else:
        sql(bank, "DROP SCHEMA oxybank CASCADE")
    with pytest.warns(OxyWarning, match="deleted or replaced while it was open"):
        later = mas.run("calc", "second", session="s")
        mas.run("calc", "third")
    reader = open_bank()
    assert [node.status for node in reader.load(paused).nodes] == ["running", "done", "paused"]
    paused.resume()
    assert reader.load(paused.wait(20)).input == "x" * 5000
    reader.check(runs=True)
    assert len(reader.prompts_of(later)) == 1
    again = calculator(bank=reader)
    assert again.app == mas.app
    assert len(again.run("calc", "?", session="s").nodes[1].input.messages) == 10


def change_late(bank, run, output):
    node = run.node("add")
    node.output = output
    bank.feed.push(Event("updated", run, node))
    MAS(Tool(add), bank=bank).run("add", {"a": 0, "b": 0})  # it is stored after that event


def test_a_node_that_changes_after_its_run_has_ended_is_stored_again(bank):
    mas = calculator(bank=bank)
    mas.app["limit"] = 3
    with bank.tagging("trial"):
        run = mas.run("calc", "?")
    bank.untag(run, "trial")
    bank.annotate(run, score=1)
    change_late(bank, run, late := "pelican " * 500)
    (stored,) = bank.runs(text="pelican", min_score=1)
    assert (stored.status, stored.ended, stored.node("add").output) == ("done", run.ended, late)
    assert (stored.starting_scopes, bank.tags(run)) == ({"app": {"limit": 3}}, [])
    assert sql(bank, "SELECT size FROM runs WHERE name = 'calc'")[0][0] > len(late) + 500


def test_a_late_change_outlasts_a_full_disk_and_brings_back_no_deleted_run(bank):
    mas = calculator(bank=bank)
    kept, gone = mas.run("calc", "kept"), mas.run("calc", "gone")
    bank.delete(gone)
    with failing(bank):
        change_late(bank, kept, 6)
    change_late(bank, gone, 7)
    assert [run.node("add").output for run in bank.runs(name="calc")] == [6]
