"""The one anywidget behind every view. It has one synced value; the rest is asked for."""

from __future__ import annotations

import json
import os
import time
from typing import Any

import anywidget
import traitlets

from oxynb.core import threads
from oxynb.core.errors import OxyError
from oxynb.core.secrets import redact
from oxynb.kernel import cell, pump
from oxynb.views.bundles import static_file
from oxynb.views.markup import printable
from oxynb.views.service import Service

GREETING_SECONDS = 8.0
SILENCE_SECONDS = 20.0  # long enough to reload the page
PING_SECONDS = 0.5


def _sendable(data: Any) -> Any:
    """Jupyter cannot send a lone surrogate."""
    text = json.dumps(data, ensure_ascii=False, default=str)
    return data if text.isascii() else json.loads(printable(text))


class Widget(anywidget.AnyWidget):
    _esm = traitlets.Unicode().tag(sync=True)
    _css = traitlets.Unicode().tag(sync=True)
    view = traitlets.Dict().tag(sync=True)

    def __init__(self, service: Service, **view: Any) -> None:
        self.key = os.urandom(6).hex()  # ties the widget to its static picture
        view = _sendable({**view, "key": self.key})
        script, style = (static_file(f"{service.script}.{kind}") for kind in ("js", "css"))
        # anywidget keeps one style sheet on the page for each id.
        super().__init__(
            _esm=script, _css=style, view=view, _anywidget_id=f"oxynb.{service.script}"
        )
        self.service = service
        service.push = lambda update: self._tell({"update": update})
        self._first_page: str | None = None
        self._greeting = 0.0 if cell.is_headless() else GREETING_SECONDS
        self._trusted_until = self._pinged = 0.0
        self.on_msg(self._hear)
        # A comm would run IPython's after-a-cell hooks for each message. matplotlib's shows and
        # closes every open figure, also one that a tool is still drawing.
        self.comm.handle_msg = self._handle_msg
        threads.while_waiting = pump.serving

    def is_attended(self) -> bool:
        """Whether a person can reach this widget while the cell is still running."""
        now = time.monotonic()
        if now - self._pinged > GREETING_SECONDS:  # nobody has asked, so silence means nothing
            self._trusted_until = max(self._trusted_until, now + self._greeting)
        if now - self._pinged > PING_SECONDS:
            self._pinged = now
            self._tell({"ping": True})
        return now < self._trusted_until and pump.available()

    def _hear(self, _: object, message: Any, buffers: object) -> None:
        if "page" in message:
            self._first_page = self._first_page or message["page"]
            # JupyterLab draws an output only when it is scrolled to, so a view may be yet to
            # come. After a reload, though, only a view shows that the output is still there.
            expected = not message["wasDrawn"] and message["page"] == self._first_page
            if message["views"] or expected:
                self._trusted_until = time.monotonic() + SILENCE_SECONDS
            elif message["wasDrawn"]:  # its output was cleared, or its cell is to run again
                self._trusted_until = min(self._trusted_until, time.monotonic() + 2 * PING_SECONDS)
            return
        try:
            method = getattr(self.service, message["request"], None)
            if method is None or not hasattr(method, "is_request"):
                raise OxyError(f"There is no request {message['request']!r}. Reload the page.")
            reply = {"result": method(**message["arguments"])}
        except OxyError as error:
            reply = {"error": redact(str(error))}
        except Exception as error:  # raised here, it would be seen by nobody
            reply = {"error": redact(f"{type(error).__name__}: {error}")}
        self._tell({"id": message["id"], **reply})

    def _tell(self, message: dict[str, Any]) -> None:
        if self.comm is not None:
            self.send(_sendable(message))

    def close(self) -> None:
        if hasattr(self, "service"):
            self.service.close()
            self.on_msg(self._hear, remove=True)
            self.layout.close()  # a widget of its own, which the registry would keep
        super().close()
