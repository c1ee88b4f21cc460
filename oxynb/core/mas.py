"""A multi-agent system: the place where runs start, and what they share."""

from __future__ import annotations

import asyncio
import contextlib
import copy
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol

from oxynb.core import secrets, threads
from oxynb.core.approval import Approver
from oxynb.core.branching import latest_attempt, private_stores, rejoin
from oxynb.core.breakpoints import Breakpoint
from oxynb.core.debugger import UNSET
from oxynb.core.definitions import Definitions
from oxynb.core.errors import InvalidValue, NotFound, OxyError
from oxynb.core.events import Event, Feed, feed_for, warn
from oxynb.core.execution import Execution
from oxynb.core.fork_point import ForkPoint
from oxynb.core.oxy import Aspect, Oxy, whole_number
from oxynb.core.registry import Registry
from oxynb.core.replay import Replay
from oxynb.core.revisions import Promoted, PromptSource, Target, edits, revised
from oxynb.core.run import NodeRef, Run, new_run_id
from oxynb.core.scopes import CONVERSATION, ScopeValues, Store, give_values

CANCEL_PATIENCE_SECONDS = 3.0
_NONE_PROMOTED: Promoted = {}


class ScopeKeeper(Protocol):
    """Keeps scopes from one process to the next. With no session, it is the application's."""

    def restore(self, session: str | None, stores: Iterable[Store]) -> None: ...
    def save(self, stores: Iterable[Store]) -> None: ...
    def forget(self, session: str | None) -> None: ...


class Recorder(Protocol):
    """Where runs are stored."""

    @property
    def feed(self) -> Feed: ...


class Cache(Protocol):
    """Outputs by key. Its methods may block."""

    strict: bool  # a miss is an error

    def get(self, key: str) -> Any | None: ...
    def put(self, key: str, output: Any) -> None: ...


