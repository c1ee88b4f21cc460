"""What the protocols share: the components on offer, and runs that a client waits for."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from oxynb.agents.agent import Agent
from oxynb.agents.core import AgentCore
from oxynb.aspects.budget import Budget
from oxynb.base import threads
from oxynb.base.errors import InvalidValue, NotFound, did_you_mean
from oxynb.base.secrets import redact
from oxynb.records.conversations import is_conversation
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
    else:
        chosen = [mas[name] for name in ([only] if isinstance(only, str) else only)]
    if not chosen:
        raise InvalidValue("There is no agent or flow to serve.")
    for oxy in chosen:
        mas.definitions().check(oxy.name)
    return {oxy.name: oxy for oxy in chosen}


def description(oxy: Oxy) -> str:
    return printable(redact(oxy.description or oxy.name))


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
            input = [each for each in input if each["role"] not in ("system", "developer")]

        def on_server(act: Callable[[], None]) -> None:
            threads.post(loop, act)  # so it waits until this method has returned

        def hear(events: list[Event]) -> None:
            on_server(lambda: exchange.hear(events))

        def end() -> None:
            self._going_on.remove(exchange)
            exchange.end()

        streaming = [Feed(hear, "Streaming", interval=BATCH_SECONDS)] * self._may_stream(oxy)
        options = RunOptions(
            session=session, history=history, attended=False, subscribers=[*mas.feeds, *streaming]
        )
        run = mas.start(oxy.name, input, options=options)
        if session is not None:
            self._keep(str(run.session))
        is_typed = isinstance(oxy, AgentCore) and oxy.output is not None
        exchange = Exchange(run, 0 if isinstance(oxy, Agent) else None, is_typed=is_typed)
        self._going_on.add(exchange)
        run.when_finished(lambda: on_server(end))
        hangup.add_done_callback(lambda _: run.cancel())
        return exchange

    def _may_stream(self, oxy: Oxy) -> bool:
        """Text cannot be taken back, so none goes out that a guard or a type may yet refuse."""
        model = self._mas[oxy.llm].aspects if isinstance(oxy, Agent) else ()
        aspects = (getattr(a, "aspect", a) for a in (*self._mas.aspects, *oxy.aspects, *model))
        harmless = (isinstance(a, Budget) or getattr(a, "only_watches", False) for a in aspects)
        return all(harmless) and not (isinstance(oxy, AgentCore) and oxy.output)

    def _keep(self, session: str) -> None:
        self._sessions.pop(session, None)
        self._sessions[session] = None
        if len(self._sessions) > MOST_SESSIONS:
            del self._sessions[oldest := next(iter(self._sessions))]
            self._mas.shared.sessions.pop(oldest, None)

    async def aclose(self) -> None:
        """Cancel what is going on, and wait until that is stored."""
        exchanges = list(self._going_on)
        for exchange in exchanges:
            exchange.run.cancel()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CANCEL_PATIENCE_SECONDS):
                for exchange in exchanges:
                    await exchange.ended.wait()
