"""Finding the category whose name is most like an item's words, for the practice model."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable

from oxynb.flows.taxonomy import Levels
from oxynb.llms.practice.words import roots


class WordIndex:
    def __init__(self, paths: Iterable[Levels]) -> None:
        self._words = {path: roots(path[-1]) for path in paths if path}
        self._having = defaultdict[str, list[Levels]](list)
        for path, words in self._words.items():
            for word in words:
                self._having[word].append(path)

    def best(self, item: str, within: Levels) -> Levels:
        """It is `within` or lies below it. Empty if no name there shares a word with the item."""
        wanted = roots(item) & self._having.keys()
        rarity = {word: 4 + math.log(len(self._words) / len(self._having[word])) for word in wanted}

        def fit(path: Levels) -> tuple[float, int]:
            own = self._words[path]
            above = {
                word for end in range(1, len(path)) for word in self._words.get(path[:end], ())
            }
            # A name that the item covers wholly beats one that it only touches.
            score = math.fsum(rarity[word] for word in own & wanted) * len(own & wanted) / len(own)
            return score + math.fsum(rarity[word] for word in above & wanted - own) / 2, -len(path)

        found = (path for word in sorted(wanted) for path in self._having[word])
        return max((path for path in found if path[: len(within)] == within), key=fit, default=())
