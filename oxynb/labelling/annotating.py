"""Adding an annotation or a review to a sample."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from oxynb.base.errors import InvalidValue, warn_user
from oxynb.base.secrets import redact
from oxynb.labelling.corrections import changes_nothing, checked_correction
from oxynb.labelling.records import Annotation, annotation_from
from oxynb.labelling.status import history, rescore_runs, settle
from oxynb.labelling.templates import find_template
from oxynb.labelling.verdict import Verdict
from oxynb.records.node import Node
from oxynb.records.snapshots import snapshot
from oxynb.records.trace import Trace
from oxynb.store import tables
from oxynb.store.codec import Encoder
from oxynb.store.people import signed

_samples = tables.samples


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


def add_annotation(
    connection: sa.Connection,
    sample: str,
    trace: Trace,
    node: Node,
    said: Mapping[str, Any],
    author: str | None,
    *,
    of_whole_run: bool,
    by_model: bool = False,
    seen: str | None = None,
) -> Annotation:
    """`said` may hold a score, a label, a correction, a comment, and a template's fields."""
    own = sa.select(_samples.c.template).where(_samples.c.id == sample)
    template = find_template(connection, connection.execute(own).scalar_one())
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
    if seen is not None and score is not None and correction is not None:
        _refuse_contradiction(score, changes_nothing(correction, trace, node))
    encoder = Encoder(inline=True)
    row = add_event(
        connection,
        tables.annotations,
        sample,
        author,
        seen,
        run_id=node.run_id,
        node=None if of_whole_run else node.number,
        score=None if score is None else float(score),
        **{
            name: redact(str(given[name])) if name in given else None
            for name in ("label", "comment")
        },
        correction=encoder.text(correction),
        fields=encoder.text(snapshot(given.get("fields") or None)),
        by_model=by_model,
        needs_review=template.review,
    )
    rescore_runs(connection, [node.run_id])
    return annotation_from(row)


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
