"""One MAS as a component of another."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Unpack

from oxynb.base.errors import InvalidValue
from oxynb.runtime.call_scopes import scopes_of
from oxynb.runtime.context import Context, frame_of
from oxynb.runtime.definitions import System
from oxynb.runtime.mas import MAS
from oxynb.runtime.namespace import Namespace
from oxynb.runtime.oxy import Options, Oxy


class Mount(Oxy):
    """Another MAS as one component, which calls `entry` in that system.

    The mounted system is used as it is defined now, and its calls appear in this run's graph. It
    keeps its own names, aspects and application scope, and cannot reach the outer system's.
    """

    system: System

    def __init__(self, name: str, mas: MAS, entry: str, **options: Unpack[Options]) -> None:
        if not isinstance(mas, MAS):
            raise InvalidValue(f"Mount {name!r} takes a MAS, not a {type(mas).__name__}.")
        definitions = mas.definitions()
        definitions.check(entry)
        self._entry = definitions[entry]
        options.setdefault("description", self._entry.description)
        super().__init__(name, **options)
        self.system = System(definitions, mas.aspects, mas.shared.app)

    async def execute(self, ctx: Context, input: Any) -> Any:
        frame, system = frame_of(ctx), self.system
        outer = frame.namespace
        scopes_of(frame)  # its own are the outer system's
        # From here down, the mounted system's names hold, and its aspects apply too.
        aspects = (*outer.outer, *outer.inner, *system.aspects)
        frame.namespace = Namespace(system.definitions, aspects, f"{outer.path}/{self.name}")
        try:
            callee = await frame.execution.call(frame, self._entry.name, input, permitted=True)
            return callee.result()
        finally:
            frame.namespace = outer

    @property
    def parameters(self) -> Mapping[str, Any]:
        return self._entry.parameters

    def from_arguments(self, arguments: Mapping[str, Any]) -> Any:
        return self._entry.from_arguments(arguments)

    def to_arguments(self, input: Any) -> Any:
        return self._entry.to_arguments(input)

    def revive_output(self, kept: Any) -> Any:
        return self._entry.revive_output(kept)

    def details(self) -> dict[str, str]:
        return {"entry": self._entry.name, "holds": ", ".join(self.system.definitions)}
