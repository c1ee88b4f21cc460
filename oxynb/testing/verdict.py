"""Conditions applied to a run: quietly for an exercise, and loudly for a test."""

from __future__ import annotations

import html
from collections.abc import Callable
from dataclasses import dataclass, replace

from oxynb.bank.bank import Bank
from oxynb.bank.lessons import Exercise, exercise_named
from oxynb.base import registry
from oxynb.base.errors import Failure, InvalidValue, OxyError, warn_user
from oxynb.llms.practice.model import PracticeLLM
from oxynb.records.node import Status
from oxynb.runtime.components import DEFAULT_MODEL
from oxynb.runtime.run import Run
from oxynb.store.attempts import record_attempt
from oxynb.testing.conditions import Condition, check_status

Finding = tuple[str, str | None]  # a claim, and its fault if it has one


@dataclass(frozen=True, repr=False)
class Verdict:
    """True if every condition holds. Display it to see which do."""

    findings: tuple[Finding, ...]
    hint: str
    practice: bool
    remark: str = ""  # on the part that a real model played

    def __bool__(self) -> bool:
        return all(fault is None for _, fault in self.findings)

    def _heading(self) -> str:
        return ("Passed" if self else "Not yet") + " (with the practice model)" * self.practice

    def lines(self) -> list[str]:
        """One for each finding, then the remark and the hint."""
        return [*map(_line, self.findings), *self._ending()]

    def _ending(self) -> list[str]:
        hint = f"Hint: {self.hint}" if self.hint and not self else ""
        return [line for line in (self.remark, hint) if line]

    def __repr__(self) -> str:
        return "\n  ".join([self._heading(), *self.lines()])

    def _repr_html_(self) -> str:
        """What was wanted stands apart from what happened, which is below it."""
        rows = [f"<b>{self._heading()}</b>"]
        for claim, fault in self.findings:
            rows.append(html.escape(f"{'✓' if fault is None else '✗'} {claim}"))
            if fault:
                rows.append(f'<span style="opacity:.75">&emsp;{html.escape(fault)}</span>')
        rows += map(html.escape, self._ending())
        style = (
            f"border-left:4px solid {'#2e9e4f' if self else '#e08a00'};"
            "padding:2px 12px;line-height:1.6;white-space:pre-wrap"
        )
        body = "<br>".join(rows)
        return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{body}</div>'


def check(
    run: Run | Callable[[], Run] | None,
    *conditions: Condition,
    hint: str = "",
    status: Status | None = "done",
    control: bool = False,
    exercise: str | None = None,
) -> Verdict:
    """Check a learner's exercise and show the result. A wrong or missing answer never raises.

    The run must meet all the `conditions`, and have this `status` unless that is None. If it does
    not, `hint` is shown. `run` may be a function that returns the run, so that an undefined name is
    reported as a finding too.

    With `control`, a check that fails on a real model calls that function again, with the practice
    model as the default. If the second run passes, the check passes and blames the model.

    With a name in `exercise`, the result is saved in the notebook's bank, for `Bank.progress`.
    """
    check_status(status)
    for condition in conditions:
        if not isinstance(condition, Condition):
            raise InvalidValue(f"{condition!r} is not a condition, such as called('add').")
    if exercise is not None and not (isinstance(exercise, str) and exercise.strip()):
        raise InvalidValue(f"exercise= takes a name, such as 'Refunds', not {exercise!r}.")
    verdict = _judge(run, conditions, hint, status, control)
    if exercise is not None:
        _save(exercise_named(exercise), bool(verdict))
    return verdict


def _save(exercise: Exercise, passed: bool) -> None:
    """Not in the run's own bank: there may be no run, or one from a system that has no bank."""
    try:
        if isinstance(bank := registry.find("notebook system")().bank, Bank):
            record_attempt(bank.database, exercise.lesson, exercise.name, passed)
    except OxyError as error:
        warn_user(f"The result of exercise {exercise} was not saved. {error}")


def _judge(
    run: Run | Callable[[], Run] | None,
    conditions: tuple[Condition, ...],
    hint: str,
    status: Status | None,
    control: bool,
) -> Verdict:
    try:
        given = run() if callable(run) else run
    except Exception as error:
        return Verdict((("there is a run", _explain(error)),), hint, False)
    if not isinstance(given, Run):
        fault = "" if given is None or given is ... else f"This is a {type(given).__name__}."
        return Verdict((("there is a run", fault),), hint, False)
    findings = [(condition.claim, _fault(condition, given)) for condition in conditions]
    if status not in (None, given.status):
        findings.insert(0, (f"the run is {status}", f"It is {given.status}. {given.error or ''}"))
    verdict = Verdict(tuple(findings), hint, given.practice)
    model = next((n.model for n in given.nodes if n.name == DEFAULT_MODEL and n.model), None)
    if verdict or model is None:
        return verdict
    if control and callable(run) and given.mas is not None:
        with given.mas.standing_in(PracticeLLM()):
            second = _judge(run, conditions, hint, status, control=False)
        if second:
            faults = " ".join(_line(each) for each in findings if each[1] is not None)
            remark = f"Your solution is right. It was the model, {model}, that went wrong: {faults}"
            return replace(second, remark=remark)
        return replace(verdict, remark="It fails with the practice model too.")
    return replace(verdict, remark=f"This ran on {model}, which may go wrong on a right solution.")


def expect(run: Run, *conditions: Condition, status: Status | None = "done") -> None:
    """`check`, for a test: raises AssertionError unless `run` meets `conditions` and `status`."""
    __tracebackhide__ = True
    verdict = check(run, *conditions, status=status)
    if not verdict:
        raise AssertionError("\n  ".join(["The run is not as expected:", *verdict.lines()]))


def _line(finding: Finding) -> str:
    claim, fault = finding
    return f"✓ {claim}" if fault is None else f"✗ {claim}. {fault}".rstrip()


def _fault(condition: Condition, run: Run) -> str | None:
    try:
        return condition.fault(run)
    except Exception as error:  # a predicate may meet a value that it did not foresee
        return _explain(error)


def _explain(error: Exception) -> str:
    failure = Failure.of(error, "")
    return failure.message if isinstance(error, OxyError) else str(failure)
