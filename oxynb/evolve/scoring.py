"""What a scorer is given, what it gives, and how any function becomes one."""

from __future__ import annotations

import inspect
import numbers
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from oxynb.base import threads
from oxynb.base.errors import InvalidValue
from oxynb.datasets.dataset import Item
from oxynb.evolve.behaviour import behaviour_of
from oxynb.records.node import Node
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run


@dataclass(frozen=True)
class Case:
    """One call that ended well, and what was expected of it."""

    output: Any
    item: Item
    node: Node
    run: Run
    mas: MAS


class Score(NamedTuple):
    value: float
    reason: str = ""
    run: Run | None = None  # what it cost to find out


@dataclass(frozen=True)
class Scorer:
    name: str
    score: Callable[[Case], Awaitable[Score]] = field(repr=False)
    identity: Any = field(default=None, repr=False)  # differs where its scores might
    needs_expected: bool = True
    uses: tuple[str, ...] = ()  # the components that it calls


def checked(result: Any) -> Score:
    value, reason = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
    value = value.item() if hasattr(value, "item") else value  # as NumPy's are
    if not (isinstance(value, numbers.Real) and 0 <= float(value) <= 1):
        raise InvalidValue(
            f"A scorer gives a bool or a number from 0 to 1, or that and a reason, not {result!r}."
        )
    return Score(float(value), str(reason))


def from_function(function: Callable[..., Any]) -> Scorer:
    """Its parameters are filled by name. Any others are the output, then what was expected."""
    named: dict[str, Callable[[Case], Any]] = {
        "output": lambda case: case.output,
        "expected": lambda case: case.item.expected,
        "input": lambda case: case.item.input,
        **{name: (lambda case, name=name: getattr(case, name)) for name in ("item", "run", "node")},
    }
    parameters = inspect.signature(function).parameters.values()
    wanted = [
        p
        for p in parameters
        if p.name in named or (p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD)
    ]
    spare = [name for name in ("output", "expected") if name not in (p.name for p in wanted)]
    if sum(p.name not in named for p in wanted) > len(spare):
        raise InvalidValue(f"A scorer's parameters are among {', '.join(named)}.")
    roles = {p: p.name if p.name in named else spare.pop(0) for p in wanted}

    async def score(case: Case) -> Score:
        args = [named[role](case) for p, role in roles.items() if p.kind is p.POSITIONAL_ONLY]
        keywords = {
            p.name: named[r](case) for p, r in roles.items() if p.kind is not p.POSITIONAL_ONLY
        }
        result = await threads.in_thread(lambda: function(*args, **keywords))
        return checked(await result if inspect.isawaitable(result) else result)

    name = getattr(function, "__name__", type(function).__name__).strip("<>")
    return Scorer(name, score, behaviour_of(function), "expected" in roles.values())
