"""Notebooks run in a real kernel, with no browser."""

import nbformat
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient

from tests.support.needs import QUICKSTART


class Kernel:
    def __init__(self, folder):
        self.folder = folder
        self._manager, self._client = start_new_kernel(cwd=str(folder))
        self("%load_ext oxynb")

    def __call__(self, *cells, fails=False):
        """Runs cells, and gives what the last one printed, or its error."""
        for number, code in enumerate(cells, 1):
            heard = []
            self._client.execute_interactive(code, output_hook=heard.append, timeout=100)
            contents = [message["content"] for message in heard]
            error = "".join("".join(each.get("traceback", ())) for each in contents)
            assert bool(error) == (fails and number == len(cells)), error
        return error or "".join(each.get("text", "") for each in contents)

    def clear(self):
        self(
            "%reset -f",
            "import oxynb\nmas = oxynb.current()\nmas.aspects.clear(); mas.app.clear()\n"
            "for oxy in list(mas): mas.remove(oxy.name)",
        )

    def complete(self, code):
        reply = self._client.complete(code, len(code), reply=True, timeout=100)["content"]
        return [code[: reply["cursor_start"]] + match for match in reply["matches"]]

    def stop(self):
        self._client.stop_channels()
        self._manager.shutdown_kernel(now=True)


def quickstart():
    return nbformat.read(QUICKSTART, as_version=4)


def execute(notebook, folder, **options):
    """Runs a notebook, or a list of cells' sources, and returns its cells."""
    if isinstance(notebook, list):
        cells = [nbformat.v4.new_code_cell(source) for source in notebook]
        notebook = nbformat.v4.new_notebook(cells=cells)
    resources = {"metadata": {"path": str(folder)}}
    NotebookClient(notebook, resources=resources, **{"timeout": 100, **options}).execute()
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


def quickstart_to_its_pause():
    """Its code, as far as the cell with the breakpoint, and without the slow run before that."""
    sources = [cell.source for cell in quickstart().cells if cell.cell_type == "code"]
    at = next(n for n, source in enumerate(sources) if "--break add -o" in source)
    return [*(each for each in sources[:at] if not each.startswith("%%oxy run")), sources[at]]


def check_edited_forked_and_rated(folder):
    """The bank holds what a person did: b set to 100, a fork where add gives 7, and a rating."""
    from oxynb import Bank

    bank = Bank(folder / ".oxybank")
    branch, edited = bank.runs()
    assert edited.node("add").input == {"a": 17, "b": 100} and "**117**" in edited.output
    assert branch.forked_from == edited.id and "**7**" in branch.output
    assert [(said.score, said.correction) for said in bank.annotations(branch)] == [(0, "42")]
