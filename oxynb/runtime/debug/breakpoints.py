"""Where a run should stop."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal, cast

from oxynb.base.errors import InvalidValue, NotFound, did_you_mean
from oxynb.records.node import Node

KINDS = ("agent", "llm", "tool", "flow", "step")
When = Literal["before", "after", "error"]
_WHEN = ("before", "after", "error")
_CONDITION = re.compile(r"\s+if\s+")
_QUOTED = re.compile(r"([\"'])(.+)\1", re.DOTALL)

# The names of calls that no MAS defines. The package that makes those calls fills this in.
BUILT_IN_NAMES: set[str] = set()


@dataclass(frozen=True)
class Breakpoint:
    """Stop at calls to `target`: a name, a kind such as "@tool", or "*" for all.

    `condition` is a function of the node, or a Python expression that can use a tool's arguments,
    `input`, `output`, `error`, `name`, and the scopes `app`, `session`, `request` and `node`.
    """

    target: str
    when: When = "before"
    condition: str | Callable[[Node], object] | None = None

    def __post_init__(self) -> None:
        if self.when not in _WHEN:
            raise InvalidValue(
                f"A breakpoint stops before, after or on error, not {self.when!r}."
                + did_you_mean(self.when, _WHEN)
            )
        if isinstance(self.condition, str):
            try:
                compile(self.condition, "<condition>", "eval")
            except (SyntaxError, ValueError):
                raise InvalidValue(
                    f"The condition {self.condition!r} is not a Python expression."
                ) from None

    @classmethod
    def read(
        cls, spec: str | Breakpoint, names: Collection[str], any_name: bool = False
    ) -> Breakpoint:
        """From `TARGET[:WHEN][ if CONDITION]`. Its target is among `names`, or is `any_name`."""
        if isinstance(spec, Breakpoint):
            point = spec
        elif not isinstance(spec, str):
            raise InvalidValue(f"A breakpoint is text such as 'add:after', not {spec!r}.")
        elif spec in names:
            point = cls(spec)
        elif quoted := _QUOTED.fullmatch(spec.strip()):  # as it is typed after --break
            return cls.read(quoted[2], names, any_name)
        else:
            place, *condition = _CONDITION.split(spec.strip(), maxsplit=1)
            target, colon, when = place.rpartition(":")
            # A model's own name may have a colon, as llama3:8b has.
            if not colon or place in names or (any_name and when not in _WHEN):
                target, when = place, "before"
            point = cls(target or "*", cast(When, when), *condition)
        if point.target == "if" and "if" not in names:
            raise InvalidValue('Put a breakpoint with a condition in quotes: "NAME if CONDITION".')
        if not any_name or point.target.startswith("@"):
            check_target(point.target, names, "to put a breakpoint on")
        return point

    @classmethod
    def read_all(
        cls, specs: Iterable[str | Breakpoint], names: Collection[str], any_name: bool = False
    ) -> tuple[Breakpoint, ...]:
        listed = [specs] if isinstance(specs, (str, Breakpoint)) else specs
        return tuple(dict.fromkeys(cls.read(spec, names, any_name) for spec in listed))

    def covers(self, node: Node) -> bool:
        return self.target in (node.name, "*") or self.target == f"@{node.kind}"

    def holds(self, node: Node, variables: Callable[[], Mapping[str, Any]]) -> bool:
        if self.condition is None:
            return True
        if isinstance(self.condition, str):
            return bool(eval(self.condition, dict(variables())))
        return bool(self.condition(node))

    def __str__(self) -> str:
        text = self.target if self.when == "before" else f"{self.target}:{self.when}"
        if self.condition is None:
            return text
        return f"{text} if {getattr(self.condition, '__name__', self.condition)}"


def unmatched(points: Iterable[Breakpoint], nodes: Collection[Node]) -> Iterator[str]:
    """Of those that could not be checked beforehand, each that no call came under."""
    for point in points:
        if not any(map(point.covers, nodes)):
            names = dict.fromkeys(node.name for node in nodes)
            yield (
                f"The breakpoint {point} matched no call.{did_you_mean(point.target, names)} "
                f"The calls were to {', '.join(list(names)[:20])}."
            )


def check_target(target: str, names: Collection[str], purpose: str) -> None:
    groups = ["*", *(f"@{kind}" for kind in KINDS)]
    if target not in names and target not in groups and target not in BUILT_IN_NAMES:
        raise NotFound(
            f"There is no {target!r} {purpose}.{did_you_mean(target, [*names, *groups])}"
        )
