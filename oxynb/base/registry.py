"""How a low layer finds what a higher one provides, such as an object's view.

The package's `__init__` says where each thing is. Nothing is imported until it is asked for, so a
script that displays nothing never loads a widget.
"""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from typing import Any

_places: dict[str, str] = {}


def register(places: Mapping[str, str]) -> None:
    """Each place is written "module:name"."""
    _places.update(places)


def find(name: str) -> Any:
    return pkgutil.resolve_name(_places[name])


class HasView:
    """An object that draws itself in a notebook. Jupyter calls one method, and marimo the other."""

    __slots__ = ()

    def _ipython_display_(self) -> None:
        raise NotImplementedError

    def _display_(self) -> Any:
        return find("marimo output")(self._ipython_display_)
