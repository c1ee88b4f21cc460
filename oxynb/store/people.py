"""Who is at the keyboard."""

from __future__ import annotations

import getpass
import os
from typing import Any

from oxynb.base.clock import timestamp


def me() -> str:
    try:
        return os.getenv("OXYBANK_AUTHOR") or os.getenv("JUPYTERHUB_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def signed(author: str | None) -> dict[str, Any]:
    name = me() if author is None else str(author)
    return {"id": os.urandom(8).hex(), "author": name, "created": timestamp()}
