"""Format 1: runs, their nodes and values, annotations, preferences and cached replies."""

import sqlalchemy as sa
from alembic import op

from oxynb.store.migrations.columns import columns

revision = "0001"
down_revision = None


def upgrade() -> None:
    text, whole, real, key = sa.Text, sa.Integer, sa.Double, sa.PrimaryKeyConstraint
    op.create_table(
        "runs",
        *columns(id=text, name=text, status=text, session=[text], started=real, ended=[real]),
        *columns(summary=text, scopes=[text], family=text, forked_from=[text], forked_at=[text]),
        *columns(host=text, pid=whole, heartbeat=real),
        key("id"),
    )
    op.create_table(
        "nodes",
        *columns(run_id=text, number=whole, parent=[whole], name=text, kind=text, status=text),
        *columns(started=real, ended=[real], opened=whole, closed=[whole]),
        *columns(input_tokens=whole, output_tokens=whole, input=text, output=text, details=[text]),
        key("run_id", "number"),
    )
    op.create_table("blobs", *columns(digest=text, parent=[text], body=text), key("digest"))
    op.create_table(
        "annotations",
        *columns(id=text, run_id=text, node=[whole], author=text, created=real),
        *columns(score=[real], label=[text], correction=[text], comment=[text]),
        key("id"),
    )
    op.create_table(
        "preferences",
        *columns(id=text, better=text, worse=text, author=text, created=real),
        key("id"),
    )
    op.create_table("replies", *columns(key=text, reply=text, created=real), key("key"))
    for table, column in [
        ("runs", "started"),
        ("runs", "family"),
        ("annotations", "run_id"),
        ("preferences", "better"),
        ("preferences", "worse"),
    ]:
        op.create_index(f"ix_{table}_{column}", table, [column])
