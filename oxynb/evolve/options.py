"""The ways to improve an agent that a round weighs against each other."""

from __future__ import annotations

from dataclasses import dataclass

from oxynb.evolve.measuring import is_local, models_of
from oxynb.evolve.report import Report

HEADS = ("Option", "Score", "95% interval", "Tokens a run", "Cost of 1,000 runs", "Median time")


@dataclass(frozen=True)
class Option:
    """One way, as it did on the held-out rows. With no `candidate`, it is only to compare with."""

    name: str
    title: str
    report: Report
    candidate: int | None = None

    @property
    def tokens(self) -> float:
        """For one run, on average."""
        return self.report.tokens / len(self.report.rows)

    @property
    def cost(self) -> float | None:
        """In US dollars for 1,000 runs, or None if a price is unknown. Local models are free."""
        report = self.report
        if report.cost is not None:
            return 1_000 * report.cost / len(report.rows)
        assert report.mas is not None
        models = models_of(report.mas, report.name)
        return 0.0 if models and all(map(is_local, models)) else None

    def cells(self) -> list[str]:
        """Under HEADS."""
        (low, high), seconds = self.report.interval, self.report.latency[0]
        cost = "unknown" if self.cost is None else f"${self.cost:,.3f}" if self.cost else "none"
        return [
            self.title,
            f"{self.report.score:.1%}",
            f"{low:.0%} to {high:.0%}",
            "unknown" if self.report.uncounted else f"{self.tokens:,.0f}",
            cost,
            f"{seconds:.2f} s" if seconds >= 1 else f"{max(seconds * 1_000, 1):.0f} ms",
        ]


def as_table(options: list[Option]) -> str:
    lines = [list(HEADS), *(each.cells() for each in options)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
