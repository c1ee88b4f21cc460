"""The course's notebooks. An exercise is three cells, tagged exercise, check and solution."""

import re
from typing import NamedTuple

import nbformat
import pytest

from tests.support.kernels import text_of
from tests.support.needs import ROOT
from tests.support.tiny_model import tiny_model

LESSONS = sorted((ROOT / "notebooks").glob("*.ipynb"))
REAL_MODEL = "# %oxy llm default --local"
BASE = "--base HuggingFaceTB/SmolLM2-135M-Instruct"

each_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


def read(lesson):
    return nbformat.read(lesson, as_version=4)


def tagged(cells, tag):
    return [cell for cell in cells if tag in cell.metadata.get("tags", ())]


def as_new(lesson):
    """With no saved output, which could pass for a result."""
    notebook = read(lesson)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    return notebook


class Exercise(NamedTuple):
    title: str
    starter: str
    check: str
    solution: str


def exercises(lesson):
    cells, found = read(lesson).cells, []
    for n, cell in enumerate(cells):
        if heading := re.search(r"(?m)^### \d+\. (.*)", cell.source):
            title = heading[1]
        if tagged([cell], "exercise"):
            found.append(Exercise(title, cell.source, cells[n + 1].source, _code_of(cells[n + 2])))
    return found


def quick(notebook):
    """With a tiny transformer as the one that is fine-tuned, which takes seconds, not minutes."""
    for cell in notebook.cells:
        if BASE in cell.source:
            cell.source = cell.source.replace(BASE, f"--base {tiny_model()}")
    return notebook


def solved(lesson):
    """With each solution in the place of its exercise."""
    notebook = as_new(lesson)
    pairs = (tagged(notebook.cells, tag) for tag in ("exercise", "solution"))
    for exercise, solution in zip(*pairs, strict=True):
        exercise.source = _code_of(solution)
    return notebook


def _code_of(solution):
    (source,) = re.findall(r"(?s)```python\n(.*?)\n```", solution.source)
    return source


def verdicts(cells):
    """What each check said: "Passed", or "Not yet" with a hint, or else all of its text."""
    texts = (text_of(cell) for cell in tagged(cells, "check"))
    found = ((re.search(r"(?ms)^(Passed|Not yet(?=.*Hint: ))", text), text) for text in texts)
    return [match[1] if match else text for match, text in found]


def complaints(cells):
    """Errors and warnings."""
    outputs = (output for cell in cells for output in cell.get("outputs", ()))
    return [each for each in outputs if each.output_type == "error" or each.get("name") == "stderr"]
