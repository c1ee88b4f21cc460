"""Choosing the few tools, of many, that a request is about."""

from __future__ import annotations

import functools
import math
import re
from collections import Counter
from collections.abc import Mapping

from oxynb.llms.practice.words import asked_for, roots

_UNSPACED = re.compile(r"(?=([\u3040-\u30ff\u3400-\u9fff]{2}))")  # scripts with no word breaks


@functools.lru_cache(maxsize=20_000)
def _terms(text: str) -> frozenset[str]:
    return frozenset(roots(text) | set(_UNSPACED.findall(text)))


def most_relevant(tools: Mapping[str, str], request: str, count: int) -> list[str]:
    """By shared words. A rare word counts for more, and so does one in the tool's name."""
    wanted = asked_for(request[:5_000]) | set(_UNSPACED.findall(request[:5_000]))
    names = [_terms(name) & wanted for name in tools]
    texts = [_terms(description) & wanted for description in tools.values()]
    spread = Counter(term for name, text in zip(names, texts, strict=True) for term in name | text)

    def score(index: int) -> float:
        terms = (*names[index], *names[index], *texts[index])
        return math.fsum(math.log(1 + len(tools) / spread[term]) for term in terms)

    best = sorted(range(len(tools)), key=score, reverse=True)[:count]
    listed = list(tools)
    return [listed[index] for index in sorted(best)]
