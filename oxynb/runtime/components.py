"""The named components of a MAS."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from oxynb.base import registry
from oxynb.base.errors import InvalidValue
from oxynb.runtime.definitions import Definitions
from oxynb.runtime.oxy import Oxy

DEFAULT_MODEL = "default"


class Components:
    """The half of a MAS that defines things."""

    def __init__(self) -> None:
        self.added: dict[str, Oxy] = {}  # a set, and not its members
        self._sets: dict[str, Oxy] = {}
        self._frozen: Definitions | None = None
        self._default_model: Oxy | None = None

    def add(self, *components: Oxy) -> None:
        """Add `components`. Each replaces any component of the same name, for later runs."""
        named: dict[str, Oxy] = {}
        for oxy in components:
            if not isinstance(oxy, Oxy):
                hint = " Wrap a function as Tool(function)." if callable(oxy) else ""
                raise InvalidValue(f"A MAS holds components, and {oxy!r} is not one.{hint}")
            if named.setdefault(oxy.name, oxy) is not oxy:
                raise InvalidValue(f"Two components are called {oxy.name!r}. Rename one.")
        self._check_members(named)
        replaced = [self.added[name] for name in named if name in self.added]
        self.added.update(named)
        self._frozen = None
        for old in replaced:
            if old is not named[old.name]:
                self._replaced(old, named[old.name])

    def _replaced(self, old: Oxy, new: Oxy) -> None:
        old.close()

    @contextlib.contextmanager
    def standing_in(self, oxy: Oxy) -> Iterator[None]:
        """For the runs that start meanwhile. What it replaces stays open, and comes back."""
        own = self.added
        self.added, self._frozen = {**own, oxy.name: oxy}, None
        try:
            yield
        finally:
            self.added, self._frozen = own, None

    def _check_members(self, new: dict[str, Oxy]) -> None:
        """A member of a set never replaces a component, nor is it replaced: permissions differ."""
        kept = [oxy for name, oxy in self._sets.items() if name not in new]
        sets = [*kept, *(oxy for oxy in new.values() if oxy.members)]
        owners: dict[str, str] = {}
        for group in sets:
            for name in (member.name for member in group.members):
                if name in new or name in self.added or name in owners:
                    other = f"so has {owners[name]!r}" if name in owners else "that name is taken"
                    raise InvalidValue(
                        f"The set {group.name!r} has a tool {name!r}, and {other}. "
                        "Rename or remove one."
                    )
                owners[name] = group.name
        self._sets = {group.name: group for group in sets}

    def remove(self, name: str) -> None:
        """Close the component with this name, and leave it out of the runs that start later."""
        oxy = self.added.get(name) or self.defined()[name]
        if name not in self.added and name != DEFAULT_MODEL:
            owner = next(each.name for each in self if oxy in each.members)
            raise InvalidValue(f"{name!r} belongs to the set {owner!r}. Remove that instead.")
        self.added.pop(name, None)
        self._sets = {each: group for each, group in self._sets.items() if each != name}
        self._frozen = None
        oxy.close()

    def close(self) -> None:
        """Release the resources that the components hold, such as MCP servers."""
        for oxy in self:
            oxy.close()

    def __getitem__(self, name: str) -> Oxy:
        return self.definitions()[name]

    def __contains__(self, name: object) -> bool:
        return name in self.definitions()

    def __iter__(self) -> Iterator[Oxy]:
        """The components as they were added: a set, and not its members."""
        definitions = self.definitions()
        return (definitions[name] for name in {DEFAULT_MODEL: None, **self.added})

    def definitions(self) -> Definitions:
        """The components as they run."""
        return self.defined()

    def defined(self) -> Definitions:
        """The components as they were added, with no promoted text."""
        if self._frozen is None:
            components = self.added
            if DEFAULT_MODEL not in components:
                self._default_model = self._default_model or registry.find("default model")()
                components = {DEFAULT_MODEL: self._default_model, **components}
            self._frozen = Definitions(components.values())
        return self._frozen
