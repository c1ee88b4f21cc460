"""Dates and text."""

from __future__ import annotations

import datetime
import zoneinfo
from typing import Annotated

from pydantic import Field

from oxynb.base.errors import InvalidValue, did_you_mean
from oxynb.runtime.toolset import Toolset
from oxynb.tools.sets.building import ONLY_READS, toolset

LONGEST_RESULT = 10_000_000
Phrase = Annotated[str, Field(min_length=1)]


def _zone(name: str) -> datetime.tzinfo:
    wanted = name.strip().replace(" ", "_").lower()
    if wanted == "utc":
        return datetime.UTC
    known = sorted(zoneinfo.available_timezones(), key=lambda zone: (zone.count("/") != 1, zone))
    for zone in known:
        if wanted in (zone.lower(), zone.lower().rpartition("/")[2]):
            return zoneinfo.ZoneInfo(zone)
    hint = (
        did_you_mean(name, (zone for zone in known if "/" in zone and "Etc" not in zone))
        or " Give one such as Europe/Paris."
    )
    raise InvalidValue(f"There is no time zone {name!r}.{hint}")


def _spelt(moment: datetime.datetime) -> str:
    return f"{moment:%A} {moment.isoformat(' ', 'seconds')} ({moment.tzinfo})"


def current_time(timezone: str = "UTC") -> str:
    """Tell today's date and the time now, in a zone such as Europe/Paris."""
    return _spelt(datetime.datetime.now(_zone(timezone)))


def convert_timezone(moment: datetime.datetime, source: str, target: str) -> str:
    """Convert a moment from one zone to another."""
    placed = moment if moment.tzinfo else moment.replace(tzinfo=_zone(source))
    return _spelt(placed.astimezone(_zone(target)))


def date_difference(start: datetime.date, end: datetime.date) -> int:
    """Count the days between two dates."""
    return (end - start).days


def shift_date(date: datetime.date, days: int) -> str:
    """Give the date that is some days after another, or before it if they are negative."""
    return f"{date + datetime.timedelta(days):%A %Y-%m-%d}"


def time(*, name: str | None = None) -> Toolset:
    """Tools for the current time, time zones, and the days between dates.

    `name` renames the set, and prefixes its tools' names.
    """
    tools = (current_time, convert_timezone, date_difference, shift_date)
    return toolset("time", name, "Dates and times.", dict.fromkeys(tools, ONLY_READS))


def count_text(text: str) -> dict[str, int]:
    """Count the characters, words and lines of a text."""
    return {"characters": len(text), "words": len(text.split()), "lines": len(text.splitlines())}


def find_text(text: str, phrase: Phrase) -> list[str]:
    """Find the lines that hold a phrase, in any case, with their numbers."""
    lines = enumerate(text.splitlines(), 1)
    return [f"{number}: {line}" for number, line in lines if phrase.casefold() in line.casefold()]


def replace_text(text: str, old: Phrase, new: str) -> str:
    """Replace every occurrence of a phrase."""
    if text.count(old) * len(new) > LONGEST_RESULT:
        raise InvalidValue(f"The result would be over {LONGEST_RESULT:,} characters.")
    return text.replace(old, new)


def text(*, name: str | None = None) -> Toolset:
    """Tools to count, find and replace in a text. `name` renames the set, and prefixes them."""
    tools = (count_text, find_text, replace_text)
    return toolset(
        "text", name, "Counting, finding and replacing.", dict.fromkeys(tools, ONLY_READS)
    )
