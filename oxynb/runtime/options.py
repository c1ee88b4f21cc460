"""All that can be chosen for one run."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from oxynb.base.errors import InvalidValue, did_you_mean
from oxynb.records.node import Node

if TYPE_CHECKING:
    from oxynb.runtime.debug.breakpoints import Breakpoint
    from oxynb.runtime.events import Subscriber
    from oxynb.runtime.oxy import Aspect
    from oxynb.runtime.scopes import ScopeValues
    from oxynb.runtime.storage import Cache

# Gives True to approve, False or a reason to reject, or a dict of arguments to run with instead.
Approver = Callable[[Node], Any]


@dataclasses.dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The settings of one run or fork. Pass it as `options=`, or pass its fields as keywords.

    Runs with the same `session` share a conversation and the session scope. `history` is a list of
    chat messages that replaces that conversation. `scopes` sets values in the scopes before the
    run, as in `{"request": {"user": "ada"}}`. With `isolated`, the run works on copies of the
    scopes, so it changes nothing for later runs. A fork takes no `session`, `history` or `scopes`,
    because it inherits them from the original run.

    `breakpoints` say where the run pauses. `attended` says whether a person can be asked. By
    default it is true for `start` and `fork`, and false for `run`, `arun` and `afork`.

    `approver`, `cache`, `aspects` and `subscribers` each override the system's own. For example,
    `cache=False` bypasses the cache. With `store=False`, the run is not stored in the bank.
    """

    session: str | None = None
    history: Sequence[Mapping[str, Any]] | None = None
    scopes: ScopeValues | None = None
    isolated: bool = False
    breakpoints: Iterable[str | Breakpoint] = ()
    attended: bool | None = None
    approver: Approver | None = None
    cache: Cache | bool | None = None
    aspects: Iterable[Aspect] | None = None
    subscribers: Iterable[Subscriber] | None = None
    store: bool = True

    def __post_init__(self) -> None:
        if not (self.approver is None or callable(self.approver)):
            raise InvalidValue("approver= takes a function, such as lambda node: False.")
        for name in ("breakpoints", "aspects", "subscribers"):
            given = getattr(self, name)
            if given is not None:  # as a tuple, so that a generator serves more than one run
                is_one = isinstance(given, str) or not isinstance(given, Iterable)
                object.__setattr__(self, name, (given,) if is_one else tuple(given))


DEFAULTS = RunOptions()
NOT_FOR_FORKS = ("session", "history", "scopes")


def combined(options: RunOptions | None, **keywords: Any) -> RunOptions:
    """The options, with each keyword that is not None in the place of its field."""
    if options is not None and not isinstance(options, RunOptions):
        raise InvalidValue(f"options= takes a RunOptions, not {type(options).__name__}.")
    defaults = vars(DEFAULTS)
    for name in keywords.keys() - defaults.keys():
        raise InvalidValue(f"A run takes no {name}=.{did_you_mean(name, defaults)}")
    given = {name: value for name, value in keywords.items() if value is not None}
    return dataclasses.replace(options or DEFAULTS, **given) if given else options or DEFAULTS
