"""What people say: annotations and reviews of samples, and preferences between runs."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from oxynb.base.errors import InvalidValue, warn_user
from oxynb.base.secrets import redact
from oxynb.labelling.corrections import changes_nothing, checked_correction
from oxynb.labelling.records import Annotation, Preference, annotation_from
from oxynb.labelling.sampling import take_sample
from oxynb.labelling.status import STANDS, history, rescore_runs, settle
from oxynb.labelling.templates import Template, find_template
from oxynb.labelling.verdict import Verdict
from oxynb.records.node import Node
from oxynb.records.run import NodeRef, RunRecord
from oxynb.records.snapshots import snapshot
from oxynb.records.trace import Trace
from oxynb.store import tables
from oxynb.store.catalog import load_run
from oxynb.store.codec import Encoder
from oxynb.store.database import Database
from oxynb.store.people import signed

_samples, _annotations, _preferences = tables.samples, tables.annotations, tables.preferences


def add_event(
    connection: sa.Connection,
    table: sa.Table,
    sample: str,
    author: str | None,
    seen: str | None = None,
    **values: Any,
) -> dict[str, Any]:
    """With no `seen`, its author is taken to have seen the sample as it stands."""
    events = history(connection, sample)
    seen = Verdict(events).version if seen is None else seen
    row = {**signed(author), "sample": sample, "seen": seen, **values}
    # It comes after all that its author could have seen, whatever this machine's clock says.
    for last in events[-1:]:
        row["created"] = max(row["created"], last["created"] + 1e-5)
    connection.execute(table.insert(), row)
    settle(connection, sample)
    return row


def annotate(
    database: Database,
    run: str | RunRecord,
    which: NodeRef | None,
    said: Mapping[str, Any],
    author: str | None,
    seen: str | None,
    *,
    sample: str | None = None,
    template: str | None = None,
    by_model: bool = False,
) -> Annotation:
    """Of a node, or of the whole run. With no `sample`, one is made for `template`.

    `said` may hold a score, a label, a correction, a comment, and a template's fields.
    """
    trace = Trace(load_run(database, run))
    node = trace.run.node(0 if which is None else which)
    with database.writing() as connection:
        if template is not None:
            find_template(connection, template)
        sample = sample or take_sample(connection, trace, node, template)
        own = sa.select(_samples.c.template).where(_samples.c.id == sample)
        form = find_template(connection, connection.execute(own).scalar_one())
        values = _columns_of(said, form, trace, node, is_from_a_form=seen is not None)
        values |= {"run_id": node.run_id, "node": None if which is None else node.number}
        row = add_event(connection, _annotations, sample, author, seen, by_model=by_model, **values)
        rescore_runs(connection, [node.run_id])
    return annotation_from(row)


def _columns_of(
    said: Mapping[str, Any], template: Template, trace: Trace, node: Node, *, is_from_a_form: bool
) -> dict[str, Any]:
    """What was said, checked and encoded."""
    given = {name: value for name, value in said.items() if value is not None}
    if "fields" in given:
        if not isinstance(answers := given.pop("fields"), Mapping):
            raise InvalidValue('fields= takes the answers by name, such as {"rating": 5}.')
        given = template.read(answers, trace, node) | given
    if not given.get("fields") and given.keys() <= {"fields"}:
        raise InvalidValue("An annotation needs a score, a label, a correction or a comment.")
    score, correction = given.get("score"), given.get("correction")
    if score is not None and not (isinstance(score, (int, float)) and math.isfinite(score)):
        raise InvalidValue(f"A score is a number, such as 1 or 0, not {score!r}.")
    if score is not None and not 0 <= score <= 1:
        warn_user(
            f"Scores go from 0 to 1, so {score} counts as {'bad' if score < 0 else 'no verdict'}."
        )
    correction = snapshot(checked_correction(correction, trace, node))
    if is_from_a_form and score is not None and correction is not None:
        _refuse_contradiction(score, changes_nothing(correction, trace, node))
    encoder = Encoder(inline=True)
    return {
        "score": None if score is None else float(score),
        **{key: redact(str(given[key])) if key in given else None for key in ("label", "comment")},
        "correction": encoder.text(correction),
        "fields": encoder.text(snapshot(given.get("fields") or None)),
        "needs_review": template.review,
    }


def _refuse_contradiction(score: float, is_unchanged: bool) -> None:
    """In a form, one of the two is a slip, and only its author knows which."""
    if score < 0.5 and is_unchanged:
        raise InvalidValue(
            "You rated this as bad, but the correction is the same as the original. "
            "Change the correction, or remove it."
        )
    if score == 1 and not is_unchanged:
        raise InvalidValue(
            "You gave this the best rating, and also a correction. "
            "Remove the correction, or lower the rating."
        )


def annotations_of(database: Database, run_ids: list[str]) -> list[Annotation]:
    query = _annotations.select().where(STANDS).order_by(_annotations.c.created)
    query = query.where(_annotations.c.run_id.in_(run_ids)) if run_ids else query
    return [annotation_from(row._asdict()) for row in database.fetch(query)]


def prefer(database: Database, better: str, worse: str, author: str | None) -> None:
    if better == worse:
        raise InvalidValue("A preference needs two different runs.")
    database.execute(_preferences.insert().values(better=better, worse=worse, **signed(author)))


def preferences_of(database: Database, run_id: str | None = None) -> list[Preference]:
    query = _preferences.select().order_by(_preferences.c.created)
    if run_id is not None:
        query = query.where((_preferences.c.better == run_id) | (_preferences.c.worse == run_id))
    return [Preference(r.better, r.worse, r.author, r.created) for r in database.fetch(query)]
