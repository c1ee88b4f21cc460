"""The spans behind an imported run, so that it can be made again when more of them come.

They are one blob, which shares its messages with the run's nodes.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from oxynb.adapters.traces.spans import Span
from oxynb.records.node import Node
from oxynb.store import rows, tables
from oxynb.store.blobs import SPANS, Deposit
from oxynb.store.codec import Encoder, Json, dumps
from oxynb.store.stored import decoder_on

FROM_SOURCE = "Imported with the run."  # the reason for a score that no scorer here gave

_uses, _runs, _rewards = tables.uses, tables.runs, tables.rewards


class Kept(NamedTuple):
    spans: list[Span]
    tags: list[str]  # those of the run's that came from them, and not from a person


def keep(
    connection: sa.Connection, run_id: str, spans: Sequence[Span], tags: Collection[str]
) -> None:
    encoder, deposit = Encoder(), Deposit()
    listed = [_as_data(span, encoder) for span in sorted(spans, key=lambda span: span.id)]
    reference = encoder.blob(encoder.json([listed, sorted(tags)]))
    deposit.add(SPANS + run_id, [reference], encoder.take_blobs())
    deposit.write(connection)


def kept(connection: sa.Connection, run_id: str) -> Kept | None:
    """None for a run that was not made from spans."""
    name = connection.scalar(sa.select(_uses.c.digest).where(_uses.c.holder == SPANS + run_id))
    if name is None:
        return None
    listed, tags = decoder_on(connection).value(dumps({"$": "blob", "v": name}))
    return Kept([Span(**{**each, "node": _node(each["node"])}) for each in listed], tags)


def blob_names(connection: sa.Connection) -> dict[str, str]:
    """The name of each run's blob of spans, by the run's id."""
    found = connection.execute(_uses.select().where(_uses.c.holder.startswith(SPANS)))
    return {holder.removeprefix(SPANS): name for holder, name in found}


def is_referred_to(connection: sa.Connection, run_id: str) -> bool:
    """Whether anything would be lost, or point at another call, if the run were made again."""
    columns = (
        *(tables.annotations.c.run_id, tables.sightings.c.run_id, tables.samples.c.against),
        *(tables.preferences.c.better, tables.preferences.c.worse),
    )
    uses = [sa.exists().where(column == run_id) for column in columns]
    uses.append(sa.exists().where(_rewards.c.run_id == run_id, _rewards.c.reason != FROM_SOURCE))
    uses.append(sa.exists().where(_runs.c.family == run_id, _runs.c.id != run_id))
    return bool(connection.scalar(sa.select(sa.or_(*uses))))


def _as_data(span: Span, encoder: Encoder) -> dict[str, Any]:
    row = rows.node_row(span.node, encoder)
    values = [text and Json(text) for text in row[rows.NODE_VALUES]]
    return vars(span) | {"node": [*row[: rows.NODE_VALUES.start], *values]}


def _node(row: list[Any]) -> Node:
    columns = dict(zip(tables.nodes.columns.keys(), row, strict=True))
    return rows.read_node(columns, lambda decoded: decoded, "done", Node)
