"""Tells the export's history which cells have run."""

from __future__ import annotations

import traceback

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

from oxynb.share.history import HISTORY


def register(shell: InteractiveShell) -> None:
    if HISTORY.cells:  # the extension is being loaded again
        return
    for source in shell.user_ns.get("In", [""]):
        HISTORY.add(source)
    running: list[int] = []  # a cell may run another

    def before(info: ExecutionInfo) -> None:
        running.append(len(HISTORY.cells))
        try:
            HISTORY.add(shell.transform_cell(info.raw_cell))
        except SyntaxError:
            HISTORY.add("")

    def after(result: ExecutionResult | None) -> None:
        if not running:
            return
        index = running.pop()
        if result is not None and not result.success:
            frames = traceback.walk_tb(getattr(result.error_in_exec, "__traceback__", None))
            failed = next((n for frame, n in frames if frame.f_globals is shell.user_ns), 0)
            HISTORY.cut(index, failed)

    shell.events.register("pre_run_cell", before)
    shell.events.register("post_run_cell", after)
