"""The one anywidget behind every view. It has one synced value; the rest is asked for."""

from __future__ import annotations

import contextvars
import os
import threading
import time
from typing import Any

import anywidget
import traitlets

from oxynb.base.errors import OxyError
from oxynb.base.secrets import redact
from oxynb.notebook.hosts.base import Host
from oxynb.views.bundles import static_file
from oxynb.views.requests import Json, as_json
from oxynb.views.saved import Bundle
from oxynb.views.service import Service

GREETING_SECONDS = 8.0
SILENCE_SECONDS = 20.0  # long enough to reload the page
PING_SECONDS = 0.5
MOST_REPLIES = 200  # to changes, which are kept so that none is made twice

# With no kernel, JupyterLab shows an error for the widget above a picture. In another front end
# this matches nothing, and its own notice stays.
_HIDE_DEAD_WIDGET = (
    "<style>.jp-OutputArea-child:has(+.jp-OutputArea-child .oxy-static):not(:has(.oxy))"
    "{display:none!important}</style>"
)


class Widget(anywidget.AnyWidget):
    _esm = traitlets.Unicode().tag(sync=True)
    _css = traitlets.Unicode().tag(sync=True)
    view = traitlets.Dict().tag(sync=True)

    def __init__(self, host: Host, service: Service, **view: Any) -> None:
        self.key = os.urandom(6).hex()  # ties the widget to its static picture
        view = as_json({**view, "key": self.key, "hasPicture": host.saves_pictures})
        script, style = static_file(f"{service.script}.js"), static_file("widgets.css")
        super().__init__(_esm=script, _css=style, view=view)
        self.host, self.service, self.place = host, service, host.place()
        service.push = lambda update: self._tell({"update": update})
        self._picture: Bundle = {}
        self._pictures = 0
        self._drawing = threading.RLock()
        self._this_cell = contextvars.copy_context()
        self._replies: dict[str, Json] = {}
        self._first_page: str | None = None
        self._greeting = 0.0 if host.is_headless() else GREETING_SECONDS
        self._trusted_until = self._pinged = 0.0
        self.on_msg(self._hear)
        # A comm would run IPython's after-a-cell hooks for each message. matplotlib's shows and
        # closes every open figure, also one that a tool is still drawing.
        self.comm.handle_msg = self._handle_msg

    def display(self) -> None:
        """Put it in the cell's output, and below it the picture that is seen with no kernel."""
        self.host.show_widget(self)
        with self._drawing:
            self.service.redraw = self.redraw
            self._picture = self.service.picture()
            if self.host.saves_pictures:
                self.host.show_picture(self._keyed_picture(), self.key)

    def redraw(self) -> None:
        """Keep what a saved notebook shows, and what a reloaded page opens, as it is now."""
        if (shown := self.service.on_show) and self.view.get("run", shown.id) != shown.id:
            self.view = {**self.view, "run": shown.id}
        with self._drawing:
            if self.comm is None or (picture := self.service.picture()) == self._picture:
                return
            self._picture, self._pictures = picture, self._pictures + 1
            if self.host.saves_pictures:
                keyed = self._keyed_picture()
                self._this_cell.copy().run(self.host.show_picture, keyed, self.key, replace=True)
            # A page that was reloaded ignores that update, so the widget checks that it came.
            self._tell({"picture": self._pictures})

    def _keyed_picture(self) -> Bundle:
        """The live widget hides the output that carries its key."""
        classes = f"oxy-static oxy-static-{self.key} tex2jax_ignore mathjax_ignore"
        inner = _HIDE_DEAD_WIDGET + self._picture["text/html"]
        html = f'<div class="{classes}" data-picture="{self._pictures}">{inner}</div>'
        return {**self._picture, "text/html": html}

    def is_attended(self) -> bool:
        """Whether a person can reach this widget while the cell is still running."""
        now = time.monotonic()
        if now - self._pinged > GREETING_SECONDS:  # nobody has asked, so silence means nothing
            self._trusted_until = max(self._trusted_until, now + self._greeting)
        if now - self._pinged > PING_SECONDS:
            self._pinged = now
            self._tell({"ping": True})
        return now < self._trusted_until and self.host.serves_while_waiting()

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
        reply = self._replies.get(message["id"]) or self._answer(message)
        if message.get("changes"):
            self._replies[message["id"]] = reply
            if len(self._replies) > MOST_REPLIES:
                del self._replies[next(iter(self._replies))]
        self._tell({"id": message["id"], **reply})

    def _answer(self, message: Json) -> Json:
        if message["request"] == "picture":
            with self._drawing:
                is_new = message["arguments"]["has"] < self._pictures
                return {"result": self._keyed_picture() if is_new else None}
        try:
            method = getattr(self.service, message["request"], None)
            if method is None or not hasattr(method, "is_request"):
                raise OxyError(f"There is no request {message['request']!r}. Reload the page.")
            return {"result": method(**message["arguments"])}
        except OxyError as error:
            return {"error": redact(error.in_a_widget or str(error))}
        except Exception as error:  # raised here, it would be seen by nobody
            return {"error": redact(f"{type(error).__name__}: {error}")}

    def _tell(self, message: dict[str, Any]) -> None:
        if self.comm is not None:
            self.send(as_json(message))

    def close(self) -> None:
        if hasattr(self, "service"):
            self.service.close()
            self.on_msg(self._hear, remove=True)
            self.layout.close()  # a widget of its own, which the registry would keep
        super().close()
