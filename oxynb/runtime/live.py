"""The runs that are going on in this process, and its systems."""

from __future__ import annotations

import atexit
import time
import weakref
from typing import TYPE_CHECKING

from oxynb.base.errors import warn_user
from oxynb.records.node import ACTIVE

if TYPE_CHECKING:
    from oxynb.runtime.mas import MAS
    from oxynb.runtime.oxy import Oxy
    from oxynb.runtime.run import Run

EXIT_PATIENCE_SECONDS = 5.0

# By id, until each has ended and is stored. It keeps their tasks alive, as the loop does not.
LIVE_RUNS: dict[str, Run] = {}
SYSTEMS: weakref.WeakKeyDictionary[MAS, None] = weakref.WeakKeyDictionary()  # oldest first


def newest_system_with(bank: object) -> MAS | None:
    """Of those that have any component."""
    return next((mas for mas in reversed([*SYSTEMS]) if mas.bank is bank and mas.added), None)


def members_changed(oxy: Oxy) -> None:
    """A system lists a component's members when it is added, so it must be added again."""
    for mas in [*SYSTEMS]:
        if mas.added.get(oxy.name) is oxy:
            mas.add(oxy)


@atexit.register
def _let_ended_runs_be_stored() -> None:
    """A widget shows an answer just before it is committed, and a restart may come in between."""
    ended = [run for run in list(LIVE_RUNS.values()) if run.status not in ACTIVE]
    deadline = time.monotonic() + EXIT_PATIENCE_SECONDS
    while ended := [run for run in ended if run.id in LIVE_RUNS]:
        if time.monotonic() > deadline:
            for run in (each for each in ended if each.bank is not None):
                warn_user(f"The process ends before its bank has taken the end of run {run.id}.")
            return
        time.sleep(0.01)
