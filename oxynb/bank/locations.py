"""From what a person writes as a bank's place, to its database."""

from __future__ import annotations

import functools
import os
import tempfile
from pathlib import Path

from oxynb.bank.upgrade import derive
from oxynb.base.errors import InvalidValue, warn_user
from oxynb.records.messages import digest
from oxynb.store.database import Database
from oxynb.store.folders import folder_kind
from oxynb.store.postgres import Postgres
from oxynb.store.sqlite import FILE_NAME, NO_LOCKS, SUFFIXES, SQLite

DEFAULT_FOLDER = ".oxybank"
LOCAL_BANKS = "~/.oxybanks"  # in place of default banks that are refused
VARIABLE = "OXYBANK_URL"

Location = str | os.PathLike[str]


def database_at(location: Location | None, *, borrowed: bool = False) -> Database:
    if location is None:
        usual = _usual()
        if usual.file is None or folder_kind(usual.file) != "unlocked":
            return usual
        location = _in_place_of(usual.file)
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


def is_default(file: Path) -> bool:
    usual = _usual().file
    if usual is not None and folder_kind(usual) == "unlocked":
        return file == _local_folder(usual) / FILE_NAME
    return file == usual


def _usual() -> Database:
    return database_at(os.environ.get(VARIABLE, "").strip() or DEFAULT_FOLDER)


def _local_folder(refused: Path) -> Path:
    """The same after a restart, and for the command line."""
    return Path(LOCAL_BANKS, digest(str(refused))[:12]).expanduser()


@functools.cache  # so that it is said once
def _in_place_of(refused: Path) -> Path:
    """A notebook on a mounted Drive must still work."""
    if folder_kind(folder := _local_folder(refused)) == "unlocked":
        folder = Path(tempfile.mkdtemp(prefix="oxybank-"))
    beside = refused.parent if refused.parent.name == DEFAULT_FOLDER else refused
    copy = beside.with_name("copy-1.sqlite")
    warn_user(
        f"The bank {refused} would be on {NO_LOCKS}. Runs go to {folder} instead.\n"
        f'To keep them before this machine is reset, as Colab\'s is: %oxy bank export "{copy}"\n'
        f'To carry on from that copy later: %oxy bank merge "{copy}" --settings'
        + f'\nTo bring in the earlier runs: %oxy bank merge "{refused}" --settings'
        * refused.exists()
    )
    return folder
