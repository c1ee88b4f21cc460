"""The pipeline's cache stage: a call that has been made before is answered with what it gave."""

from __future__ import annotations

import functools
from collections.abc import Awaitable, Callable
from typing import Any

from oxynb.base import threads
from oxynb.base.errors import OxyError
from oxynb.records.messages import CAVEAT, NO_USAGE
from oxynb.records.snapshots import snapshot
from oxynb.runtime.events import report, warn
from oxynb.runtime.frame import Frame
from oxynb.runtime.storage import Cache
from oxynb.runtime.timeouts import clocks_stopped


async def through_cache(
    cache: Cache, frame: Frame, input: Any, proceed: Callable[[Frame, Any], Awaitable[Any]]
) -> Any:
    if (key := _key(cache, frame, input)) is None:
        return await proceed(frame, input)
    # A person who retries a call, or forks at it, wants a new answer, not the same one again.
    afresh = not cache.strict and any(each.overrides.afresh for each in frame.lineage())
    if not afresh and hasattr(cache, "remark_on") and (remark := cache.remark_on(key)):
        warn(frame.execution.run, remark)
    kept = None if afresh else await _ask(frame, functools.partial(cache.get, key))
    frame.node.cached = kept is not None
    if kept is not None:
        return _answer_with(frame, kept)
    if cache.strict:
        raise OxyError(
            f"This request to {frame.node.name!r} is not in the cache, and the cache is strict. "
            "Restore the prompt and the question, or allow live calls with %oxy cache on."
        )
    output = await proceed(frame, input)
    await _ask(frame, functools.partial(cache.put, key, snapshot(output)))
    return output


def _key(cache: Cache, frame: Frame, input: Any) -> str | None:
    if (key := frame.oxy.cache_key(input)) is None:
        if why := frame.oxy.why_uncached:
            remark = f"The replies of {frame.node.name!r} are not cached, since {why}"
            if cache.strict:
                raise OxyError(remark)
            warn(frame.execution.run, remark)
        return None
    # A run that asks the same thing several times, as a vote does, wants several answers.
    frame.execution.asked[key] += 1
    return f"{key}-{count}" if (count := frame.execution.asked[key]) > 1 else key


async def _ask(frame: Frame, operation: Callable[[], Any]) -> Any:
    try:
        with clocks_stopped(*frame.lineage()):
            return await threads.in_thread(operation)
    except Exception as error:
        report(frame.execution.run, "The cache", error)
        return None


def _answer_with(frame: Frame, kept: Any) -> Any:
    frame.node.usage = getattr(kept, "usage", NO_USAGE)
    if caveat := getattr(kept, "state", {}).get(CAVEAT):
        frame.note(caveat)
        warn(frame.execution.run, caveat)
    return frame.oxy.revive_output(kept)
