"""The page for the verdicts on a whole report."""

from __future__ import annotations

from oxynb.evolve.blame.ranking import Ranking
from oxynb.evolve.blame.verdict import Verdict
from oxynb.records.conversations import as_line
from oxynb.records.values import excerpt
from oxynb.views import saved
from oxynb.views.blame import Why
from oxynb.views.requests import Payload, request
from oxynb.views.service import Service

MOST_SAVED = 20


class VerdictRow(Payload):
    def __init__(self, verdict: Verdict) -> None:
        self.run: str = verdict.run.id
        self.input: str = excerpt(as_line(verdict.run.input), 200)
        self.components: list[str] = verdict.components
        self.headline: str = verdict.headline


class RankingDetail(Payload):
    def __init__(self, ranking: Ranking) -> None:
        self.name: str = ranking.report.name
        self.data: str = ranking.report.data
        self.headline: str = ranking.headline
        self.components: list[tuple[str, int]] = list(ranking.components.items())
        self.notes: list[str] = ranking.notes
        self.rows: list[VerdictRow] = [*map(VerdictRow, ranking.verdicts)]


class RankingService(Service):
    script = "evolve"

    def __init__(self, ranking: Ranking) -> None:
        mas = ranking.verdicts[0].mas if ranking.verdicts else None
        super().__init__(mas, mas and mas.bank)
        self._ranking = ranking
        self.whys = {verdict.run.id: Why(verdict) for verdict in ranking.verdicts}

    def picture(self) -> saved.Bundle:
        ranking, rows = self._ranking, self.ranking().rows
        part = [f"The first {MOST_SAVED} rows are shown."] * (len(rows) > MOST_SAVED)
        return saved.joined(
            saved.heading(ranking.headline, *ranking.notes, *part),
            saved.table(["Component", "Failures"], ranking.components.items()),
            saved.table(["Input", "Verdict"], ([r.input, r.headline] for r in rows[:MOST_SAVED])),
            plain=repr(ranking),
        )

    @request
    def ranking(self) -> RankingDetail:
        return RankingDetail(self._ranking)
