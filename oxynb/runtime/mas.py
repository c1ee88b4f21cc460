"""A multi-agent system: the place where runs start, and what they share."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from oxynb.base import threads
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue
from oxynb.records.run import NodeRef
from oxynb.runtime.components import Components
from oxynb.runtime.debug.breakpoints import Breakpoint
from oxynb.runtime.debug.debugger import UNSET
from oxynb.runtime.definitions import Definitions
from oxynb.runtime.events import Event, Feed, feed_for
from oxynb.runtime.execution import prepare_run
from oxynb.runtime.fork.branching import prepare_fork
from oxynb.runtime.live import LIVE_RUNS, SYSTEMS
from oxynb.runtime.options import Approver, RunOptions, combined
from oxynb.runtime.oxy import Aspect, Oxy
from oxynb.runtime.revisions import Promoted, PromptSource, Target, edits, revised
from oxynb.runtime.run import Run
from oxynb.runtime.scopes import ScopeValues
from oxynb.runtime.shared_scopes import SharedScopes
from oxynb.runtime.storage import Cache, Storage, cache_from

CANCEL_PATIENCE_SECONDS = 3.0
_NONE_PROMOTED: Promoted = {}


class MAS(Components):
    """A system of components that call each other by name. It stores nothing without a `bank`."""

    def __init__(
        self,
        *components: Oxy,
        bank: Storage | None = None,
        cache: Cache | bool | None = None,
        aspects: Iterable[Aspect] = (),
        approver: Approver | None = None,
        max_depth: int = 32,
        max_calls: int = 100_000,
    ) -> None:
        super().__init__()
        if bank is not None and not hasattr(bank, "feed"):
            raise InvalidValue(f"bank= takes a Bank, as in bank=Bank({str(bank)!r}).")
        self.bank = bank
        self.cache = cache
        self.aspects = list(aspects)
        self.approver = approver
        self.max_depth = whole_number(max_depth, 1, "max_depth")
        self.max_calls = whole_number(max_calls, 1, "max_calls")
        self.shared = SharedScopes()
        self.feeds: tuple[Feed, ...] = ()  # one for each subscriber
        self._trial: Mapping[Target, str] = {}
        self._revised: tuple[Definitions, Promoted, Definitions] | None = None  # and what from
        self.add(*components)
        SYSTEMS[self] = None

    # Starting runs. The keywords of each method are fields of RunOptions.

    def start(
        self,
        name: str,
        input: Any = None,
        *,
        session: str | None = None,
        breakpoints: Iterable[str | Breakpoint] | None = None,
        scopes: ScopeValues | None = None,
        options: RunOptions | None = None,
        **more: Any,
    ) -> Run:
        """Call the component `name` with `input`, and return the run without waiting for it.

        The keywords are the fields of `RunOptions`, and override those in `options`.
        """
        options = combined(options, session=session, breakpoints=breakpoints, scopes=scopes, **more)
        return prepare_run(self, name, input, options, attended=True).launch()

    def run(
        self,
        name: str,
        input: Any = None,
        *,
        session: str | None = None,
        approver: Approver | None = None,
        scopes: ScopeValues | None = None,
        options: RunOptions | None = None,
        **more: Any,
    ) -> Run:
        """Like `start`, but wait for the run to end.

        A failure does not raise here. It shows in the run's status, and reading `output` raises it.
        """
        threads.refuse_on_loop("mas.run", "`await ctx.call(name, ...)` inside a component")
        options = combined(options, session=session, approver=approver, scopes=scopes, **more)
        execution = prepare_run(self, name, input, options, attended=False)
        with cancelled_on_interrupt(execution.run):  # the run may be well on before launch returns
            return execution.launch().wait()

    async def arun(
        self,
        name: str,
        input: Any = None,
        *,
        session: str | None = None,
        approver: Approver | None = None,
        scopes: ScopeValues | None = None,
        options: RunOptions | None = None,
        **more: Any,
    ) -> Run:
        """`run`, for async code on any event loop."""
        options = combined(options, session=session, approver=approver, scopes=scopes, **more)
        return await prepare_run(self, name, input, options, attended=False).launch().finished()

    def fork(
        self,
        run: Run,
        node: NodeRef | None = None,
        *,
        input: Any = UNSET,
        output: Any = UNSET,
        breakpoints: Iterable[str | Breakpoint] | None = None,
        options: RunOptions | None = None,
        **more: Any,
    ) -> Run:
        """Start a new run that replays `run` up to `node`, and runs live from there.

        The node runs again, or runs with another `input`, or returns the `output` that you give.
        With no node, a failed or interrupted run is resumed, starting from the latest attempt to
        resume it. The other keywords are as for `start`, such as `approver=` and `cache=False`.
        """
        options = combined(options, breakpoints=breakpoints, **more)
        return prepare_fork(self, run, node, input, output, options, attended=True).launch()

    async def afork(
        self,
        run: Run,
        node: NodeRef | None = None,
        *,
        input: Any = UNSET,
        output: Any = UNSET,
        options: RunOptions | None = None,
        **more: Any,
    ) -> Run:
        """Like `fork`, but await the end of the run. A call that would ask a person is denied."""
        options = combined(options, **more)
        execution = prepare_fork(self, run, node, input, output, options, attended=False)
        return await execution.launch().finished()

    def running(self) -> list[Run]:
        """The system's runs that are running or paused in this process, oldest first."""
        return [run for run in list(LIVE_RUNS.values()) if run.mas is self]

    def subscribe(self, subscriber: Callable[[Event], object]) -> Callable[[], None]:
        """Call `subscriber`, on another thread, with each event of later runs.

        Returns a function that unsubscribes it.
        """
        feed = feed_for(subscriber)
        self.feeds += (feed,)

        def unsubscribe() -> None:
            self.feeds = tuple(each for each in self.feeds if each is not feed)

        return unsubscribe

    # What runs share.

    @property
    def app(self) -> dict[Any, Any]:
        """The application scope, which components see as `ctx.app`."""
        return self.shared.of_app(self.bank)["app"].values

    def forget(self, session: str | None = None) -> None:
        """Clear the scope and conversation of `session`. With no session, clear the app scope."""
        self.shared.forget(self.bank, session)

    @property
    def cache(self) -> Cache | None:
        """The cache that answers repeated model requests. Set it to True to use the bank's."""
        return self._cache

    @cache.setter
    def cache(self, cache: Cache | bool | None) -> None:
        self._cache = cache_from(cache, self.bank)

    # Prompts that stand in for those of the definitions.

    @property
    def prompt_store(self) -> PromptSource | None:
        return None if self.bank is None else self.bank.prompt_store

    def promoted(self) -> Promoted:
        return source.promoted() if (source := self.prompt_store) else _NONE_PROMOTED

    def definitions(self) -> Definitions:
        defined, promoted = self.defined(), self.promoted()
        if (last := self._revised) is None or last[0] is not defined or last[1] is not promoted:
            made = revised(defined, promoted, self._trial, self.prompt_store)
            last = self._revised = defined, promoted, made
        return last[2]

    def on_trial(self, texts: Mapping[Target, str]) -> MAS:
        """The same system with other texts, which later definitions leave as it is."""
        self.defined()
        trial = copy.copy(self)
        trial.added, trial.shared = dict(self.added), copy.copy(self.shared)
        trial._trial, trial._revised = {**self._trial, **texts}, None  # noqa: SLF001
        return trial

    def _replaced(self, old: Oxy, new: Oxy) -> None:
        super()._replaced(old, new)
        if source := self.prompt_store:
            for edit in edits(old, new):
                source.edited(*edit)

    def __repr__(self) -> str:
        return f"<MAS of {len(self.added)} components>"


@contextlib.contextmanager
def cancelled_on_interrupt(run: Run) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        run.cancel()
        with contextlib.suppress(TimeoutError):
            run.wait(CANCEL_PATIENCE_SECONDS)
        raise
