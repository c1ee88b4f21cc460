"""Where things run: one background event loop for all runs, and threads for blocking code."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import os
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, TypeVar, TypeVarTuple

from oxynb.base import main_loop, processes, strands
from oxynb.base.errors import OxyError

T = TypeVar("T")
Ts = TypeVarTuple("Ts")
Job = Callable[[], None]
Outcome = asyncio.Future[tuple[Any, BaseException | None]]

MAX_BLOCKING_CALLS = 256
IDLE_SECONDS = 10.0

# A kernel sets this, so that widgets are served while the main thread waits for a run.
while_waiting: Callable[[], contextlib.AbstractContextManager[Job]] | None = None

inside_thread = contextvars.ContextVar("oxynb_inside_thread", default=False)
# Where set, it collects the work that async code hands to a thread, as with asyncio.to_thread.
handed_off = contextvars.ContextVar[list[Future[Any]] | None]("oxynb_handed_off", default=None)


class _Executor(ThreadPoolExecutor):
    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        work = super().submit(function, *args, **kwargs)
        if (collected := handed_off.get()) is not None:
            collected[:] = [*(each for each in collected if not each.done()), work]
        return work


class _State:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.loop: asyncio.AbstractEventLoop | None = None
        self.loop_thread: int | None = None
        self.guest_loop: asyncio.AbstractEventLoop | None = None
        self.blocking_slots = asyncio.Semaphore(MAX_BLOCKING_CALLS)
        self.jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()
        self.idle_workers = threading.Semaphore(0)
        self.news = threading.Condition()
        self.main_jobs: deque[Job] = deque()
        self.main_loop: asyncio.AbstractEventLoop | None = None
        self.main_tasks = 0  # of ours, on that loop


_state = _State()

if hasattr(os, "register_at_fork"):  # a forked child inherits none of the threads
    os.register_at_fork(after_in_child=_state.__init__)  # type: ignore[misc]


def loop() -> asyncio.AbstractEventLoop:
    if _state.loop is None:
        with _state.lock:
            if _state.loop is None:
                processes.allow_many_open_files()
                made, thread = _started(_own_kind_of_loop, "oxynb")
                made.set_task_factory(strands.new_task)
                made.set_default_executor(_Executor(thread_name_prefix="oxynb-asyncio"))
                _state.loop, _state.loop_thread = made, thread.ident
    return _state.loop


def guest_loop() -> asyncio.AbstractEventLoop:
    """For other frameworks' async code, which may block. One serves all, as they share clients."""
    with _state.lock:
        if _state.guest_loop is None:
            _state.guest_loop, _ = _started(asyncio.new_event_loop, "oxynb-guest")
        return _state.guest_loop


def _own_kind_of_loop() -> asyncio.AbstractEventLoop:
    if sys.platform == "win32":
        # ipykernel 6 makes the selector loop the default. That cannot start a subprocess, and
        # fails at 512 sockets.
        return asyncio.ProactorEventLoop()
    return asyncio.new_event_loop()


def _started(
    make: Callable[[], asyncio.AbstractEventLoop], name: str
) -> tuple[asyncio.AbstractEventLoop, threading.Thread]:
    """The loop is made on its own thread. Made on the main one, Windows's takes over Ctrl+C."""
    made: Future[asyncio.AbstractEventLoop] = Future()

    def begin() -> None:
        try:
            made.set_result(make())
        except Exception as error:
            made.set_exception(error)
        else:
            _serve(made.result())

    thread = threading.Thread(target=begin, name=name, daemon=True)
    thread.start()
    return made.result(), thread


def _serve(made: asyncio.AbstractEventLoop) -> None:
    while True:
        # A user's stray task that raises one of these must not end every run.
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            made.run_forever()


def on_loop() -> bool:
    return threading.get_ident() == _state.loop_thread


def is_main() -> bool:
    return threading.current_thread() is threading.main_thread()


def refuse_on_loop(call: str, instead: str) -> None:
    if on_loop():
        raise OxyError(f"{call} would block the loop that all runs share. Use {instead}.")


def post(to: asyncio.AbstractEventLoop, job: Callable[[*Ts], None], *arguments: *Ts) -> None:
    """Have any event loop do a quick job that cannot fail. One that has closed does nothing."""
    with contextlib.suppress(RuntimeError):
        to.call_soon_threadsafe(job, *arguments)


def call_on_loop(function: Callable[[], T]) -> T:
    """Run a quick function on the loop, where the state of runs lives, and wait for it."""
    if on_loop():
        return function()
    done: Future[T] = Future()

    def call() -> None:
        try:
            done.set_result(function())
        except Exception as error:
            done.set_exception(error)

    loop().call_soon_threadsafe(call)
    return done.result()


