"""The magics that look at what is defined and what has run."""

from __future__ import annotations

from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display

from oxynb.aspects.named import NamedAspect
from oxynb.bank.bank import Bank
from oxynb.base.errors import InvalidValue, NotFound, did_you_mean
from oxynb.datasets.dataset import Dataset
from oxynb.evolve.report import Report
from oxynb.flows.hierarchy import Category
from oxynb.magics.cells import given
from oxynb.magics.command import Cell, command, flag, names
from oxynb.magics.notebook import current
from oxynb.notebook.display import compare, shown_run
from oxynb.notebook.doctor import doctor
from oxynb.retrieval.examples import APPROVED, Examples
from oxynb.retrieval.lookups import ExampleLookup
from oxynb.runtime.live import LIVE_RUNS
from oxynb.runtime.run import Run
from oxynb.views.cards import as_line, component_card, component_table
from oxynb.views.graph import graph

MOST_LISTED = 200
RUN = "a variable that holds a Run, a stored run's id, or last"
KEEP_PROMPT = flag(
    "--keep-prompt",
    action="store_true",
    help="keep the system prompt that was recorded with the turn",
)
EXAMPLE_FLAGS = (
    flag(
        "--examples",
        nargs="+",
        metavar="SOURCE",
        help="few-shot examples: datasets, variables, or approved for the approved samples",
    ),
    flag(
        "-k", type=int, metavar="N", help="how many examples to show for each request (default: 4)"
    ),
)


def bank() -> Bank:
    found = current().bank
    if not isinstance(found, Bank):
        raise InvalidValue("The notebook has no bank. Set one: oxynb.current().bank = Bank(FOLDER)")
    return found


def find_run(shell: InteractiveShell, word: str) -> Run:
    runs = {name: value for name, value in shell.user_ns.items() if isinstance(value, Run)}
    if word in runs:
        return runs[word]
    try:
        run_id = next(iter(bank().runs(1)), word) if word == "last" else word
        stored = bank().load(run_id)
    except NotFound as error:
        raise NotFound(f"{error}{did_you_mean(word, runs)}") from None
    # One that is still in memory holds more than its record, such as the tables that it made.
    held = (run for run in runs.values() if run.id == stored.id and run.mas)
    return LIVE_RUNS.get(stored.id) or next(held, None) or shown_run(stored.id) or stored


def find_data(shell: InteractiveShell, word: str) -> Any:
    """The dataset of that name, or a variable. Where both exist and differ, it says which."""
    value = shell.user_ns.get(word)
    if not isinstance(value, (Dataset, list, tuple)):
        return bank().dataset(word)
    if word not in bank().datasets() or value == (stored := bank().dataset(word)):
        return value
    if isinstance(value, Dataset) and (value.part or value.name != word):  # made on purpose
        print(f"This uses the variable {word}, which is {value}. {stored} names the bank's.")
        return value
    print(f"This uses the bank's {stored}, not the variable {word}. To use that, rename it.")
    return stored


def find_examples(cell: Cell) -> Examples:
    words = names(cell.args.examples)
    sources = [word if word == APPROVED else find_data(cell.shell, word) for word in words]
    return Examples(sources, **given(cell, "k"))


def parts_of(roots: set[str]) -> set[str]:
    """The names of all that these hierarchies are made of."""
    parts = (oxy for oxy in current() if isinstance(oxy, (Category, ExampleLookup)))
    return {oxy.name for oxy in parts if oxy.root in roots}


@command("ls", example="%oxy ls")
def ls(cell: Cell) -> None:
    """List the components."""
    components = sorted(current(), key=lambda oxy: oxy.kind)
    listed = components[:MOST_LISTED]
    text = "\n".join(map(as_line, listed))
    display({"text/html": component_table(listed), "text/plain": text}, raw=True)
    for aspect in current().aspects:
        print(aspect if isinstance(aspect, NamedAspect) else f"aspect {aspect!r}")
    if len(components) > len(listed):
        print(f"… and {len(components) - len(listed):,} more. %oxy graph can search them all.")


@command("show", flag("name", help="the component to show"), example="%oxy show calc")
def show(cell: Cell) -> None:
    """Show a component's full definition."""
    oxy = current()[cell.args.name]
    display({"text/html": component_card(oxy, full=True), "text/plain": as_line(oxy)}, raw=True)


@command(
    "rm",
    flag("names", nargs="+", metavar="NAME", help="the components or aspects to remove"),
    example="%oxy rm calc",
)
def rm(cell: Cell) -> None:
    """Remove components or aspects.

    If you remove the model named default, the previous default model comes back.
    """
    mas = current()
    aspects = {each.name: each for each in mas.aspects if isinstance(each, NamedAspect)}
    # Look all of them up first, so that a misspelt one leaves the rest in place.
    gone = {name if name in aspects else mas[name].name for name in cell.args.names}
    for name in gone | parts_of(gone):
        if name in aspects:
            mas.aspects.remove(aspects[name])
        else:
            mas.remove(name)
    users = [oxy.name for oxy in mas if any(n in gone and n not in mas for n in oxy.permitted)]
    print(
        f"Removed {', '.join(sorted(gone))}." + f" Still used by {', '.join(users)}." * bool(users)
    )


@command(
    "compare",
    flag("left", help=f"{RUN}; or a variable that holds a report"),
    flag(
        "right",
        nargs="?",
        help="the other run or report (default: the run that the first was forked from)",
    ),
    example="%oxy compare run branch",
)
def side_by_side(cell: Cell) -> None:
    """Compare two runs call by call, or two evaluation reports item by item."""
    named = [cell.shell.user_ns.get(word) for word in (cell.args.left, cell.args.right)]
    if any(isinstance(each, Report) for each in named):
        display(compare(*named))
        return
    first = find_run(cell.shell, cell.args.left)
    if cell.args.right is not None:
        display(compare(first, find_run(cell.shell, cell.args.right)))
    elif first.forked_from is not None:
        display(compare(find_run(cell.shell, first.forked_from), first))
    else:
        raise InvalidValue("That run is not a fork, so name a second: %oxy compare RUN OTHER.")


@command(
    "graph",
    flag("name", nargs="?", help="start from this component (default: the whole system)"),
    flag("--run", help=f"draw a run's calls instead: {RUN}"),
    flag("--save", metavar="FILE", help="save the graph as a .dot, .svg, .png or .pdf file"),
    flag(
        "--force",
        action="store_true",
        help="with --save: overwrite a file that is not an earlier export",
    ),
    example="%oxy graph --save team.png",
)
def draw(cell: Cell) -> None:
    """Draw the system as a graph of which component may call which."""
    args = cell.args
    drawn = graph(find_run(cell.shell, args.run)) if args.run else graph(current(), args.name)
    if args.save:
        print(f"Wrote {drawn.save(args.save, force=args.force)}.")
    else:
        display(drawn)


@command("doctor", example="%oxy doctor")
def check(cell: Cell) -> None:
    """Check the kernel, the widgets, the bank and each model."""
    display(doctor(current()))
