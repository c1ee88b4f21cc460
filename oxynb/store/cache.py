"""Model replies kept by request, so that running a notebook again costs no tokens."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from oxynb.base.errors import InvalidValue
from oxynb.base.files import read_limited, replacing
from oxynb.base.secrets import MASK
from oxynb.records.messages import Reply
from oxynb.store import tables
from oxynb.store.codec import Encoder, decode_inline
from oxynb.store.database import Database
from oxynb.store.sql import upsert

FILE_FORMAT = 1
MAX_FILE_BYTES = 200_000_000

_replies = tables.replies


class Cache:
    """The cache of model replies, as `bank.cache`. With `strict`, a miss is an error."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.strict = False
        # A loaded file's name and keys, until one of its replies is used.
        self._unused: tuple[str, set[str]] | None = None

    def remark_on(self, key: str) -> str:
        """What to tell of a request, if a file was loaded and has answered nothing so far."""
        if (unused := self._unused) and key in unused[1]:
            self._unused = None
        elif unused:
            return (
                f"None of the {len(unused[1]):,} replies loaded from {unused[0]} has been used. "
                "They answer only the model, settings, prompts and questions that they were "
                "recorded with. Run the same %oxy llm line as their author did."
            )
        return ""

    def get(self, key: str) -> Any | None:
        found = self._database.fetch(_replies.select().where(_replies.c.key == key))
        return decode_inline(found[0].reply) if found else None

    def put(self, key: str, output: Any) -> None:
        text = Encoder(inline=True).text(output)
        if MASK not in text and '"$":"stand-in"' not in text:  # it would not be the same reply
            self._store({key: text})

    def _store(self, replies: dict[str, str]) -> None:
        rows = [{"key": k, "reply": text, "created": time.time()} for k, text in replies.items()]
        with self._database.writing() as connection:
            upsert(connection, _replies, rows)

    def count(self) -> int:
        """How many replies it holds."""
        return int(self._database.fetch(sa.select(sa.func.count(_replies.c.key)))[0][0])

    def clear(self) -> None:
        """Delete every reply."""
        self._unused = None
        self._database.execute(_replies.delete())

    def export(self, path: str | os.PathLike[str], *, force: bool = False) -> int:
        """Write the replies, without their requests, to the JSON file `path`. Returns their number.

        Without `force`, only an earlier export is overwritten.
        """
        found = self._database.fetch(_replies.select().order_by(_replies.c.key))
        replies = {row.key: json.loads(row.reply) for row in found}
        file = Path(path).expanduser()
        try:
            if not force and file.is_file() and file.stat().st_size:
                _read(file)
        except InvalidValue:
            raise InvalidValue(
                f"{file} exists and is not a cache. Choose another name, or give --force "
                "(force=True)."
            ) from None
        with replacing(file) as draft:
            text = json.dumps({"oxynb_cache": FILE_FORMAT, "replies": replies})
            draft.write_text(text + "\n", "utf-8", newline="\n")
        return len(replies)

    def load(self, path: str | os.PathLike[str]) -> int:
        """Add the replies of the exported file at `path`, and return their number."""
        replies = _read(Path(path).expanduser())
        self._store(replies)
        self._unused = Path(path).name, set(replies)
        return len(replies)

    def __repr__(self) -> str:
        return f"<Cache of {self.count()} replies{', strict' * self.strict}>"


def _read(file: Path) -> dict[str, str]:
    content = read_limited(file, MAX_FILE_BYTES)
    try:
        data = json.loads(content)  # from bytes, so that a BOM and UTF-16 are recognised
        newer = data["oxynb_cache"] > FILE_FORMAT
        replies = {} if newer else {key: json.dumps(r) for key, r in data["replies"].items()}
        if not all(isinstance(decode_inline(text), Reply) for text in replies.values()):
            raise ValueError
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise InvalidValue(
            f"{file} is not a cache file, or is damaged. %oxy cache export FILE writes one."
        ) from None
    if newer:
        raise InvalidValue(f"{file} was written by a newer release. Upgrade oxynb to read it.")
    return replies
