"""A class: the results of checks, collecting the students' banks, and the teacher's table."""

import contextlib
import csv
import io
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import oxynb
from oxynb import MAS, Agent, Bank, OpenAILLM, OxyError, OxyWarning, Tool
from oxynb.bank.lessons import course_exercises
from oxynb.cli.main import main
from oxynb.testing import answered, called, check
from tests.course.lessons import LESSONS, exercises
from tests.support.banks import sql
from tests.support.kernels import execute, text_of
from tests.support.model_server import ModelServer, whole
from tests.support.parts import add


@pytest.fixture
def student(tmp_path, monkeypatch):
    """Becomes that user of a hub, and gives the MAS of their notebook."""

    def become(name, bank=None):
        monkeypatch.setenv("JUPYTERHUB_USER", name)
        bank = bank or Bank(tmp_path / "home" / name / ".oxybank")
        monkeypatch.setattr(oxynb.current(), "bank", bank)
        return MAS(Tool(add), bank=bank)

    return become


def attempt(mas, exercise, *, right):
    run = mas.run("add", {"a": 1, "b": 1})
    check(run, answered(2 if right else 3), exercise=exercise)
    return run


def test_each_check_of_the_course_names_its_own_exercise():
    written = [each for lesson in LESSONS for each in exercises(lesson)]
    known = list(course_exercises().values())
    assert [each.title for each in known] == [each.title for each in written]
    assert [
        k.name for k, w in zip(known, written, strict=True) if f'exercise="{k.name}"' not in w.check
    ] == []


def test_a_result_is_no_run_and_outlasts_deleting_and_pruning(bank, student):
    mas = student("ann", bank)
    check(lambda: mas.run("not defined yet"), exercise="4.2")
    check(None, hint="Of no exercise.")
    assert (bank.count(), bank.samples.list(), bank.annotations()) == (0, [], [])
    bank.delete(attempt(mas, "4.2", right=True))
    attempt(mas, "4.2", right=False)
    assert bank.prune(days=0, megabytes=0, annotated=True) == 1
    progress = bank.progress()
    assert [(a.student, a.lesson, a.exercise, a.passed) for a in progress.attempts] == [
        ("ann", "4. The debugger and forks", "4.2", passed) for passed in (False, True, False)
    ]
    assert [progress.status("ann", name) for name in ("4.2", "4.3")] == ["passed", "not tried"]
    mas.add(Agent("calc", prompt="Add."))
    assert oxynb.prompts(mas, "calc").scores()[1]["evaluations"] == {}


def test_a_pass_on_the_practice_model_is_one_result(student):
    bank = student("ann").bank
    with ModelServer() as server:
        server.responses.append(whole(content="About 6."))
        model = OpenAILLM("default", model="lazy", base_url=server.url)
        mas = MAS(model, Tool(add), Agent("calc", uses=["add"]))
        assert check(
            lambda: mas.run("calc", "Add 2 and 3"), called("add"), control=True, exercise="1.2"
        )
    assert [each.passed for each in bank.progress().attempts] == [True]


def test_a_broken_bank_does_not_break_a_check(student, tmp_path):
    (tmp_path / "essay.db").write_text("not a bank " * 100)
    student("ann", Bank(tmp_path / "essay.db"))
    with pytest.warns(OxyWarning, match="exercise 1.1 Write a tool was not saved"):
        assert check(MAS(Tool(add)).run("add", {"a": 1, "b": 1}), exercise="1.1")


