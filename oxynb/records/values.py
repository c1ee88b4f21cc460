"""The ways back from a snapshot: to a live value, to JSON, and to text."""

from __future__ import annotations

import copy
import json
import re
from collections.abc import Mapping
from typing import Any

from oxynb.base.errors import InvalidValue, OxyError
from oxynb.base.secrets import MASK
from oxynb.records.images import from_url
from oxynb.records.messages import LLMRequest, Messages, Reply, ToolCall
from oxynb.records.snapshots import Held, ObjectFields, ObjectText, StandIn

PICTURE = "(a picture)"
SCALARS = frozenset({str, int, float, bool, type(None)})

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)
_PICTURE = re.compile(r'\{"url": "data:image/[^"]*"\}')

to_json = json.JSONEncoder(ensure_ascii=False).encode


class NotKept(OxyError):
    """The record holds too little to give the value back."""


def revive(kept: Any, *, as_data: bool = False) -> Any:
    """A private copy of the value that a snapshot was taken of.

    With `as_data`, an object that this process never saw comes back as its fields or text, for
    a declared type to validate.
    """
    if isinstance(kept, Held):
        return copy.deepcopy(kept.original)
    if isinstance(kept, StandIn):
        if kept.startswith("data:image/"):
            raise NotKept("only a picture of it was recorded")
        raise NotKept(f"only a stand-in was recorded ({excerpt(kept, 60)})")
    if isinstance(kept, Reply):
        if MASK in kept:
            raise NotKept("a secret was masked in it")
        calls = [ToolCall(call.name, revive(call.arguments), call.id) for call in kept.tool_calls]
        return kept.changed(tool_calls=calls)
    if isinstance(kept, ObjectText):
        if kept.original is None and not as_data:
            raise NotKept("it was stored as text, and no declared type can revive it")
        return str(kept) if kept.original is None else kept.original
    if isinstance(kept, dict):
        fields = {
            revive(key, as_data=as_data): revive(item, as_data=as_data)
            for key, item in kept.items()
        }
        if isinstance(kept, ObjectFields):
            if kept.rebuild is not None:
                return kept.rebuild(fields)
            if fields.keys() == {"url"} and str(fields["url"]).startswith("data:image/"):
                return from_url(fields["url"])
            if not as_data:
                raise NotKept("it was stored as fields, and no declared type can revive it")
        return fields
    for kind in (list, tuple, set):
        if isinstance(kept, kind):
            return kind(revive(item, as_data=as_data) for item in kept)
    return kept


def plain(kept: Any) -> Any:
    """A snapshot as JSON data."""
    if type(kept) in SCALARS:
        return kept
    if isinstance(kept, Reply):
        calls = [
            {"name": call.name, "arguments": plain(call.arguments), "id": call.id}
            for call in kept.tool_calls
        ]
        return {"text": str(kept), "tool_calls": calls}
    if isinstance(kept, str):
        return str(kept)
    if isinstance(kept, dict):
        return {str(key): plain(item) for key, item in kept.items()}
    if isinstance(kept, (list, tuple, Messages)):
        return [plain(item) for item in kept]
    if isinstance(kept, set):
        return [plain(item) for item in sorted(kept, key=lambda item: (str(type(item)), item))]
    if isinstance(kept, LLMRequest):
        return {name: plain(getattr(kept, name)) for name in LLMRequest.__slots__}
    return kept


def restore(edited: Any, shown: Any, real: Any) -> Any:
    """An edit of the snapshot `shown`, with the real objects back where it left them alone."""
    if _same(edited, shown):
        return real
    if isinstance(edited, str) and isinstance(shown, StandIn) and MASK in shown and MASK in edited:
        return _unmasked(edited, shown, real)
    if isinstance(edited, dict) and isinstance(shown, dict) and isinstance(real, Mapping):
        return {
            key: restore(item, shown[key], real[key]) if key in shown and key in real else item
            for key, item in edited.items()
        }
    lists = all(isinstance(each, list) for each in (edited, shown, real))
    if lists and len(edited) == len(shown) == len(real):
        return [restore(*parts) for parts in zip(edited, shown, real, strict=True)]
    return edited


def _unmasked(edited: str, shown: str, real: Any) -> str:
    pattern = "(.+?)".join(map(re.escape, shown.split(MASK)))
    match = re.fullmatch(pattern, real, re.DOTALL) if isinstance(real, str) else None
    if match is None or edited.count(MASK) != shown.count(MASK):
        raise InvalidValue(f"It is unclear which secret {MASK} stands for now. Type the real text.")
    hidden = iter(match.groups())
    return re.sub(re.escape(MASK), lambda _: next(hidden), edited)


def _same(edited: Any, shown: Any) -> bool:
    try:
        return edited is shown or to_json(edited) == to_json(plain(shown)) != "null"
    except (TypeError, ValueError):
        return False


def as_text(kept: Any) -> str:
    """A snapshot as it reads: text as it is, and anything else as JSON."""
    if type(kept) is int or (isinstance(kept, str) and not getattr(kept, "tool_calls", ())):
        return str(kept)
    return _readable_json(plain(kept))


def _readable_json(data: Any) -> str:
    text = to_json(data)
    if "data:image/" not in text:
        return text
    return PICTURE if _PICTURE.fullmatch(text) else _PICTURE.sub(f'"{PICTURE}"', text)


def json_in(text: str) -> Any:
    """A model's JSON, bare or in a code fence. Raises ValueError."""
    try:
        return json.loads(text)
    except ValueError:
        if (fenced := _FENCED.search(text)) is None:
            raise
        return json.loads(fenced[1])


def excerpt(text: str, length: int) -> str:
    """The start of a text, on one line."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else f"{line[: length - 1]}…"
