"""Runs the course, and saves its static outputs. Run: python -m scripts.refresh_course

Numbers, such as 04, keep it to those lessons.
"""

import copy
import os
import re
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

COURSE = Path(__file__).parents[1] / "notebooks"
WIDGET = "application/vnd.jupyter.widget-view+json"


def is_for_readers(output: NotebookNode) -> bool:
    """A widget needs a kernel, and so does the advice on how to go on from a pause."""
    data, text = output.get("data", {}), output.get("text", "")
    is_blank = bool(data) and not any(data.values())  # where a progress bar was
    return WIDGET not in data and not text.startswith("Paused") and not is_blank


def without_widget_hooks(output: NotebookNode) -> NotebookNode:
    if html := output.get("data", {}).get("text/html"):
        output.data["text/html"] = re.sub(r"oxy-static\S* |<style>.*?</style>", "", html)
    return output


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    ran = copy.deepcopy(notebook)
    for cell in ran.cells:  # then the cell waits for the pause, and its picture shows it
        cell.source = cell.source.replace(" --background", "")
    with tempfile.TemporaryDirectory() as folder:
        resources = {"metadata": {"path": folder}}
        NotebookClient(ran, timeout=900, resources=resources).execute()
    for cell, result in zip(notebook.cells, ran.cells, strict=True):
        if cell.cell_type == "code":
            cell.execution_count = result.execution_count
            cell.outputs = [without_widget_hooks(o) for o in result.outputs if is_for_readers(o)]
    notebook.metadata.pop("widgets", None)
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for name in ("OXYNB_MODEL", "OXYBANK_URL"):
        os.environ.pop(name, None)
    os.environ["OXYBANK_AUTHOR"] = "learner"
    for lesson in sorted(COURSE.glob("*.ipynb")):
        if lesson.name.startswith(tuple(sys.argv[1:]) or ""):
            refresh(lesson)
            print(lesson.name)
