"""The components of a MAS as they stood at one moment."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from oxynb.base.errors import NotFound, did_you_mean
from oxynb.runtime.debug.breakpoints import Breakpoint
from oxynb.runtime.oxy import Aspect, Oxy
from oxynb.runtime.scopes import Store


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
            if oxy is not None and oxy.kind == "toolset":
                expanded |= {member.name: None for member in oxy.members}
            else:
                expanded[name] = None
        return expanded

    def permitted(self, oxy: Oxy) -> Mapping[str, None]:
        if (names := self._permitted.get(oxy)) is None:
            names = self._permitted[oxy] = self.expand(oxy.permitted)
        return names

    def check(self, name: str) -> None:
        """Make sure that all which this component may come to call is defined."""
        if name in self._checked:
            return
        reached, waiting = {name}, [self[name]]
        while waiting:
            oxy = waiting.pop()
            for used in oxy.permitted:
                if used in reached or used in self._checked:
                    continue
                if (found := self.get(used)) is None:
                    who = f"{oxy.kind.capitalize()} {oxy.name!r}"
                    raise NotFound(f"{who} uses {used!r}, which is not defined.{self._help(used)}")
                reached.add(used)
                waiting.append(found)
        self._checked |= reached

    def may_call_any_name(self, name: str) -> bool:
        """Whether a run of this component may make calls whose names nothing defines."""
        reached, waiting = {name}, [self[name]] if name in self else []
        while waiting:
            oxy = waiting.pop()
            inner = oxy.system.definitions.values() if oxy.system else ()
            if any(each.calls_any_name for each in (oxy, *inner)):
                return True
            new = {used for used in oxy.permitted if used in self and used not in reached}
            reached |= new
            waiting += (self[used] for used in new)
        return False

    def breakpoints(self, name: str, specs: Iterable[str | Breakpoint]) -> tuple[Breakpoint, ...]:
        """Read and checked for a run of this component."""
        return Breakpoint.read_all(specs, self.every_name, self.may_call_any_name(name))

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
        mounted = (system.definitions.values() for system in self.mounts.values())
        return itertools.chain(self.values(), *mounted)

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
