"""The services behind three pages: one run with its branches, a topology, and two runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from oxynb.base.secrets import redact
from oxynb.evolve.blame.verdict import Verdict
from oxynb.evolve.trying import TriedTurn
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run
from oxynb.views import saved
from oxynb.views.blame import Why, saved_verdict
from oxynb.views.cards import facts
from oxynb.views.graph import Graph, TreeRow, outline
from oxynb.views.requests import request
from oxynb.views.rows import RunRow
from oxynb.views.service import Service
from oxynb.views.turns import saved_turn

if TYPE_CHECKING:
    from oxynb.bank.bank import Bank


class RunService(Service):
    def __init__(self, run: Run, mas: MAS | None) -> None:
        super().__init__(mas, run.bank)
        self.on_show = self.watch(run).run

    def picture(self) -> saved.Bundle:
        shown = self.on_show
        assert shown is not None
        family = [RunRow(run) for run in self.watched() if run.family == shown.family]
        own = saved.run(shown)
        remarks = [saved.heading("Note", warning) for warning in shown.warnings]
        lines = [
            [run.fork or "original", run.id[:8], run.status, run.output, is_shown]
            for run in sorted(family, key=lambda run: run.started)
            for is_shown in ["shown above" if run.id == shown.id else ""]
        ]
        branches = saved.table(["Branch", "Run", "Status", "Result", ""], lines * (len(lines) > 1))
        tries = map(saved_turn, list(self.watch(shown).tries.values()))
        verdicts = [saved_verdict(why.verdict) for why in list(self.whys.values()) if why.verdict]
        return own | saved.joined(own, *remarks, branches, *tries, *verdicts)


class VerdictService(RunService):
    """A run that opens on what blame found."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.run, verdict.mas)
        self.bank = cast("Bank | None", verdict.mas.bank)
        self.whys[verdict.run.id] = Why(verdict)


class TurnService(RunService):
    """A run that opens on a turn which was tried."""

    def __init__(self, tried: TriedTurn) -> None:
        super().__init__(tried.original, tried.run.mas)
        self._tries = self.watch(tried.original).tries
        self._tries[tried.recorded.number] = tried
        self.watch(tried.run)

    def picture(self) -> saved.Bundle:
        return saved.joined(*map(saved_turn, list(self._tries.values())))


class TopologyService(Service):
    def __init__(self, drawn: Graph, mas: MAS) -> None:
        super().__init__(None)
        self._drawn, self._definitions = drawn, mas.definitions()

    def picture(self) -> saved.Bundle:
        return saved.graph(outline(self._drawn))

    @request
    def topology(self) -> list[TreeRow]:
        return self._drawn.tree_rows()

    @request
    def definition(self, name: str) -> dict[str, str]:
        if (oxy := self._definitions.get(name)) is None:
            return {}
        known = {"description": redact(oxy.description), **facts(oxy)}
        if "uses" in known:  # one a line, since a name may hold a comma
            known["uses"] = redact("\n".join(u.removeprefix(f"{name} > ") for u in oxy.uses))
        return known


class PairService(Service):
    def __init__(self, left: Run, right: Run, mas: MAS | None) -> None:
        super().__init__(mas, left.bank if right.bank else None)
        self._runs = [self.watch(run).run for run in (left, right)]

    def picture(self) -> saved.Bundle:
        return saved.joined(*map(saved.run, self._runs))
