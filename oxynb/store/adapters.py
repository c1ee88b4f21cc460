"""Adapters' files in the bank. They are rows, so they go wherever the bank is shared or merged."""

from __future__ import annotations

import hashlib
import os
import shutil
from pathlib import Path

import sqlalchemy as sa

from oxynb.base.errors import NotFound
from oxynb.base.files import replacing
from oxynb.records.adapters import FILES, Adapter
from oxynb.store import tables
from oxynb.store.database import Database
from oxynb.store.sql import delete_in, insert_new

_files, _prompts, _promotions = tables.attachments, tables.prompts, tables.promotions


def _digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16, person=b"adapter").hexdigest()


def home_of(database: Database) -> Path:
    """For checkpoints, and for copies that PEFT can open. It is safe to delete."""
    if database.file is not None:
        return database.file.with_name(f"{database.file.name}-models")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "oxynb", "models")


def _folder(database: Database, adapter: Adapter) -> Path:
    return home_of(database) / f"adapter-{_digest(adapter.files.encode())[:12]}"


def save_files(connection: sa.Connection, folder: Path) -> str:
    """Gives their digests, as an Adapter holds them."""
    rows = [(_digest(content := (folder / name).read_bytes()), content) for name in FILES]
    for row in rows:
        insert_new(connection, _files, [row])
    return " ".join(key for key, _ in rows)


def is_stored(database: Database, adapter: Adapter) -> bool:
    keys = set(adapter.digests.values())
    found = database.fetch(sa.select(_files.c.digest).where(_files.c.digest.in_(keys)))
    return len(found) == len(keys)


def check_stored(database: Database, adapter: Adapter) -> None:
    if not is_stored(database, adapter):
        raise NotFound("That model's weights were pruned from the bank. Fine-tune it again.")


def unpack(database: Database, adapter: Adapter) -> Path:
    """A folder in PEFT's layout. A file there that differs from the bank's is written again."""
    folder = _folder(database, adapter)
    for name, key in adapter.digests.items():
        if not (file := folder / name).is_file() or _digest(file.read_bytes()) != key:
            check_stored(database, adapter)
            (row,) = database.fetch(sa.select(_files.c.content).where(_files.c.digest == key))
            with replacing(file) as draft:
                draft.write_bytes(row.content)
    return folder


def drop_spare(database: Database, before: float, most: int | None = None) -> int:
    """Delete the weights of the oldest adapters that nobody has promoted. Their records stay."""
    standing = sa.select(_promotions.c.prompt).where(_promotions.c.withdrawn.is_(None))
    models = sa.select(_prompts.c.text, _prompts.c.created, _prompts.c.id.in_(standing))
    with database.writing() as connection:
        stored = set(connection.scalars(sa.select(_files.c.digest)))
        spare, kept = list[Adapter](), set[str]()
        rows = connection.execute(models.where(_prompts.c.part == "model").order_by("created"))
        for text, created, is_promoted in rows.all():
            if (adapter := Adapter.read(text)) and stored.issuperset(adapter.digests.values()):
                if is_promoted or created >= before or len(spare) == most:
                    kept.update(adapter.digests.values())  # two may share their settings' file
                else:
                    spare.append(adapter)
        delete_in(connection, _files.c.digest, {k for a in spare for k in a.files.split()} - kept)
    for adapter in spare:
        if not kept.issuperset(adapter.digests.values()):
            shutil.rmtree(_folder(database, adapter), ignore_errors=True)
    return len(spare)
