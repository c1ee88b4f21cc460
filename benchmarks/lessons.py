"""The course on the default local model: which of its runs are right, and what its checks say.

Run: python -m benchmarks.lessons [NUMBER ...]

Each lesson runs in a real kernel, with its one line changed and its exercises solved. At
temperature 0 a cell always goes the same way, so a main cell's other four tries have other values.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from nbclient import NotebookClient

from benchmarks.students import has
from benchmarks.tool_calling import MODEL
from oxynb import Bank, Run
from tests.course import lessons
from tests.support.kernels import text_of
from tests.support.real_model import gguf


class Case(NamedTuple):
    """Its first try is the lesson's own. A try is values for the request, and answer patterns."""

    agent: str
    request: str
    tool: str  # which must have run, so that a lucky guess does not count
    tries: list[tuple[tuple[Any, ...], str]]


def once(agent: str, request: str, tool: str, patterns: str) -> Case:
    return Case(agent, request, tool, [((), patterns)])


CASES = {
    1: [
        Case(
            "master",
            "How many days are there between {} and {}? Then multiply that by {}.",
            "multiply",
            [
                (("2027-03-01", "2027-03-15", 85), "1190"),
                (("2027-01-05", "2027-02-11", 46), "1702"),
                (("2028-06-10", "2028-06-29", 73), "1387"),
                (("2027-10-20", "2027-12-01", 58), "2436"),
                (("2029-04-02", "2029-04-25", 94), "2162"),
            ],
        ),
        once("master", "What is 17 + 25?", "add", "117"),  # as edited at the pause
    ],
    2: [
        Case(
            "waiter",
            "What is the price of {}?",
            "price",
            [
                (("3 cups of tea",), "9"),
                (("7 cups of coffee",), "28"),
                (("12 cups of tea",), "36"),
                (("a coffee",), "4"),
                (("6 cups of coffee",), "24"),
            ],
        ),
        once("manager", "Refund 500 euros.", "refund", "5"),  # as lowered at the approval
    ],
    3: [once("forecaster", "What is the temperature in Oslo?", "temperature", "4")],
    4: [
        Case(  # the lesson's tool counts one night too many
            "reception",
            "Reserve room {}. Then count the nights from {} to {}. "
            "Then work out the bill for that.",
            "bill",
            [
                ((12, "2027-03-01", "2027-03-04"), "320"),
                ((7, "2027-05-10", "2027-05-16"), "560"),
                ((31, "2027-08-02", "2027-08-03"), "160"),
                ((104, "2028-01-20", "2028-01-28"), "720"),
                ((5, "2027-11-28", "2027-12-02"), "400"),
            ],
        ),
        once(
            "reception",
            "Count the nights from 2027-03-01 to 2028-03-04. Then work out the bill for that.",
            "bill",
            "240",
        ),
    ],
    5: [
        once("grocer", 'Buy "apples".', "buy", "apples"),
        once("grocer", 'Buy "rice".', "buy", "rice"),
        once("grocer", 'Buy "bread".', "buy", "bread"),
        once("grocer", 'Buy "MILK".', "buy", "milk"),
    ],
    6: [
        Case(
            "assistant",
            "Read the file {}. Then check the stock of that.",
            "nursery_stock",
            [
                (("order.txt",), "12"),
                (("monday.txt",), "3"),
                (("wish.txt",), "0|no|not|out"),
                (("next.txt",), "12"),
                (("urgent.txt",), "3"),
            ],
        ),
        once("filer", "List the files. Read the file todo.txt.", "read_file", "ferns"),
        once("assistant", "Delete the file old.txt.", "delete_file", "not|failed|denied|rejected"),
    ],
    7: [
        once("helpdesk", "Are helmets free?", "", "yes|free"),
        once("helpdesk", "How much is a late return?", "", "5"),
    ],
    8: [once("dispatch", "A pothole by the school", "", "roads")],
    9: [
        Case(
            "organiser",
            "Count the guests in {}. Then {} for that.",
            "count_guests",
            [
                (("Mill Lane", "order pizzas"), "8"),
                (("High Street", "order pizzas"), "20"),
                (("Mill Lane", "hire tables"), "3"),
                (("High Street", "hire tables"), "8"),
                (("High Street", "get pizzas"), "20"),
            ],
        ),
        Case(
            "committee",
            "Count the people in {}. Then {} for that.",
            "count_guests",
            [
                (("High Street", "order pizzas for that. Hire tables"), "20 8|eight"),
                (("Mill Lane", "order pizzas for that. Hire tables"), "8|eight 3|three"),
                (("High Street", "hire tables for that. Order pizzas"), "20 8|eight"),
                (("Mill Lane", "hire tables"), "3|three"),
                (("High Street", "order pizzas"), "20"),
            ],
        ),
    ],
    10: [once("unscripted", 'Search for "refund". Calculate 5 * 24.', "calculate", "120 days")],
    11: [once("shop", "A green chair in oak", "", "Chairs Oak Green")],
    12: [once("florist", 'Look up the price of the flower "rose".', "price", "4")],
}
FILES = {"monday.txt": "fern", "wish.txt": "mint", "next.txt": "basil", "urgent.txt": "fern"}


