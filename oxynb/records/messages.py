"""What goes to a model and what comes back. All of it is immutable, so turns can share it."""

from __future__ import annotations

import hashlib
import itertools
import json
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NoReturn, overload

from oxynb.base.secrets import hold_secrets, redact

if TYPE_CHECKING:
    from oxynb.records.tool_result import ToolResult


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


def masked(frozen: Any) -> Any:
    """Frozen data with its secrets masked: the same object if it held none."""
    if not hold_secrets([frozen]):
        return frozen
    if isinstance(frozen, dict):
        return FrozenDict({key: masked(item) for key, item in frozen.items()})
    return redact(frozen) if isinstance(frozen, str) else FrozenList(map(masked, frozen))


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "surrogatepass"), digest_size=16).hexdigest()


canonical_json = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str).encode


class _Thread:
    """An append-only list of messages, of which each `Messages` is a prefix."""

    __slots__ = ("clean", "digests", "items", "masked")

    def __init__(self, items: list[FrozenDict], digests: list[str]) -> None:
        self.items, self.digests = items, digests
        self.clean = 0  # how many, from the start, are known to hold no secret
        self.masked: Messages | None = None  # its start as it is recorded, once one did hold one


_lock = threading.Lock()


class Messages(Sequence[FrozenDict]):
    """A history of OpenAI chat messages. `history + more` takes no longer as it grows."""

    __slots__ = ("_length", "_thread")

    def __init__(self, messages: Iterable[Mapping[str, Any]] = ()) -> None:
        self._thread = _Thread(list(map(freeze, messages)), [])
        self._length = len(self._thread.items)

    def __add__(self, more: Iterable[Mapping[str, Any]]) -> Messages:
        return self.extended(list(map(freeze, more)))

    def extended(self, added: list[FrozenDict]) -> Messages:
        thread, length = self._thread, self._length
        with _lock:
            if len(thread.items) != length:  # another history went on from here first
                thread = _Thread(thread.items[:length], thread.digests[:length])
            thread.items += added
        return _view(thread, length + len(added))

    def prefix(self, length: int) -> Messages:
        return _view(self._thread, min(length, self._length))

    def as_list(self) -> list[FrozenDict]:
        return self._thread.items[: self._length]

    @property
    def thread(self) -> Sequence[FrozenDict]:
        """The list that it is the start of, which later turns share and add to."""
        return self._thread.items

    def digest(self) -> str:
        """A name for the whole history; "" for none."""
        items, digests = self._thread.items, self._thread.digests
        while (done := len(digests)) < self._length:
            link = digest((digests[done - 1] if done else "") + canonical_json(items[done]))
            digests[done : done + 1] = [link]  # another thread may have put the same one there
        return digests[self._length - 1] if self._length else ""

    def masked(self) -> Messages:
        """This history with its secrets masked. No message is searched in every turn."""
        thread, length = self._thread, self._length
        if (clean := thread.clean) >= length:
            return self
        if thread.masked is None:
            if not hold_secrets(thread.items[clean:length]):
                thread.clean = length
                return self
            while not hold_secrets([thread.items[clean]]):
                clean += 1
            thread.clean, thread.masked = clean, self.prefix(clean)
        if len(shown := thread.masked) < length:
            shown = thread.masked = shown + map(masked, self[len(shown) :])
        return shown.prefix(length)

    @overload
    def __getitem__(self, index: int) -> FrozenDict: ...
    @overload
    def __getitem__(self, index: slice) -> list[FrozenDict]: ...
    def __getitem__(self, index: int | slice) -> FrozenDict | list[FrozenDict]:
        if isinstance(index, slice):
            start, stop, step = index.indices(self._length)
            return self._thread.items[start:stop] if step == 1 else list(self)[index]
        if not -self._length <= index < self._length:
            raise IndexError(f"There is no message {index} among {self._length}.")
        return self._thread.items[index % self._length]

    def __iter__(self) -> Iterator[FrozenDict]:
        return itertools.islice(self._thread.items, self._length)

    def __len__(self) -> int:
        return self._length

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (Messages, list, tuple)) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))


def _view(thread: _Thread, length: int) -> Messages:
    view = object.__new__(Messages)
    view._thread, view._length = thread, length
    return view


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts, as the model's server reported them.

    The cached, cache-write and reasoning tokens are already included in the input and output
    tokens.
    """

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0  # of the input, read from the server's prompt cache
    cache_write_tokens: int = 0  # of the input, put into that cache
    reasoning_tokens: int = 0  # of the output

    @property
    def breakdown(self) -> tuple[int, int, int]:
        return self.cached_tokens, self.cache_write_tokens, self.reasoning_tokens

    @property
    def total_tokens(self) -> int:
        """The input and the output together."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
        )

    def __repr__(self) -> str:
        counts = asdict(self).items()
        shown = (f"{name}={count}" for at, (name, count) in enumerate(counts) if count or at < 2)
        return f"Usage({', '.join(shown)})"

    def __bool__(self) -> bool:
        return self.total_tokens > 0

    @classmethod
    def of_all(cls, usages: Iterable[Usage]) -> Usage:
        """The sum of these `usages`."""
        total = NO_USAGE
        for usage in usages:
            if usage is not NO_USAGE:
                total += usage
        return total


ROLES = ("system", "developer", "user", "assistant", "tool")
STATE = "server_state"  # the key under which a message carries its reply's state
CAVEAT = "caveat"  # in a reply's state: why it is not simply the answer, such as that it was cut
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
    """A call that a model asks for. `arguments` is text if the model's JSON was invalid."""

    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    id: str = field(default="", compare=False)


class Reply(str):
    """A model's turn: its text, with the calls that it asks for in `tool_calls`."""

    __slots__ = ("__dict__", "reasoning", "state", "tool_calls", "usage")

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
        """A copy with `changes` to its text, tool_calls, usage, reasoning or state."""
        parts = {"tool_calls": self.tool_calls, "usage": self.usage, "reasoning": self.reasoning}
        return Reply(**{"text": str(self), **parts, "state": self.state, **changes})

    def to_messages(self, results: Sequence[ToolResult] = ()) -> list[FrozenDict]:
        """This turn as chat messages for the next request: the reply, then each tool result.

        `results` come from `ctx.call_tool`. A call that a person edited is written as it ran.
        """
        turn: dict[str, Any] = {"role": "assistant", "content": str(self)}
        if results:
            turn["content"] = turn["content"] or None
            turn["tool_calls"] = FrozenList([result.asked for result in results])
        if self.state:
            turn[STATE] = freeze(self.state)
        return [FrozenDict(turn), *[result.message for result in results]]

    def __repr__(self) -> str:
        if self.tool_calls:
            return f"Reply({str(self)!r}, tool_calls={list(self.tool_calls)})"
        return super().__repr__()


def calls_by(value: Any) -> tuple[ToolCall, ...]:
    """The calls that a value asks for, if it is a model's reply."""
    return value.tool_calls if isinstance(value, Reply) else ()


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
