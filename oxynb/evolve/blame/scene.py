"""The run that failed, its suspects, and which of its components may run again."""

from __future__ import annotations

import functools
from collections.abc import Collection
from typing import Any

from oxynb.agents.remote import RemoteAgent
from oxynb.agents.steps.human import HumanAgent
from oxynb.evolve.blame.calls import InputKeys, result_key, suspects_of
from oxynb.llms.others import HumanLLM
from oxynb.records.node import Node
from oxynb.records.trace import Trace
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.run import Run


def is_a_person(oxy: Oxy) -> bool:
    return isinstance(oxy, (HumanAgent, HumanLLM))


def has_effects(oxy: Oxy) -> bool:
    is_guarded = oxy.kind == "tool" and (oxy.confirm or not oxy.repeatable)
    return is_guarded or is_a_person(oxy) or isinstance(oxy, RemoteAgent)


class Scene:
    """The run that failed, and what its trials may do."""

    def __init__(self, mas: MAS, run: Run, allow: Collection[str], against: Run | None) -> None:
        self.mas, self.run, self.allow = mas, run, allow
        self.trace, self.input_key = Trace(run), InputKeys()
        self.result_key = functools.cache(result_key)  # only for calls that have ended
        self.records = [self.trace, *([Trace(against)] if against else [])]
        self.allowed_calls: list[Node] = []  # that have really been made, in its trials
        self.suspects = {node.number: node for node in suspects_of(self.trace, self._may_enter)}

    def _may_enter(self, tool: str) -> bool:
        definitions = self.mas.definitions()
        foreign = getattr(definitions[self.run.name], "repeatable_tools", ())
        is_harmless = tool in definitions and not has_effects(definitions[tool])
        return is_harmless or tool in (*self.allow, *foreign)

    def approve(self, node: Node) -> Any:
        """No person is asked. A tool that has not been allowed meets the guard next."""
        if node.name in self.allow:
            return self.mas.approver(node) if self.mas.approver else True
        namesakes = [each.status for each in self.trace.nodes if each.name == node.name]
        was_approved = bool(namesakes) and "denied" not in namesakes
        return node.kind == "tool" or was_approved or "nobody approved it in the first run"

    def guarded(self) -> list[str]:
        """The names in its run that a person may allow. Another framework's may not need that."""
        definitions = self.mas.definitions()
        return [
            name
            for name, kind in dict.fromkeys((node.name, node.kind) for node in self.trace.nodes)
            if (kind == "tool" and not self._may_enter(name))
            or isinstance(definitions.get(name), RemoteAgent)
        ]
