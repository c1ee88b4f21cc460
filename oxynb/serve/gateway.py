"""What the protocols share: the components on offer, and runs that a client waits for."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oxynb.agents.agent import Agent
from oxynb.aspects.budget import Budget
from oxynb.core.conversations import is_conversation
from oxynb.core.errors import InvalidValue, NotFound, did_you_mean
from oxynb.core.events import Feed
from oxynb.core.mas import CANCEL_PATIENCE_SECONDS, MAS
from oxynb.core.messages import Messages
from oxynb.core.oxy import Oxy
from oxynb.core.scopes import CONVERSATION
from oxynb.core.secrets import redact
from oxynb.core.values import excerpt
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
        mas._definitions().check(oxy.name)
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
        if oxy.kind == "agent" and is_conversation(
            input
        ):  # an agent's prompt is not its client's to set
            input = [each for each in input if each["role"] not in ("system", "developer")]
        execution = mas._unattended(oxy.name, session, None)
        run = execution.run
        if run.session is not None:
            self._keep(run.session)
        if history is not None:
            # With no id, it is in a session of its own, which the MAS does not hold on to.
            run.session = run.session or f"chat-{os.urandom(8).hex()}"
            heard = execution.stores[CONVERSATION]
            heard.values[oxy.name] = Messages(history)
            kept = execution.context.run(heard.snapshot)
            run._starting_scopes = {**run._starting_scopes, CONVERSATION: kept}
        is_typed = isinstance(oxy, Agent) and oxy.output is not None
        exchange = Exchange(run, 0 if isinstance(oxy, Agent) else None, is_typed=is_typed)

        def on_server(act: Any, *args: Any) -> None:
            with contextlib.suppress(RuntimeError):  # its loop has closed
                loop.call_soon_threadsafe(act, *args)

        def end() -> None:
            self._going_on.remove(exchange)
            exchange.end()

        if self._may_stream(oxy):
            hear = Feed(
                lambda events: on_server(exchange.hear, events), "Streaming", interval=BATCH_SECONDS
            )
            execution.feeds += (hear,)
        execution.on_end = lambda: on_server(end)
        self._going_on.add(exchange)
        mas._launch(execution, input)
        hangup.add_done_callback(lambda _: run.cancel())
        return exchange

    def _may_stream(self, oxy: Oxy) -> bool:
        """Text cannot be taken back, so none goes out that a guard or a type may yet refuse."""
        model = self._mas[oxy.llm].aspects if isinstance(oxy, Agent) else ()
        aspects = (getattr(a, "aspect", a) for a in (*self._mas.aspects, *oxy.aspects, *model))
        harmless = (isinstance(a, Budget) or getattr(a, "only_watches", False) for a in aspects)
        return all(harmless) and not (isinstance(oxy, Agent) and oxy.output)

    def _keep(self, session: str) -> None:
        self._sessions.pop(session, None)
        self._sessions[session] = None
        if len(self._sessions) > MOST_SESSIONS:
            del self._sessions[oldest := next(iter(self._sessions))]
            self._mas._sessions.pop(oldest, None)

    async def aclose(self) -> None:
        """Cancel what is going on, and wait until that is stored."""
        exchanges = list(self._going_on)
        for exchange in exchanges:
            exchange.run.cancel()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(CANCEL_PATIENCE_SECONDS):
                for exchange in exchanges:
                    await exchange.ended.wait()
