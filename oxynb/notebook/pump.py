"""Serves widget messages from a cell that is waiting, when the kernel itself would hold them.

This rests on private attributes of ipykernel 6 and 7. Where one is missing, nothing is served.
"""

from __future__ import annotations

import contextlib
import inspect
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from IPython.core.getipython import get_ipython

from oxynb.base import threads

# The two requests let a page that is reloaded connect while the cell still runs.
_SERVED = {"comm_open", "comm_msg", "comm_close", "comm_info_request", "kernel_info_request"}


def kernel() -> Any:
    return getattr(get_ipython(), "kernel", None)


class _Pump:
    """Looks up all that it needs at once, so that a gap is found before anything is changed."""

    active: _Pump | None = None
    _is_polling = False

    def __init__(self, host: Any) -> None:
        channel = getattr(host, "shell_channel_thread", None)
        if channel is None:  # ipykernel 6
            self._incoming = self._replies = host.shell_stream
        else:
            self._incoming = channel.manager._shell_channel_to_main.to_stream
            self._replies = channel.manager.get_subshell_to_shell_channel_socket(None)
        self._kernels_own = self._incoming._recv_callback
        self._copies = self._incoming._recv_copy
        self._flush, self._listen = self._incoming.flush, self._incoming.on_recv
        self._session, self._handlers = host.session, host.shell_handlers
        self._publish_status, self._log = host._publish_status, host.log
        self._inbox: deque[tuple[Any, Any]] = deque()

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        _Pump.active = self
        self._listen(self._sort, copy=False)
        try:
            yield
        finally:
            self._listen(self._kernels_own, copy=self._copies)
            _Pump.active = None

    def _sort(self, frames: Any) -> Any:
        try:
            identities, parts = self._session.feed_identities(frames, copy=False)
            served = self._session.unpack(parts[1].bytes)["msg_type"] in _SERVED
        except (ValueError, KeyError, IndexError):
            served = False
        if not served:
            return self._kernels_own(frames)  # which only queues it, as this cell holds the loop
        return self._inbox.append((identities, parts))

    def poll(self) -> None:
        if not self._is_polling:  # a request that waits serves no other meanwhile
            self._is_polling = True
            try:
                self._poll()
            finally:
                self._is_polling = False

    def _poll(self) -> None:
        import zmq

        self._flush(zmq.POLLIN)
        while self._inbox:
            try:
                self._serve(*self._inbox.popleft())
            except Exception:
                self._log.exception("A widget message could not be served")
            if self._replies is self._incoming:
                self._flush(zmq.POLLOUT)

    def _serve(self, identities: Any, parts: Any) -> None:
        message = self._session.deserialize(parts, content=True, copy=False)  # checks its signature
        # A front end sends no further change until it has seen "idle" for the last one.
        self._publish_status("busy", "shell", parent=message)
        try:
            handled = self._handlers[message["msg_type"]](self._replies, identities, message)
            if inspect.iscoroutine(handled):
                with contextlib.suppress(StopIteration):  # none of these ever awaits
                    handled.send(None)
        finally:
            self._publish_status("idle", "shell", parent=message)
            self._publish_status("busy", "shell")  # for the cell


def _pump() -> _Pump | None:
    try:
        return _Pump(kernel()) if threads.is_main() else None
    except (AttributeError, TypeError):
        return None


def available() -> bool:
    return _pump() is not None


@contextlib.contextmanager
def serving() -> Iterator[Callable[[], None]]:
    """Gives a function that serves the messages that have arrived."""
    if _Pump.active is not None:  # code that the waiting cell runs has come to wait too
        yield _Pump.active.poll
    elif (pump := _pump()) is None:
        yield lambda: None
    else:
        with pump.installed():
            yield pump.poll
