"""What the ready-made sets share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from oxynb.runtime.oxy import ToolOptions
from oxynb.runtime.toolset import Toolset
from oxynb.tools.function import Tool

ONLY_READS = ToolOptions(repeatable=True)


def toolset(
    usual_name: str,
    name: str | None,
    description: str,
    tools: Mapping[Callable[..., Any], ToolOptions],
) -> Toolset:
    prefix = f"{name}_" if name and name != usual_name else ""
    members = [
        Tool(tool, name=prefix + tool.__name__, **options) for tool, options in tools.items()
    ]
    return Toolset(name or usual_name, members, description=description)
