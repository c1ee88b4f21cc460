"""The magics that define step agents, skills and teams."""

from __future__ import annotations

import argparse
from typing import Any

from oxynb.core.oxy import Oxy
from oxynb.magics.cells import SHARED, define, given, options, refuse
from oxynb.magics.command import Cell, command, flag, names, variable
from oxynb.steps.agent import StepAgent
from oxynb.steps.human import HumanAgent
from oxynb.steps.skill import Skill
from oxynb.steps.team import Team

STEP_FLAGS = (
    flag("--steps", action="store_true", help="it plans a queue of steps, and can manage a team"),
    flag(
        "--skills", nargs="+", action="append", metavar="NAME", help="with --steps (default: all)"
    ),
    flag("--max-steps", type=int, metavar="N", help="with --steps, for each goal (default: 50)"),
    flag(
        "--notes",
        action=argparse.BooleanOptionalAction,
        help="with --steps: it may keep notes (default: when told to remember)",
    ),
    flag("--human", action="store_true", help="you answer for it; the body describes you"),
)
_FOR_STEPS = ("skills", "max_steps", "notes")
_FOR_TURNS: tuple[str, ...] = ("output", "choices", "max_turns", "max_history", "top_tools")
_FOR_TURNS += ("knowledge", "passages", "examples", "k", "summarise")


def asks_for_steps(cell: Cell) -> bool:
    """Whether `step_agent` is to read this use of %%oxy agent."""
    return bool(cell.args.steps or cell.args.human or given(cell, *_FOR_STEPS))


def step_agent(cell: Cell) -> Oxy:
    args, body = cell.args, cell.body.strip("\n")
    if args.human:
        refuse(cell, "does not go with --human", "steps", "llm", "uses", *_FOR_STEPS, *_FOR_TURNS)
        described: dict[str, Any] = {"description": body} if body else {}
        return HumanAgent(args.name, **described | options(cell))
    if not args.steps:
        refuse(cell, "goes with --steps", *_FOR_STEPS)
    refuse(cell, "does not go with --steps. Give it to an agent that this one uses", *_FOR_TURNS)
    settings = given(cell, "llm", "max_steps", "notes") | options(cell)
    skills = names(args.skills) if args.skills else None
    return StepAgent(args.name, prompt=body, uses=names(args.uses), skills=skills, **settings)


@command(
    "skill",
    flag("name"),
    flag("--output", metavar="VARIABLE", help="a pydantic model or a type for its result"),
    *SHARED,
    body="required",
    example="%%oxy skill critique\nFind the weakest claim in the draft, and say how to mend it.",
)
def skill(cell: Cell) -> None:
    """Define a kind of step, for step agents that have it in --uses. The body is its prompt."""
    args = cell.args
    output = variable(cell.shell, args.output) if args.output else None
    define(Skill(args.name, cell.body.strip("\n"), output=output, **options(cell)))


@command(
    "team",
    flag("name"),
    flag("--manager", required=True, metavar="NAME", help="a step agent"),
    flag("--members", nargs="+", action="append", metavar="NAME", help="components of any kind"),
    flag("--max-messages", type=int, metavar="N", help="(default: 200)"),
    flag("--max-retries", type=int, metavar="N", help="of each stage (default: 2)"),
    flag("--max-agents", type=int, metavar="N", help="that the manager creates (default: 5)"),
    *SHARED,
    body="optional",
    example="%%oxy team desk --manager editor --members writer checker\nCheck every draft.",
)
def team(cell: Cell) -> None:
    """Define a team. The cell's body is added to its manager's prompt."""
    args, prompt = cell.args, cell.body.strip("\n")
    settings = given(cell, "max_messages", "max_retries", "max_agents") | options(cell)
    define(Team(args.name, args.manager, names(args.members), prompt=prompt, **settings))
