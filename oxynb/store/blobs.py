"""Keeping each blob for as long as something uses it.

A blob is held by a message that follows it, or by a row in `uses`, whose holder is a run, a sample,
a key of a scope, or a blob. So if a blob is in the bank, then so is all that it refers to.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import sqlalchemy as sa

from oxynb.records.messages import canonical_json, digest
from oxynb.store import tables
from oxynb.store.codec import Blob, references
from oxynb.store.sql import among, batches, execute, insert_new

SCOPE = "scope:"  # how the name of such a holder starts
SPANS = "spans:"  # before a run's id, for the spans that it was made from

_IS_UNUSED = "NOT EXISTS (SELECT 1 FROM uses WHERE uses.digest = blobs.digest)"
_CHILDREN = "SELECT 1 FROM blobs AS child WHERE child.previous = {}.digest"
# The given blobs and those before them, as far as nothing uses them. Each comes with whether a
# blob that is not among them goes on from it.
_LOOSE = f"""
WITH RECURSIVE loose (digest, previous) AS (
    SELECT digest, previous FROM blobs WHERE digest IN (?) AND {_IS_UNUSED}
    UNION
    SELECT blobs.digest, blobs.previous FROM loose JOIN blobs ON blobs.digest = loose.previous
    WHERE {_IS_UNUSED}
)
SELECT digest, previous,
    EXISTS ({_CHILDREN.format("loose")} AND child.digest NOT IN (SELECT digest FROM loose))
FROM loose
"""


def scope_holder(row: Mapping[Any, Any]) -> str:
    return SCOPE + digest(canonical_json([row[key.name] for key in tables.scopes.primary_key]))


class Deposit:
    """The new blobs behind some rows, and the record of who uses which."""

    def __init__(self) -> None:
        self._blobs: list[Blob] = []
        self._uses: list[tuple[str, str]] = []

    def add(self, holder: str, texts: Iterable[str | None], new: list[Blob]) -> None:
        """`texts` are the holder's encoded values, and `new` what their encoder made for them."""
        used = set(references(" ".join(filter(None, texts))))
        for name, parent, body in new:
            used.discard(parent)  # the end of a history holds the rest
            self._uses += [(name, inner) for inner in references(body)]
        self._uses += [(holder, name) for name in used]
        self._blobs += new

    def is_whole(self, connection: sa.Connection) -> bool:
        """Whether the bank has the blobs that were left out for having been written before."""
        needed = {name for _, name in self._uses} | {parent for _, parent, _ in self._blobs}
        needed -= {None, *(name for name, _, _ in self._blobs)}
        found = among(connection, "SELECT digest FROM blobs WHERE digest IN (?)", needed)
        return len(found) == len(needed)

    def write(self, connection: sa.Connection) -> None:
        insert_new(connection, tables.blobs, self._blobs)
        insert_new(connection, tables.uses, self._uses)


def release(connection: sa.Connection, holders: Iterable[str]) -> set[str]:
    """Forget what these holders use. Returns those blobs, for `delete_unused`."""
    holders = list(holders)
    used = among(connection, "SELECT digest FROM uses WHERE holder IN (?)", holders)
    if used:
        among(connection, "DELETE FROM uses WHERE holder IN (?)", holders)
    return {name for (name,) in used}


def delete_unused(connection: sa.Connection, names: Iterable[str]) -> None:
    """Delete those of these blobs that nothing holds, and then whatever only they held."""
    waiting = set(names)
    while waiting:
        freed: set[str] = set()
        for batch in batches(waiting):
            loose = among(connection, _LOOSE, batch)
            unused = {name: parent for name, parent, _ in loose}
            for name, _, is_held in loose:
                while is_held and name in unused:
                    name = unused.pop(name)
            among(connection, "DELETE FROM blobs WHERE digest IN (?)", unused)
            freed |= release(connection, unused)
        waiting = freed


def note_scopes(connection: sa.Connection) -> None:
    """Record what the scopes use, for rows that came without that."""
    found = connection.execute(tables.scopes.select()).mappings().all()
    uses = [(scope_holder(row), name) for row in found for name in references(row["entry"])]
    insert_new(connection, tables.uses, uses)


def sweep(connection: sa.Connection) -> None:
    """Delete every blob that nothing holds. It takes as long as the bank is large."""
    ends = f"SELECT digest FROM blobs WHERE {_IS_UNUSED} AND NOT EXISTS ({_CHILDREN})"
    delete_unused(connection, [name for (name,) in execute(connection, ends.format("blobs"))])
