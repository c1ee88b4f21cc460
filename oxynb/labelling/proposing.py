"""A label that a classifier proposed, and a person confirmed."""

from __future__ import annotations

from oxynb.labelling.annotating import annotate
from oxynb.labelling.records import Sample
from oxynb.labelling.samples import Samples
from oxynb.labelling.templates import Field, Template, find_template
from oxynb.store.database import Database

PROPOSER = "classifier"  # who signs a proposed label


def label_field(template: Template) -> Field | None:
    """The field that asks for a label, if a label alone completes the form."""
    found = next((each for each in template.fields if each.kind in ("label", "route")), None)
    return None if any(each.required and each is not found for each in template.fields) else found


def confirm(
    database: Database, sample: Sample, label: str, author: str | None, seen: str
) -> Sample:
    """Store it as the model's annotation, and then `author`'s approval of that.

    Where an approval would skip a review, or pass over what someone else has said since `seen`,
    the person's own annotation stands in its place.
    """
    with database.reading() as connection:
        template = find_template(connection, sample.template)
    field, samples = label_field(template), Samples(database)
    fields = {field.name if field else "label": label}
    node = None if sample.node_id.endswith("-0") else sample.node_id
    said = {"fields": fields}
    annotate(database, sample.run_id, node, said, PROPOSER, seen, sample=sample.id, by_model=True)
    now = samples.get(sample)
    if now.author == PROPOSER and now.status == "annotated" and not template.review:
        return samples.review(now, "approved", author=author, seen=now.version)
    return samples.annotate(now, fields, author=author, seen=seen)
