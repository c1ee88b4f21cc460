"""Finding the category whose name is most like an item's words, for the practice model."""

from __future__ import annotations

from collections.abc import Iterable

from oxynb.base.bm25 import WordIndex, passage_terms, query_terms
from oxynb.base.words import split_camel_case
from oxynb.flows.taxonomy import Levels


class WordMatch:
    def __init__(self, paths: Iterable[Levels]) -> None:
        self._paths = sorted(filter(None, paths), key=len)  # so a tie goes to the broader one
        words = {path[-1]: passage_terms(split_camel_case(path[-1])) for path in self._paths}

        def above(path: Levels) -> list[str]:
            inherited = (word for name in path[:-1] for word in words.get(name, ()))
            return [word for word in set(inherited) if word not in words[path[-1]]]

        self._own = WordIndex([words[path[-1]] for path in self._paths])
        self._above = WordIndex([above(path) for path in self._paths])

    def best(self, item: str, within: Levels) -> Levels:
        """It is `within` or lies below it. Empty if no name there shares a word with the item."""
        wanted = query_terms(split_camel_case(item), most=None)
        own, above = self._own.search(wanted), self._above.search(wanted)
        rows = [row for row in own if self._paths[row][: len(within)] == within]
        if not rows:
            return ()
        return self._paths[max(rows, key=lambda row: own[row] + above.get(row, 0) / 2)]
