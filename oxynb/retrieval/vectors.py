"""Embeddings that are worked out once and kept, and the search for the nearest."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from typing import Any, Literal

from oxynb.base import extras
from oxynb.base.errors import InvalidValue, OxyError, warn_user
from oxynb.records.messages import digest
from oxynb.retrieval.embedder import Embedder
from oxynb.store import tables
from oxynb.store.database import BankError, Database
from oxynb.store.sql import batches, insert_new

VARIABLE = "OXYNB_EMBEDDER"
MOST_IN_MEMORY = 20_000
_vectors = tables.vectors


class Vectors:
    """`choice` is an Embedder, False for none, or None for the local one if it is installed.

    With no `database`, they are kept in memory.
    """

    def __init__(self, database: Database | None, choice: Embedder | bool | None) -> None:
        self._database = database
        self._in_memory: dict[str, bytes] = {}
        self.choose(choice)

    def choose(self, choice: Embedder | bool | None) -> None:
        if not (choice is None or isinstance(choice, bool) or hasattr(choice, "embed")):
            raise InvalidValue(f"embedder= takes an Embedder, or False for none, not {choice!r}.")
        self.asked = choice
        self._choice: Embedder | Literal[False] | None = Embedder() if choice is True else choice

    def embedder(self) -> Embedder | None:
        if self._choice is None:
            self._choice = self._default()
        return self._choice or None

    def _default(self) -> Embedder | Literal[False]:
        if os.environ.get(VARIABLE) == "off" or not extras.has("embed"):
            return False
        try:
            (embedder := Embedder()).embed(["ready"])
        except OxyError as error:
            warn_user(f"Search goes by words alone. {error}")
            return False
        return embedder

    def of(self, embedder: Embedder, texts: Sequence[str]) -> Any:
        """A matrix with a row of length 1 for each text."""
        import numpy

        keys = [digest(f"{embedder.model}\n{text}") for text in texts]
        known = self._kept(set(keys))
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in known}
        for batch in batches(new):
            made = unit_rows(embedder.embed([new[key] for key in batch]))
            known |= {key: row.tobytes() for key, row in zip(batch, made, strict=True)}
            self._keep({key: known[key] for key in batch})
        return numpy.frombuffer(b"".join(known[key] for key in keys), "<f4").reshape(len(keys), -1)

    def _kept(self, keys: set[str]) -> dict[str, bytes]:
        if self._database is None:
            return {key: kept for key in keys if (kept := self._in_memory.get(key))}
        queries = (_vectors.select().where(_vectors.c.digest.in_(some)) for some in batches(keys))
        return {
            key: bytes(vector) for each in queries for key, vector in self._database.fetch(each)
        }

    def _keep(self, vectors: dict[str, bytes]) -> None:
        if self._database is None:
            has_room = len(self._in_memory) < MOST_IN_MEMORY
            self._in_memory = (self._in_memory if has_room else {}) | vectors
            return
        # A bank that is only read can still be searched.
        with contextlib.suppress(BankError), self._database.writing() as connection:
            insert_new(connection, _vectors, list(vectors.items()))


def unit_rows(vectors: Any) -> Any:
    import numpy

    matrix = numpy.array(vectors, dtype="<f4")
    return matrix / numpy.maximum(numpy.linalg.norm(matrix, axis=1, keepdims=True), 1e-12)


def nearest(embedder: Embedder, matrix: Any, query: str, count: int) -> list[tuple[int, float]]:
    """Rows, the nearest first, with their cosines."""
    cosines = matrix @ unit_rows(embedder.embed([query]))[0]
    return [(int(row), float(cosines[row])) for row in (-cosines).argsort(kind="stable")[:count]]