def prepared(number: int, threads: int) -> nbformat.NotebookNode:
    notebook = lessons.solved(lessons.LESSONS[number - 1])
    line = f"%oxy llm default --local {gguf(MODEL)} --threads {threads}"
    for cell in notebook.cells:
        cell.source = cell.source.replace(lessons.REAL_MODEL, line)
    for agent, request, _, ((own, _), *others) in CASES[number]:
        if others:
            lines = [f"mas.run({agent!r}, {request.format(*values)!r})" for values, _ in others]
            if number == 6:
                lines[:0] = [f"(desk / {n!r}).write_text({text!r})" for n, text in FILES.items()]
            at = next(n for n, c in enumerate(notebook.cells) if request.format(*own) in c.source)
            notebook.cells.insert(at + 1, nbformat.v4.new_code_cell("\n".join(lines) + ";"))
    return notebook


def is_right(run: Run | None, tool: str, patterns: str) -> bool:
    if run is None or run.status != "done":
        return False
    called = [node.name for node in run.nodes if node.kind == "tool"]
    steps = len(re.findall(r"[.?](?: |$)", run.input))  # each sentence asks for one call
    if tool and (tool not in called or len(called) > steps):
        return False
    return all(has(str(run.output), each) for each in patterns.split())


def report(number: int, notebook: nbformat.NotebookNode, bank: Bank) -> None:
    for agent, request, tool, tries in CASES[number]:
        runs, right = [run for run in bank.runs(name=agent) if not run.forked_from], 0
        for values, patterns in tries:
            asked = request.format(*values)
            run = next((run for run in reversed(runs) if run.input == asked), None)
            right += (is_so := is_right(run, tool, patterns))
            print(f"  {'✓' if is_so else '✗'} {asked} → {run and (run.error or run.output)!r}")
        print(f"  {agent}: {right} of {len(tries)}")
    for cell in notebook.cells:
        if lessons.tagged([cell], "check") or "%oxy eval" in cell.source:
            print(f"  {' '.join(text_of(cell).split())[:330]}")
    for complaint in lessons.complaints(notebook.cells):
        print(f"  ! {complaint.get('text') or complaint.get('evalue')}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("numbers", nargs="*", type=int, default=list(CASES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="a folder for the notebooks and their banks")
    args = parser.parse_args()
    for number in args.numbers:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(args.keep or temporary, str(number))
            folder.mkdir(parents=True)
            notebook, began = prepared(number, args.threads), time.perf_counter()
            resources = {"metadata": {"path": str(folder)}}
            # A cell waits for good if the model gives a person more to do than the lesson expects.
            limits = {"timeout": 1_800, "interrupt_on_timeout": True, "allow_errors": True}
            NotebookClient(notebook, resources=resources, **limits).execute()
            nbformat.write(notebook, folder / "lesson.ipynb")
            print(f"Lesson {number}, {(time.perf_counter() - began) / 60:.0f} min")
            report(number, notebook, Bank(folder / ".oxybank"))
            print(flush=True)


if __name__ == "__main__":
    main()
