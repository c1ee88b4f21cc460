"""The magics that define step agents, skills and teams."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

from oxynb.agents.steps.agent import StepAgent
from oxynb.agents.steps.human import HumanAgent
from oxynb.agents.steps.skill import Skill
from oxynb.agents.steps.team import Team
from oxynb.magics.cells import SHARED, define, given, options, refuse
from oxynb.magics.command import Cell, command, flag, names, variable
from oxynb.runtime.oxy import Oxy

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
FOR_STEPS = ("skills", "max_steps", "notes")
FOR_TURNS = ("max_turns", "max_history", "summarise")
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


def step_agent(cell: Cell, shared_settings: Callable[[Cell], dict[str, Any]]) -> Oxy:
    args, body = cell.args, cell.body.strip("\n")
    if args.human:
        refuse(cell, "does not go with --human", "steps", *_FOR_BOTH, *FOR_STEPS, *FOR_TURNS)
        described: dict[str, Any] = {"description": body} if body else {}
        return HumanAgent(args.name, **described | options(cell))
    if not args.steps:
        refuse(cell, "goes with --steps", *FOR_STEPS)
    refuse(cell, "does not go with --steps. Give it to an agent that this one uses", *FOR_TURNS)
    settings = shared_settings(cell) | given(cell, "max_steps", "notes")
    skills = names(args.skills) if args.skills else None
    return StepAgent(args.name, skills=skills, **settings)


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
