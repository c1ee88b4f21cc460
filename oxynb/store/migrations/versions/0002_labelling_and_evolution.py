"""Format 2: search, lasting scopes, samples, datasets, knowledge, prompts and evaluations."""

import sqlalchemy as sa
from alembic import op

from oxynb.store.migrations.columns import columns

revision = "0002"
down_revision = "0001"

text, whole, big, real = sa.Text, sa.Integer, sa.BigInteger, sa.Double
flag, binary = sa.Boolean, sa.LargeBinary

# By table: how many of its first columns are the key, and the columns.
_NEW = {
    "tags": (2, columns(run_id=text, tag=text)),
    "scopes": (
        4,
        columns(owner=text, session=text, scope=text, name=text, entry=text, updated=real),
    ),
    "templates": (1, columns(name=text, body=text)),
    "rules": (1, columns(id=text, body=text)),
    "samples": (
        1,
        columns(id=text, run_id=text, node=whole, against=[text], name=text, kind=text)
        + columns(template=text, content=text, failed=flag, created=real, assignee=[text])
        + columns(holder=[text], held_until=[real], status=text, verdict=text, priority=real)
        + columns(updated=real),
    ),
    "sightings": (3, columns(run_id=text, node=whole, sample=text)),
    "reviews": (
        1,
        columns(id=text, sample=text, status=[text], undoes=[text], author=text, created=real),
    ),
    "rewards": (
        3,
        columns(run_id=text, node=whole, scorer=text, name=text, score=real, reason=text)
        + columns(created=real),
    ),
    "datasets": (
        2,
        columns(name=text, version=whole, digest=text, length=whole, origin=text, created=real),
    ),
    "items": (2, columns(dataset=text, number=whole, body=text)),
    "attachments": (1, columns(digest=text, content=binary)),
    "chunks": (1, columns(number=big, collection=text, source=text, place=text, text=text)),
    "vectors": (1, columns(digest=text, vector=binary)),
    "prompts": (
        1,
        columns(id=text, name=text, part=text, text=text, number=whole, parent=[text])
        + columns(origin=text, created=real),
    ),
    "run_prompts": (2, columns(run_id=text, prompt=text)),
    "promotions": (
        1,
        columns(id=text, prompt=text, over=text, author=text, created=real, withdrawn=[real]),
    ),
    "evaluations": (
        1,
        columns(id=text, key=text, name=text, body=text, created=real, score=[real]),
    ),
    "results": (3, columns(evaluation=text, item=whole, repeat=whole, body=text)),
}
_ADDED = {
    "runs": columns(place=[big], tokens=[big], size=[big], practice=[flag], edited=[flag])
    + columns(score=[real]),
    "annotations": columns(sample=[text], fields=[text], by_model=[flag], needs_review=[flag]),
}
_INDEXED = {
    "runs": ["place", "score"],
    "annotations": ["sample"],
    "tags": ["tag"],
    "samples": ["run_id"],
    "sightings": ["sample"],
    "reviews": ["sample", "undoes"],
    "chunks": ["collection"],
    "prompts": ["name"],
    "evaluations": ["key"],
}


def upgrade() -> None:
    for table, (keys, made) in _NEW.items():
        key = sa.PrimaryKeyConstraint(*(column.name for column in made[:keys]))
        op.create_table(table, *made, key, sqlite_with_rowid=table != "run_prompts")
    for table, made in _ADDED.items():
        for column in made:
            op.add_column(table, column)
    for table, names in _INDEXED.items():
        for name in names:
            op.create_index(f"ix_{table}_{name}", table, [name])
    op.create_index("ix_runs_name", "runs", ["name", "place"])
    op.create_index("ix_runs_status", "runs", ["status", "place"])
    op.create_index("ix_samples_queue", "samples", ["status", "priority", "created"])
    for table in ("run_words", "chunk_words"):
        _create_search(table)


def _create_search(table: str) -> None:
    if op.get_bind().dialect.name == "sqlite":
        options = "tokenize=ascii, detail=none, columnsize=0"
        op.execute(f"CREATE VIRTUAL TABLE {table} USING fts5(words, {options})")
        return
    op.execute(
        f"CREATE TABLE {table} (rowid bigint PRIMARY KEY, words text NOT NULL, terms tsvector "
        "GENERATED ALWAYS AS (array_to_tsvector(string_to_array(words, ' '))) STORED)"
    )
    op.execute(f"CREATE INDEX ix_{table}_terms ON {table} USING gin (terms)")
