"""The pipeline's last stage: a component's `per_minute`, `timeout` and `retries`."""

from __future__ import annotations

import asyncio
import functools
from typing import Any

from oxynb.base import threads
from oxynb.base.errors import Failure, is_final
from oxynb.runtime.context import Context
from oxynb.runtime.frame import Frame
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.streaming import restart_stream
from oxynb.runtime.timeouts import waiting, within


async def with_retries(frame: Frame, input: Any) -> Any:
    oxy, attempt = frame.oxy, 0
    while True:
        if oxy.per_minute is not None:
            await _await_turn(frame, 60 / oxy.per_minute)
        try:
            work = oxy.execute(Context(frame), input)
            if oxy.timeout is None:
                return await work
            return await within(frame, oxy.timeout, work, functools.partial(_timed_out, oxy))
        except Exception as error:
            hopeless = attempt >= oxy.retries or is_final(error)
            delay = None if hopeless else oxy.retry_delay(error, attempt)
            if delay is None:
                raise
            attempt += 1
            frame.note(f"Retry {attempt} of {oxy.retries}, after {Failure.of(error, oxy.name)}")
        await frame.cancel_children()
        restart_stream(frame)
        with waiting(frame):
            await asyncio.sleep(delay)


async def _await_turn(frame: Frame, gap: float) -> None:
    now = threads.loop().time()
    turn = max(now, frame.oxy.next_turn)
    frame.oxy.next_turn = turn + gap
    if turn > now:
        with waiting(frame):
            await asyncio.sleep(turn - now)


def _timed_out(oxy: Oxy) -> TimeoutError:
    return TimeoutError(
        f"{oxy.name!r} timed out after {oxy.timeout:g} s. Raise its timeout if it needs longer."
    )
