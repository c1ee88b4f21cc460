"""Components may be called anything, and a call may have any id. Servers are stricter."""

from __future__ import annotations

import re

from oxynb.records.messages import digest

_ALLOWED = re.compile(r"[A-Za-z0-9_-]{1,64}")


def wire_name(name: str) -> str:
    if _ALLOWED.fullmatch(name):
        return name
    return f"{re.sub(r'[^A-Za-z0-9-]+', '_', name).strip('_')[:56]}_{digest(name)[:6]}"


def short_id(call_id: str) -> str:
    return call_id if len(call_id) == 9 and call_id.isalnum() else digest(call_id)[:9]
