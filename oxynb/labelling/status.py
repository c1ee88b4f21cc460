"""A sample's status and verdict follow from its annotations and reviews, which are only added to.

So undoing is one more record, and two banks merge by taking all the records of both.
"""

from __future__ import annotations

from collections.abc import Iterable

import sqlalchemy as sa

from oxynb.labelling.verdict import Verdict
from oxynb.store import tables
from oxynb.store.codec import Encoder
from oxynb.store.sql import Row, batches

_samples, _annotations, _reviews = tables.samples, tables.annotations, tables.reviews
_rewards, _sightings, _runs = tables.rewards, tables.sightings, tables.runs
_FAILED, _UNSCORED = -1e9, 0.75  # places in the queue, among the scores

STANDS = ~sa.exists().where(_reviews.c.undoes == _annotations.c.id)
BY_PERSON = _annotations.c.by_model.is_not(True)


def history(connection: sa.Connection, sample: str) -> list[Row]:
    """Its annotations and reviews, oldest first."""
    found = [
        row
        for table in (_annotations, _reviews)
        for row in connection.execute(table.select().where(table.c.sample == sample)).mappings()
    ]
    return sorted(found, key=lambda row: (row["created"], row["id"]))


def settle(connection: sa.Connection, sample: str) -> None:
    events = history(connection, sample)
    verdict = Verdict(events)
    said = verdict.said | {"version": verdict.version, "conflict": verdict.conflict}
    seen = (_rewards.c.run_id == _sightings.c.run_id) & (_rewards.c.node == _sightings.c.node)
    reward = sa.select(sa.func.min(_rewards.c.score)).join(_sightings, seen)
    score = said.get("score")
    if score is None:
        score = connection.scalar(reward.where(_sightings.c.sample == sample))
    values = {
        "status": verdict.status,
        "verdict": Encoder(inline=True).text(said),
        "priority": sa.case(
            (_samples.c.failed, _FAILED), else_=_UNSCORED if score is None else score
        ),
        "updated": events[-1]["created"] if events else _samples.c.created,
    }
    connection.execute(_samples.update().where(_samples.c.id == sample).values(values))


def rescore_runs(connection: sa.Connection, ids: Iterable[str]) -> None:
    """A run's score is a person's latest for the whole of it, or else the mean of its rewards."""
    whole = (_annotations.c.run_id == _runs.c.id, sa.func.coalesce(_annotations.c.node, 0) == 0)
    said = sa.select(_annotations.c.score).where(*whole, STANDS, BY_PERSON)
    said = said.where(_annotations.c.score.is_not(None)).order_by(_annotations.c.created.desc())
    rewarded = sa.select(sa.func.avg(_rewards.c.score)).where(_rewards.c.run_id == _runs.c.id)
    score = sa.func.coalesce(said.limit(1).scalar_subquery(), rewarded.scalar_subquery())
    for batch in batches(ids):
        connection.execute(_runs.update().where(_runs.c.id.in_(batch)).values(score=score))
