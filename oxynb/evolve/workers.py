"""An evaluation's items on a Dask cluster, whose workers all write to one bank."""

from __future__ import annotations

import asyncio
import functools
import threading
from collections.abc import Callable, Coroutine
from typing import Any

from oxynb.base import threads
from oxynb.base.errors import InvalidValue
from oxynb.base.extras import require
from oxynb.evolve.ledger import reachable, row_from, row_text
from oxynb.evolve.report import Row
from oxynb.evolve.trial import Trial

_unpacking = threading.Lock()


def on_workers(executor: Any, trial: Trial) -> Callable[[int, int], Coroutine[Any, Any, Row]]:
    """A function that has a worker make the row for an item and a repeat.

    Dask gives a dead worker's items to another, which looks in the bank for their runs.
    """
    require("dask", "Evaluating on a cluster")
    from oxynb.evolve.packing import pack

    if not hasattr(executor, "submit"):
        raise InvalidValue(f"executor= takes a Dask Client, not {executor!r}.")
    if trial.ledger is None:
        raise InvalidValue("Workers need a bank that they all reach, such as one on PostgreSQL.")
    definitions = trial.mas.definitions()
    roots = [trial.name, *(name for scorer in trial.scorers for name in scorer.uses)]
    needed = (name for root in roots for name in reachable(definitions, root))
    packed = pack(trial, trial.mas, needed)
    if hasattr(executor, "get_executor"):
        # As a task's result, it is sent to each worker once, and made again if it is lost.
        packed = executor.submit(bytes, packed, pure=False)
        executor = executor.get_executor(pure=False)

    async def row(index: int, repeat: int) -> Row:
        send = functools.partial(executor.submit, _on_a_worker, packed, index, repeat)
        return row_from(await asyncio.wrap_future(await threads.in_thread(send)), trial.data)

    return row


@functools.lru_cache(maxsize=2)
def _unpacked(packed: bytes) -> Trial:
    from oxynb.evolve.packing import unpack

    trial: Trial = unpack(packed)
    assert trial.ledger is not None
    trial.ledger.carries_on = True
    return trial


def _on_a_worker(packed: bytes, index: int, repeat: int) -> str:
    with _unpacking:
        trial = _unpacked(packed)
    return row_text(threads.run_on_loop(trial.row(index, repeat), "A worker")[0])
