"""What reading a reply comes to, in any protocol."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, TypeVar

from oxynb.base.errors import ModelError
from oxynb.base.secrets import redact
from oxynb.llms.content import parse_arguments
from oxynb.llms.protocols.call_pieces import Call, Piece, assembled
from oxynb.records.messages import NO_USAGE, Usage
from oxynb.records.values import excerpt, to_json

T = TypeVar("T")
Json = Mapping[str, Any]

MOST_TOKENS = 10**9
_KINDS = {str: "text", dict: "an object", list: "a list", int: "a whole number"}


class Reader:
    """Builds one reply from the events of a stream, or from a whole body."""

    def __init__(self) -> None:
        self.usage = NO_USAGE
        self.ending = ""  # the server's own word for why it stopped
        self.refusal = ""  # what it said, if the model declined
        self.complete = False
        self.answered = False
        self.notes: dict[str, None] = {}
        self._texts: list[str] = []
        self._thoughts: list[str] = []
        self._pieces: list[Piece] = []
        self._whole_calls: list[Call] = []

    def add(self, payload: Json) -> str:
        """Take in a payload, and return the text that is new in it."""
        self._texts.append(text := self._read(payload))
        return text

    def _read(self, payload: Json) -> str:
        raise NotImplementedError

    def state(self, calls: list[Call]) -> dict[str, Any]:
        """What the server wants to be sent again, with this turn."""
        raise NotImplementedError

    @property
    def text(self) -> str:
        return "".join(self._texts)

    @property
    def reasoning(self) -> str:
        return "".join(self._thoughts)

    def calls(self) -> list[Call]:
        streamed, remark = assembled(self._pieces)
        if remark:
            self.notes[remark] = None
        return [*self._whole_calls, *streamed]

    def _add_whole(self, piece: Piece) -> None:
        arguments = parse_arguments(piece.text)
        self._whole_calls.append(Call(piece.name, arguments, piece.id, piece.extra or {}))

    def _as_json_text(self, arguments: Any) -> str:
        if arguments is None or isinstance(arguments, str):
            if (text := arguments or "").startswith('"{') and text.endswith('}"'):
                self.notes["A call's arguments were encoded twice."] = None
            return text
        self.notes["A call's arguments came as an object, and not as JSON text."] = None
        return json.dumps(arguments)

    def _counts(self, usage: Json, *paths: str) -> list[int]:
        """Each path is such as "details.cached". If one is no count, all are taken as unknown."""
        counts = []
        for path in paths:
            value: Any = usage
            for name in path.split("."):
                value = value.get(name) if isinstance(value, Mapping) else None
            if type(value := value or 0) not in (int, float) or not 0 <= value < MOST_TOKENS:
                self.notes[f"The server's {path} is no count, so the tokens are unknown."] = None
                return [0] * len(paths)
            counts.append(int(value))
        return counts

    def _count(self, usage: Json, read: str, written: str) -> None:
        """OpenAI's two protocols differ only in their words for these."""
        tokens_in, tokens_out, total, cached, hits, kept, reasoning = self._counts(
            usage,
            f"{read}_tokens",
            f"{written}_tokens",
            "total_tokens",
            f"{read}_tokens_details.cached_tokens",
            "prompt_cache_hit_tokens",  # DeepSeek's
            f"{read}_tokens_details.cache_write_tokens",
            f"{written}_tokens_details.reasoning_tokens",
        )
        # Gemini and xAI count reasoning in the total alone.
        unlisted = max(0, total - tokens_in - tokens_out) if tokens_in else 0
        self.usage = Usage(
            tokens_in, tokens_out + unlisted, cached or hits, kept, reasoning or unlisted
        )


def _wrong_shape(name: str, value: Any, wanted: str) -> ModelError:
    return ModelError(
        f"The server's reply has the wrong shape: its {name!r} should be {wanted}, but is "
        f"{excerpt(redact(to_json(value)), 80)}. Check the base URL, and the --api that it speaks."
    )


def field(holder: Json, name: str, kind: type[T]) -> T:
    """One that is missing or null is empty."""
    if (value := holder.get(name)) is None:
        return kind()
    if not isinstance(value, kind):
        raise _wrong_shape(name, value, _KINDS[kind])
    return value


def objects(holder: Json, name: str) -> list[dict[str, Any]]:
    items = field(holder, name, list)
    if not all(isinstance(item, dict) for item in items):
        raise _wrong_shape(name, items, "a list of objects")
    return items
