import gzip
import json
import tracemalloc

import pytest

from oxynb import InvalidValue
from oxynb.adapters.traces import files, logs
from oxynb.bank import importing
from oxynb.cli.main import main
from tests.adapters.traces.sources import assistant, chat, user, write

RECORDS = [{"messages": chat(question)} for question in ("thé", "茶")]
LINES = "\n".join(json.dumps(each, ensure_ascii=False) for each in RECORDS)
LISTS = "\n".join(json.dumps(each["messages"]) for each in RECORDS)
SPELLINGS = {
    "lines.json": LINES.encode(),
    "lists.json": LISTS.encode(),
    "windows.jsonl": LINES.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
    "powershell.json": json.dumps(RECORDS, indent=2, ensure_ascii=False).encode("utf-16"),
    "packed.jsonl.gz": gzip.compress(LINES.encode()),
    "array.json.gz": gzip.compress(json.dumps(RECORDS).encode()),
    "jq.jsonl": "\n".join(json.dumps(each, indent=2) for each in RECORDS).encode(),
    "wrapped.json": ('{"data": [\n' + LINES.replace("\n", ",\n") + "]}").encode(),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_file_is_read_however_it_was_saved(name, local, tmp_path):
    (tmp_path / name).write_bytes(SPELLINGS[name])
    report = local.import_traces(tmp_path / name)
    assert ([local.load(each).input for each in report.added], report.problems) == (
        ["thé", "茶"],
        [],
    )


def test_lone_messages_are_gathered_by_their_session(imported, local, monkeypatch):
    said = [user("a?"), user("b?"), assistant("a!"), assistant("b!")]
    lines = [each | {"conversation_id": each["content"][0]} for each in said]
    runs = map(local.load, imported(*lines).added)
    assert [(r.session, r.input, r.output) for r in runs] == [("a", "a?", "a!"), ("b", "b?", "b!")]
    monkeypatch.setattr(logs, "MOST_LONE_MESSAGES", 3)
    assert "line 4: A file may hold 3 messages" in repr(imported(*lines))


def test_each_bad_line_is_named_and_the_rest_is_kept(local, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_ENTRY", 20_000)
    bad = {
        b'{"messages": [{"role": "us': "It is not JSON (",
        b'{"question": "?", "id": 1}': "Its fields are: question, id.",
        b'[{"role": "user", "content": "caf\xe9"}]': "It is not UTF-8.",
        b'[{"role": "usr"}]': "Message 1 has the role 'usr'.",
        b'[{"role": "user"}, 3]': "Message 2 is not an object with a role.",
        b'[{"role": "assistant", "tool_calls": [{"id": "1"}]}]': "has a call with no name.",
        b'[{"role": "user", "content": [{"type": "tool_result"}]}]': "the field 'tool_use_id'",
        b'[{"role": "assistant", "tool_calls": 5}]': "A field has the wrong form",
        b"7": "It is neither an object nor a list of messages.",
        b"[" * 15_000: "It is nested too deeply",
        json.dumps([user("x" * 50_000)]).encode(): "It is over the limit of 0.02 MB.",
    }
    (file := tmp_path / "log.jsonl").write_bytes(b"\n".join([*bad, LINES.encode()]))
    report = local.import_traces(file)
    assert len(report.added) == 2
    for number, (problem, cause) in enumerate(zip(report.problems, bad.values(), strict=True), 1):
        assert problem.startswith(f"log.jsonl, line {number}: ") and cause in problem


@pytest.mark.parametrize(
    ("rest", "cause"),
    [('{"a": oops}]', "Item 2 is not JSON"), ('"' + "x" * 300_000 + '"]', "over the limit")],
    ids=["broken", "large"],
)
def test_an_array_is_kept_up_to_a_bad_item(rest, cause, local, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LARGEST_ENTRY", 100_000)
    (file := tmp_path / "log.json").write_text(f"[{json.dumps(RECORDS[0])}, {rest}")
    report = local.import_traces(file)
    assert len(report.added) == 1 and cause in report.problems[0]


def test_a_large_array_is_not_held_in_memory(local, tmp_path, monkeypatch):
    monkeypatch.setattr(importing, "RUNS_AT_ONCE", 2)
    records = [chat(f"{number} " + "." * 100_000) for number in range(100)]
    (file := tmp_path / "log.json").write_text(json.dumps(records))
    local.import_traces(write(tmp_path / "first.jsonl", chat()))  # which opens the bank
    tracemalloc.start()
    try:
        assert len(local.import_traces(file).added) == 100
        assert tracemalloc.get_traced_memory()[1] < file.stat().st_size / 3
    finally:
        tracemalloc.stop()


def test_a_folder_is_read_whole_and_what_is_skipped_is_named(local, tmp_path):
    (folder := tmp_path / "logs" / "may").mkdir(parents=True)
    write(folder / "a.jsonl", RECORDS[0])
    (folder / "cut.jsonl.gz").write_bytes(SPELLINGS["packed.jsonl.gz"][:-12])
    for name in ("empty.json", "README.md", ".hidden.json"):
        (folder / name).touch()
    report = local.import_traces(folder.parent)
    assert (len(report.added), list(report.left_out)) == (1, ["the file may/README.md"])
    assert report.problems[0].startswith("may/cut.jsonl.gz: It cannot be read to its end")
    assert report.problems[1:] == ["may/empty.json: It is empty."]
    with pytest.raises(InvalidValue, match=r"no file or folder .* Did you mean 'a.jsonl'"):
        local.import_traces(folder / "a.json")


def test_the_command_imports_runs_and_fails_on_a_problem(local, tmp_path, capsys):
    def oxynb(*words, status):
        assert main(["bank", "import", str(file), "--bank", str(local.path), *words]) == status
        return "".join(capsys.readouterr())

    file = write(tmp_path / "log.jsonl", {"messages": chat(), "stars": 1})
    assert oxynb("--name", "clerk", "--score", "stars", status=0) == "Added 1 run.\n"
    assert local.count(name="clerk", min_score=1) == 1
    assert "--expected goes with import DATASET TABLE" in oxynb("--expected", "a", status=2)
    write(file, {})
    assert "1 problem:\n  log.jsonl, line 1" in oxynb(status=2)


def test_a_name_before_the_file_still_makes_a_dataset(local, tmp_path):
    file = write(tmp_path / "quiz.jsonl", {"input": "2+2"})
    assert main(["bank", "import", "quiz", "--bank", str(local.path), str(file)]) == 0
    assert (local.datasets(), local.count()) == ({"quiz": 1}, 0)


def test_the_magic_imports_and_prints_the_report(kernel, tmp_path):
    file = write(tmp_path / "log.jsonl", {"messages": chat(), "stars": 1}, 7)
    kernel.clear()
    printed = kernel(f"%oxy bank import {file} --name clerk --score stars")
    assert "Added 1 run.\n1 problem:\n  log.jsonl, line 2: " in printed
    kernel("import oxynb; assert oxynb.Bank().count(name='clerk', min_score=1) == 1")