def test_merging_again_adds_only_what_is_new_and_names_each_broken_bank(bank, student, tmp_path):
    for name in ("torn", "garbled", "tableless", "ann"):
        attempt(mas := student(name), "1.1", right=False)
        mas.bank.annotate(mas.bank.runs()[0], score=1)
        mas.bank.close()
    home = tmp_path / "home"
    with (home / "torn/.oxybank/bank.sqlite").open("r+b") as file:
        with contextlib.closing(sqlite3.connect(file.name)) as torn:
            query = "SELECT rootpage FROM sqlite_master WHERE name = 'nodes'"
            file.seek((torn.execute(query).fetchone()[0] - 1) * 4096)
        file.write(b"\xff" * 4096)
    sql(Bank(home / "garbled/.oxybank"), "UPDATE annotations SET correction = '{'")
    sql(Bank(home / "tableless/.oxybank"), "DROP TABLE tags")
    (home / "has_not_begun").mkdir()

    first = bank.merge_all(pattern := f"{home}/*/.oxybank", f"{home}/*.typo")
    assert first.runs == {str(home / "ann/.oxybank"): 1} and len(first.problems) == 4
    for name in ("torn", "garbled", "tableless"):
        problem = first.problems[str(home / name / ".oxybank")]
        assert name in problem and bank.location not in problem
    assert bank.progress().status("ann", "1.1") == "not passed"
    attempt(mas, "1.1", right=True)
    assert [sum(bank.merge_all(pattern).runs.values()) for _ in range(2)] == [1, 0]
    assert [(a.student, a.passed) for a in bank.progress().attempts] == [
        ("ann", False),
        ("ann", True),
    ]


# Root may read and write anything, so it becomes nobody, once a first merge has imported the code.
AS_A_TEACHER = """
import os, oxynb
oxynb.Bank("first").merge_all("home/ann/bank")
if os.getuid() == 0:
    os.setuid(65534)
print(oxynb.Bank("class").merge_all("home/*/bank"))
"""


def test_open_banks_are_merged_with_only_the_right_to_read(student):
    with tempfile.TemporaryDirectory() as name:  # unlike pytest's, another user can reach it
        (root := Path(name)).chmod(0o777)
        users = {n: student(n, Bank(root / "home" / n / "bank")) for n in ("ann", "bob", "cat")}
        for user, mas in users.items():
            attempt(student(user, mas.bank), "1.1", right=True)
        users["bob"].bank.close()
        files = sorted(root.glob("home/*/bank/*"))
        assert root / "home/ann/bank/bank.sqlite-wal" in files
        for file in files:
            file.chmod(0o444)
        for folder, mode in {"ann/bank": 0o555, "bob/bank": 0o777, "cat": 0}.items():
            (root / "home" / folder).chmod(mode)
        report = subprocess.check_output([sys.executable, "-c", AS_A_TEACHER], cwd=root, text=True)
        (root / "home/cat").chmod(0o755)
        assert Bank(root / "class").progress().students == ["ann", "bob"]
        assert "cat/bank: not merged. Cannot read" in report
        assert sorted(root.glob("home/*/bank/*")) == files


def test_a_student_s_work_does_not_silently_replace_the_teacher_s(bank, student):
    def work(name, score, bank=None):
        mas = student(name, bank)
        mas.add(Agent("calc", prompt=f"{name}'s prompt"))
        mas.app["owner"] = name
        mas.run("calc", "Hello")
        mas.bank.annotate(mas.run("add", {"a": 1, "b": 1}), score=score)
        return mas

    teacher, agreeing, differing = work("teacher", 1, bank), work("ann", 1), work("bob", 0)
    differing.bank.define_template("routing", "fair: yes-no")
    sql(differing.bank, "INSERT INTO evaluations VALUES ('unfinished', 'k', 'calc', '{}', 0, NULL)")
    form = bank.templates()["routing"]
    assert bank.merge_all(agreeing.bank.location).notes == {}
    ((template, _, label),) = bank.merge_all(differing.bank.location).notes.values()
    assert "'routing' differs" in template and bank.templates()["routing"] == form
    assert bank.samples.list()[0].id[:8] in label and len(bank.annotations()) == 3
    assert sql(bank, "SELECT id FROM evaluations") == []
    assert student("teacher", bank).app == {"owner": "teacher"}
    versions = oxynb.prompts(teacher, "calc")
    assert (len(versions), versions.active.number) == (3, 1)


