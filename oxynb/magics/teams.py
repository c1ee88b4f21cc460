"""The magics that define skills and teams."""

from __future__ import annotations

from oxynb.agents.steps.skill import Skill
from oxynb.agents.steps.team import Team
from oxynb.magics.cells import SHARED, define, given, options
from oxynb.magics.command import Cell, command, flag, names, variable


@command(
    "skill",
    flag("name", help="the skill's name"),
    flag(
        "--output", metavar="VARIABLE", help="a pydantic model or a type that the result must fit"
    ),
    *SHARED,
    body="required",
    example="%%oxy skill critique\nFind the weakest claim in the draft, and say how to mend it.",
)
def skill(cell: Cell) -> None:
    """Define a skill, which is a kind of step. The cell's body is its prompt.

    A step agent can use the skill if it lists the skill in --uses.
    """
    args = cell.args
    output = variable(cell.shell, args.output) if args.output else None
    define(Skill(args.name, cell.body.strip("\n"), output=output, **options(cell)))


@command(
    "team",
    flag("name", help="the team's name"),
    flag(
        "--manager",
        required=True,
        metavar="NAME",
        help="the step agent that divides the task into stages",
    ),
    flag(
        "--members",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="the components that do the work, of any kind",
    ),
    flag(
        "--max-messages",
        type=int,
        metavar="N",
        help="the most messages that its agents may send (default: 200)",
    ),
    flag(
        "--max-retries", type=int, metavar="N", help="how often a stage may be retried (default: 2)"
    ),
    flag(
        "--max-agents",
        type=int,
        metavar="N",
        help="the most agents that the manager may create (default: 5)",
    ),
    *SHARED,
    body="optional",
    example="%%oxy team desk --manager editor --members writer checker\nCheck every draft.",
)
def team(cell: Cell) -> None:
    """Define a team. The cell's body is added to its manager's prompt."""
    args, prompt = cell.args, cell.body.strip("\n")
    settings = given(cell, "max_messages", "max_retries", "max_agents") | options(cell)
    define(Team(args.name, args.manager, names(args.members), prompt=prompt, **settings))
