"""The debugger of one run, and of the branches that are opened from it."""

from __future__ import annotations

from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run
from oxynb.views import saved
from oxynb.views.service import Service, listed


class RunService(Service):
    def __init__(self, run: Run, mas: MAS | None) -> None:
        super().__init__(mas, run.bank)
        self.on_show = self.watch(run).run

    def picture(self) -> saved.Bundle:
        shown = self.on_show
        assert shown is not None
        family = [watch.run for watch in list(self._watches.values())]
        family = [run for run in family if run.family == shown.family]
        own = saved.run(shown)
        remarks = [saved.heading("Note", warning) for warning in shown.warnings]
        lines = [
            [run["fork"] or "original", run["id"][:8], run["status"], run["output"], is_shown]
            for run in map(listed, sorted(family, key=lambda run: run.started))
            for is_shown in ["shown above" if run["id"] == shown.id else ""]
        ]
        branches = saved.table(["Branch", "Run", "Status", "Result", ""], lines * (len(lines) > 1))
        return own | saved.joined(own, *remarks, branches)
