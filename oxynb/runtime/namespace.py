"""Which names a call can reach in one run, with what has been added during it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from oxynb.base.errors import Denied, InvalidValue, did_you_mean
from oxynb.runtime.definitions import Definitions
from oxynb.runtime.oxy import Aspect, Oxy


class Offer(NamedTuple):
    """What a component's model is told of: its `uses`, but not the model itself."""

    names: Mapping[str, None]
    tools: tuple[Mapping[str, Any], ...]


class Namespace:
    """A run has one, and one more for each mounted system that it enters."""

    def __init__(self, definitions: Definitions, aspects: Sequence[Aspect], path: str = "") -> None:
        self.definitions, self.path = definitions, path
        self.outer = at_stage(aspects, after_cache=False) if aspects else ()
        self.inner = at_stage(aspects, after_cache=True) if aspects else ()
        self.version = 0  # rises whenever a permission is added
        self._adders: dict[str, Oxy] = {}  # who may define a name again, as under a Map
        self._grants: dict[str, dict[str, None]] = {}
        self._offers: dict[Oxy, Offer] = {}

    def may_call(self, caller: Oxy, name: str) -> bool:
        return name in self.definitions.permitted(caller) or name in self._granted(caller)

    def offer(self, caller: Oxy) -> Offer:
        if (offer := self._offers.get(caller)) is None:
            names = self.offered_to(caller)
            tools = tuple(self.definitions[name].as_tool for name in names)
            offer = self._offers[caller] = Offer(names, tools)
        return offer

    def offered_to(self, caller: Oxy) -> Mapping[str, None]:
        return self.definitions.expand(caller.uses) | self._granted(caller)

    def _granted(self, caller: Oxy) -> dict[str, None]:
        return self._grants.get(caller.name) or {}

    def denial(self, caller: Oxy, name: str) -> Denied:
        offered = list(self.offered_to(caller))
        return Denied(
            f"{caller.name!r} may not call {name!r}, which is not in its uses."
            f"{did_you_mean(name, offered)} It may call: {', '.join(offered[:30]) or 'nothing'}."
        )

    def is_free(self, adder: Oxy, name: str) -> bool:
        return name not in self.definitions or self._adders.get(name) is adder

    def add(self, adder: Oxy, components: Iterable[Oxy]) -> None:
        new = Definitions(components)
        for oxy in new.values():
            if not self.is_free(adder, oxy.name):
                raise InvalidValue(f"{oxy.name!r} is defined already, and a run cannot replace it.")
            self._check_within(adder, (name for name in oxy.permitted if name not in new))
        self.definitions = Definitions([*self.definitions.values(), *new.values()])
        self._adders |= dict.fromkeys(new, adder)
        self._permit(adder.name, new)

    def grant(self, granter: Oxy, to: str, names: Iterable[str]) -> None:
        names = list(names)
        self._check_within(granter, names)
        self._permit(self.definitions[to].name, names)

    def _check_within(self, giver: Oxy, names: Iterable[str]) -> None:
        for name in self.definitions.expand(names):
            if not self.may_call(giver, name):
                raise Denied(f"{giver.name!r} may not call {name!r}, so it cannot let another.")

    def _permit(self, to: str, names: Iterable[str]) -> None:
        self._grants[to] = self._grants.get(to, {}) | self.definitions.expand(names)
        self.version += 1
        self._offers.clear()


def at_stage(aspects: Iterable[Aspect], *, after_cache: bool) -> tuple[Aspect, ...]:
    """Those that count only work really done, or those that wrap the whole call. Each once."""
    chosen = {
        id(aspect): aspect  # a user's aspect need not be hashable
        for aspect in aspects
        if bool(getattr(aspect, "after_cache", False)) is after_cache
    }
    return tuple(chosen.values())
