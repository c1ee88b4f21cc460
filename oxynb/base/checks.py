"""Checks of the numbers that a user gives as settings."""

from __future__ import annotations

from typing import Any

from oxynb.base.errors import InvalidValue


def positive(value: float | None, what: str, of: str | None = None) -> float | None:
    if value is not None and not (isinstance(value, (int, float)) and value > 0):
        raise InvalidValue(f"{_setting(what, of)} must be a number above 0, not {value!r}.")
    return value


def whole_number(value: Any, least: int, what: str, of: str | None = None) -> int:
    if type(value) is not int or value < least:
        raise InvalidValue(
            f"{_setting(what, of)} must be a whole number from {least} up, not {value!r}."
        )
    return value


def _setting(what: str, of: str | None) -> str:
    return f"The {what}" if of is None else f"The {what} of {of!r}"


def checked_name(name: str, what: str) -> str:
    if not isinstance(name, str) or not name.strip() or "@" in name or len(name) > 200:
        raise InvalidValue(f"A {what} needs a short name with no @ in it, not {name!r}.")
    return name