def test_names_stay_text_in_the_table_and_in_a_spreadsheet(student, tmp_path, monkeypatch):
    bank, name = Bank(tmp_path / "class"), '=1+1 <img src="x">\x1b[2J\n'
    attempt(student(name, bank), "@<b>", right=True)
    attempt(student("ann", bank), "1.2", right=False)
    page = bank.progress()._repr_html_()
    assert "<img" not in page and "@<b>" not in page and "&lt;img" in page
    assert "\x1b" not in repr(bank.progress())

    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True))
    words = ["bank", "progress", str(file := tmp_path / "class.csv"), "--bank", bank.location]
    assert main([*words, "--students", "ann", "absent", name]) == 0
    assert b" .x " in sys.stdout.buffer.getvalue()
    with file.open(encoding="utf-8-sig", newline="") as stream:
        rows = [[*row[:2], row[3], row[-1]] for row in csv.reader(stream)]
    assert rows == [
        ["student", "passed", "1.2 Put it to work", "'@<b>"],
        ["ann", "0", "not passed", "not tried"],
        ["absent", "0", "not tried", "not tried"],
        [f"'{name}", "1", "not tried", "passed"],
    ]
    file.write_text("marks, typed in")
    with pytest.raises(OxyError, match="--force"):
        bank.progress().to_csv(file)
    sql(bank, "UPDATE evaluations SET body = '[]' WHERE body LIKE '%img%'")
    with pytest.warns(OxyWarning, match="damaged"):
        assert bank.progress().students == ["ann"]


def test_the_magics(student, tmp_path):
    attempt(student("ann"), "1.1", right=True)
    cells = ["%load_ext oxynb", "%oxy bank merge home/*/.oxybank gone", "%oxy bank progress a.csv"]
    _, merged, table = execute(cells, tmp_path)
    assert "gone: not merged" in text_of(merged) and "Merged 1 of 2 banks" in text_of(merged)
    assert "ann, 1.1 Write a tool: passed at try 1" in table.outputs[0].data["text/html"]
    assert (tmp_path / "a.csv").exists()


def test_a_copy_of_ones_own_bank_restores_all_with_settings_and_says_so_without(tmp_path):
    define = [
        "%load_ext oxynb\nimport oxynb; mas = oxynb.current()",
        "%%oxy flow\nasync def visit(ctx, key):\n    ctx.app[key] = 1\n    return sorted(ctx.app)",
        "%%oxy agent calc\nSecond.",
    ]
    first = "%%oxy agent calc\nFirst.", "%oxy run calc Hello", define[2]
    save = "oxynb.prompts(mas, 'calc').promote(1); mas.run('visit', 'monday')"
    for day in ("monday", "tuesday"):
        (tmp_path / day).mkdir()
    execute([*define, *first, save, "%oxy bank export ../copy.sqlite"], tmp_path / "monday")

    state = "print(mas.run('visit', 'tuesday').output, oxynb.prompts(mas, 'calc').active.text)"
    merge = "%oxy bank merge ../copy.sqlite"
    cells = execute([*define, merge, state, f"{merge} --settings", state], tmp_path / "tuesday")
    plain, before, whole, after = map(text_of, cells[-4:])
    assert "merge again with --settings" in plain and "--settings" not in whole
    assert (before, after) == ("['tuesday'] Second.\n", "['monday', 'tuesday'] First.\n")


def test_a_copy_in_a_missing_folder_or_under_another_name_is_remarked_on(student, tmp_path):
    mas = student("ann")
    mas.app["seen"] = 1
    attempt(mas, "1.1", right=True)
    with pytest.warns(OxyWarning, match="mount the Drive"):
        copy = mas.bank.export(tmp_path / "drive/copy.sqlite").path
    with pytest.warns(OxyWarning, match="belong to ann, and you are root"):
        student("root").bank.merge(copy, settings=True)


def test_a_teachers_slips_are_named(student, tmp_path):
    mas = student("ann")
    for week in ("Week 10", "Week 2"):
        attempt(mas, week, right=True)
    assert mas.bank.progress().exercises[-2:] == ["Week 2", "Week 10"]
    with pytest.raises(OxyError, match="before --students"):
        mas.bank.progress(["ann", "class.csv"])
    (problem,) = Bank(tmp_path / "class").merge_all(tmp_path / "home/*").problems.values()
    assert problem.endswith(f"Did you mean {tmp_path / 'home/ann/.oxybank'}?")
