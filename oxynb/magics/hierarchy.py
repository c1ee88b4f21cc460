"""The magic that makes a tree of agents from a taxonomy."""

from __future__ import annotations

from IPython.display import display

from oxynb.base.errors import InvalidValue, did_you_mean
from oxynb.flows.hierarchy import Category, ChosenCategory, hierarchy
from oxynb.magics.cells import given
from oxynb.magics.command import Cell, command, flag
from oxynb.magics.lookup import EXAMPLE_FLAGS, find_examples, parts_of
from oxynb.magics.notebook import current
from oxynb.runtime.oxy import Oxy
from oxynb.views.cards import as_line, component_card


@command(
    "hierarchy",
    flag("name", help="the name of the root agent"),
    flag("file", help="the taxonomy, with one path on each line, such as Pets > Dogs > Dog Food"),
    flag(
        "--llm",
        metavar="NAME",
        help="the model that chooses at each level (default: the model named default)",
    ),
    flag("--chooser", metavar="NAME", help="a classifier that chooses instead of the model"),
    *EXAMPLE_FLAGS,
    body="optional",
    example="%oxy hierarchy shop categories.txt",
)
def define_hierarchy(cell: Cell) -> None:
    """Define a tree of agents that routes an input to a category of a taxonomy.

    Each category gets an agent. If the cell has a body, it is the prompt for all of them.
    """
    args, mas, settings = cell.args, current(), given(cell, "llm", "chooser")
    if cell.body.strip():
        settings["prompt"] = cell.body.strip("\n")
    if args.examples:
        settings["examples"] = find_examples(cell)
    elif args.k is not None:
        raise InvalidValue("-k goes with --examples.")
    components = hierarchy(str(args.file), str(args.name), **settings)
    remarks = []
    if args.name in mas and not isinstance(mas[args.name], Category):
        remarks.append(f"This replaces the {mas[args.name].kind} of the same name.")
    if (needed := args.chooser or args.llm) and needed not in mas:
        remarks.append(f"{needed!r} is not defined yet.{did_you_mean(needed, mas.definitions())}")
    earlier = parts_of({args.name})
    mas.add(*components)
    # Not by mas.remove, which would gather all the definitions again for each one.
    for name in earlier - {oxy.name for oxy in components}:
        del mas.added[name]
    whole = _Summary(
        args.name, description=_size([o for o in components if isinstance(o, Category)])
    )
    card = component_card(whole, remark=" ".join(remarks))
    display({"text/html": card, "text/plain": "\n".join([as_line(whole), *remarks])}, raw=True)


class _Summary(Oxy):
    """What the one card shows, for all of the agents."""

    kind = "hierarchy"


def _size(agents: list[Category]) -> str:
    count, depth = len(agents) - 1, max(len(agent.path) for agent in agents)
    categories = f"{count:,} categories" if count > 1 else "1 category"
    role = "chooser" if isinstance(agents[0], ChosenCategory) else "model"
    return f"{categories} in {depth} level{'s' * (depth > 1)} · {role} {agents[0].llm}"
