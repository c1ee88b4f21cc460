"""Making a sample of a call, and reading samples back."""

from __future__ import annotations

from typing import Any

import sqlalchemy as sa

from oxynb.base.clock import timestamp
from oxynb.base.words import terms
from oxynb.labelling.records import Sample
from oxynb.labelling.status import settle
from oxynb.labelling.templates import DEFAULT_TEMPLATE
from oxynb.records.messages import canonical_json, digest
from oxynb.records.node import ACTIVE, Node
from oxynb.records.trace import Trace, calls_of
from oxynb.records.values import as_text, plain
from oxynb.store import tables
from oxynb.store.blobs import Deposit
from oxynb.store.codec import Encoder, decode_inline
from oxynb.store.sql import insert_new
from oxynb.store.stored import decoder_on

_samples, _sightings = tables.samples, tables.sightings
_count = sa.select(sa.func.count()).where(_sightings.c.sample == _samples.c.id)
SAMPLES = sa.select(_samples, _count.scalar_subquery().label("equals"))


def _what_happened(node: Node) -> list[Any]:
    """Without what differs by chance, such as a tool call's id."""
    calls = [[call.name, plain(call.arguments)] for call in calls_of(node)]
    output = str(node.output) if node.kind == "llm" else plain(node.output)
    return [node.name, node.kind, node.error, output, calls, node.practice, node.output_edited]


def _identity(trace: Trace, node: Node) -> list[Any]:
    if node.status in ACTIVE:
        return [node.id]
    inner = [_what_happened(each) for each in trace.below(node)]
    return [_what_happened(node), plain(node.input), plain(trace.history(node)), inner]


def name_of_sample(
    connection: sa.Connection,
    trace: Trace,
    node: Node,
    template: str | None = None,
    against: Trace | None = None,
) -> str:
    """The id that its sample has, or would have. With no template, its latest of any template."""
    if template is None:
        here = (_sightings.c.run_id == node.run_id, _sightings.c.node == node.number)
        own = sa.select(_samples.c.id).join(_sightings, _sightings.c.sample == _samples.c.id)
        latest = own.where(*here, _samples.c.against.is_(None)).order_by(_samples.c.created.desc())
        if found := connection.scalar(latest.limit(1)):
            return str(found)
    rival = against and _identity(against, against.nodes[0])
    return digest(canonical_json([template or DEFAULT_TEMPLATE, _identity(trace, node), rival]))


def take_sample(
    connection: sa.Connection,
    trace: Trace,
    node: Node,
    template: str | None = None,
    against: Trace | None = None,
) -> str:
    """The id of its sample, which is made unless an equal one exists."""
    name = name_of_sample(connection, trace, node, template, against)
    encoder, now = Encoder(), timestamp()
    error = node.error and str(node.error)
    if error is None and node.status not in ("done", *ACTIVE):
        error = f"It was {node.status}."
    stands_alone = not trace.history(node) or len(terms(as_text(node.input), query=True)) >= 5
    content = encoder.text([node.input, node.output, error, stands_alone])
    if not connection.scalar(sa.select(_samples.c.id).where(_samples.c.id == name)):
        row = {
            "id": name,
            "run_id": node.run_id,
            "node": node.number,
            "against": against and against.run.id,
            "name": node.name,
            "kind": node.kind,
            "template": template or DEFAULT_TEMPLATE,
            "content": content,
            "failed": error is not None,
            "created": now,
        }
        unsettled = {"status": "pending", "verdict": "{}", "priority": 0.0, "updated": now}
        insert_new(connection, _samples, [row | unsettled])
        deposit = Deposit()
        deposit.add(name, [content], encoder.take_blobs())
        deposit.write(connection)
    insert_new(connection, _sightings, [(node.run_id, node.number, name)])
    settle(connection, name)
    return name


def read_samples(connection: sa.Connection, query: sa.Select[Any]) -> list[Sample]:
    """`query` is SAMPLES, narrowed down."""
    decoder = decoder_on(connection)
    return [
        Sample(
            *(row.id, row.run_id, f"{row.run_id}-{row.node}", row.name, row.kind),
            *(row.template, row.status, *decoder.value(row.content)),
            count=row.equals,  # type: ignore[misc]
            assignee=row.assignee,
            against=row.against,
            **decode_inline(row.verdict),
        )
        for row in connection.execute(query).all()
    ]
