"""The magics that define skills and teams."""

from __future__ import annotations

from oxynb.agents.steps.skill import Skill
from oxynb.agents.steps.team import Team
from oxynb.magics.cells import SHARED, define, given, options
from oxynb.magics.command import Cell, command, flag, names, variable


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
    flag("--members", nargs="+", action="extend", metavar="NAME", help="components of any kind"),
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
