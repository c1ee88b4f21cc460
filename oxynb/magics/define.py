"""The magics that define tools, agents, flows and aspects."""

from __future__ import annotations

import argparse
import inspect
import itertools
from typing import Any, Literal

from oxynb.agents.agent import Agent
from oxynb.agents.steps.agent import StepAgent
from oxynb.agents.steps.human import HumanAgent
from oxynb.aspects.named import NamedAspect
from oxynb.base.errors import InvalidValue
from oxynb.flows import deliberation, patterns
from oxynb.flows.workflow import Workflow
from oxynb.magics import cells
from oxynb.magics.cells import (
    MAIN_THREAD,
    REPEATABLE,
    SHARED,
    USES,
    define,
    given,
    options,
    refuse,
    spelt,
)
from oxynb.magics.command import Cell, command, flag, names, variable
from oxynb.magics.lookup import EXAMPLE_FLAGS, bank, find_examples
from oxynb.magics.notebook import current
from oxynb.notebook.hosts import current_host
from oxynb.runtime.debug.breakpoints import check_target
from oxynb.runtime.mount import Mount
from oxynb.tools.function import Tool

PATTERNS: dict[str, Any] = {
    "sequence": patterns.Sequence,
    "parallel": patterns.Parallel,
    "map": patterns.Map,
    "router": patterns.Router,
    "plan-and-solve": deliberation.PlanAndSolve,
    "reflexion": deliberation.Reflexion,
    "vote": deliberation.Vote,
    "debate": deliberation.Debate,
}
_ROLES = ("merger", "llm", "chooser", "fallback", "planner", "solver", "worker", "critic", "judge")
_BOUNDS = ("rounds", "max_items", "max_steps", "max_replans")
# Flags of %%oxy agent, by the kind of agent that takes them.
_FOR_STEPS = ("skills", "max_steps", "notes")
_FOR_TURNS = ("max_turns", "max_history", "summarise")
_FOR_BOTH = (
    "llm",
    "uses",
    "output",
    "choices",
    "top_tools",
    "knowledge",
    "passages",
    "examples",
    "k",
)


@command(
    "tool",
    flag("name", nargs="?", help="the tool's name, if not the function's"),
    USES,
    MAIN_THREAD,
    REPEATABLE,
    *SHARED,
    body="required",
    example='%%oxy tool\ndef add(a: int, b: int) -> int:\n    """Add two numbers."""\n'
    "    return a + b",
)
def tool(cell: Cell) -> None:
    """Make a tool of each function in the cell.

    The functions stay ordinary callables. Those whose names start with _ are helpers.
    """
    found = [cells.one_function(cell)] if cell.args.name else cells.functions(cell).items()
    shared = {"uses": names(cell.args.uses), "main_thread": cell.args.main_thread, **options(cell)}
    define(*(Tool(function, name=name, **shared) for name, function in found))


@command(
    "agent",
    flag("name"),
    USES,
    flag("--llm", metavar="NAME", help="its model (default: default)"),
    flag(
        "--output", metavar="VARIABLE", help="a pydantic model or a type that the answer must fit"
    ),
    flag("--choices", nargs="+", metavar="WORD", help="the answer must be one of these"),
    flag("--max-turns", type=int, metavar="N", help="model calls (default: 20)"),
    flag("--max-history", type=int, metavar="TOKENS", help="(default: 100000)"),
    flag(
        "--summarise", action="store_true", default=None, help="summarise old turns, not drop them"
    ),
    flag("--top-tools", type=int, metavar="K", help="offer only the most relevant tools"),
    *EXAMPLE_FLAGS,
    flag("--knowledge", nargs="+", action="extend", metavar="NAME", help="collections to search"),
    flag("--passages", type=int, metavar="K", help="from each collection (default: 4)"),
    flag("--steps", action="store_true", help="it plans a queue of steps, and can manage a team"),
    flag(
        "--skills", nargs="+", action="extend", metavar="NAME", help="with --steps (default: all)"
    ),
    flag("--max-steps", type=int, metavar="N", help="with --steps, for each goal (default: 50)"),
    flag(
        "--notes",
        action=argparse.BooleanOptionalAction,
        help="with --steps: it may keep notes (default: when told to remember)",
    ),
    flag("--human", action="store_true", help="you answer for it; the body describes you"),
    *SHARED,
    body="optional",
    example="%%oxy agent calc --uses add\nYou do arithmetic with your tools.",
)
def agent(cell: Cell) -> None:
    """Define an agent. The cell's body is its prompt.

    The prompt is taken as typed. Its only placeholder is {{ scope.key }}.
    """
    args = cell.args
    if args.human:
        refuse(cell, "does not go with --human", "steps", *_FOR_BOTH, *_FOR_STEPS, *_FOR_TURNS)
        described: dict[str, Any] = {"description": body} if (body := cell.body.strip("\n")) else {}
        define(HumanAgent(args.name, **described | options(cell)))
    elif args.steps or given(cell, *_FOR_STEPS):
        if not args.steps:
            refuse(cell, "goes with --steps", *_FOR_STEPS)
        refuse(
            cell, "does not go with --steps. Give it to an agent that this one uses", *_FOR_TURNS
        )
        settings = _agent_settings(cell) | given(cell, "max_steps", "notes")
        define(StepAgent(args.name, skills=names(args.skills) if args.skills else None, **settings))
    else:
        define(Agent(args.name, **_agent_settings(cell) | given(cell, *_FOR_TURNS)))


