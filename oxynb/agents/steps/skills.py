"""The built-in skills, after those of Allen (arXiv 2508.11294)."""

from __future__ import annotations

from oxynb.agents.steps import managing, working
from oxynb.agents.steps.calls import PLAIN_STEPS
from oxynb.agents.steps.result import AUTOMATIC, Thought
from oxynb.agents.steps.skill import BuiltInSkill, Sight
from oxynb.runtime.debug.breakpoints import BUILT_IN_NAMES

_PLANS: tuple[Sight, ...] = ("history", "executors", "agents")
_STEPS = "A step's executor is one of your `skills` or `tools`, and its intention says what for."

_SKILLS = (
    BuiltInSkill(
        "planning",
        working.Plan,
        _PLANS,
        f"Plan the fewest steps that reach the goal. {_STEPS} A check of the work follows them.",
    ),
    BuiltInSkill(
        "reflection",
        working.Reflection,
        _PLANS,
        "Check the history against the goal. Give your verdict as `result`. If work is left that "
        f"you can do, give its `steps`. If not, give none. {_STEPS}",
    ),
    BuiltInSkill(
        "decision",
        working.Decision,
        _PLANS,
        f"Choose what to do next, once earlier results are in. Its `steps` come first. {_STEPS}",
    ),
    BuiltInSkill(
        "think",
        Thought,
        ("history",),
        "Reason or write, from the results so far. Do what the intention says, as `result`.",
    ),
    BuiltInSkill(
        "quick_think",
        Thought,
        (),
        "Reason or write, without earlier results. Do what the intention says, as `result`.",
    ),
    BuiltInSkill(
        "summary",
        working.Summary,
        ("history",),
        "Give the answer to the goal. Its reader sees only `result`, so make that complete. If the "
        "goal was not reached, set `achieved` to false, and say why.",
    ),
    BuiltInSkill(
        "instruction",
        working.Instruction,
        ("history",),
        "Prepare a call that serves the intention. If `tool` lists several tools, choose one. "
        "Otherwise write its `arguments`.",
    ),
    BuiltInSkill(
        "tool_decision",
        working.ToolDecision,
        ("latest",),
        "Judge the last result of the tool. If the intention needs another call, set `again`, "
        "and give that call's `intention`.",
    ),
    BuiltInSkill(
        "send_message",
        working.SendMessage,
        ("latest", "agents"),
        "Tell or ask other agents something. Set `needs_reply` for a question, and `wait` to do "
        "nothing until all have replied, or for `timeout` seconds at most. A message is dropped "
        "when its stage ends, unless it `outlasts_stage`.",
    ),
    BuiltInSkill(
        "process_message",
        working.ProcessMessage,
        ("latest", "executors"),
        "Read the message, whose text is the intention. Give as `result` your reply to a question, "
        f"or else what you take from it. If it calls for work first, give the `steps`. {_STEPS}",
    ),
    BuiltInSkill(
        "ask_info",
        working.AskInfo,
        (),
        "Look up the state of the tasks, stages, agents or tools. Say which, as `about`.",
    ),
    BuiltInSkill(
        "task_manager",
        managing.TaskManager,
        (*_PLANS, "stages"),
        "Manage the task, which is the goal. Its stages run in order, and the members of a stage "
        "work at once, each on a goal of its own, with the reports of earlier stages. Add any "
        "stages that are needed, then choose an action. next_stage finishes the current stage and "
        "starts the next. retry_stage runs it again, with `result` as advice. finish_task gives "
        "`result` as the task's answer, and fail_task as the reason that there is none. take_steps "
        f"does `steps` of your own first. {_STEPS}",
    ),
    BuiltInSkill(
        "agent_manager",
        managing.AgentManager,
        (*_PLANS, "stages"),
        "Create agents, or add members to a stage. A new agent may use only tools that you have. "
        "Stages are numbered from 1.",
    ),
)

BUILT_IN = {skill.name: skill for skill in _SKILLS}
BUILT_IN_NAMES.update(BUILT_IN, PLAIN_STEPS)

ESSENTIAL = ("planning", "summary", "instruction", "process_message")  # no agent is without them
FOR_GOALS = ("planning", "reflection", "summary")  # a task ends only by task_manager
FOR_TEAMS = ("send_message", "task_manager", "agent_manager")
UNPLANNED = (*AUTOMATIC, *FOR_GOALS, "task_manager")  # they come without being asked for
