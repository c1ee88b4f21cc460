"""Opening someone else's bank to merge it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from oxynb.bank.locations import DEFAULT_FOLDER, Location, database_at
from oxynb.base.errors import NotFound
from oxynb.store import tables
from oxynb.store.database import BankError, Database
from oxynb.store.sqlite import FILE_NAME


@contextlib.contextmanager
def borrowed(place: Location) -> Iterator[Database]:
    """The bank at `place`, once it is known to be sound."""
    try:
        source = database_at(place, borrowed=True)
        if (file := source.file) and not (file.is_file() and file.stat().st_size):
            inside = file.parent / DEFAULT_FOLDER
            hint = f" Did you mean {inside}?" * (file.name == FILE_NAME and inside.is_dir())
            raise NotFound(f"There is no bank at {place}.{hint}")
    except OSError as error:
        raise _unreadable(place, error.strerror) from None
    # Opening the file to find out would drop any lock that this process holds on it.
    if file and not os.access(file, os.R_OK):
        raise _unreadable(place, "Permission denied")
    with contextlib.closing(source):
        _check(source)
        yield source


def _unreadable(place: Location, cause: str | None) -> BankError:
    return BankError(f"Cannot read {place}: {cause}. Ask for read access, or for an exported copy.")


def _check(source: Database) -> None:
    """Half way through a merge, a fault could not be told from one in the bank that is written."""
    if damage := source.damage():
        cause = " ".join(damage.split())
        raise BankError(f"The bank {source.location} is damaged ({cause}). Ask for another copy.")
    with source.reading() as connection:
        for table in tables.metadata.tables.values():
            connection.execute(table.select().limit(0))
