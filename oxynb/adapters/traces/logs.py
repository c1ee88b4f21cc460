"""Finding the conversations in a chat log's records, whatever their fields are called."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from oxynb.adapters.forms.form import Json
from oxynb.adapters.traces.fields import TIMES, moment, names_a_session
from oxynb.adapters.traces.files import Entry
from oxynb.adapters.traces.report import Imported
from oxynb.base.errors import InvalidValue
from oxynb.base.files import listed

MOST_LONE_MESSAGES = 200_000  # they are held until their file ends

_STARTS = ("messages", "input", "prompt")
_ENDS = ("completion", "response", "output")
# The two sides of a preference, as TRL and OpenAI name them, and whether each is the better.
_SIDES = {
    "chosen": True,
    "rejected": False,
    "preferred_output": True,
    "non_preferred_output": False,
}


class Log(NamedTuple):
    """One conversation, in its source's form, and the other fields of its record."""

    messages: list[Json]
    fields: Json


def is_message(data: Any) -> bool:
    """Or an item of the Responses API that has no role, such as a call."""
    if not isinstance(data, dict):
        return False
    if "role" in data:  # a whole record may have such a field too
        return not any(_is_history(data.get(key)) for key in _STARTS)
    return "type" in data and ("call_id" in data or data["type"] == "reasoning")


def _is_history(data: Any) -> bool:
    return isinstance(data, list) and any(isinstance(m, dict) and "role" in m for m in data)


def records(entries: Iterable[Entry], report: Imported) -> Iterator[Entry]:
    """A file's lone messages are one conversation, or one for each session that they name."""
    loose, count = dict[str, Entry](), 0
    for entry in entries:
        if not is_message(entry.data):
            yield from _unwrapped(entry)
        elif (count := count + 1) > MOST_LONE_MESSAGES:
            limit = f"A file may hold {MOST_LONE_MESSAGES:,} messages that stand alone"
            fix = "Put each conversation on one line."
            report.complain(entry.where, f"{limit}, so they and the rest are left out. {fix}")
            return
        else:
            session = {key: entry.data.pop(key) for key in list(entry.data) if names_a_session(key)}
            record = loose.setdefault(str(session), Entry(entry.where, {"messages": [], **session}))
            record.data["messages"].append(entry.data)
    for record in loose.values():
        yield Entry(record.where, record.data | {"messages": _in_order(record.data["messages"])})


def _in_order(messages: list[Json]) -> list[Json]:
    """By their times, if all have one. An export may have the newest first."""
    times = [next(filter(None, (moment(each.get(key)) for key in TIMES)), 0) for each in messages]
    if not all(times):
        return messages
    pairs = list(zip(times, messages, strict=True))
    pairs = pairs[::-1] if times[0] > times[-1] else pairs  # which settles the order of equal times
    return [message for _, message in sorted(pairs, key=lambda pair: pair[0])]


def _unwrapped(entry: Entry) -> Iterator[Entry]:
    """A list of records may be all that an entry holds, as in {"data": [...]}."""
    where, data = entry
    if isinstance(data, dict) and len(data) == 1 and not data.keys() & {"resourceSpans", *_STARTS}:
        (data,) = data.values()
    if isinstance(data, list) and data and not _is_history(data):
        yield from (Entry(f"{where}, record {n}", each) for n, each in enumerate(data, 1))
    else:
        yield entry


def logs_in(record: Any) -> list[Log]:
    if not isinstance(record, (dict, list)):
        raise InvalidValue("It is neither an object nor a list of messages.")
    fields = {"messages": record} if isinstance(record, list) else dict(record)
    for key in ("request", "body", "input"):
        if isinstance(inner := fields.get(key), dict) and inner.keys() & {"body", *_STARTS}:
            del fields[key]
            fields |= inner
    sides = {key: fields.pop(key) for key in _SIDES if fields.get(key)}
    ending = [] if sides else _ending(fields)
    start = _start(fields, has_end=bool(sides or ending))
    if not (start or any(map(_is_history, sides.values()))):
        raise InvalidValue(
            "It holds no list of messages with roles, and no resourceSpans. "
            f"Its fields are: {listed(list(record)) if isinstance(record, dict) else 'none'}."
        )
    logs = []
    for key, side in sides.items():
        own = _as_messages(side, "assistant")
        is_whole = own[0].get("role") in ("system", "user")
        logs.append(Log(own if is_whole else start + own, fields | {"label": _SIDES[key]}))
    return logs or [Log(start + ending, fields)]


def _start(fields: Json, *, has_end: bool) -> list[Json]:
    keys = [key for key in (*_STARTS, *fields) if _is_history(fields.get(key))]
    keys += [key for key in _STARTS if has_end and isinstance(fields.get(key), str)]
    return _as_messages(fields.pop(keys[0]), "user") if keys else []


def _ending(fields: Json) -> list[Json]:
    """The model's last turn, where that is kept apart from what it was asked."""
    if "choices" in fields:
        fields["response"] = {key: fields.pop(key, None) for key in ("choices", "usage")}
    key = next((key for key in _ENDS if fields.get(key)), "")
    given = fields.get(key)
    if isinstance(given, dict) and not (given.get("body") or given).get("error"):
        body = given.get("body") or given
        about = {name: body[name] for name in ("usage", "model") if body.get(name)}
        choices = [choice["message"] for choice in body.get("choices") or ()]
        fields["further choices"] = choices[1:]  # so that the report counts them
        said = choices[:1] or body.get("output")
        given = [*said[:-1], said[-1] | about] if said else [body]
    if not (isinstance(given, str) or (isinstance(given, list) and any(map(is_message, given)))):
        return []
    del fields[key]
    return _as_messages(given, "assistant")


def _as_messages(given: Any, role: str) -> list[Json]:
    if isinstance(given, str):
        return [{"role": role, "content": given}]
    for number, each in enumerate(given := [given] if isinstance(given, dict) else given, 1):
        if not (isinstance(each, dict) and each.keys() & {"role", "type"}):
            raise InvalidValue(f"Message {number} is not an object with a role.")
    return list(given)
