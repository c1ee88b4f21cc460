"""The time, for records that are later put in order by it."""

from __future__ import annotations

import time

_STEP = 2e-6  # a run's place in the bank counts microseconds
_LONGEST_TICK = 0.1  # any further back, and the system's clock has been set

_last = 0.0


def timestamp() -> float:
    """`time.time()`, but never the same twice.

    On Windows before Python 3.13 that stands still for 16 ms at a time, which is many runs long.
    """
    global _last
    moment = time.time()
    if -_STEP < _last - moment < _LONGEST_TICK:
        moment = _last + _STEP
    _last = moment
    return moment
