"""What goes to a model and what comes back. All of it is immutable, so turns can share it."""

from __future__ import annotations

import hashlib
import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, overload

from oxynb.core.json_writer import json_writer


def _refuse(self: object, *args: object, **kwargs: object) -> NoReturn:
    raise TypeError("Messages are shared between turns and cannot be changed. Change a copy.")


class FrozenDict(dict[str, Any]):
    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # so that a deep copy is the user's to change


class FrozenList(list[Any]):
    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = append = extend = insert = _refuse
    clear = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


_FROZEN = frozenset({str, int, type(None), FrozenDict, FrozenList})


def freeze(value: Any) -> Any:
    if type(value) in _FROZEN:
        return value
    if isinstance(value, (dict, Mapping)):  # dict first, as the test for a Mapping is slow
        fields = dict(value)
        for key, item in fields.items():
            if type(item) not in _FROZEN:
                fields[key] = freeze(item)
        return FrozenDict(fields)
    if isinstance(value, (list, tuple)):
        return FrozenList(map(freeze, value))
    return value


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()


canonical_json = json_writer(sort_keys=True, separators=(",", ":"), default=str)


@dataclass(slots=True)
class _Thread:
    """An append-only list of messages, of which each `Messages` is a prefix."""

    items: list[FrozenDict]
    digests: list[str] = field(default_factory=list)
    clean: int = 0  # how many, from the start, are known to hold no secret
    masked: Messages | None = None  # its start as it is recorded, once one did hold a secret


_lock = threading.Lock()


class Messages(Sequence[FrozenDict]):
    """A history of OpenAI chat messages. `history + more` takes no longer as it grows."""

    __slots__ = ("_length", "_thread")

    def __init__(self, messages: Iterable[Mapping[str, Any]] = ()) -> None:
        self._thread = _Thread(list(map(freeze, messages)))
        self._length = len(self._thread.items)

    def __add__(self, more: Iterable[Mapping[str, Any]]) -> Messages:
        added = list(map(freeze, more))
        with _lock:
            thread, length = self._thread, self._length
            if len(thread.items) != length:  # another history went on from here first
                thread = _Thread(thread.items[:length], thread.digests[:length])
            thread.items += added
        return self._view(thread, length + len(added))

    def prefix(self, length: int) -> Messages:
        return self._view(self._thread, min(length, self._length))

    @classmethod
    def _view(cls, thread: _Thread, length: int) -> Messages:
        view = cls.__new__(cls)
        view._thread, view._length = thread, length
        return view

    def digest(self, index: int = -1) -> str:
        """A name for the history up to and including that message; "" for no history."""
        if not self._length:
            return ""
        index %= self._length
        items, digests = self._thread.items, self._thread.digests
        while (done := len(digests)) <= index:
            link = digest((digests[done - 1] if done else "") + canonical_json(items[done]))
            with _lock:
                if len(digests) == done:
                    digests.append(link)
        return digests[index]

    def links(self) -> Iterator[tuple[str, str | None, FrozenDict]]:
        """From the last message back: its digest, that of the one before it, and itself."""
        self.digest()
        items, digests = self._thread.items, self._thread.digests
        for index in range(self._length - 1, -1, -1):
            yield digests[index], digests[index - 1] if index else None, items[index]

    def cleaned(self, clean: Callable[[Any], Any]) -> Messages:
        """This history after `clean`, which is spared the messages that it has seen."""
        thread = self._thread
        while (index := thread.clean) < self._length:
            if clean(thread.items[index]) is not thread.items[index]:
                masked = thread.masked or self.prefix(index)
                if len(masked) < self._length:
                    masked = thread.masked = masked + map(clean, self[len(masked) :])
                return masked.prefix(self._length)
            thread.clean = index + 1
        return self

    @overload
    def __getitem__(self, index: int) -> FrozenDict: ...
    @overload
    def __getitem__(self, index: slice) -> list[FrozenDict]: ...
    def __getitem__(self, index: int | slice) -> FrozenDict | list[FrozenDict]:
        if isinstance(index, slice):
            start, stop, step = index.indices(self._length)
            return self._thread.items[start:stop] if step == 1 else list(self)[index]
        return self._thread.items[range(self._length)[index]]

    def __iter__(self) -> Iterator[FrozenDict]:
        return itertools.islice(self._thread.items, self._length)

    def __len__(self) -> int:
        return self._length

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (Messages, list, tuple)) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens, as the model's server counted them."""

    input_tokens: int = 0
    output_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens, self.output_tokens + other.output_tokens
        )

    def __bool__(self) -> bool:
        return self.total_tokens > 0

    @classmethod
    def of_all(cls, usages: Iterable[Usage]) -> Usage:
        return sum((usage for usage in usages if usage is not NO_USAGE), NO_USAGE)


STATE = "server_state"  # the key under which a message carries its reply's state
NO_USAGE = Usage()
NO_SETTINGS = FrozenDict()


@dataclass(frozen=True, slots=True)
class LLMRequest:
    """All that a model is given for one turn. `tools` are OpenAI function descriptions."""

    messages: Messages
    tools: tuple[Mapping[str, Any], ...] = ()
    output_schema: Mapping[str, Any] | None = None
    settings: Mapping[str, Any] = field(default_factory=lambda: NO_SETTINGS)


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's wish to call something. `arguments` is text if the model's JSON was broken."""

    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    id: str = field(default="", compare=False)


class Reply(str):
    """A model's turn: its text, with the calls that it asks for in `tool_calls`."""

    tool_calls: tuple[ToolCall, ...]
    usage: Usage
    reasoning: str
    state: Mapping[str, Any]  # what its server wants to be sent again in later turns

    def __new__(
        cls,
        text: str = "",
        tool_calls: Iterable[ToolCall] = (),
        usage: Usage = NO_USAGE,
        reasoning: str = "",
        state: Mapping[str, Any] = NO_SETTINGS,
    ) -> Reply:
        self = str.__new__(cls, text)
        self.tool_calls, self.usage = tuple(tool_calls), usage
        self.reasoning, self.state = reasoning, state
        return self

    def changed(self, **changes: Any) -> Reply:
        return Reply(**{"text": str(self), **vars(self), **changes})

    def __repr__(self) -> str:
        if self.tool_calls:
            return f"Reply({str(self)!r}, tool_calls={list(self.tool_calls)})"
        return super().__repr__()


def text_of(message: Mapping[str, Any]) -> str:
    """A message's text, whether its content is a string, a list of parts, or missing."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(p["text"] for p in content if isinstance(p, Mapping) and "text" in p)


def images_of(message: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    content = message.get("content")
    parts = content if isinstance(content, list) else []
    return [part for part in parts if isinstance(part, Mapping) and "image_url" in part]
