"""What can be asked of a trace."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, get_args

from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, did_you_mean
from oxynb.records.messages import Reply
from oxynb.records.node import Node, Status
from oxynb.records.snapshots import snapshot
from oxynb.records.values import as_text, excerpt, plain, to_json
from oxynb.runtime.debug.debugger import UNSET
from oxynb.runtime.run import Run

MOST_SHOWN = 5


class Condition(NamedTuple):
    claim: str
    fault: Callable[[Run], str | None]  # what happened instead; None if the claim holds


def called(
    name: str,
    *,
    input: Any = UNSET,
    output: Any = UNSET,
    by: str | None = None,
    times: int | None = None,
    status: Status | None = None,
) -> Condition:
    """The component `name` was called: at least once, or exactly `times` times, which may be 0.

    `input` and `output` are values or predicates. A dict for `input` may leave arguments out.
    `by` names the caller. A denied call never ran, so it counts only with `status="denied"`.
    """
    if times is not None:
        whole_number(times, 0, "times")
    check_status(status)

    def fits(node: Node, run: Run) -> bool:
        return (
            (node.status == status if status else node.status != "denied")
            and by in (None, caller_of(node, run))
            and _matches(node.input, input, in_part=True)
            and (output is UNSET or (node.status == "done" and _matches(node.output, output)))
        )

    def fault(run: Run) -> str | None:
        named = [node for node in run.nodes if node.name == name]
        count = sum(fits(node, run) for node in named)
        known = run.mas.definitions() if run.mas and not named else None
        if known and name not in known.every_name and not known.may_call_any_name(run.name):
            return f"{name!r} is not defined.{did_you_mean(name, known.every_name)}"
        if count == times or (times is None and count):
            return None
        seen = "; ".join(_describe(node, run) for node in named[:MOST_SHOWN])
        return f"Its calls: {seen}{'; …' * (len(named) > MOST_SHOWN)}" if named else _order(run)

    how_often = {None: "called", 0: "never called", 1: "called once"}.get(
        times, f"called {times} times"
    )
    details = [
        f"by {by}" * (by is not None),
        "" if input is UNSET else f"with {_shown(input)}",
        "" if output is UNSET else f"giving {_shown(output)}",
        f"ending {status}" * (status is not None),
    ]
    return Condition(" ".join(filter(None, [f"{name} is {how_often}", *details])), fault)


def in_order(*names: str) -> Condition:
    """Calls to these `names` began in this order. Others may come between them."""
    if len(names) < 2 or not all(isinstance(name, str) for name in names):
        raise InvalidValue("in_order takes two names or more, as in in_order('search', 'write').")

    def fault(run: Run) -> str | None:
        rest = (node.name for node in run.nodes if node.status != "denied")
        return None if all(name in rest for name in names) else _order(run)

    return Condition(f"the order is {' → '.join(names)}", fault)


def within(
    *, calls: int | None = None, turns: int | None = None, tokens: int | None = None
) -> Condition:
    """The run used at most this many `calls`, `turns` (model calls) and `tokens`.

    Reused calls do not count.
    """
    given = {"calls": calls, "turns": turns, "tokens": tokens}
    limits = {unit: whole_number(n, 0, unit) for unit, n in given.items() if n is not None}
    if not limits:
        raise InvalidValue("within needs a limit: calls=, turns= or tokens=.")

    def fault(run: Run) -> str | None:
        live = [node for node in run.nodes if not (node.reused or node.cached)]
        asked = [node for node in live if node.kind == "llm"]
        if "tokens" in limits and asked and not run.usage:
            return "Its model reports no token counts."
        spent = {"calls": len(live), "turns": len(asked), "tokens": run.usage.total_tokens}
        over = [f"{spent[unit]:,} {unit}" for unit, most in limits.items() if spent[unit] > most]
        return f"It took {' and '.join(over)}." if over else None

    allowed = " and ".join(f"{most:,} {unit}" for unit, most in limits.items())
    return Condition(f"it takes at most {allowed}", fault)


def answered(output: Any = UNSET, *, containing: str | None = None) -> Condition:
    """The answer equals `output`, or has the text `containing`. `output` may be a predicate."""
    if (output is UNSET) == (not containing):
        raise InvalidValue("answered takes a value or a predicate, or else containing=TEXT.")

    def fault(run: Run) -> str | None:
        if run.status != "done":
            return "There is no answer."
        kept = run.nodes[0].output
        holds = containing in as_text(kept) if containing else _matches(kept, output)
        return None if holds else f"It is {_shown(kept)}."

    wanted = f"contains {_shown(containing)}" if containing else f"is {_shown(output)}"
    return Condition(f"the answer {wanted}", fault)


def that(claim: str, holds: Callable[[Run], object]) -> Condition:
    """Any other `claim`, in your own words. It is met if `holds(run)` is true."""
    return Condition(claim, lambda run: None if holds(run) else "")


def check_status(status: str | None) -> None:
    if status is not None and status not in get_args(Status):
        raise InvalidValue(f"A status is one of {', '.join(get_args(Status))}, not {status!r}.")


def caller_of(node: Node, run: Run) -> str:
    return "" if node.parent_number is None else run.nodes[node.parent_number].name


def as_data(kept: Any) -> Any:
    """A recorded value as conditions compare it, the same whether the run is live or stored."""
    return str(kept) if isinstance(kept, Reply) and not kept.tool_calls else plain(kept)


def _matches(kept: Any, wanted: Any, *, in_part: bool = False) -> bool:
    if wanted is UNSET:
        return True
    actual = as_data(kept)
    if callable(wanted):
        return bool(wanted(actual))
    expected = as_data(snapshot(wanted))
    if in_part and isinstance(expected, Mapping) and isinstance(actual, Mapping):
        return expected.items() <= actual.items()
    return bool(actual == expected)


def _shown(value: Any) -> str:
    return (
        "a value that passes the test"
        if callable(value)
        else excerpt(to_json(as_data(snapshot(value))), 120)
    )


def _describe(node: Node, run: Run) -> str:
    ending = (
        _shown(node.output) if node.status == "done" else excerpt(node.error or node.status, 200)
    )
    caller = caller_of(node, run)
    return f"{_shown(node.input)}{f' from {caller}' * bool(caller)} → {ending}"


def _order(run: Run) -> str:
    names = [node.name + " (denied)" * (node.status == "denied") for node in run.nodes[:200]]
    return f"The calls were: {excerpt(', '.join(names), 200)}."
