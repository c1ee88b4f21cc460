"""Choosing the few tools, of many, that a request is about."""

from __future__ import annotations

import functools
from collections.abc import Mapping

from oxynb.base.bm25 import WordIndex, passage_terms, query_terms
from oxynb.base.words import split_camel_case


@functools.lru_cache(maxsize=20_000)
def _terms(name: str, description: str) -> list[str]:
    return passage_terms(split_camel_case(f"{name} {description}"))


def most_relevant(tools: Mapping[str, str], request: str, count: int) -> list[str]:
    """In their own order. If too few share a word with the request, the first ones fill up."""
    index = WordIndex([_terms(*tool) for tool in tools.items()])
    found = index.search(query_terms(split_camel_case(request), most=None))
    best = list(dict.fromkeys([*found, *range(len(tools))]))[:count]
    names = list(tools)
    return [names[row] for row in sorted(best)]
