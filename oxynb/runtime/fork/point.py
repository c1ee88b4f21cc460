"""Where a fork starts, and with what edit. All that can be refused early is refused here."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from oxynb.base.errors import InvalidValue, OxyError, with_advice
from oxynb.records.node import Node
from oxynb.records.snapshots import snapshot
from oxynb.records.values import NotKept, as_text, excerpt, revive
from oxynb.runtime.debug.debugger import UNSET, checked_input
from oxynb.runtime.fork.plan import Plan
from oxynb.runtime.oxy import Oxy

if TYPE_CHECKING:
    from oxynb.runtime.run import Run


class Diverged(OxyError):
    """A fork never came to the node that it was to start from."""


class ForkPoint:
    def __init__(
        self, run: Run, chosen: Node | None, input: Any, output: Any, today: Mapping[str, Oxy]
    ) -> None:
        if not run.nodes:
            raise InvalidValue("That run has made no call yet, so there is nothing to fork.")
        if input is not UNSET and output is not UNSET:
            raise InvalidValue("Give a fork input= or output=, not both.")
        if chosen is None and (input is not UNSET or output is not UNSET):
            raise InvalidValue("Say which node to edit: mas.fork(run, node, ...).")
        self.plan = Plan(run.nodes, chosen)
        # A name inside a mounted system may mean another component than it does outside.
        above = (today.get(run.nodes[number].name) for number in self.plan.ancestors)
        mounted = any(each is not None and each.system is not None for each in above)
        oxy = today.get(chosen.name) if chosen and not mounted else None
        if chosen and oxy and chosen.kind != oxy.kind:  # only its namesake
            oxy = None
        self._output_is_checked = oxy is not None
        if chosen and oxy and output is not UNSET:
            output = oxy.carry_over(oxy.validate_output(output), chosen.output)
        if chosen and oxy and input is not UNSET:
            with contextlib.suppress(NotKept):  # then it is checked when the real value is at hand
                checked_input(oxy, input, chosen.input, revive(chosen.input, as_data=True))
        self._original_input, self.input, self.output = run.originals.input, input, output
        self._untyped_input = False

    def __str__(self) -> str:
        if (chosen := self.plan.chosen) is None:
            return "carried on"
        for what, value in (("input", self.input), ("output", self.output)):
            if value is not UNSET:
                shown = "" if chosen.kind == "llm" else excerpt(as_text(snapshot(value)), 60)
                return f"{chosen.name}: {what} {shown or 'edited'}"
        return f"{chosen.name}: run again"

    @property
    def is_unedited(self) -> bool:
        return self.plan.chosen is not None and self.input is UNSET and self.output is UNSET

    def output_for(self, oxy: Oxy) -> Any:
        if self._output_is_checked or self.plan.chosen is None:
            return self.output
        return oxy.carry_over(oxy.validate_output(self.output), self.plan.chosen.output)

    def root_input(self) -> Any:
        root = self.plan.nodes[0]
        try:
            with contextlib.suppress(NotKept):
                return revive(root.given)
            if self._original_input is UNSET:
                self._untyped_input = True
            return revive(root.given, as_data=True)
        except NotKept as error:
            if self._original_input is not UNSET:
                return self._original_input
            if self.plan.chosen is root and self.input is not UNSET:
                return None
            raise with_advice(
                InvalidValue,
                f"The run's own input cannot be given again: {error}.",
                python="Fork from node 0, with input=.",
                widget="Fork at its first call, and type the input there.",
            ) from None

    def never_reached(self, why: str) -> Diverged:
        chosen, advice = self.plan.chosen, "Fork from an earlier node."
        assert chosen is not None
        if self._untyped_input:
            advice = "Its stored input comes back as plain data unless `input` is annotated."
        return Diverged(
            f"The fork never reached node {chosen.number} ({chosen.name!r}): {why}. {advice}"
        )
