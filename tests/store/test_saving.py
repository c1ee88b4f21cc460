"""A record that no MAS ran is stored whole, and is then a run like any other."""

import dataclasses
import json

import pytest

from oxynb import InvalidValue, LLMRequest, Node, OxyError, Reply, ToolCall, Usage
from oxynb.records.messages import Messages
from oxynb.records.run import RunRecord, new_run_id
from oxynb.store import tables
from tests.support.banks import sql

START = 1_700_000_000.0
LEAFLET = "Pelicans nest in colonies. " * 100  # long enough to be a blob


def record(question="Where do they nest?", started=START):
    id = new_run_id()
    call = Reply("", [ToolCall("look_up", {"bird": "pelican"}, "c1")], Usage(5, 2))
    asked = Messages([{"role": "user", "content": question}])
    calls = [
        ("guide", "agent", question, "In colonies."),
        ("model", "llm", LLMRequest(asked), call),
        ("look_up", "tool", {"bird": "pelican"}, LEAFLET),
        ("model", "llm", LLMRequest(asked), Reply("In colonies.", [], Usage(9, 3))),
    ]
    nodes = [
        Node(id, n, 0 if n else None, name, kind, input, started, "done", output, ended=started + 1)
        for n, (name, kind, input, output) in enumerate(calls)
    ]
    for node in nodes[1::2]:
        node.usage = node.output.usage
    scopes = {"session": {"notes": LEAFLET.upper()}}
    return RunRecord(id, "guide", "s", "done", started, started + 1, nodes, starting_scopes=scopes)


def every_row(bank):
    return {
        name: sql(bank, f"SELECT * FROM {name}") for name in [*tables.metadata.tables, "run_words"]
    }


def test_a_saved_record_is_listed_found_and_loaded_equal(bank, open_bank):
    made = record()
    assert bank.writer.save(made, tags=["imported"]) is True
    reader = open_bank()
    (listed,) = reader.runs(name="guide", status="done", tag="imported", session="s")
    assert (listed.id, listed.output, listed.usage) == (made.id, "In colonies.", Usage(14, 5))
    assert (reader.count(text="colonies nest"), reader.count(text="herons")) == (1, 0)
    loaded = reader.load(made.id[:8])
    for field in dataclasses.fields(made):
        assert repr(getattr(loaded, field.name)) == repr(getattr(made, field.name))
    for before, after in zip(made.nodes, loaded.nodes, strict=True):
        for field in dataclasses.fields(before):
            assert getattr(after, field.name) == getattr(before, field.name)


def test_a_saved_record_is_annotated_and_exported(bank, tmp_path):
    bank.writer.save(made := record())
    bank.annotate(made.id, score=0, correction="On islands.")
    bank.export(file := tmp_path / "sft.jsonl")
    said = [message["content"] for message in json.loads(file.read_text())["messages"]]
    assert said == ["Where do they nest?", "On islands."]


def test_saving_twice_adds_nothing(bank, open_bank):
    bank.writer.save(made := record())
    before = every_row(bank)
    assert open_bank().writer.save(made, tags=["again"]) is False
    assert every_row(bank) == before


def test_records_with_one_start_are_each_found_by_their_own_words(bank):
    made = [record(f"word{n}x", started=0.0) for n in range(300)]
    for each in made:
        bank.writer.save(each)
    found = [[run.id for run in bank.runs(text=each.input)] for each in made]
    assert found == [[each.id] for each in made]


def test_deleting_a_saved_record_takes_only_what_no_other_needs(bank):
    for each in (first := record(), second := record()):
        bank.writer.save(each, tags=["imported"])
    bank.delete(first.id)
    kept = bank.load(second.id)
    assert (kept.nodes[2].output, kept.starting_scopes) == (LEAFLET, second.starting_scopes)
    bank.delete(second.id)
    assert not any(every_row(bank).values())


def test_a_save_that_fails_at_its_end_leaves_nothing(bank):
    sql(bank, "ALTER TABLE tags RENAME COLUMN tag TO broken")
    with pytest.raises(OxyError, match="cannot be used"):
        bank.writer.save(record(), tags=["imported"])
    assert not any(every_row(bank).values())


@pytest.mark.parametrize(
    ("node", "field", "value", "message"),
    [
        (None, "id", "trace-7", "16 hex digits"),
        (None, "started", START * 1000, "Unix seconds"),
        (None, "status", "running", "finished"),
        (None, "nodes", [], "finished"),
        (2, "status", "running", "finished"),
        (2, "number", 7, "out of place"),
        (2, "run_id", "0" * 16, "out of place"),
        (2, "parent_number", 3, "out of place"),
    ],
)
def test_a_record_that_could_not_be_read_back_is_refused(bank, node, field, value, message):
    made = record()
    setattr(made if node is None else made.nodes[node], field, value)
    with pytest.raises(InvalidValue, match=message):
        bank.writer.save(made)
    assert bank.count() == 0
