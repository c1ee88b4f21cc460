"""The verdicts on a report's wrong rows, and which components they point to."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from oxynb.base import registry
from oxynb.evolve.blame.verdict import Verdict
from oxynb.evolve.report import Report

MOST_NOTES = 3
_UNEXPLAINED = {
    "flaky": "Flaky",
    "outdated": "Passing since the system changed",
    "nothing": "With no cause found",
    "passes": "Passing by this scorer",
    "stopped": "Stopped",
    "searching": "Still to do",
}


@dataclass(eq=False, repr=False)
class Ranking(registry.HasView):
    """What `blame` found out about `report`. `verdicts` has a verdict for each wrong row."""

    report: Report
    verdicts: list[Verdict]

    @property
    def components(self) -> dict[str, int]:
        """How many failures each component caused, the most first. Two may share a failure."""
        blamed = Counter(name for verdict in self.verdicts for name in verdict.components)
        return dict(blamed.most_common())

    @property
    def headline(self) -> str:
        """One sentence that names the component that caused the most failures."""
        if not (total := len(self.verdicts)):
            return "No row is wrong, so there is nothing to blame."
        for name, count in self.components.items():
            return f"{name} caused {count:,} of {total:,} failures."
        return f"No cause is proved for any of {total:,} failures."

    @property
    def notes(self) -> list[str]:
        """The outcomes of the rows where no call was blamed, and the verdicts' commonest notes."""
        outcomes = Counter(verdict.outcome for verdict in self.verdicts if not verdict.nodes)
        rest = " ".join(f"{_UNEXPLAINED[what]}: {count:,}." for what, count in outcomes.items())
        whys = Counter(v.why for v in self.verdicts if v.why).most_common(MOST_NOTES)
        remarks = Counter(note for v in self.verdicts for note in v.notes).most_common(MOST_NOTES)
        said = [f"In {count:,} of the rows: {text}" for text, count in (*whys, *remarks)]
        return [rest] * bool(rest) + said

    def __repr__(self) -> str:
        others = [f"{name} caused {count:,}." for name, count in self.components.items()][1:]
        return "\n".join([" ".join([self.headline, *others]), *self.notes])

    def _ipython_display_(self) -> None:
        registry.find("ranking view")(self)
