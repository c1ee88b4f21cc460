"""Bytes as the text that they were meant to be."""

from __future__ import annotations

import codecs
import contextlib
import inspect
from typing import Any

from oxynb.base.errors import warn_user

_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# What programs save in today. With all that chardet knows, a short file is misread more often.
_USUAL = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "gb18030", "big5", "mac-roman"),
)


def decoded(
    content: bytes, name: str, declared: str | None = None, *, strict: bool = False
) -> str | None:
    """Text as people save it, with plain line ends; None if it is not text.

    With `strict`, nothing is tried but the declared encoding. A byte order mark overrules that.
    A warning that the encoding was guessed calls the content by its `name`.
    """
    if content.startswith(_MARKS):
        declared, strict = None, False
    text = _read(content, declared)
    if text is None and not strict:
        text = _read(content, "utf-8")
        return _detected(content, name) if text is None else text
    return text


def _read(content: bytes, encoding: str | None) -> str | None:
    with contextlib.suppress(UnicodeDecodeError, LookupError):
        if encoding and "\0" not in (text := content.decode(encoding)):
            return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return None


def _detected(content: bytes, name: str) -> str | None:
    import chardet

    # Lines of plain English would outvote the few that tell the encoding. UTF-16 has no such lines.
    lines = [content] if b"\0" in content else content.splitlines(keepends=True)
    telling = b"".join(line for line in lines if b"\0" in line or not line.isascii())
    options: dict[str, Any] = {"include_encodings": _USUAL, "no_match_encoding": None}
    if "no_match_encoding" not in inspect.signature(chardet.detect_all).parameters:
        options = {"should_rename_legacy": True}  # chardet 5, which Colab pins
    guesses = chardet.detect_all(telling, ignore_threshold=True, **options)
    # A few accents fit several encodings about as well. Then the commonest is the best bet.
    best = max(guesses, key=lambda g: g["confidence"] * (1 + (g["encoding"] == "Windows-1252")))
    encoding = best["encoding"]
    text = _read(content, encoding)
    if text and not content.startswith(_MARKS):
        warn_user(
            f"{name} was read as {encoding}, which is a guess. "
            "If its text looks wrong, save it as UTF-8."
        )
    return text
