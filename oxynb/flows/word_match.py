"""Finding the category whose name is most like an item's words, for the practice model."""

from __future__ import annotations

from collections.abc import Iterable

from oxynb.base.bm25 import WordIndex, passage_terms, query_terms
from oxynb.base.words import split_camel_case
from oxynb.flows.taxonomy import Levels


class WordMatch:
    def __init__(self, paths: Iterable[Levels]) -> None:
        self._paths = sorted(filter(None, paths), key=len)  # so a tie goes to the broader one
        self._own = {
            path[-1]: set(passage_terms(split_camel_case(path[-1]))) for path in self._paths
        }
        # With the words above it too, so that "a blue vase" fits Vases > Blue better than Vases.
        along = [{w for name in path for w in self._own.get(name, ())} for path in self._paths]
        self._index = WordIndex([list(words) for words in along])

    def best(self, item: str, within: Levels) -> Levels:
        """It is `within` or lies below it. Empty if no name there shares a word with the item."""
        wanted = query_terms(split_camel_case(item), most=None)
        found = (self._paths[row] for row in self._index.search(wanted))
        inside = (path for path in found if path[: len(within)] == within)
        return next((path for path in inside if not self._own[path[-1]].isdisjoint(wanted)), ())
