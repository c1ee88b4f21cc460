"""Datasets in the bank's tables."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from oxynb.base.errors import InvalidValue, NotFound, did_you_mean
from oxynb.datasets.dataset import Dataset, Item
from oxynb.records.messages import freeze
from oxynb.records.snapshots import snapshot
from oxynb.store import tables
from oxynb.store.codec import Encoder, decode_inline
from oxynb.store.sql import batches, insert_new

if TYPE_CHECKING:
    from oxynb.bank.bank import Bank

_datasets, _items = tables.datasets, tables.items


def checked_name(name: str, what: str) -> str:
    if not isinstance(name, str) or not name.strip() or "@" in name or len(name) > 200:
        raise InvalidValue(f"A {what} needs a short name with no @ in it, not {name!r}.")
    return name


def content_digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=16).hexdigest()


def save_dataset(
    bank: Bank, name: str, items: Iterable[Item], origin: str, files: Iterable[bytes] = ()
) -> Dataset:
    """A new version, unless the latest holds just the same."""
    encoder = Encoder(inline=True)
    bodies = [encoder.text(snapshot(list(vars(item).values()))) for item in items]
    data = Dataset(checked_name(name, "dataset"), 1, map(_item, bodies), bank)
    with bank.database.writing() as connection:
        own = _datasets.select().where(_datasets.c.name == name)
        last = connection.execute(own.order_by(_datasets.c.version.desc()).limit(1)).first()
        if last is not None:
            data.version = last.version + (last.digest != data.digest)
        head = {"name": name, "version": data.version, "digest": data.digest, "length": len(data)}
        insert_new(connection, _datasets, [head | {"origin": origin, "created": time.time()}])
        for batch in batches(enumerate(bodies), 5_000):
            rows = [{"dataset": data.digest, "number": n, "body": body} for n, body in batch]
            insert_new(connection, _items, rows)
        for content in files:
            row = {"digest": content_digest(content), "content": content}
            insert_new(connection, tables.attachments, [row])
    return data


def _item(body: str) -> Item:
    input, expected, extra, attachments = decode_inline(body)
    return Item(input, expected, freeze(extra), freeze(attachments))


def versions(bank: Bank) -> list[dict[str, Any]]:
    with bank.database.reading() as connection:
        found = connection.execute(_datasets.select().order_by(_datasets.c.version)).mappings()
        return sorted(map(dict, found), key=lambda row: str(row["name"]))


def load_dataset(bank: Bank, name: str, version: int | None) -> Dataset:
    """`name@2` names a version too."""
    name, _, number = str(name).partition("@")
    known = versions(bank)
    own = {str(row["version"]): row for row in known if row["name"] == name}
    if not own:
        hint = did_you_mean(name, (str(row["name"]) for row in known))
        raise NotFound(
            f"The bank has no dataset {name!r}.{hint} %oxy dataset NAME FILE imports one."
        )
    wanted = number or str(max(map(int, own)) if version is None else version)
    if wanted not in own:
        raise NotFound(f"The dataset {name!r} has the versions 1 to {len(own)}, not {wanted}.")
    query = sa.select(_items.c.body).where(_items.c.dataset == own[wanted]["digest"])
    with bank.database.reading() as connection:
        bodies = connection.scalars(query.order_by(_items.c.number))
        return Dataset(name, int(wanted), map(_item, bodies), bank)


def read_attachment(bank: Bank, digest: str) -> bytes:
    query = sa.select(tables.attachments.c.content).where(tables.attachments.c.digest == digest)
    with bank.database.reading() as connection:
        return bytes(connection.execute(query).scalar_one())
