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
_ROLES = {
    "merger": "parallel: the component that combines the outputs",
    "llm": "router: the model that chooses a member (default: the model named default)",
    "chooser": "router: a classifier or other component that chooses instead of the model",
    "fallback": "router: the component that gets the input if no member is chosen",
    "planner": "plan-and-solve: the component that lists the steps",
    "solver": "plan-and-solve: the component that does each step",
    "worker": "reflexion: the component that answers",
    "critic": "reflexion: the component that approves or criticises each answer",
    "judge": "debate: the component that decides (default: the majority of the last round)",
}
_BOUNDS = {
    "rounds": "reflexion, debate, vote: the number of rounds (default: 3, 2 and 1 respectively)",
    "max_items": "map: the longest list that it accepts (default: 1000)",
    "max_steps": "plan-and-solve: the most steps in a plan (default: 10)",
    "max_replans": "plan-and-solve: how often it may replan after a failed step (default: 2)",
}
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
    flag(
        "name",
        nargs="?",
        help="define one tool, with this name (default: each function's own name)",
    ),
    USES,
    MAIN_THREAD,
    REPEATABLE,
    *SHARED,
    body="required",
    example='%%oxy tool\ndef add(a: int, b: int) -> int:\n    """Add two numbers."""\n'
    "    return a + b",
)
def tool(cell: Cell) -> None:
    """Define a tool from each function in the cell.

    You can still call the functions as usual. A function whose name starts with _ is a helper, and
    does not become a tool.
    """
    found = [cells.one_function(cell)] if cell.args.name else cells.functions(cell).items()
    shared = {"uses": names(cell.args.uses), "main_thread": cell.args.main_thread, **options(cell)}
    define(*(Tool(function, name=name, **shared) for name, function in found))


@command(
    "agent",
    flag("name", help="the agent's name"),
    USES,
    flag("--llm", metavar="NAME", help="the model that it uses (default: the model named default)"),
    flag(
        "--output", metavar="VARIABLE", help="a pydantic model or a type that the answer must fit"
    ),
    flag("--choices", nargs="+", metavar="WORD", help="the answer must be one of these words"),
    flag(
        "--max-turns",
        type=int,
        metavar="N",
        help="the most model calls for one request (default: 20)",
    ),
    flag(
        "--max-history",
        type=int,
        metavar="TOKENS",
        help="the token limit for its history; older turns are dropped (default: 100000)",
    ),
    flag(
        "--summarise",
        action="store_true",
        default=None,
        help="summarise old turns instead of dropping them",
    ),
    flag(
        "--top-tools",
        type=int,
        metavar="K",
        help="offer the model only the K tools most relevant to the request (default: all)",
    ),
    *EXAMPLE_FLAGS,
    flag(
        "--knowledge",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="the knowledge collections to search before it answers",
    ),
    flag(
        "--passages",
        type=int,
        metavar="K",
        help="how many passages to take from each collection (default: 4)",
    ),
    flag(
        "--steps",
        action="store_true",
        help="define a step agent, which plans a queue of steps and can manage a team",
    ),
    flag(
        "--skills",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="with --steps: the built-in skills that it may use (default: all)",
    ),
    flag(
        "--max-steps",
        type=int,
        metavar="N",
        help="with --steps: the most steps for each goal (default: 50)",
    ),
    flag(
        "--notes",
        action=argparse.BooleanOptionalAction,
        help="with --steps: let it keep notes (default: only when it is told to remember)",
    ),
    flag(
        "--human",
        action="store_true",
        help="you answer its calls yourself; the cell's body is then its description",
    ),
    *SHARED,
    body="optional",
    example="%%oxy agent calc --uses add\nYou do arithmetic with your tools.",
)
def agent(cell: Cell) -> None:
    """Define an agent. The cell's body is its prompt.

    The prompt is used exactly as you type it, except that {{ scope.key }} inserts a value from a
    scope.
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
    flag("name", nargs="?", help="the flow's name (default: the function's name)"),
    USES,
    flag("--pattern", choices=PATTERNS, help="use a ready-made flow instead of a function"),
    *(flag(spelt(role), metavar="NAME", help=text) for role, text in _ROLES.items()),
    flag("--prompt", metavar="TEXT", help="router: the instructions for its model"),
    *(flag(spelt(bound), type=int, metavar="N", help=text) for bound, text in _BOUNDS.items()),
    *SHARED,
    body="optional",
    example="%%oxy flow --uses add\nasync def twice(ctx, input):\n"
    '    return await ctx.call("add", a=input, b=input)\n\n'
    "%oxy flow polish --pattern reflexion --worker writer --critic editor",
)
def flow(cell: Cell) -> None:
    """Define a flow, from a function in the cell or from a ready-made --pattern.

    The cell's last function is the flow, and takes (ctx, input). A pattern takes a name and no
    body. The help of each pattern's flag starts with the patterns that take it.
    """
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
    flag("name", help="the new component's name"),
    flag("system", help="a variable that holds a MAS"),
    flag("entry", help="the component of that system that receives the calls"),
    *SHARED,
    example="%oxy mount research other_mas lead",
)
def mount(cell: Cell) -> None:
    """Add another system (a MAS) to this notebook as a single component."""
    args = cell.args
    define(Mount(args.name, variable(cell.shell, args.system), args.entry, **options(cell)))


@command(
    "aspect",
    flag("name", nargs="?", help="the aspect's name (default: from its function or its class)"),
    flag(
        "--on",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="the components to wrap, by name or by a kind such as @tool (default: all)",
    ),
    body="required",
    example="%%oxy aspect --on @tool\nasync def trace(call, proceed):\n"
    "    print(call.name, call.input)\n    return await proceed()\n\n"
    "%%oxy aspect\nfrom oxynb import Budget\nBudget(tokens=20_000)",
)
def aspect(cell: Cell) -> None:
    """Add an aspect, which is middleware around all calls or around chosen calls.

    The aspect is the value on the cell's last line, or else the cell's last function.
    """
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
