"""The bank's tables as they are today. A change here needs a migration, and a new fixture."""

import json
import re
from typing import Any

import sqlalchemy as sa

REVISIONS = ("0001", "0002", "0003")  # every format that this release opens, oldest first
VERSION_TABLE = "oxybank_version"

_ESCAPE = "\x1b"
_UNSTORABLE = re.compile("^\x1b|[\x00\ud800-\udfff]")


class AnyText(sa.TypeDecorator[str]):
    """Text that comes back the same, even with a NUL or a lone surrogate in it."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Any) -> str | None:
        return _ESCAPE + json.dumps(value) if value and _UNSTORABLE.search(value) else value

    def process_result_value(self, value: str | None, dialect: Any) -> str | None:
        return json.loads(value[1:]) if value and value[0] == _ESCAPE else value


metadata = sa.MetaData()

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("name", AnyText, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("session", AnyText, index=True),
    sa.Column("started", sa.Double, nullable=False, index=True),
    sa.Column("ended", sa.Double),
    sa.Column("summary", sa.Text, nullable=False),  # JSON: what a list of runs shows
    sa.Column("scopes", sa.Text),
    sa.Column("family", sa.Text, nullable=False, index=True),
    sa.Column("forked_from", sa.Text),
    sa.Column("forked_at", sa.Text),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("pid", sa.Integer, nullable=False),
    sa.Column("heartbeat", sa.Double, nullable=False),
    sa.Column("place", sa.BigInteger, index=True),  # its start, as a number that is its alone
    sa.Column("tokens", sa.BigInteger),
    sa.Column("size", sa.BigInteger),  # the characters written for it, shared ones included
    sa.Column("practice", sa.Boolean),
    sa.Column("edited", sa.Boolean),  # a person supplied a tool's result
    sa.Column("score", sa.Double, index=True, info={"derived": True}),
    sa.Index("ix_runs_name", "name", "place"),
    sa.Index("ix_runs_status", "status", "place"),
)

nodes = sa.Table(
    "nodes",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("parent", sa.Integer),
    sa.Column("name", AnyText, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("started", sa.Double, nullable=False),
    sa.Column("ended", sa.Double),
    sa.Column("opened", sa.Integer, nullable=False),
    sa.Column("closed", sa.Integer),
    sa.Column("input_tokens", sa.Integer, nullable=False),
    sa.Column("output_tokens", sa.Integer, nullable=False),
    sa.Column("input", sa.Text, nullable=False),
    sa.Column("output", sa.Text, nullable=False),
    sa.Column("details", sa.Text),  # JSON: whatever else differs from a node's defaults
)

blobs = sa.Table(
    "blobs",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("previous", sa.Text, index=True),  # for a message, the one before it
    sa.Column("body", sa.Text, nullable=False),
)

uses = sa.Table(
    "uses",
    metadata,
    sa.Column("holder", sa.Text, primary_key=True),  # a run, a sample, a scope's key or a blob
    sa.Column("digest", sa.Text, primary_key=True, index=True),
    sqlite_with_rowid=False,
)

annotations = sa.Table(
    "annotations",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("run_id", sa.Text, nullable=False, index=True),
    sa.Column("node", sa.Integer),
    sa.Column("author", AnyText, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("score", sa.Double),
    sa.Column("label", AnyText),
    sa.Column("correction", sa.Text),
    sa.Column("comment", AnyText),
    sa.Column("sample", sa.Text, index=True),
    sa.Column("fields", sa.Text),  # JSON: the answers to its template
    sa.Column("by_model", sa.Boolean),
    sa.Column("needs_review", sa.Boolean),
    sa.Column("seen", sa.Text),  # the sample's version that its author began from
)

preferences = sa.Table(
    "preferences",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("better", sa.Text, nullable=False, index=True),
    sa.Column("worse", sa.Text, nullable=False, index=True),
    sa.Column("author", AnyText, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
)

replies = sa.Table(
    "replies",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("reply", sa.Text, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
)

tags = sa.Table(
    "tags",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("tag", AnyText, primary_key=True, index=True),
)

scopes = sa.Table(
    "scopes",
    metadata,
    sa.Column("owner", AnyText, primary_key=True),
    sa.Column("session", sa.Text, primary_key=True),  # a digest of its id; "" for the app scope
    sa.Column("scope", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),  # a digest of the key
    sa.Column("entry", sa.Text, nullable=False),  # JSON: the key and its value
    sa.Column("updated", sa.Double, nullable=False),
)

# Labelling.

templates = sa.Table(
    "templates",
    metadata,
    sa.Column("name", AnyText, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

rules = sa.Table(
    "rules",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

samples = sa.Table(
    "samples",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),  # a digest, so equal samples are one
    sa.Column("run_id", sa.Text, nullable=False, index=True),
    sa.Column("node", sa.Integer, nullable=False),
    sa.Column("against", sa.Text, index=True),  # the run that is B, where this one is A
    sa.Column("name", AnyText, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("template", AnyText, nullable=False),
    sa.Column("content", sa.Text, nullable=False),  # JSON: input, output and error
    sa.Column("failed", sa.Boolean, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("assignee", AnyText),
    sa.Column("holder", AnyText),  # who has it open
    sa.Column("held_until", sa.Double),
    # These follow from its annotations, reviews and rewards.
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("verdict", sa.Text, nullable=False),
    sa.Column("priority", sa.Double, nullable=False),
    sa.Column("updated", sa.Double, nullable=False),
    sa.Index("ix_samples_queue", "status", "priority", "created"),
)

sightings = sa.Table(
    "sightings",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("node", sa.Integer, primary_key=True),
    sa.Column("sample", sa.Text, primary_key=True, index=True),
)

reviews = sa.Table(
    "reviews",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("sample", sa.Text, nullable=False, index=True),
    sa.Column("status", sa.Text),
    sa.Column("undoes", sa.Text, index=True),  # an annotation or a review
    sa.Column("author", AnyText, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("seen", sa.Text),  # the sample's version that it judges
)

rewards = sa.Table(
    "rewards",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("node", sa.Integer, primary_key=True),
    sa.Column("scorer", AnyText, primary_key=True),
    sa.Column("name", AnyText, nullable=False),
    sa.Column("score", sa.Double, nullable=False),
    sa.Column("reason", AnyText, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
)

# Datasets and knowledge.

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("name", AnyText, primary_key=True),
    sa.Column("version", sa.Integer, primary_key=True),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("length", sa.Integer, nullable=False),
    sa.Column("origin", AnyText, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
)

items = sa.Table(
    "items",
    metadata,
    sa.Column("dataset", sa.Text, primary_key=True),  # its digest
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

attachments = sa.Table(
    "attachments",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

chunks = sa.Table(
    "chunks",
    metadata,
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),  # from a digest
    sa.Column("collection", AnyText, nullable=False, index=True),
    sa.Column("source", AnyText, nullable=False),
    sa.Column("place", AnyText, nullable=False),
    sa.Column("text", AnyText, nullable=False),
)

vectors = sa.Table(
    "vectors",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),  # of the embedder's name and the text
    sa.Column("vector", sa.LargeBinary, nullable=False),
)

# Evolution.

prompts = sa.Table(
    "prompts",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),  # a digest of the next three
    sa.Column("name", AnyText, nullable=False, index=True),
    sa.Column("part", sa.Text, nullable=False),  # "prompt" or "description"
    sa.Column("text", AnyText, nullable=False),
    sa.Column("number", sa.Integer, nullable=False),
    sa.Column("parent", sa.Text),
    sa.Column("origin", AnyText, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
)

run_prompts = sa.Table(
    "run_prompts",
    metadata,
    sa.Column("run_id", sa.Text, primary_key=True),
    sa.Column("prompt", sa.Text, primary_key=True),
    sqlite_with_rowid=False,
)

promotions = sa.Table(
    "promotions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("prompt", sa.Text, nullable=False),
    sa.Column("over", sa.Text, nullable=False),  # the version that the definition itself has
    sa.Column("author", AnyText, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("withdrawn", sa.Double),
)

evaluations = sa.Table(
    "evaluations",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, nullable=False, index=True),  # equal where one may carry on another
    sa.Column("name", AnyText, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("created", sa.Double, nullable=False),
    sa.Column("score", sa.Double),  # once every item has a result
)

results = sa.Table(
    "results",
    metadata,
    sa.Column("evaluation", sa.Text, primary_key=True),
    sa.Column("item", sa.Integer, primary_key=True),
    sa.Column("repeat", sa.Integer, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)
