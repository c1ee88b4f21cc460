"""Bytes as the text that they were meant to be."""

from __future__ import annotations

import codecs
import contextlib

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# What programs save in today, the commonest first. With all of them, a guess goes wrong more often.
_USUAL = (
    *("cp1252", "utf_16_le", "utf_16_be", "gb18030", "big5", "cp932", "cp949"),
    *("cp1251", "cp1250", "cp1253", "cp1254", "cp1255", "cp1256", "mac_roman"),
)


def decoded(content: bytes, declared: str | None = None, *, strict: bool = False) -> str | None:
    """Text as people save it, with plain line ends; None if it is not text.

    With `strict`, nothing is tried but the declared encoding.
    """
    declared = next((name for mark, name in _MARKS if content.startswith(mark)), declared)
    text = None
    for encoding in filter(None, (declared, None if strict else "utf-8")):
        with contextlib.suppress(UnicodeDecodeError, LookupError):
            text = content.decode(encoding)
            break
    if (text is None or "\0" in text) and not strict:
        text = _guessed(content)
    if text is None or "\0" in text:
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _guessed(content: bytes) -> str | None:
    from charset_normalizer import from_bytes

    best = from_bytes(content, cp_isolation=list(_USUAL)).best()
    return None if best is None else str(best)
