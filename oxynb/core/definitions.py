"""The components of a MAS as they stood at one moment."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from oxynb.core.errors import NotFound, did_you_mean
from oxynb.core.oxy import Aspect, Oxy
from oxynb.core.scopes import Store


class Definitions(dict[str, Oxy]):
    """Shared, unchanged, by all the runs that start before the next definition."""

    def __init__(self, components: Iterable[Oxy]) -> None:
        for oxy in components:
            self[oxy.name] = oxy
            for member in oxy.members:
                self[member.name] = member
        self.revisions: Mapping[Any, str] = {}  # the texts in it that are not as they were defined
        self._checked: set[str] = set()
        self._permitted: dict[Oxy, Mapping[str, None]] = {}

    def __missing__(self, name: str) -> Oxy:
        raise NotFound(f"{name!r} is not defined.{self._help(name)}")

    def expand(self, names: Iterable[str]) -> dict[str, None]:
        """The names, with each set's replaced by those of its members."""
        expanded: dict[str, None] = {}
        for name in names:
            oxy = self.get(name)
            is_set = oxy is not None and oxy.kind == "toolset"
            expanded |= {m.name: None for m in oxy.members} if oxy and is_set else {name: None}
        return expanded

    def permitted(self, oxy: Oxy) -> Mapping[str, None]:
        if oxy not in self._permitted:
            self._permitted[oxy] = self.expand(oxy.permitted)
        return self._permitted[oxy]

    def check(self, name: str) -> None:
        """Make sure that all which this component may come to call is defined."""
        if name in self._checked:
            return
        reached, waiting = {name}, [self[name]]
        while waiting:
            oxy = waiting.pop()
            for used in oxy.permitted:
                if used not in self:
                    who = f"{oxy.kind.capitalize()} {oxy.name!r}"
                    raise NotFound(f"{who} uses {used!r}, which is not defined.{self._help(used)}")
                if used not in reached and used not in self._checked:
                    reached.add(used)
                    waiting.append(self[used])
        self._checked |= reached

    def _help(self, name: str) -> str:
        return f"{did_you_mean(name, self)} %oxy ls lists the components."

    @cached_property
    def mounts(self) -> dict[str, System]:
        """The systems mounted in this one, at any depth, by path."""
        found = {}
        for oxy in self.values():
            if oxy.system is not None:
                found[f"/{oxy.name}"] = oxy.system
                found |= {f"/{oxy.name}{k}": v for k, v in oxy.system.definitions.mounts.items()}
        return found

    def _everywhere(self) -> Iterator[Oxy]:
        yield from self.values()
        for system in self.mounts.values():
            yield from system.definitions.values()

    @cached_property
    def every_name(self) -> frozenset[str]:
        return frozenset(oxy.name for oxy in self._everywhere())

    @cached_property
    def every_aspect(self) -> tuple[Aspect, ...]:
        own = [aspect for oxy in self._everywhere() for aspect in oxy.aspects]
        return (*own, *(aspect for system in self.mounts.values() for aspect in system.aspects))


class System:
    """What a mounted MAS brings with it."""

    def __init__(self, definitions: Definitions, aspects: Iterable[Aspect], app: Store) -> None:
        self.definitions, self.aspects, self.app = definitions, tuple(aspects), app
