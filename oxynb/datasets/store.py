"""Datasets in the bank's tables."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from oxynb.base.checks import checked_name
from oxynb.base.clock import timestamp
from oxynb.base.errors import NotFound, did_you_mean, warn_user
from oxynb.datasets.dataset import Dataset, Item
from oxynb.records.messages import canonical_json, freeze
from oxynb.records.snapshots import snapshot
from oxynb.records.values import plain
from oxynb.store import tables
from oxynb.store.codec import Encoder, decode_inline
from oxynb.store.database import Database
from oxynb.store.sql import insert_new

_datasets, _items = tables.datasets, tables.items


def content_digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()


def save_dataset(
    database: Database, name: str, items: Iterable[Item], origin: str, files: Iterable[bytes] = ()
) -> Dataset:
    """A new version, unless the latest holds just the same."""
    bodies = _bodies(items)
    data = Dataset(checked_name(name, "dataset"), 1, map(_item, bodies), database.owner)
    with database.writing() as connection:
        _insert(connection, data, bodies, origin)
        for content in files:
            insert_new(connection, tables.attachments, [(content_digest(content), content)])
    return data


def extend_dataset(database: Database, name: str, items: Iterable[Item], origin: str) -> Dataset:
    """A new version with these too. Each takes the place of any earlier item with its input."""
    name, added = checked_name(name, "dataset"), _bodies(items)
    with database.writing() as connection:  # in one turn, so that nobody's addition is lost
        last = _latest(connection, name)
        earlier = connection.scalars(_bodies_of(last.digest)).all() if last else []
        keys, inputs = [*map(_input_of, earlier)], {_input_of(body): body for body in added}
        bodies = [inputs.get(key, str(body)) for key, body in zip(keys, earlier, strict=True)]
        bodies += [body for key, body in inputs.items() if key not in keys]
        data = Dataset(name, 1, map(_item, bodies), database.owner)
        _insert(connection, data, bodies, origin)
    if repeated := len(added) - len(inputs):
        warn_user(f"{repeated} of the turns have the same input as a later one, and are left out.")
    return data


def _latest(connection: sa.Connection, name: str) -> sa.Row[Any] | None:
    own = _datasets.select().where(_datasets.c.name == name)
    return connection.execute(own.order_by(_datasets.c.version.desc()).limit(1)).first()


def _insert(connection: sa.Connection, data: Dataset, bodies: list[str], origin: str) -> None:
    if (last := _latest(connection, data.name)) is not None:
        data.version = last.version + (last.digest != data.digest)
    head = {"name": data.name, "version": data.version, "digest": data.digest, "length": len(data)}
    insert_new(connection, _datasets, [head | {"origin": origin, "created": timestamp()}])
    insert_new(connection, _items, [(data.digest, *each) for each in enumerate(bodies)])


def _bodies(items: Iterable[Item]) -> list[str]:
    encoder = Encoder(inline=True)
    return [encoder.text(snapshot(list(vars(item).values()))) for item in items]


def _bodies_of(digest: str) -> sa.Select[Any]:
    return sa.select(_items.c.body).where(_items.c.dataset == digest).order_by(_items.c.number)


def _input_of(body: str) -> str:
    return canonical_json(plain(_item(body).input))


def _item(body: str) -> Item:
    input, expected, extra, attachments = decode_inline(body)
    return Item(input, expected, freeze(extra), freeze(attachments))


def versions(database: Database) -> list[dict[str, Any]]:
    found = database.fetch(_datasets.select().order_by(_datasets.c.version))
    return [row._asdict() for row in sorted(found, key=lambda row: row.name)]


def latest_versions(database: Database) -> dict[str, int]:
    return {row["name"]: row["version"] for row in versions(database)}


def load_dataset(database: Database, name: str, version: int | None = None) -> Dataset:
    """`name@2` names a version too."""
    name, _, number = str(name).partition("@")
    known = versions(database)
    own = {str(row["version"]): row for row in known if row["name"] == name}
    if not own:
        hint = did_you_mean(name, (str(row["name"]) for row in known))
        raise NotFound(
            f"The bank has no dataset {name!r}.{hint} %oxy dataset NAME FILE imports one."
        )
    wanted = number or str(max(map(int, own)) if version is None else version)
    if wanted not in own:
        raise NotFound(f"The dataset {name!r} has the versions 1 to {len(own)}, not {wanted}.")
    items = [_item(row.body) for row in database.fetch(_bodies_of(own[wanted]["digest"]))]
    return Dataset(name, int(wanted), items, database.owner)


def read_attachment(database: Database, digest: str) -> bytes:
    query = sa.select(tables.attachments.c.content).where(tables.attachments.c.digest == digest)
    return bytes(database.fetch(query)[0].content)