class MAS(Registry):
    """Components that call each other by name. It stores nothing unless it has a `bank`."""

    def __init__(
        self,
        *components: Oxy,
        bank: Recorder | None = None,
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
        self._app = Store("app")
        self._sessions: dict[str, dict[str, Store]] = {}
        self._feeds: tuple[Feed, ...] = ()
        self._stores_runs = True
        self._trial: Mapping[Target, str] = {}
        self._revised: tuple[Definitions, Promoted, Definitions] | None = None  # and what from
        self.add(*components)

    @property
    def app(self) -> dict[Any, Any]:
        """The application scope, which components see as `ctx.app`."""
        return self._restored(None, {"app": self._app})["app"].values

    def forget(self, session: str | None = None) -> None:
        """Empty a session's scope and its conversation; or, with none, the application scope."""
        if session is None:
            self._app = Store("app")
        else:
            self._sessions.pop(session := secrets.shown_key(str(session)), None)
        if keeper := self._keeper:
            keeper.forget(session)

    @property
    def _prompts(self) -> PromptSource | None:
        return getattr(self.bank, "_prompts", None)

    def _promoted(self) -> Promoted:
        return source.promoted() if (source := self._prompts) else _NONE_PROMOTED

    def _replaced(self, old: Oxy, new: Oxy) -> None:
        super()._replaced(old, new)
        if source := self._prompts:
            for edit in edits(old, new):
                source.edited(*edit)

    def _definitions(self) -> Definitions:
        defined, promoted, source = self._defined(), self._promoted(), self._prompts
        if (last := self._revised) is None or last[0] is not defined or last[1] is not promoted:
            last = self._revised = (
                defined,
                promoted,
                revised(defined, promoted, self._trial, source),
            )
        return last[2]

    def _on_trial(self, texts: Mapping[Target, str]) -> MAS:
        """The same system with other texts, which later definitions leave as it is."""
        self._defined()
        trial = copy.copy(self)
        trial._components, trial._sets = dict(self._components), dict(self._sets)
        trial._trial, trial._revised = {**self._trial, **texts}, None
        return trial

    @property
    def _keeper(self) -> ScopeKeeper | None:
        return getattr(self.bank, "_scopes", None)

    def _restored(self, session: str | None, stores: dict[str, Store]) -> dict[str, Store]:
        if keeper := self._keeper:
            with contextlib.suppress(OxyError):  # the run's own warning tells of a broken bank
                keeper.restore(session, stores.values())
        return stores

    def _session(self, session: str | None) -> dict[str, Store]:
        if session is None:
            return _new_session()
        return self._restored(session, self._sessions.setdefault(session, _new_session()))

    @property
    def cache(self) -> Cache | None:
        """Answers repeated model requests. Set it to True to use the bank's."""
        return self._cache

    @cache.setter
    def cache(self, cache: Cache | bool | None) -> None:
        holder = self.bank if cache is True else cache
        if cache is True and holder is None:
            raise InvalidValue("The cache lives in a bank. Give the MAS one with bank=.")
        found: Any = getattr(holder, "cache", holder) or None
        if found is not None and not hasattr(found, "put"):
            raise InvalidValue(f"cache= takes True, a Bank or a Cache, not {cache!r}.")
        self._cache: Cache | None = found

    def running(self) -> list[Run]:
        """Its runs that are going on or paused in this process, oldest first."""
        return [run for run in list(Run._going_on.values()) if run._mas is self]

    def subscribe(self, subscriber: Callable[[Event], object]) -> Callable[[], None]:
        """Hear the events of later runs, on another thread. Returns a function that ends that."""
        feed = feed_for(subscriber)
        self._feeds += (feed,)

        def unsubscribe() -> None:
            self._feeds = tuple(each for each in self._feeds if each is not feed)

        return unsubscribe

    def start(
        self,
        name: str,
        input: Any = None,
        *,
        session: str | None = None,
        breakpoints: Iterable[str | Breakpoint] = (),
        scopes: ScopeValues | None = None,
    ) -> Run:
        """Start a run, and return at once.

        `scopes` puts values into its scopes first, as in `{"request": {"user": "ada"}}`.
        """
        return self._launch(self._prepare(name, session, breakpoints, scopes=scopes), input)

    def run(
        self,
        name: str,
        input: Any = None,
        *,
        session: str | None = None,
        approver: Approver | None = None,
        scopes: ScopeValues | None = None,
    ) -> Run:
        """Run to the end. A failure is in the run's status, and is raised by its `output`."""
        threads.refuse_on_loop("mas.run", "`await ctx.call(name, ...)` inside a component")
        execution = self._unattended(name, session, approver, scopes=scopes)
        with cancelled_on_interrupt(execution.run):  # the run may be well on before _launch returns
            return self._launch(execution, input).wait()

    async def arun(
        self,
        name: str,
        input: Any = None,
        *,
        session: str | None = None,
        approver: Approver | None = None,
        scopes: ScopeValues | None = None,
    ) -> Run:
        """`run`, for async code on any event loop."""
        return await self._await(self._unattended(name, session, approver, scopes=scopes), input)

    async def _await(self, execution: Execution, input: Any) -> Run:
        here = asyncio.get_running_loop()
        ended: asyncio.Future[None] = here.create_future()
        execution.on_end = functools.partial(threads.post, here, threads.resolve, ended)
        run = self._launch(execution, input)
        try:
            await ended
        except asyncio.CancelledError:
            run.cancel()
            raise
        return run

    def fork(
        self,
        run: Run,
        node: NodeRef | None = None,
        *,
        input: Any = UNSET,
        output: Any = UNSET,
        breakpoints: Iterable[str | Breakpoint] = (),
    ) -> Run:
        """Start a branch that reuses all that came before `node`, and goes on live from there.

        The node runs again, or runs with another `input`, or gives this `output`. With no node,
        a run that failed or was interrupted is carried on, from the last attempt at that.
        """
        if not isinstance(run, Run):
            raise InvalidValue(f"fork takes a Run, not {run!r}. bank.load(id) gives a stored one.")
        secrets.register_environment()
        definitions = self._definitions()
        if run.name not in definitions:
            raise NotFound(f"To fork a run of {run.name!r}, first run the cells that define it.")
        definitions.check(run.name)
        chosen = None if node is None else run.node(node)
        asked, run = run, run if chosen else latest_attempt(run, self.bank)
        point = ForkPoint(run, chosen, input, output, definitions)
        branch = Run(new_run_id(), run.name, run.session)
        branch.forked_from, branch._family = run.id, run._family
        branch.forked_at, branch._fork_reason = chosen.id if chosen else None, str(point)
        is_restart = run.session not in self._sessions
        session = self._session(None if is_restart and chosen else run.session)
        today = self._shared_stores(definitions, session)
        if "request" in run._starting_scopes:
            today["request"] = Store("request", dict(run._request_values))
        stores = private_stores(run, branch, today)
        root_input = point.root_input()
        execution = self._execution(branch, definitions, stores, breakpoints, Replay(point))
        if chosen is None:
            run._carried_on = branch
        if run is not asked and run.status == "done":
            warn(
                branch,
                f"That run was carried on to its end before, as run {run.id[:8]}, so nothing ran "
                "again. To run a part again, fork at one of its calls.",
            )
        if chosen is None and run.session is not None:
            execution.on_recorded = lambda: self._rejoin(branch, session, scopes=is_restart)
        return self._launch(execution, root_input)

    def _rejoin(self, branch: Run, session: dict[str, Store], *, scopes: bool) -> None:
        rejoin(branch, session, scopes=scopes)
        if keeper := self._keeper:
            with contextlib.suppress(OxyError):
                keeper.save(session.values())

    def _shared_stores(
        self, definitions: Definitions, session: dict[str, Store]
    ) -> dict[str, Store]:
        stores = self._restored(None, {"app": self._app})
        for path, system in definitions.mounts.items():
            stores[f"app{path}"] = system.app
        return stores | session

    def _unattended(
        self,
        name: str,
        session: str | None,
        approver: Approver | None,
        run_id: str | None = None,
        scopes: ScopeValues | None = None,
    ) -> Execution:
        execution = self._prepare(name, session, (), run_id, scopes)
        execution.attended, execution.approver = False, approver or self.approver
        return execution

    def _prepare(
        self,
        name: str,
        session: str | None,
        breakpoints: Iterable[str | Breakpoint],
        run_id: str | None = None,
        scopes: ScopeValues | None = None,
    ) -> Execution:
        definitions = self._definitions()
        definitions.check(name)
        secrets.register_environment()
        session = None if session is None else secrets.shown_key(str(session))
        run = Run(run_id or new_run_id(), name, session)
        stores = self._shared_stores(definitions, {} if session is None else self._session(session))
        for store in stores.values():
            while store.lost:
                if (key := store.lost.pop()) not in store.values:
                    place = f"ctx.{store.name}[{key!r}]"
                    warn(run, f"{place} was not plain data, so it did not outlast the restart.")
        if scopes is not None:
            give_values(stores, scopes)
        return self._execution(run, definitions, stores, breakpoints, None)

    def _execution(
        self,
        run: Run,
        definitions: Definitions,
        stores: dict[str, Store],
        breakpoints: Iterable[str | Breakpoint],
        replay: Replay | None,
    ) -> Execution:
        points = Breakpoint.read_all(breakpoints, definitions.every_name) if breakpoints else ()
        execution = Execution(self, run, definitions, stores, points, self._feeds, replay)
        if not self._stores_runs:
            execution.recorder, execution.feeds = None, self._feeds
        aspects = (*self.aspects, *definitions.every_aspect)
        if aspects or secrets.masks.get():
            masks = tuple(mask for aspect in aspects for mask in getattr(aspect, "masks", ()))
            execution.context.run(secrets.masks.set, masks)
        for name, store in stores.items():
            if store.values:
                run._starting_scopes[name] = execution.context.run(store.snapshot)
        if "request" in stores:
            run._request_values = dict(stores["request"].values)
        return execution

    def _launch(self, execution: Execution, input: Any) -> Run:
        run = execution.run
        run._execution, run._mas, run._bank, run._input = (
            execution,
            self,
            self.bank if execution.recorder else None,
            input,
        )
        Run._going_on[run.id] = run
        threads.remember_main_loop()
        threads.post(execution.loop, execution.launch, input)
        return run

    def __repr__(self) -> str:
        return f"<MAS of {len(self._components)} components>"


def _new_session() -> dict[str, Store]:
    return {"session": Store("session"), CONVERSATION: Store(CONVERSATION)}


@contextlib.contextmanager
def cancelled_on_interrupt(run: Run) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        run.cancel()
        with contextlib.suppress(TimeoutError):
            run.wait(CANCEL_PATIENCE_SECONDS)
        raise
