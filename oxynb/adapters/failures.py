"""A recorded failure as an exception again, of the class that the user's code expects."""

from __future__ import annotations

import ast
import contextlib
import functools
from collections.abc import Callable, Iterator

from oxynb.base.errors import CallError, Failure


def without_traceback(error: Exception) -> Exception:
    """A copy that holds no frames. `copy.copy` fails where a constructor takes only keywords."""
    made = type(error).__new__(type(error), *error.args)
    made.args = error.args
    with contextlib.suppress(Exception):  # an OSError keeps its parts outside its __dict__
        made = type(error)(*error.__reduce__()[1]) if isinstance(error, OSError) else made
    vars(made).update(vars(error))
    return made


def exception_for(failure: Failure) -> Exception:
    if failure.raised is not None:
        return without_traceback(failure.raised)
    kinds = [kind for kind in _subclasses(Exception) if kind.__name__ == failure.type]
    # Two libraries may each have a RateLimitError. The traceback has the full name.
    kinds.sort(key=lambda kind: f"{kind.__module__}.{kind.__qualname__}" not in failure.traceback)
    for make in _makers(kinds[0], failure.message) if kinds else ():
        with contextlib.suppress(Exception):
            if str(made := make()) == failure.message:
                return made
    return CallError(failure)


def _subclasses(kind: type[Exception]) -> Iterator[type[Exception]]:
    yield kind
    for each in reversed(type.__subclasses__(kind)):  # a cell that ran again made a newer one
        yield from _subclasses(each)


def _makers(kind: type[Exception], message: str) -> Iterator[Callable[[], Exception]]:
    yield functools.partial(kind, message)
    yield lambda: kind(ast.literal_eval(message))  # a KeyError's message is its key's repr
    yield functools.partial(kind.__new__, kind, message)
