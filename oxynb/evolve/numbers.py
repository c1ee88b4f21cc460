"""Numbers in text, as people in different countries write them."""

from __future__ import annotations

import re

_SAME_MARKS = str.maketrans("−٫٬，．％٪’\xa0\u202f\u2009", "-.,,.%%'   ")
# The first form that fits is taken, so 1,234 and 1.234 are read as in English.
_NUMBER = re.compile(
    r"""
    (?P<sign> (?<![a-zA-Z\d_)]) - )?
    (?: (?P<english> (?!0)\d{1,3} (?: (?:,\d\d)* (?:,\d{3})+ | (?:[' ]\d{3})+ ) (?:\.\d+)? )
        (?! ,?\d )
      | (?P<continental> (?!0)\d{1,3} (?: (?:[.' ]\d{3})+ ,\d+ | (?:\.\d{3}){2,} )
                       | (?<!\d,) \d+ ,\d+ )
        (?! [.,]?\d )  # as in the list 1,2,3
      | (?P<plain> \d+ (?:\.\d+)? | \.\d+ )
    )
    (?P<exponent> [eE][-+]?\d+ )? (?P<percent> [ ]?% )?
    """,
    re.VERBOSE,
)


def last_number(text: str) -> list[float]:
    """Its readings: none if there is no number, and both 50 and 0.5 for 50%."""
    found = list(_NUMBER.finditer(text.translate(_SAME_MARKS)))
    return _readings(found[-1]) if found else []


def as_number(text: str) -> list[float]:
    """The same, for a text that is one number and nothing else."""
    found = _NUMBER.fullmatch(text.translate(_SAME_MARKS))
    return _readings(found) if found else []


def _readings(number: re.Match[str]) -> list[float]:
    parts = number.groupdict("")
    continental = parts["continental"].replace(".", "").replace(",", ".")
    digits = re.sub("[,' ]", "", parts["english"] or continental or parts["plain"])
    value = float(parts["sign"] + digits + parts["exponent"])
    return [value, value / 100] if parts["percent"] else [value]
