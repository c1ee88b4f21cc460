"""Finds the labels that a merge puts in doubt. Equal calls in two banks are one sample."""

from __future__ import annotations

import sqlalchemy as sa

from oxynb.labelling.status import history
from oxynb.labelling.verdict import Verdict
from oxynb.store import tables
from oxynb.store.sql import Row

_samples = tables.samples
_LABEL = ("score", "label", "correction", "fields")


def labels_at_stake(theirs: sa.Connection, ours: sa.Connection) -> dict[str, list[Row]]:
    """The history of each sample that is labelled here, and that the other bank has too."""
    labelled = sa.select(_samples.c.id).where(_samples.c.status.in_(("annotated", "approved")))
    shared = set(ours.scalars(labelled)) & set(theirs.scalars(sa.select(_samples.c.id)))
    return {sample: history(ours, sample) for sample in sorted(shared)}


def overruled(ours: sa.Connection, at_stake: dict[str, list[Row]]) -> list[str]:
    """The starts of the ids of those where a label no longer stands, through another's doing."""
    found = []
    for sample, earlier in at_stake.items():
        events, known = history(ours, sample), {event["id"] for event in earlier}
        before, after = Verdict(earlier), Verdict(events)
        newcomers = {event["author"] for event in events if event["id"] not in known}
        if newcomers - {before.said.get("author")} and not _upholds(before, after):
            found.append(sample[:8])
    return found


def _upholds(before: Verdict, after: Verdict) -> bool:
    return (
        after.status in (before.status, "approved")
        and after.conflict <= before.conflict
        and all(before.said.get(part) == after.said.get(part) for part in _LABEL)
    )
