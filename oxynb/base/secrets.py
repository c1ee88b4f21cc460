"""Keeps keys out of everything that is recorded or shown."""

from __future__ import annotations

import contextvars
import functools
import hashlib
import json
import os
import re
import urllib.parse
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

T = TypeVar("T")

MASK = "[redacted]"
SHORTEST = 8  # shorter "keys" are placeholders such as "EMPTY", and are ordinary words too

_FIELDS = r"(?:x-)?api[_-]?key|authorization|access_token|client_secret|password"
_FIELD = re.compile(_FIELDS, re.IGNORECASE)
_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_PATH = re.compile(r"/|\\\\|[A-Za-z]:[\\/]")


def _word(start: str, rest: str, *, kept: bool = False) -> re.Pattern[str]:
    """It may follow a script that has no spaces, an underscore, or an escape in JSON or a URL."""
    escapes = (r"\\[bfnrt]", r"\\u[0-9a-f]{4}", "%[0-9A-Fa-f]{2}")
    # Looking back from after its start lets the search skip to that.
    begins = "|".join([f"(?<![A-Za-z0-9]{start})", *(f"(?<={each}{start})" for each in escapes)])
    head = f"({start})" if kept else f"{start}()"
    return re.compile(f"{head}(?:{begins}){rest}", re.ASCII)


# Each pattern is tried only on text that holds one of its hints. Group 1 is kept.
_PATTERNS = [
    (("sk-",), _word("sk-", r"[\w-]{20,}")),
    *(((start.lower(),), _word(start, r"[^\W_][\w-]{29,}")) for start in ("hf_", "ghp_", "AIza")),
    *(
        ((f"bearer{gap}",), _word(f"[Bb]earer{gap}", r"[\w.~+/=-]{16,}", kept=True))
        for gap in (" ", "%20")
    ),
    (("://",), re.compile(r"(://[^\s/:@]{0,99}:)[^\s/@]{1,200}(?=@)")),
    (("key=", "token="), re.compile(r"([?&](?:api[_-]?key|key|(?:access_)?token)=)[\w.~%-]{8,}")),
    (
        ("key", "authorization", "access_token", "client_secret", "password"),
        re.compile(rf"""(["'](?:{_FIELDS})\\?["']: ?\\?["'])[^"'\\]+""", re.IGNORECASE),
    ),
]
_ANY_HINT = re.compile("|".join(re.escape(hint) for hints, _ in _PATTERNS for hint in hints))
_UNFINISHED_WORD = re.compile(r"(?:[Bb]earer )?[!-~]{0,300}\Z")

_SHORT = 200
_REMEMBERED = 4096

_known: tuple[str, ...] = ()
_harmless: set[str] = set()  # short texts that held no secret: names and keys recur in every call
_environment: Mapping[Any, Any] = {}  # as it stood when it was last searched

# Further patterns, for one run, from its Redact aspects.
masks = contextvars.ContextVar[tuple[re.Pattern[str], ...]]("oxynb_masks", default=())


def register(secret: str | None) -> None:
    """Mask this text from now on, wherever it turns up: also as JSON or a URL spells it."""
    global _known, _harmless
    if secret and len(secret) >= SHORTEST and secret not in _known:
        forms = {secret, json.dumps(secret)[1:-1], urllib.parse.quote(secret, "", errors="replace")}
        forms.add(json.dumps(secret, ensure_ascii=False)[1:-1])
        _known = tuple(sorted(forms.union(_known), key=len, reverse=True))
        _harmless = set()  # a new one, so that no search under way adds to it


def register_environment() -> None:
    global _environment
    # The dict behind os.environ can be compared without decoding every variable.
    undecoded = getattr(os.environ, "_data", os.environ)
    if undecoded == _environment:
        return
    searched = dict(undecoded)
    for name in filter(names_a_secret, os.environ):
        value = os.environ.get(name, "")
        if len(value) >= 12 and " " not in value and not _PATH.match(value):
            register(value)
    _environment = searched


@functools.lru_cache(maxsize=4096)
def names_a_secret(variable: str) -> bool:
    return _VARIABLE.search(variable) is not None


@functools.lru_cache(maxsize=4096)
def is_secret_field(key: str) -> bool:
    return _FIELD.fullmatch(key) is not None


def redact(text: str) -> str:
    """The text with its secrets masked: the same object if it held none."""
    if (len(text) < SHORTEST or text in _harmless) and not masks.get():
        return text
    if text.startswith("data:image/"):
        return text
    given, harmless = text, _harmless
    for pattern in masks.get():
        text = pattern.sub(MASK, text)
    for secret in _known:
        if secret in text:
            text = text.replace(secret, MASK)
    lower, is_short = text.lower(), len(text) < _SHORT
    if not is_short or _ANY_HINT.search(lower):
        for hints, pattern in _PATTERNS:
            if any(hint in lower for hint in hints):
                text = pattern.sub(rf"\1{MASK}", text)
    if is_short and text is given and type(text) is str:
        if len(harmless) >= _REMEMBERED:
            harmless.clear()
        harmless.add(text)
    return text


def alias(key: object) -> str:
    """What stands for a secret that something is filed under. No two secrets share one."""
    return f"{MASK} {hashlib.blake2b(ascii(key).encode(), digest_size=6).hexdigest()}"


def is_alias(key: object) -> bool:
    return isinstance(key, str) and key.startswith(f"{MASK} ")


def shown_key(key: T) -> T | str:
    text = key if isinstance(key, str) else repr(key) if isinstance(key, tuple) else ""
    return key if redact(text) == text else alias(key)


def hold_secrets(values: Iterable[Any]) -> bool:
    """Whether `redact` would change any text in these values, or in their lists and dicts."""
    shortest, harmless = (0, ()) if masks.get() else (SHORTEST, _harmless)
    waiting = list(values)
    for value in waiting:
        if isinstance(value, str):
            if len(value) >= shortest and value not in harmless and redact(value) != value:
                return True
        elif isinstance(value, dict):
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value
    return False


def split_unfinished(text: str) -> tuple[str, str]:
    """Split off the last word of streamed text, which may be the first half of a secret."""
    if masks.get():  # a pattern of the user's may span words
        line = text.rfind("\n") + 1
        return text[:line], text[line:]
    match = _UNFINISHED_WORD.search(text, max(0, len(text) - 310))
    cut = match.start() if match else len(text)
    return text[:cut], text[cut:]
