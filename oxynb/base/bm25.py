"""Ranking passages, examples, tools and categories by the words that they share with a query."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from oxynb.base.words import terms

Scores = dict[int, float]  # by the number of a text, the best first

MOST_QUERY_TERMS = 48
_OTHER_ALPHABET = re.compile("[\u0370-\u1dff]")  # Greek, Cyrillic, Arabic, Devanagari and so on
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
_COMMON = frozenset(
    terms(
        "a an and are as at be by can could did do does for from has have how i in is it me my of "
        "on or please that the this to was we were what when where which who why will with you your"
    )
)


def passage_terms(text: str) -> list[str]:
    """Collections store these, so a change to them needs a migration."""
    found = terms(text)
    return found + _pieces(found)


def query_terms(query: str, most: int | None = MOST_QUERY_TERMS) -> list[str]:
    """The first `most` distinct terms, without the commonest words of English."""
    found = list(dict.fromkeys(terms(query[:5_000], query=True)))
    words = ([term for term in found if term not in _COMMON] or found)[:most]
    return list(dict.fromkeys(words + _pieces(words)[: 2 * MOST_QUERY_TERMS]))


def _pieces(words: Iterable[str]) -> list[str]:
    """Every three letters in a row, by which the forms of a word meet with no stemmer for it."""
    longer = (word for word in words if len(word) > 3 and _OTHER_ALPHABET.match(word))
    return [word[index : index + 3] for word in longer for index in range(len(word) - 2)]


def by_bm25(texts: Mapping[int, Sequence[str]], spread: Mapping[str, int], total: int) -> Scores:
    """`spread` says in how many of all the `total` texts each wanted term occurs."""
    usual = sum(map(len, texts.values())) / max(len(texts), 1)
    rarity = {term: math.log(1 + (total - n + 0.5) / (n + 0.5)) for term, n in spread.items()}

    def score(key: int) -> float:
        counts = Counter(term for term in texts[key] if term in rarity)
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * len(texts[key]) / usual)
        return sum(rarity[term] * n / (n + damping) for term, n in counts.items())

    scores = {key: score(key) for key in texts}
    return dict(sorted(scores.items(), key=lambda pair: (-pair[1], pair[0])))


class WordIndex:
    """Texts in memory, each given as its terms."""

    def __init__(self, texts: Sequence[Sequence[str]]) -> None:
        self._texts = texts
        self._having = defaultdict[str, list[int]](list)
        for row, text in enumerate(texts):
            for term in set(text):
                self._having[term].append(row)

    def search(self, wanted: Iterable[str]) -> Scores:
        """Of the texts that have a wanted term."""
        having = {term: self._having.get(term, []) for term in wanted}
        found = {row: self._texts[row] for rows in having.values() for row in rows}
        return by_bm25(found, {term: len(rows) for term, rows in having.items()}, len(self._texts))
