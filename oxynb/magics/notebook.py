"""The notebook's own MAS."""

from __future__ import annotations

import functools

from oxynb.bank.bank import Bank
from oxynb.runtime.mas import MAS


@functools.cache
def current() -> MAS:
    """The MAS that the magics define into. Its runs go to $OXYBANK_URL, or ./.oxybank."""
    return MAS(bank=Bank())
