"""Finds the keys in a component's configuration.

Whatever stands in a credential's position is secret, unless it is known to be harmless. A secret is
masked everywhere, so a common word must not pass for one: it would spoil every trace that holds it.
"""

from __future__ import annotations

import base64
import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote_plus, unquote, unquote_plus

from oxynb.base import secrets
from oxynb.base.errors import InvalidValue

# Names are matched by their last word, in lower case and with _ between words.
_SECRET_NAME = re.compile(
    r"(?:key|token|secret|password|passwd|session_?id)$|(?:^|_)(?:auth|authorization"
    r"|authentication|credentials?|pass|passphrase|pwd|session|sig|signature)$"
)
_HARMLESS_NAME = re.compile(
    r"(?:^|_)(?:accept|beta|encoding|format|host|lang|language|locale|model|region|type|tz"
    r"|user_agent|version|(?:sort|order|group|primary|partition|project)_key)$"
)
_STOCK_VALUES = {"anything", "changeme", "not-needed", "password", "placeholder", "postgres"}

# A word, perhaps with a number, as in gpt4 and 72B; or several in camelCase.
_WORD = re.compile(
    r"(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,12})(?:[A-Z][a-z]{2,14})*\d{0,2}|\d+[A-Za-z]{0,2}"
)
_CONSONANTS = re.compile(r"[b-df-hj-np-tv-xz]{6}", re.IGNORECASE)
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:T[\d:.]+Z?)?|-?\d{1,3}\.\d+")  # or a coordinate
_MOST_DIGITS = 10
_URL = re.compile(r"([\w+]+)://(?:([^/?#]*)@)?[^/?#]*([^?#]*)[?#]?(.*)")
_PLACEHOLDER = re.compile(r"\{[\w-]+\}")


def register(*named: object, url: str | None = None, command: Sequence[str] = ()) -> None:
    """Mask from now on the secrets in headers or other named values, a URL and a command."""
    found = [*_in_url(url or ""), *_in_command(command)]
    for values in named:
        found += _in_settings(values) if isinstance(values, Mapping) else ()
    for secret in found:
        secrets.register(secret)


def register_fields(body: object, name: str = "") -> None:
    """Most of a request's body is harmless, so only what is named and shaped like a key counts."""
    if isinstance(body, Mapping):
        for key, value in body.items():
            register_fields(value, str(key))
    elif isinstance(body, (list, tuple)):
        for value in body:
            register_fields(value, name)
    elif isinstance(body, str) and _is_secret_name(name):
        for word in _odd_words(body):
            secrets.register(word)


def is_secret(name: str, value: str) -> bool:
    """Whether an environment variable of that name and value would hold a key."""
    found = (len(each) >= secrets.SHORTEST for each in _in_value(name, value))
    return _is_secret_name(name) or any(found)


def is_variable_name(text: str) -> bool:
    """As opposed to a key, given in its place by mistake."""
    is_like_one = _is_plain(text) or (text.isupper() and "_" in text)
    return text in os.environ or (
        text.isidentifier() and is_like_one and secrets.redact(text) == text
    )


def check_key_variable(text: str | None) -> None:
    if text and not is_variable_name(text):
        secrets.register(text.strip())  # a traceback may quote the line that holds it
        raise InvalidValue(
            "api_key_env (--api-key-env) takes the name of an environment variable, such as "
            "MY_API_KEY. If that was the key itself, remove it from the cell."
        )


def _in_settings(values: Mapping[str, Any]) -> Iterator[str]:
    for name, value in values.items():
        for each in value if isinstance(value, (list, tuple)) else [value]:
            text = each.decode(errors="replace") if isinstance(each, bytes) else each
            if isinstance(text, str):
                yield from _in_value(str(name), text)


