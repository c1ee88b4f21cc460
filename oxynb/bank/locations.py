"""From what a person writes as a bank's place, to its database."""

from __future__ import annotations

import os
from pathlib import Path

from oxynb.bank.upgrade import derive
from oxynb.base.errors import InvalidValue
from oxynb.store.database import Database
from oxynb.store.postgres import Postgres
from oxynb.store.sqlite import FILE_NAME, SUFFIXES, SQLite

DEFAULT_FOLDER = ".oxybank"
VARIABLE = "OXYBANK_URL"

Location = str | os.PathLike[str]


def database_at(location: Location | None, *, borrowed: bool = False) -> Database:
    if location is None:
        location = os.environ.get(VARIABLE, "").strip() or DEFAULT_FOLDER
    text = os.fspath(location)
    scheme = text.partition("://")[0] if "://" in text else None
    if scheme is not None and scheme.partition("+")[0] in ("postgresql", "postgres"):
        return Postgres(text, derive)
    if text.startswith("sqlite:///") and not text.endswith(":memory:"):
        return SQLite(Path(text.removeprefix("sqlite:///")), derive, borrowed=borrowed)
    if scheme is not None:
        raise InvalidValue(
            f"A bank is a folder, a sqlite:///FILE URL or a postgresql:// URL, not {scheme}://."
        )
    path = Path(text).expanduser()
    if path.is_file() or text.endswith(SUFFIXES):
        return SQLite(path, derive, borrowed=borrowed)
    return SQLite(path / FILE_NAME, derive, owns_folder=True, borrowed=borrowed)
