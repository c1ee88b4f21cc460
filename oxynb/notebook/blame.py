"""Puts what blame found in a cell."""

from __future__ import annotations

from oxynb.evolve.blame.ranking import Ranking
from oxynb.evolve.blame.verdict import Verdict
from oxynb.notebook.display import show
from oxynb.views.evolution.ranking import RankingService
from oxynb.views.pages import VerdictService


def show_verdict(verdict: Verdict) -> None:
    show(VerdictService(verdict), mode="run", run=verdict.run.id)


def show_ranking(ranking: Ranking) -> None:
    show(RankingService(ranking), mode="ranking")
