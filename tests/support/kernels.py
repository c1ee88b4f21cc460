"""Notebooks run in a real kernel, with no browser."""

import nbformat
from nbclient import NotebookClient

from tests.support.needs import QUICKSTART


def quickstart():
    return nbformat.read(QUICKSTART, as_version=4)


def execute(notebook, folder, **options):
    """Runs a notebook, or a list of cells' sources, and returns its cells."""
    if isinstance(notebook, list):
        cells = [nbformat.v4.new_code_cell(source) for source in notebook]
        notebook = nbformat.v4.new_notebook(cells=cells)
    resources = {"metadata": {"path": str(folder)}}
    NotebookClient(notebook, timeout=100, resources=resources, **options).execute()
    return notebook.cells


def text_of(cell):
    """All that a cell shows as plain text."""
    parts, last_stream = [], None
    for output in cell.get("outputs", ()):
        if last_stream and output.get("name") == last_stream:  # a kernel may flush in mid-line
            parts[-1] += output.text
        else:
            traceback = "\n".join(output.get("traceback", ()))
            parts.append(output.get("text") or traceback or output.data["text/plain"])
        last_stream = output.get("name")
    return "\n".join(filter(None, parts))
