"""The notebook's own MAS."""

from __future__ import annotations

import functools

from oxynb.bank.bank import Bank
from oxynb.runtime.mas import MAS


@functools.cache
def current() -> MAS:
    """The notebook's system, to which the magics add components.

    Its runs are stored in $OXYBANK_URL, or ./.oxybank.
    """
    return MAS(bank=Bank())
