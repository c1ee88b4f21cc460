"""Tools with which an agent keeps memories in a collection."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from oxynb.records.recipe import Recipe
from oxynb.runtime.toolset import Toolset
from oxynb.tools.function import Tool

if TYPE_CHECKING:
    from oxynb.retrieval.collection import Knowledge

USUAL_NAME = "memory"


class Memory(Toolset):
    """Under any name but "memory", its tools are prefixed, so that an agent can have several."""

    def __init__(self, collection: Knowledge) -> None:
        def remember(fact: str) -> str:
            """Remember a fact for later conversations."""
            collection.add_text(fact)
            return "Remembered."

        def recall(topic: str) -> list[str]:
            """Recall the facts that were remembered about a topic."""
            return [passage.text for passage in collection.search(topic, 5)]

        name = collection.name
        prefix = "" if name == USUAL_NAME else re.sub(r"\W", "_", name) + "_"
        members = [Tool(tool, name=prefix + tool.__name__) for tool in (remember, recall)]
        super().__init__(name, members, description="Remembers facts, and recalls them.")
        self._collection = collection

    def __recipe__(self) -> Recipe:
        return Recipe(self._collection.tools)
