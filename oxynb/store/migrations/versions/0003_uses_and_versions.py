"""Format 3: who uses each blob, and what each annotator and reviewer saw.

Long lists and dicts in scopes are written in parts from now on.
"""

import sqlalchemy as sa
from alembic import op

from oxynb.store.migrations.columns import columns

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    key = sa.PrimaryKeyConstraint("holder", "digest")
    op.create_table("uses", *columns(holder=sa.Text, digest=sa.Text), key, sqlite_with_rowid=False)
    op.create_index("ix_uses_digest", "uses", ["digest"])
    # The new name stops an older release that still has the bank open. It would add blobs with no
    # record of their use, and those would be deleted.
    op.execute("ALTER TABLE blobs RENAME COLUMN parent TO previous")
    op.create_index("ix_blobs_previous", "blobs", ["previous"])
    op.create_index("ix_samples_against", "samples", ["against"])
    op.create_index("ix_runs_session", "runs", ["session"])
    for table in ("annotations", "reviews"):
        op.add_column(table, *columns(seen=[sa.Text]))
