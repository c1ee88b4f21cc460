"""How to make an object again: in an exported module, or on a worker."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple


class Recipe(NamedTuple):
    """The call `maker(*args, **kwargs)`. An object gives its own from a method `__recipe__`."""

    maker: Callable[..., Any]
    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = {}
    attributes: Mapping[str, Any] = {}  # as the call left them, so that later changes can be told
    part: str = ""  # of a dataset: the end of its name, such as "[:10]"