def _agent_settings(cell: Cell) -> dict[str, Any]:
    """Those that both kinds of agent take."""
    args, settings = cell.args, given(cell, "llm", "top_tools", "passages") | options(cell)
    if args.examples:
        settings["examples"] = find_examples(cell)
    if args.knowledge:
        settings["knowledge"] = [bank().knowledge(name) for name in names(args.knowledge)]
    if args.output and args.choices:
        raise InvalidValue("Give --output or --choices, not both.")
    if args.output:
        settings["output"] = variable(cell.shell, args.output)
    elif args.choices:
        settings["output"] = Literal[tuple(names(args.choices))]
    return {"prompt": cell.body.strip("\n"), "uses": names(args.uses), **settings}


@command(
    "flow",
    flag("name", nargs="?", help="the flow's name, if not the function's"),
    USES,
    flag("--pattern", choices=PATTERNS, help="a ready-made flow, in place of a function"),
    *(flag(spelt(role), metavar="NAME") for role in _ROLES),
    flag("--prompt", metavar="TEXT", help="for a router's model"),
    *(flag(spelt(bound), type=int, metavar="N") for bound in _BOUNDS),
    *SHARED,
    body="optional",
    example="%%oxy flow --uses add\nasync def twice(ctx, input):\n"
    '    return await ctx.call("add", a=input, b=input)\n\n'
    "%oxy flow polish --pattern reflexion --worker writer --critic editor",
)
def flow(cell: Cell) -> None:
    """Make a flow of the cell's last function, which takes (ctx, input), or of a pattern."""
    args, settings = cell.args, given(cell, *_ROLES, *_BOUNDS, "prompt")
    if args.pattern is None:
        refuse(cell, "goes with --pattern", *settings)
        if not cell.body.strip():
            raise InvalidValue("%%oxy flow needs a body with a function, or a --pattern.")
        define(Workflow(*cells.one_function(cell), uses=names(args.uses), **options(cell)))
        return
    if not args.name or cell.body.strip():
        raise InvalidValue("A pattern takes a name and no body: %oxy flow NAME --pattern …")
    settings |= {"uses": names(args.uses)} if args.uses else {}
    _, *taken, _ = inspect.signature(PATTERNS[args.pattern]).parameters.values()
    required = {p.name for p in taken if p.default is p.empty}
    if not required <= settings.keys() <= {p.name for p in taken}:
        flags = [spelt(p.name) + " (needed)" * (p.name in required) for p in taken]
        raise InvalidValue(f"The pattern {args.pattern} takes {', '.join(flags)}.")
    define(PATTERNS[args.pattern](args.name, **settings, **options(cell)))


@command(
    "mount",
    flag("name"),
    flag("system", help="a variable that holds a MAS"),
    flag("entry", help="the component of it to call"),
    *SHARED,
    example="%oxy mount research other_mas lead",
)
def mount(cell: Cell) -> None:
    """Make another MAS one component of this one."""
    args = cell.args
    define(Mount(args.name, variable(cell.shell, args.system), args.entry, **options(cell)))


@command(
    "aspect",
    flag("name", nargs="?", help="if not the function's or the class's"),
    flag("--on", nargs="+", action="extend", metavar="NAME", help="or a kind such as @tool"),
    body="required",
    example="%%oxy aspect --on @tool\nasync def trace(call, proceed):\n"
    "    print(call.name, call.input)\n    return await proceed()\n\n"
    "%%oxy aspect\nfrom oxynb import Budget\nBudget(tokens=20_000)",
)
def aspect(cell: Cell) -> None:
    """Wrap all calls, or chosen ones, in the cell's last function or last value."""
    found, value = cells.run_body(cell)
    made = value or next(reversed(found.values()), None)
    try:
        inspect.signature(made).bind(None, None)  # type: ignore[arg-type]
        if not any(map(inspect.iscoroutinefunction, (made, type(made).__call__))):
            raise TypeError
    except (TypeError, ValueError):
        raise InvalidValue(
            "An aspect is `async def name(call, proceed)`, or a value such as Budget(tokens=1000)."
        ) from None
    mas, here = current(), current_host().place().cell
    name = cell.args.name or getattr(made, "__name__", None)
    if name is None:  # another cell's guard of the same class must not be replaced unasked
        taken = {a.name for a in mas.aspects if isinstance(a, NamedAspect) and a.origin != here}
        spellings = (
            f"{type(made).__name__.lower()}{n if n > 1 else ''}" for n in itertools.count(1)
        )
        name = next(option for option in spellings if option not in taken)
    named = NamedAspect(name, made, tuple(names(cell.args.on)), here)  # type: ignore[arg-type]
    for target in named.on:
        check_target(target, mas.definitions().every_name, "to wrap")
    places = [n for n, each in enumerate(mas.aspects) if getattr(each, "name", None) == name]
    place = places[0] if places else len(mas.aspects)
    mas.aspects[place : place + 1] = [named]
    print(f"{named}{', in place of the earlier one' * bool(places)}")