def _in_value(name: str, value: str) -> Iterator[str]:
    value = value.strip().strip('"')
    if value.lower() in _STOCK_VALUES or _is_path(value):
        return
    if name.lower() == "cookie":
        for cookie in value.split(";"):
            label, _, text = cookie.partition("=")
            yield from _in_encoded(label.strip(), text or label)
    elif url := _URL.match(value):
        yield from _in_url(value)
        yield from _odd_words(url[3].replace("/", " "))  # as in a webhook's
    elif _is_secret_name(name):
        # "Bearer KEY" has a scheme, which stays readable. A passphrase has none.
        scheme, _, token = value.partition(" ")
        has_scheme = "auth" in name.lower() or scheme.lower() in ("bearer", "basic", "token")
        secret = token.strip() if token and has_scheme else value
        if secret.lower() not in _STOCK_VALUES:
            yield from (secret, *_odd_words(secret))
        if scheme.lower() == "basic":
            with contextlib.suppress(ValueError):
                yield from _in_login(base64.b64decode(secret).decode())
    elif not _HARMLESS_NAME.search(_words_of(name)):
        yield from _odd_words(value)


def _in_encoded(name: str, raw: str) -> Iterator[str]:
    """As it was typed, as the server reads it, and as an HTTP client may encode it again."""
    for piece in _PLACEHOLDER.split(raw):
        if found := [*_in_value(name, unquote(piece))]:
            read = unquote_plus(piece).strip()
            yield from (*found, piece.strip(), read, quote_plus(read))


def _in_url(text: str) -> Iterator[str]:
    if not (url := _URL.match(text.strip())):
        return
    scheme, login, path, query = url.groups("")
    user, _, password = login.partition(":")
    if login and scheme.startswith("http"):
        yield base64.b64encode(f"{unquote(user)}:{unquote(password)}".encode()).decode()
        yield from _in_login(login)
    elif password not in (user, path[1:]):  # a database's name and its user's are shown anyway
        yield from _in_encoded("password", password)
    for parameter in re.split("[&#]", query):
        name, _, value = parameter.partition("=")
        yield from _in_encoded(unquote(name), value or name)


def _in_login(login: str) -> Iterator[str]:
    user, _, password = login.partition(":")
    yield from _in_encoded("user" if password else "key", user)
    yield from _in_encoded("password", password)


def _in_command(words: Sequence[str]) -> Iterator[str]:
    """Most of a command is harmless, so only `--key KEY`, `KEY=…`, `Key: …` and URLs count."""
    for before, word in zip(["", *words], words, strict=False):
        pair = re.fullmatch(r"([\w-]+)(?:=|:(?!//))(.*)", word)
        name, value = pair.groups() if pair else (before * before.startswith("-"), word)
        if _is_secret_name(name) and not value.startswith("-"):
            yield from _in_value(name, value)
        yield from _in_url(value)


def _words_of(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).lower()


def _is_secret_name(name: str) -> bool:
    words = _words_of(name)
    return bool(_SECRET_NAME.search(words)) and not _HARMLESS_NAME.search(words)


def _odd_words(text: str) -> Iterator[str]:
    """The parts of a text that are not plain, such as the key in `id=7, key="…"`."""
    return (
        part for part in re.split(r"""[\s"',;]+|=(?=[^=\s"',;])""", text) if not _is_plain(part)
    )


def _is_plain(text: str) -> bool:
    """Whether it is made of words, dates and small numbers, as no generated key is."""
    text = _MOMENT.sub(" ", text)
    words = re.findall(r"[A-Za-z0-9]+", text)
    has_few_digits = sum(map(str.isdigit, text)) <= _MOST_DIGITS
    return has_few_digits and all(map(_WORD.fullmatch, words)) and not _CONSONANTS.search(text)


def _is_path(text: str) -> bool:
    """A key may start with a slash too, so the first folder must exist."""
    first = re.match(r"(?:/[^/:]{1,40}|~|\.\.?|[A-Za-z]:)(?=[/\\]|$)", text)
    return first is not None and Path(first[0]).expanduser().is_dir()
