"""Google Colab: ipykernel 6 under a front end of its own.

Colab drops what a widget sends from a thread, so every view also asks for its news.
"""

from __future__ import annotations

import importlib
from typing import Any

from oxynb.base import secrets
from oxynb.base.errors import OxyError
from oxynb.notebook.hosts.jupyter import Jupyter


class Colab(Jupyter):
    name = "Colab"
    draws_widgets_itself = True

    def _cell_id(self, metadata: dict[str, Any]) -> str | None:
        found: str | None = metadata.get("colab", {}).get("cell_id")
        return found

    def secret(self, name: str) -> str | None:
        """Colab asks the page, and waits for its reply, so only a cell may call this."""
        if self.is_headless():
            return None
        userdata = importlib.import_module("google.colab.userdata")
        try:
            value = str(userdata.get(name)).strip()
        except userdata.NotebookAccessError:
            raise OxyError(
                f"This notebook may not read the secret {name}. Open Secrets, the key in Colab's "
                "left bar, and turn on Notebook access for it. Then run this cell again."
            ) from None
        except Exception:  # there is no such secret, or the front end is not Colab's own page
            return None
        secrets.register(value)
        return value or None
