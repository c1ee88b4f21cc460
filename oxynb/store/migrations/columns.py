"""A short way for a migration to list columns."""

from typing import Any

import sqlalchemy as sa


def columns(**types: Any) -> list[sa.Column[Any]]:
    """Columns by name. A type in a list may be null."""
    return [
        sa.Column(name, kind[0], nullable=True)
        if isinstance(kind, list)
        else sa.Column(name, kind, nullable=False, autoincrement=False)
        for name, kind in types.items()
    ]
