"""Text as the terms that it is searched by.

They are made here, and not by the database, so that SQLite and PostgreSQL find the same things.
They are stored, so a change to them needs a migration.
"""

from __future__ import annotations

import functools
import re
import unicodedata
from collections.abc import Iterable
from typing import Any

LONGEST_TERM = 40
MOST_CHARACTERS = 200_000  # of one run, that are searched in full
LATER_START, LATER_CHARACTERS = 2_000, 50_000  # of each text past those, and of all such texts

# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean, without their digits and punctuation.
_UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"
    "\u3005\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"
)
# To Python, the vowel signs of Indic scripts, Tibetan and Thaana are no part of a word.
_SIGNS = "".join(c for c in map(chr, range(0x700, 0x1000)) if unicodedata.category(c)[0] == "M")
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W_{_UNSPACED}]+(?:[{_SIGNS}]+[^\W_{_UNSPACED}]*)*")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# What a writer may leave out: accents, Hebrew and Arabic vowels, the nukta, and invisible joiners.
_OPTIONAL = re.compile(
    "[\xad\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7\u0610-\u061a\u0640\u064b-\u065f"
    "\u0670\u093c\u200c\u200d]"
)
_SAME_LETTERS = str.maketrans("ıیىکة", "iييكه")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|(?<![sui])s|e)$")


def terms(text: str, *, query: bool = False) -> list[str]:
    """In order, with repeats. A script with no spaces gives its characters, singly and in pairs."""
    if text.isascii():
        words = _WORD.findall(text.lower())
        # Numbers seldom recur, and would crowd the words out of the cache.
        return [word[:LONGEST_TERM] if word.isdecimal() else stem(word) for word in words]
    bare = _OPTIONAL.sub("", unicodedata.normalize("NFKD", text))
    bare = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), bare)
    found: list[str] = []
    for word in _WORD.findall(
        unicodedata.normalize("NFC", bare).casefold().translate(_SAME_LETTERS)
    ):
        if not _IS_UNSPACED.match(word):
            found.append(stem(word))
            continue
        pairs = [word[index : index + 2] for index in range(len(word) - 1)]
        found += pairs if query and pairs else [*word, *pairs]
    return found


@functools.lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """Enough for "refund", "refunds" and "refunded" to meet."""
    if len(word) > 4 and word.endswith(("ies", "ied")):
        return f"{word[:-3]}y"[:LONGEST_TERM]
    bare = _ENDING.sub("", word.removesuffix("s") if word.endswith("ings") else word)
    if len(bare) > 3 and bare[-1] == bare[-2] and bare[-1] in "bdgmnprt":  # as in "shipped"
        bare = bare[:-1]
    return bare[:LONGEST_TERM]


def split_camel_case(text: str) -> str:
    """So that a name such as getWeather gives two terms, as get_weather does."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)


def distinct_terms(texts: Iterable[str]) -> str:
    """Past the limit a text still gives its start, so that a long input does not hide an answer."""
    kept, used = [], 0
    for text in dict.fromkeys(texts):
        if used >= MOST_CHARACTERS + LATER_CHARACTERS:
            break
        kept.append(text[: max(MOST_CHARACTERS - used, LATER_START)])
        used += len(kept[-1])
    return " ".join(dict.fromkeys(terms(" ".join(kept))))


def texts_in(values: Iterable[Any], found: list[str]) -> list[str]:
    """Add the texts and numbers in recorded values, without their pictures."""
    for item in values:
        if isinstance(item, str):
            if item and not item.startswith("data:image/"):
                found.append(item)
        elif isinstance(item, (int, float)):
            found.append(str(item))
        elif isinstance(item, dict):
            texts_in(item, found)
            texts_in(item.values(), found)
        elif isinstance(item, (list, tuple, set)):
            texts_in(item, found)
    return found
