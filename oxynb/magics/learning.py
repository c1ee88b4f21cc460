"""The magics that choose what to label, and that make a classifier of the labels."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from IPython.display import display

import oxynb
from oxynb.labelling.samples import Samples
from oxynb.magics.cells import OUT, SHARED, define, given, keep, options
from oxynb.magics.command import Cell, command, flag, names
from oxynb.magics.lookup import bank, find_data
from oxynb.magics.notebook import current
from oxynb.notebook.workbench import show_workbench
from oxynb.retrieval.examples import APPROVED, is_approved
from oxynb.store.tagging import INTERNAL

TEST = flag(
    "--test",
    metavar="DATA",
    help="a labelled random sample, on which the learning curve is measured",
)
_LABELS = flag("--labels", nargs="+", metavar="LABEL", help="the possible labels")
_EXAMPLES = flag(
    "--examples",
    nargs="+",
    metavar="SOURCE",
    help="labelled examples: datasets, variables, or approved for the approved samples",
)


def _labels(words: list[str] | None) -> list[str]:
    """`a,b` is two labels. Among several words, a comma inside one belongs to its label."""
    return (
        [word.rstrip(",") for word in words if word != ","] if words and words[1:] else names(words)
    )


def _find_pool(cell: Cell, word: str) -> Any:
    if word not in bank().datasets():
        value = cell.shell.user_ns.get(word)
        if hasattr(value, "already_there") or isinstance(value, (Iterable, Samples)):
            return value
        if word in ("samples", "runs"):
            return bank().samples if word == "samples" else _traffic()
    return find_data(cell.shell, word)


def _traffic() -> list[Any]:
    """The stored runs, without those that oxynb made for itself."""
    own = {run.id for tag in INTERNAL for run in bank().runs(tag=tag)}
    return [run for run in bank().runs() if run.id not in own]


def _find_examples(cell: Cell) -> list[Any]:
    from oxynb.learning.labels import as_examples  # which imports numpy

    found = (
        word if word == APPROVED else find_data(cell.shell, word)
        for word in names(cell.args.examples)
    )
    return [source for each in found for source in as_examples(each).sources]


def learning_of(cell: Cell, name: str | None) -> dict[str, Any]:
    """Options for a learner: the --test, and what the classifier `name` learns from, if any."""
    found = {"test": find_data(cell.shell, cell.args.test)} if cell.args.test else {}
    if name and name in current() and isinstance(oxy := current()[name], oxynb.Classifier):
        examples = [each for each in oxy.examples.sources if not is_approved(each)]
        found |= {"pool": oxy.pool, "examples": examples}
    return found


@command(
    "select",
    flag("pool", help="what to choose from: a dataset, a variable, or the word samples or runs"),
    flag("n", type=int, help="how many items to choose"),
    flag(
        "--for",
        dest="name",
        metavar="NAME",
        help="label the items now, as answers for this component",
    ),
    _LABELS,
    _EXAMPLES,
    TEST,
    flag(
        "--seed",
        type=int,
        metavar="N",
        help="the random seed that picks which part of a large pool is read (default: 0)",
    ),
    OUT,
    example="%oxy select tickets 30 --for router --labels cards loans",
)
def select(cell: Cell) -> None:
    """Choose the items that are most worth labelling, and open them in the workbench.

    Run it again for more items. Each choice takes account of the labels that you have made.
    """
    from oxynb.learning.chosen import template_for

    args, pool = cell.args, _find_pool(cell, cell.args.pool)
    learning: dict[str, Any] = {"examples": []} | learning_of(cell, args.name) | {"pool": pool}
    learning["examples"] += _find_examples(cell)
    settings: dict[str, Any] = given(cell, "name", "seed")
    settings |= {"labels": _labels(args.labels), "bank": bank()}
    chosen = keep(cell, oxynb.select(pool, args.n, examples=learning["examples"], **settings))
    if not chosen or not (args.name or chosen.are_calls):
        display(chosen)
        print("To label them, add: --for NAME --labels A B …\n" * bool(chosen), end="")
        return
    waiting = set(bank().samples.ids("pending"))
    ids = [sample.id for sample in chosen.queue()]
    again = len(waiting.intersection(ids)) if args.name else 0
    print(f"{chosen}" + f" {again:,} of them were in the queue already." * bool(again))
    if args.name:
        queue = {"name": args.name, "template": template_for(args.name), "learning": learning}
        show_workbench(bank(), "Annotate", useful=True, **queue)
    else:
        show_workbench(bank(), "Annotate", first=ids)


@command(
    "classifier",
    flag("name", help="the classifier's name"),
    _EXAMPLES,
    flag(
        "--pool",
        metavar="POOL",
        help="unlabelled inputs to learn from: a dataset, a variable or the word samples",
    ),
    _LABELS,
    flag(
        "--fallback",
        metavar="NAME",
        help="an agent, a model or a person, who answers when the classifier is unsure",
    ),
    flag(
        "--threshold",
        type=float,
        metavar="SHARE",
        help="the confidence below which the fallback answers (default: 0.8)",
    ),
    *SHARED,
    example="%oxy classifier router --pool tickets --fallback agent",
)
def classifier(cell: Cell) -> None:
    """Define a classifier: a component that labels its input without a language model.

    Without --examples, it learns from its own approved samples.
    """
    args, settings = cell.args, given(cell, "fallback", "threshold") | options(cell)
    if args.examples:
        settings["examples"] = _find_examples(cell)
    if args.labels:
        settings["labels"] = _labels(args.labels)
    if args.pool:
        settings["pool"] = _find_pool(cell, args.pool)
    define(oxynb.Classifier(args.name, **settings))
