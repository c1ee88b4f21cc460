"""Ranking by words, and joining two rankings."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from oxynb.base.words import terms

MOST_QUERY_TERMS = 48
_OTHER_ALPHABET = re.compile("[\u0370-\u1dff]")  # Greek, Cyrillic, Arabic, Devanagari and so on
_SATURATION, _LENGTH_WEIGHT, _FUSION = 1.2, 0.75, 60
_COMMON = frozenset(
    terms(
        "a an and are as at be by can could did do does for from has have how i in is it me my of "
        "on or please that the this to was we were what when where which who why will with you your"
    )
)


def passage_terms(text: str) -> list[str]:
    found = terms(text)
    return found + _pieces(found)


def query_terms(query: str) -> list[str]:
    found = list(dict.fromkeys(terms(query[:5_000], query=True)))
    words = ([term for term in found if term not in _COMMON] or found)[:MOST_QUERY_TERMS]
    return list(dict.fromkeys(words + _pieces(words)[: 2 * MOST_QUERY_TERMS]))


def _pieces(words: Iterable[str]) -> list[str]:
    """Every three letters in a row, by which the forms of a word meet with no stemmer for it."""
    longer = (word for word in words if len(word) > 3 and _OTHER_ALPHABET.match(word))
    return [word[index : index + 3] for word in longer for index in range(len(word) - 2)]


def by_bm25(texts: Mapping[int, Sequence[str]], spread: Mapping[str, int], total: int) -> list[int]:
    """`spread` says in how many of all the `total` texts each wanted term occurs."""
    usual = sum(map(len, texts.values())) / max(len(texts), 1)
    rarity = {term: math.log(1 + (total - n + 0.5) / (n + 0.5)) for term, n in spread.items()}

    def score(key: int) -> float:
        counts = Counter(term for term in texts[key] if term in rarity)
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * len(texts[key]) / usual)
        return sum(rarity[term] * n / (n + damping) for term, n in counts.items())

    return sorted(texts, key=lambda key: (-score(key), key))


def fused(rankings: Iterable[Sequence[int]]) -> list[int]:
    """Reciprocal rank fusion, which needs no scores on a common scale."""
    scores = defaultdict[int, float](float)
    for ranking in rankings:
        for place, key in enumerate(ranking):
            scores[key] += 1 / (_FUSION + place)
    return sorted(scores, key=lambda key: -scores[key])