def run_on_loop(work: Coroutine[Any, Any, T], what: str) -> T:
    """Block for async work, such as connecting to a server when its component is defined."""
    if on_loop():
        work.close()
        refuse_on_loop(what, "a plain `def`, which runs in a thread")
    done = asyncio.run_coroutine_threadsafe(work, loop())
    try:
        while not done.done():
            wait([done], 0.25)  # on Windows, an interrupt is heard only between waits
        return done.result()
    finally:
        done.cancel()  # on an interrupt


def submit(job: Job) -> None:
    """Do a job on a daemon thread. The standard executor's would hold up the process's exit."""
    _state.jobs.put(job)
    if not _state.idle_workers.acquire(blocking=False):
        threading.Thread(target=_work, name="oxynb-worker", daemon=True).start()


def _work() -> None:
    while True:
        try:
            _state.jobs.get(timeout=IDLE_SECONDS)()
            _state.idle_workers.release()
        except queue.Empty:
            if _state.idle_workers.acquire(blocking=False):
                return


async def in_thread(
    function: Callable[[], T],
    *,
    main: bool = False,
    if_left: Callable[[Outcome], None] | None = None,
) -> T:
    """Await blocking code. If the wait is cancelled once the code has begun, the code is left to
    finish, and `if_left` gets the future of what it returns or raises."""
    done: Outcome = loop().create_future()
    unclaimed = threading.Lock()  # taken by the thread or by the cancellation, whichever is first
    nested = inside_thread.get()
    context = contextvars.copy_context()
    context.run(inside_thread.set, True)

    def job() -> None:
        if not unclaimed.acquire(blocking=False):
            return
        try:
            outcome: tuple[Any, BaseException | None] = context.run(function), None
        except BaseException as error:
            outcome = None, error
        post(loop(), resolve, done, outcome)
        if main and isinstance(outcome[1], KeyboardInterrupt):
            raise outcome[1]

    # A thread that waits for this call already holds a slot; a second could deadlock.
    async with contextlib.nullcontext() if nested else _state.blocking_slots:
        (_submit_to_main if main else submit)(job)
        try:
            value, error = await (asyncio.shield(done) if if_left else done)
        except asyncio.CancelledError:
            if not unclaimed.acquire(blocking=False) and if_left:
                if_left(done)
            raise
    if error is not None:
        raise error
    return value  # type: ignore[no-any-return]


def resolve(future: asyncio.Future[Any], value: Any = None) -> None:
    if not future.done():
        future.set_result(value)


def remember_main_loop() -> None:
    """An idle kernel's main thread is reached through its own event loop."""
    if is_main():
        _state.main_loop = asyncio._get_running_loop()


def cells_loop() -> asyncio.AbstractEventLoop | None:
    """The loop on which a cell's own `await` runs, if there is one."""
    found = _state.main_loop
    return found if isinstance(found, asyncio.BaseEventLoop) and found.is_running() else None


async def on_cells_loop(work: Coroutine[Any, Any, T], there: asyncio.AbstractEventLoop) -> T:
    _state.main_tasks += 1
    try:
        announce()
        return await awaited_on(there, work)
    finally:
        _state.main_tasks -= 1


async def awaited_on(there: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, there))


def _submit_to_main(job: Job) -> None:
    _state.main_jobs.append(job)
    announce()
    if _state.main_loop is not None:
        post(_state.main_loop, _do_main_jobs)


def _do_main_jobs() -> None:
    while _state.main_jobs:
        _state.main_jobs.popleft()()


def announce() -> None:
    """Have every `wait_until` look again."""
    with _state.news:
        _state.news.notify_all()


def wait_until(
    ready: Callable[[], bool], timeout: float | None = None, *, hold_tasks: bool = False
) -> bool:
    """Block until `ready()`, or give False at the timeout. The main thread stays useful.

    With `hold_tasks`, its event loop stands still, as code that makes a sync call expects.
    """
    main = is_main()
    began = time.monotonic()
    poll: Job | None = None
    with contextlib.ExitStack() as stack:
        while not ready():
            waited = time.monotonic() - began
            if timeout is not None and waited >= timeout:
                return False
            if main and while_waiting and poll is None and waited >= 0.01:
                poll = stack.enter_context(while_waiting())
            nap = 0.01 if main and while_waiting else 0.25
            if main and _state.main_tasks and not hold_tasks and cells_loop():
                main_loop.take_a_turn(cells_loop())
            else:
                with _state.news:
                    if not ready() and not (main and _state.main_jobs):
                        _state.news.wait(nap if timeout is None else min(nap, timeout - waited))
            if main:
                _do_main_jobs()
            if poll is not None:
                poll()
    return True


async def cancel_and_wait(tasks: set[Any], patience: float = 2.0) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks, timeout=patience)
