"""The exceptions that oxynb raises, and the record that a failed call leaves."""

from __future__ import annotations

import difflib
import sysconfig
import traceback as tracebacks
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from oxynb.base.secrets import redact

MAX_MESSAGE = 10_000
_LIBRARY_FOLDERS = (
    str(Path(__file__).parents[1] / "_")[:-1],
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
)

# A notebook replaces this, to show "Cell In[3]" for the temporary file that a cell compiles to.
name_source: Callable[[str], str] = str


class OxyError(Exception):
    """The base of oxynb's errors. The message names the cause and the fix."""

    in_a_widget = ""  # the message for someone who pressed a button, where the fix differs


def with_advice(kind: type[OxyError], cause: str, *, python: str, widget: str = "") -> OxyError:
    """An error whose fix is one thing in Python, and another in a widget."""
    error = kind(f"{cause} {python}")
    error.in_a_widget = f"{cause} {widget}".strip()
    return error


class NotFound(OxyError, LookupError):
    """No component, run or node has that name."""


class InvalidValue(OxyError, ValueError):
    """An argument, a setting or an edit is not valid."""


class Denied(OxyError):
    """A call was refused by permissions, a guard or a person. It is never retried."""


class LimitError(OxyError):
    """A run reached one of its limits. Agents pass this error up, and do not show it to a model."""


class ModelError(OxyError):
    """A model's server could not be reached, refused, or sent something unusable.

    `transient` says that a retry may work. `wait` is the delay that the server asked for, in
    seconds.
    """

    def __init__(self, message: str, *, transient: bool = False, wait: float | None = None) -> None:
        super().__init__(message)
        self.transient, self.wait = transient, wait


class RunError(OxyError):
    """Raised when you ask for the output of a run that did not finish successfully."""


class CallError(OxyError):
    """What `ctx.call` raises when the callee fails, live or replayed alike."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure


class OxyWarning(UserWarning):
    """A problem that did not stop the run."""


def warn_user(text: str) -> None:
    """Warn of something that belongs to no run."""
    warnings.warn_explicit(redact(text), OxyWarning, "oxynb", 0)


class Failure(str):
    """Why a call failed. It reads as "Type: message", and holds the parts as attributes."""

    type: str
    message: str
    traceback: str
    where: str  # the user's own line, if one is involved
    component: str  # where the failure began
    fatal: bool  # an agent passes it up, and does not offer it to its model
    raised: Exception | None = None  # of another framework's call, in the process that saw it

    def __new__(
        cls,
        type: str,
        message: str,
        traceback: str = "",
        where: str = "",
        component: str = "",
        fatal: bool = False,
    ) -> Failure:
        self = super().__new__(cls, f"{type}: {message}" if message else type)
        self.type, self.message, self.traceback = type, message, traceback
        self.where, self.component, self.fatal = where, component, fatal
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return (self.type, self.message)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "raised"}

    @classmethod
    def of(cls, error: BaseException, component: str, fatal: bool = False) -> Failure:
        """This never raises: whoever waits for a failed call must hear that it has ended."""
        if isinstance(error, CallError):
            return error.failure
        fatal = fatal or isinstance(error, LimitError)
        try:
            return cls._described(error, component, fatal)
        except Exception as second:
            said = f"Its details could not be recorded, because of a {type(second).__name__}."
            return cls(type(error).__name__, said, component=component, fatal=fatal)

    @classmethod
    def _described(cls, error: BaseException, component: str, fatal: bool) -> Failure:
        trace = tracebacks.TracebackException.from_exception(error)
        own = [frame for frame in trace.stack if not frame.filename.startswith(_LIBRARY_FOLDERS)]
        where = ""
        if own:
            where = f"{name_source(own[-1].filename)}, line {own[-1].lineno}\n    {own[-1].line}"
        # Our own errors explain themselves; a library's frames would only bury the message.
        full = _format(trace) if own or not isinstance(error, OxyError) else ""
        return cls(
            type(error).__name__,
            _shorten(redact(str(trace))),
            _shorten(redact(full)),
            redact(where),
            component,
            fatal,
        )


def _format(trace: tracebacks.TracebackException) -> str:
    link: tracebacks.TracebackException | None = trace
    while link is not None:
        link.stack[:] = [f for f in link.stack if not f.filename.startswith(_LIBRARY_FOLDERS[0])]
        for frame in link.stack:
            frame.filename = name_source(frame.filename)
        link = link.__cause__ or link.__context__
    return "".join(trace.format())


def _shorten(text: str) -> str:
    if len(text) <= MAX_MESSAGE:
        return text
    half = MAX_MESSAGE // 2
    return f"{text[:half]}\n[{len(text) - MAX_MESSAGE:,} characters left out]\n{text[-half:]}"


def is_final(error: Exception) -> bool:
    """A limit or a refusal is not got around by trying again, or by trying another."""
    kind = error.failure.type if isinstance(error, CallError) else type(error).__name__
    return kind in (LimitError.__name__, Denied.__name__)


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a space before it, that offers the nearest choice; or nothing."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(str(word).lower(), by_lower, n=1)
    return f" Did you mean {by_lower[nearest[0]]!r}?" if nearest else ""
