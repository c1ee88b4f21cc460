import json
import re

import nbformat

from oxynb import Bank
from tests.course.attempts import ATTEMPTS
from tests.course.canary import REFUSED, CanaryServer
from tests.course.learner import careless, misjudged
from tests.course.lessons import (
    LESSONS,
    REAL_MODEL,
    complaints,
    each_lesson,
    exercises,
    quick,
    read,
    solved,
    tagged,
    verdicts,
)
from tests.support.kernels import execute, text_of

KEEP_RECORDS = """
import logging, oxynb
logging.basicConfig(filename="python.log", level=logging.INFO)
logging.getLogger("openai").setLevel(logging.DEBUG)
oxynb.current().aspects.append(oxynb.AuditLog("audit.log"))
"""
WRITE_ALL_OUT = f"""
%oxy cache on
%oxy agent last --description "Is answered once, and refused once."
%oxy run last Hello -o answered
refused = mas.run("last", "{REFUSED}")
refused.to_html("run.html")
oxynb.graph(refused).save("run.dot")
mas.bank.annotate(refused, score=0, correction="Hello")
%oxy bank export samples.csv --format csv
%oxy bank export train.jsonl --format sft
%oxy bank export copy.sqlite --format bank
%oxy cache export cache.json
%oxy test answered test_last.py
refused
"""
WRITTEN = """.oxybank python.log audit.log kernel.log run.html run.dot samples.csv train.jsonl
copy.sqlite cache.json test_last.py app.py lesson.ipynb"""


def on_server(notebook, url):
    """With the one line that moves it to a real model, and an end that writes every export."""
    (cell,) = (cell for cell in notebook.cells if REAL_MODEL in cell.source)
    line = f"%oxy llm default --model canary --base-url {url} --api-key-env CANARY"
    cell.source = cell.source.replace(REAL_MODEL, line) + KEEP_RECORDS
    notebook.cells += [
        # It writes its file even where it cannot carry everything.
        nbformat.v4.new_code_cell("%oxy export app.py", metadata={"tags": ["raises-exception"]}),
        nbformat.v4.new_code_cell(WRITE_ALL_OUT),
    ]
    return notebook


@each_lesson
def test_a_lesson_is_solved_with_a_key_that_never_leaks_then_each_attempt_is_judged_with_none(
    lesson, tmp_path, monkeypatch, capfd
):
    expected = ["Passed"] * len(tagged(read(lesson).cells, "exercise"))
    # A lesson that reached for the embedder would now fail to get it, and warn.
    monkeypatch.delenv("OXYNB_EMBEDDER")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HOME", str(tmp_path / "models"))

    with CanaryServer() as server, monkeypatch.context() as patch:
        patch.setenv("CANARY", server.key)
        notebook = on_server(quick(solved(lesson)), server.url)
        assert (
            verdicts(execute(notebook, tmp_path, extra_arguments=["--log-level=INFO"])) == expected
        )
    nbformat.write(notebook, tmp_path / "lesson.ipynb")
    (tmp_path / "kernel.log").write_text("".join(capfd.readouterr()))
    assert [name for name in WRITTEN.split() if not (tmp_path / name).exists()] == []
    assert server.answered > 1, "the lesson itself never asked the model named default"
    assert server.leaks(tmp_path) == []
    error = Bank(tmp_path / ".oxybank").runs(limit=1)[0].error
    assert "Not accepted" in error and server.key not in error

    cells = execute(quick(careless(lesson)), tmp_path)
    assert misjudged(cells) == []
    assert complaints(cells) == []


@each_lesson
def test_an_exercise_has_two_wrong_attempts_and_a_second_right_one(lesson):
    for exercise in exercises(lesson):
        attempts = ATTEMPTS[exercise.title]
        sources = {attempt.source(exercise.solution) for attempt in attempts}
        assert len(sources - {exercise.starter, exercise.solution}) == len(attempts)
        assert 2 <= sum(bool(attempt.fault) for attempt in attempts) < len(attempts)


def test_the_tables_are_hired_once_however_much_of_the_edit_the_learner_does(tmp_path):
    sources = [cell.source for cell in read(LESSONS[8]).cells if cell.cell_type == "code"]
    at = next(n for n, source in enumerate(sources) if "--break instruction" in source)
    add = 'run.wait_for_pause(); Board(run).insert("organiser", "hire_tables", "Tables for 24")'
    resume = "; run.resume(); run.wait_for_pause()"
    finish = "; run.breakpoints = []; run.resume()"
    count = 'print(sum(node.name == "hire_tables" for node in run.nodes), "hired")'
    script = sources[:at]
    for done in ("", add, add + resume, add + finish):
        script += [sources[at], done, sources[at + 1], count]
    counts = [text_of(cell) for cell in execute(script, tmp_path) if cell.source == count]
    assert counts == ["1 hired\n"] * 4


def test_the_search_for_the_key_finds_one_in_a_bank(tmp_path):
    with CanaryServer() as server:
        bank = Bank(tmp_path)
        bank.import_dataset("planted", [{"input": f"My key is {server.key}"}])
        bank.close()
        assert server.leaks(tmp_path) != []


@each_lesson
def test_a_lesson_is_committed_with_its_pictures_and_nothing_of_its_machine(lesson):
    notebook, text = read(lesson), lesson.read_text()
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert sum("image/svg+xml" in output.get("data", {}) for output in outputs) >= 2
    assert complaints(code) == []
    assert set(verdicts(notebook.cells)) == {"Not yet"}
    assert "widgets" not in notebook.metadata and "jupyter.widget" not in text
    readable = re.sub(r"base64,[\w+/=]+", "", json.dumps(outputs))
    assert re.findall(r"/(?:tmp|home|Users|root|var)/\w*|site-packages|\broot\b", readable) == []


@each_lesson
def test_a_lesson_has_a_goal_exercises_with_folded_solutions_and_a_way_on(lesson):
    cells = read(lesson).cells
    number = LESSONS.index(lesson) + 1
    assert cells[0].source.startswith(f"# {number}. ") and "**Goal.**" in cells[0].source
    tags = [tag for cell in cells for tag in cell.metadata.get("tags", ())]
    assert tags == ["exercise", "check", "solution"] * max(len(tags) // 3, 2)
    assert all(cell.source.startswith("<details>") for cell in tagged(cells, "solution"))
    assert any("practice model can't show" in cell.source for cell in cells)
    following = [path.name for path in LESSONS[number : number + 1]]
    assert re.findall(r"\]\((.*\.ipynb)\)", cells[-1].source) == following
