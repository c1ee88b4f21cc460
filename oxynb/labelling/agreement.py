"""How often two authors say the same of the same sample."""

from __future__ import annotations

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from oxynb.labelling.records import Annotation, annotation_from
from oxynb.labelling.status import BY_PERSON, STANDS
from oxynb.labelling.templates import Template, all_templates
from oxynb.store import tables

_annotations, _samples = tables.annotations, tables.samples


@dataclass(frozen=True)
class Agreement:
    """How well two annotators agree on one field.

    `kappa` is Cohen's kappa: 1 is perfect agreement, and 0 is chance. It is None if every answer
    was the same.
    """

    first: str
    second: str
    field: str
    samples: int
    share: float
    kappa: float | None

    @classmethod
    def of(
        cls, first: str, second: str, field: str, pairs: Sequence[tuple[Hashable, Hashable]]
    ) -> Agreement:
        share = sum(a == b for a, b in pairs) / len(pairs)
        left, right = Counter(a for a, _ in pairs), Counter(b for _, b in pairs)
        chance = sum(count * right[value] for value, count in left.items()) / len(pairs) ** 2
        kappa = None if chance == 1 else (share - chance) / (1 - chance)
        return cls(first, second, field, len(pairs), share, kappa)

    @property
    def with_people(self) -> str:
        kappa = "" if self.kappa is None else f" (Cohen's kappa {self.kappa:.2f})"
        return f"agrees with people on {self.share:.0%} of {self.samples:,} calls{kappa}"


def side_of(score: float) -> int:
    """Bad, middling or good, so that scores on different scales can be compared."""
    return (score > 0.5) - (score < 0.5)


def _judgements(said: Annotation, template: Template | None) -> dict[str, Hashable]:
    closed = [
        f.name for f in (template.fields if template else ()) if f.choices or f.kind == "route"
    ]
    found: dict[str, Hashable] = {n: str(said.fields[n]) for n in closed if n in said.fields}
    if said.label is not None and not found:
        found["label"] = said.label
    if said.score is not None:
        found["good or bad"] = side_of(said.score)
    return found


def agreements(connection: sa.Connection, where: list[sa.ColumnElement[bool]]) -> list[Agreement]:
    templates = all_templates(connection)
    query = sa.select(_annotations, _samples.c.template).where(STANDS, *where)
    query = query.join(_samples, _samples.c.id == _annotations.c.sample)
    latest = defaultdict[tuple[str, str], dict[str, Hashable]](dict)
    for row in connection.execute(query.order_by(_annotations.c.created)).mappings():
        said = annotation_from(row)
        author = said.author + " (model)" * said.model_labelled
        for field, value in _judgements(said, templates.get(row["template"])).items():
            latest[row["sample"], field][author] = value
    pairs = defaultdict[tuple[str, str, str], list[tuple[Hashable, Hashable]]](list)
    for (_, field), by_author in latest.items():
        for first, second in itertools.combinations(sorted(by_author), 2):
            pairs[first, second, field].append((by_author[first], by_author[second]))
    return [Agreement.of(*key, pairs[key]) for key in sorted(pairs)]


def reward_agreements(connection: sa.Connection, *where: sa.ColumnElement[bool]) -> list[Agreement]:
    """For each scorer, against the latest score that a person gave each call."""
    rewards, said = tables.rewards, _annotations.c
    same = (said.run_id == rewards.c.run_id) & (sa.func.coalesce(said.node, 0) == rewards.c.node)
    query = sa.select(rewards, said.score.label("rating")).join(_annotations, same)
    query = query.where(STANDS, BY_PERSON, said.score.is_not(None), *where).order_by(said.created)
    pairs = defaultdict[str, dict[tuple[str, int], tuple[int, int]]](dict)
    for row in connection.execute(query):
        pairs[row.scorer][row.run_id, row.node] = side_of(row.score), side_of(row.rating)
    return [
        Agreement.of(f"{scorer} (reward)", "people", "good or bad", list(own.values()))
        for scorer, own in sorted(pairs.items())
    ]
