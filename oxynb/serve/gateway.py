"""What the protocols share: the components on offer, and runs that a client waits for."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oxynb.adapters.cell import WatchedCell
from oxynb.agents.agent import Agent
from oxynb.agents.core import AgentCore
from oxynb.aspects.budget import Budget
from oxynb.base import threads
from oxynb.base.errors import InvalidValue, NotFound, did_you_mean
from oxynb.base.secrets import redact
from oxynb.records.conversations import is_conversation, is_instruction
from oxynb.records.values import excerpt
from oxynb.runtime.events import Event, Feed
from oxynb.runtime.mas import CANCEL_PATIENCE_SECONDS, MAS
from oxynb.runtime.options import RunOptions
from oxynb.runtime.oxy import Oxy
from oxynb.serve.exchange import Exchange
from oxynb.views.markup import printable

MOST_SESSIONS = 1_000
BATCH_SECONDS = 0.02


def offered(mas: MAS, only: Iterable[str] | None) -> dict[str, Oxy]:
    if only is None:
        chosen = [oxy for oxy in mas if oxy.kind in ("agent", "flow")]
        chosen = [oxy for oxy in chosen if not isinstance(oxy, WatchedCell)]
    else:
        chosen = [mas[name] for name in ([only] if isinstance(only, str) else only)]
    if not chosen:
        raise InvalidValue("There is no agent or flow to serve.")
    for oxy in chosen:
        mas.definitions().check(oxy.name)
    return {oxy.name: oxy for oxy in chosen}


def description(oxy: Oxy) -> str:
    return printable(redact(oxy.description or oxy.name))


def keep(recent: dict[str, Any], key: str, most: int, value: Any = None) -> str | None:
    """Put a key last. If that makes too many, take out the first, and return it."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) <= most:
        return None
    del recent[oldest := next(iter(recent))]
    return oldest


class Gateway:
    def __init__(self, mas: MAS, only: Iterable[str] | None) -> None:
        self._mas = mas
        self.offered = offered(mas, only)
        self._going_on: set[Exchange] = set()
        self._sessions: dict[str, None] = {}  # the least recently used first

    def find(self, name: str) -> Oxy:
        if name not in self.offered:
            hint = did_you_mean(name, self.offered) if len(name) < 200 else ""
            raise NotFound(printable(f"Nothing called {excerpt(name, 80)!r} is served here.{hint}"))
        return self.offered[name]

    def start(
        self,
        oxy: Oxy,
        input: Any,
        hangup: asyncio.Future[None],
        *,
        session: str | None = None,
        history: Sequence[Mapping[str, Any]] | None = None,
    ) -> Exchange:
        """Start a run that nobody attends. `history` is a conversation that its client keeps."""
        mas, loop = self._mas, asyncio.get_running_loop()
        if oxy.kind == "agent" and is_conversation(input):
            # An agent's prompt is not its client's to set.
            input = [each for each in input if not is_instruction(each)]

        def hear(events: list[Event]) -> None:
            # The server's loop does this, so it waits until this method has returned.
            threads.post(loop, lambda: exchange.hear(events))

        def end() -> None:
            self._going_on.remove(exchange)
            exchange.end()

        streaming = [Feed(hear, "Streaming", interval=BATCH_SECONDS)] * self._may_stream(oxy)
        options = RunOptions(
            session=session, history=history, attended=False, subscribers=[*mas.feeds, *streaming]
        )
        run = mas.start(oxy.name, input, options=options)
        if session is not None and (old := keep(self._sessions, str(run.session), MOST_SESSIONS)):
            mas.shared.sessions.pop(old, None)
        exchange = Exchange(run, oxy)
        self._going_on.add(exchange)
        run.when_finished(lambda: threads.post(loop, end))
        hangup.add_done_callback(lambda _: run.cancel())
        return exchange

    def _may_stream(self, oxy: Oxy) -> bool:
        """Text cannot be taken back, so none goes out that a guard or a type may yet refuse."""
        model = self._mas[oxy.llm].aspects if isinstance(oxy, Agent) else ()
        aspects = (getattr(a, "aspect", a) for a in (*self._mas.aspects, *oxy.aspects, *model))
        harmless = (isinstance(a, Budget) or getattr(a, "only_watches", False) for a in aspects)
        return all(harmless) and not (isinstance(oxy, AgentCore) and oxy.output)

    async def aclose(self) -> None:
        """Cancel what is going on, and wait until that is stored."""
        exchanges = list(self._going_on)
        for exchange in exchanges:
            exchange.run.cancel()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CANCEL_PATIENCE_SECONDS):
                for exchange in exchanges:
                    await exchange.ended.wait()
