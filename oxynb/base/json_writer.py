"""JSON text for the many small values of a trace."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any


def json_writer(**options: Any) -> Callable[[Any], str]:
    """`JSONEncoder(**options).encode`, for data with no cycle in it.

    That builds a new encoder for each value, which takes longer than to encode a small one.
    """
    settings = json.JSONEncoder(**options)
    quote = json.encoder.encode_basestring
    try:
        pieces = json.encoder.c_make_encoder(  # type: ignore[attr-defined]
            None,
            settings.default,
            json.encoder.encode_basestring_ascii if settings.ensure_ascii else quote,
            None,
            settings.key_separator,
            settings.item_separator,
            settings.sort_keys,
            settings.skipkeys,
            settings.allow_nan,
        )
    except (AttributeError, TypeError):  # it is CPython's own, and undocumented
        return settings.encode
    return lambda data: "".join(pieces(data, 0))
