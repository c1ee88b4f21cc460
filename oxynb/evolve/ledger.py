"""An evaluation's results in the bank, from which one that was cut short is carried on."""

from __future__ import annotations

import itertools
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa

from oxynb.bank.bank import Bank
from oxynb.base.clock import timestamp
from oxynb.base.errors import NotFound
from oxynb.datasets.dataset import Dataset
from oxynb.evolve.behaviour import behaviour_of
from oxynb.evolve.report import Report, Row, item_fields
from oxynb.evolve.scoring import Scorer
from oxynb.records.messages import canonical_json, digest
from oxynb.records.node import FINISHED
from oxynb.runtime.definitions import Definitions
from oxynb.runtime.run import Run
from oxynb.store import tables
from oxynb.store.codec import Encoder, decode_inline
from oxynb.store.prompts import texts_of, version_id
from oxynb.store.sql import upsert

_evaluations, _results = tables.evaluations, tables.results


def reachable(definitions: Definitions, name: str) -> list[str]:
    found, waiting = {name: None}, [name]
    while waiting:
        new = [
            used for used in definitions.permitted(definitions[waiting.pop()]) if used not in found
        ]
        found |= dict.fromkeys(new)
        waiting += new
    return list(found)


def _described(definitions: Definitions, name: str) -> Iterator[Any]:
    """All that could make the same item come out otherwise."""
    for oxy in (definitions[each] for each in reachable(definitions, name)):
        identity = oxy.identity() if hasattr(oxy, "identity") else type(oxy).__name__
        yield oxy.as_tool, oxy.uses, oxy.details(), identity, behaviour_of(oxy, *oxy.aspects)


def row_text(row: Row) -> str:
    """Without what its item holds."""
    own = {
        key: value for key, value in vars(row).items() if key not in ("input", "expected", "extra")
    }
    return Encoder(inline=True).text(own)


def row_from(text: str, data: Dataset) -> Row:
    item = data[(own := decode_inline(text))["item"]]
    return Row(**item_fields(item), **own)


class Ledger:
    def __init__(
        self,
        bank: Bank,
        definitions: Definitions,
        report: Report,
        work: Any,
        scorers: Sequence[Scorer],
        *,
        fresh: bool,
    ) -> None:
        """`work` says what is to be done: the data, and how often."""
        self._bank = bank
        self._scorer = digest(canonical_json([[each.name, each.identity] for each in scorers]))
        key = digest(canonical_json([*_described(definitions, report.name), work]))
        prompts = [
            version_id(*used) for used in texts_of(definitions, reachable(definitions, report.name))
        ]
        self._about = {"data": report.data, "scorer": report.scorer, "prompts": prompts}
        with self._bank.database.writing() as connection:
            same = _evaluations.select().where(_evaluations.c.key == key)
            last = connection.execute(same.order_by(_evaluations.c.created.desc()).limit(1)).first()
            self.carries_on = not fresh and last is not None and last.score is None
            self.id = last.id if last and self.carries_on else os.urandom(8).hex()
            row = {"id": self.id, "key": key, "name": report.name, "created": timestamp()}
            upsert(
                connection, _evaluations, [{**row, "body": json.dumps(self._about), "score": None}]
            )

    def rows(self, data: Dataset) -> list[Row]:
        """What these scorers have scored already."""
        query = sa.select(_results.c.body).where(_results.c.evaluation == self.id)
        with self._bank.database.reading() as connection:
            found = [body.partition(" ") for body in connection.scalars(query)]
        return [row_from(text, data) for scorer, _, text in found if scorer == self._scorer]

    def run_for(self, item: int, repeat: int) -> Run | str:
        """The run that finished this item, or else the id that its next run is to have.

        The id follows from the item, so a run is found even if its result was never written.
        """
        for attempt in itertools.count():
            run_id = digest(f"{self.id} {item} {repeat} {attempt}")[:16]
            try:
                if not self.carries_on:
                    break
                if (run := self._bank.load(run_id)).status in FINISHED:
                    return run
            except NotFound:
                break
        return run_id

    def write(self, row: Row) -> None:
        body = f"{self._scorer} {row_text(row)}"
        place = {"evaluation": self.id, "item": row.item, "repeat": row.repeat}
        with self._bank.database.writing() as connection:
            upsert(connection, _results, [{**place, "body": body}])

    def finish(self, report: Report) -> None:
        body = json.dumps({**self._about, "practice": report.practice})
        with self._bank.database.writing() as connection:
            this = _evaluations.update().where(_evaluations.c.id == self.id)
            connection.execute(this.values(score=report.score, body=body))
            # They were kept only to carry on from. The runs themselves stay.
            connection.execute(_results.delete().where(_results.c.evaluation == self.id))
