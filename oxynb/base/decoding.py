"""Bytes as the text that they were meant to be."""

from __future__ import annotations

import codecs
import contextlib
import re

from oxynb.base.errors import warn_user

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
_NOT_WESTERN = re.compile(r"[^\x00-\x7f]{4}|[a-z][¹²³¼½¾¿¥£±¶ŽŠŸˆ‰†‡][a-z]|[\x00\ufffd]")
_ENOUGH_TO_TELL = 40  # characters outside ASCII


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

    western = content.decode("cp1252", "replace")
    is_western = not _NOT_WESTERN.search(western)
    # A few accents fit many encodings equally well, and then the commonest is the best bet.
    if is_western and len(western) - len(western.encode("ascii", "ignore")) < _ENOUGH_TO_TELL:
        return western
    if not (readings := list(from_bytes(content, cp_isolation=list(_USUAL)))):
        return None
    best = readings[0]
    close = [each for each in readings if each.coherence > best.coherence - 0.03]
    close = [each for each in close if each.chaos < best.chaos + 0.05]
    if is_western and any("cp1252" in each.could_be_from_charset for each in close):
        return western
    if len(close) > 1 and "\0" not in str(best):
        others = " or ".join(each.encoding for each in close[1:4])
        warn_user(
            f"A file was read as {best.encoding}, but may be in {others}. "
            "If its text looks wrong, save it as UTF-8."
        )
    return str(best)
