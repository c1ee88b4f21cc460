"""Finding runs, and adding them up, in the database."""

from __future__ import annotations

import datetime
import json
import re
from typing import Any, TypedDict, get_args

import sqlalchemy as sa

from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, NotFound, did_you_mean
from oxynb.base.secrets import shown_key
from oxynb.base.words import terms
from oxynb.records.node import ACTIVE, Status
from oxynb.records.run import RunRecord
from oxynb.runtime.run import Run
from oxynb.store import rows, tables
from oxynb.store.database import Database
from oxynb.store.fulltext import run_words
from oxynb.store.sql import count, starts_with
from oxynb.store.stored import LISTED, StoredRun

Moment = float | str | datetime.date
STATUSES = tuple(status for status in get_args(Status) if status != "denied")
COLUMNS = (
    *("id", "name", "status", "started", "seconds", "input", "output", "calls", "tokens"),
    *("score", "tags", "practice", "session", "forked_from"),
)
MOST_TERMS = 32
BUCKETS = 40
# In seconds. A plot's bars are as wide as one of these.
_WIDTHS = (1, 5, 15, 60, 300, 900, 3600, 6 * 3600, 86400, 7 * 86400, 30 * 86400, 365 * 86400)

_runs = tables.runs


class Filters(TypedDict, total=False):
    """Which runs are meant. `until` a day takes in that whole day."""

    name: str | None
    status: str | None
    tag: str | None
    min_score: float | None
    max_score: float | None
    since: Moment | None
    until: Moment | None
    text: str | None
    session: str | None


def conditions(connection: sa.Connection, filters: Filters) -> list[sa.ColumnElement[bool]]:
    found: list[sa.ColumnElement[bool]] = []
    for key, value in filters.items():
        if key not in Filters.__annotations__:
            hint = did_you_mean("name" if key == "component" else key, Filters.__annotations__)
            raise InvalidValue(f"Runs cannot be filtered by {key}=.{hint}")
        if value is not None and value != "":
            found.append(_condition(connection, key, value))
    return found


def _condition(connection: sa.Connection, key: str, value: Any) -> sa.ColumnElement[bool]:
    if key == "name":
        return _runs.c.name == str(value)
    if key == "status":
        return has_status(connection, value)
    if key == "tag":
        tags = tables.tags
        return _runs.c.id.in_(sa.select(tags.c.run_id).where(tags.c.tag == str(value)))
    if key == "session":
        return _runs.c.session == shown_key(str(value))
    if key == "text":
        return _is_found_by(connection, str(value).strip())
    if key in ("since", "until"):
        place = max(-(2**62), min(rows.place_of(_seconds(value, key)), 2**62))
        return _runs.c.place >= place if key == "since" else _runs.c.place < place
    if not isinstance(value, (int, float)):
        raise InvalidValue(f"{key} is a number, not {value!r}.")
    return _runs.c.score >= value if key == "min_score" else _runs.c.score <= value


def _is_found_by(connection: sa.Connection, text: str) -> sa.ColumnElement[bool]:
    """By its words, its session, or the start of its id."""
    named = [_condition(connection, "session", text)]
    if re.fullmatch(r"[0-9a-f]{8,16}", text):  # as long as the lists show it, or whole
        named.append(starts_with(_runs.c.id, text))
    found = [sa.select(_runs.c.place).where(each).correlate(None) for each in named]
    if wanted := list(dict.fromkeys(terms(text, query=True)))[:MOST_TERMS]:
        found.append(run_words.matching(connection, wanted, prefixes=True))
    return _runs.c.place.in_(sa.union_all(*found))


def has_status(connection: sa.Connection, status: str) -> sa.ColumnElement[bool]:
    if status not in STATUSES:
        raise InvalidValue(f"A run's status is one of {', '.join(STATUSES)}, not {status!r}.")
    if status not in (*ACTIVE, "interrupted"):
        return _runs.c.status == status
    # Only a look at its process tells whether an unfinished run was interrupted.
    unfinished = connection.execute(LISTED.where(_runs.c.status.in_([*ACTIVE, "interrupted"])))
    return _runs.c.id.in_([r["id"] for r in unfinished.mappings() if rows.status_of(r) == status])


_EARLIEST_LOCAL_TIME = datetime.datetime(1970, 1, 3)  # that Windows can work with


def _seconds(moment: Any, key: str) -> float:
    if isinstance(moment, (int, float)):
        return float(moment)
    try:
        if isinstance(moment, str):
            kind = datetime.date if len(moment.strip()) <= 10 else datetime.datetime
            moment = kind.fromisoformat(moment.strip())
        if not isinstance(moment, datetime.datetime):
            day = datetime.datetime.combine(moment, datetime.time())
            moment = day + datetime.timedelta(days=key == "until")
        if moment.tzinfo is None and moment < _EARLIEST_LOCAL_TIME:
            moment = moment.replace(tzinfo=datetime.UTC)
        return float(moment.timestamp())
    except (ValueError, TypeError, OverflowError, OSError):
        raise InvalidValue(f"{key} is a date such as 2027-03-01, not {moment!r}.") from None


def _newest_first(connection: sa.Connection, filters: Filters) -> sa.Select[Any]:
    return LISTED.where(*conditions(connection, filters)).order_by(_runs.c.place.desc())


def _listed(database: Database, query: sa.Select[Any]) -> list[Run]:
    return [StoredRun(row._asdict(), database) for row in database.fetch(query)]


def runs(database: Database, filters: Filters, limit: int | None, offset: int) -> list[Run]:
    limit = None if limit is None else whole_number(limit, 0, "limit")
    with database.reading() as connection:
        query = _newest_first(connection, filters).limit(limit)
        found = connection.execute(query.offset(whole_number(offset, 0, "offset")))
        return [StoredRun(row, database) for row in found.mappings()]


def count_runs(database: Database, filters: Filters) -> int:
    with database.reading() as connection:
        return count(connection, sa.select(_runs.c.place).where(*conditions(connection, filters)))


def turns(database: Database, name: str, session: str, limit: int) -> list[Run]:
    """A component's last runs in a session, oldest first, with no fork but a carry-on."""
    own = (_runs.c.name == name, _runs.c.session == shown_key(session), _runs.c.forked_at.is_(None))
    return _listed(database, LISTED.where(*own).order_by(_runs.c.place.desc()).limit(limit))[::-1]


def family(database: Database, root: str) -> list[Run]:
    return _listed(database, LISTED.where(_runs.c.family == root).order_by(_runs.c.started))


def find_run(database: Database, which: str | RunRecord) -> Run:
    """By its id, or by enough of the id's start. Its nodes are not read yet."""
    start = which.id if isinstance(which, RunRecord) else str(which).strip()
    found = _listed(database, LISTED.where(starts_with(_runs.c.id, start)).limit(2))
    if len(found) != 1:
        problem = "several runs that start with" if found else "no run"
        raise NotFound(f"The bank has {problem} {start!r}. %oxy bank lists its runs.")
    return found[0]


def load_run(database: Database, which: str | RunRecord) -> Run:
    run = find_run(database, which)
    run.nodes  # noqa: B018  (read now, while the row is current)
    return run


def tags_of(connection: sa.Connection, ids: Any) -> dict[str, list[str]]:
    tags, found = tables.tags, dict[str, list[str]]()
    for row in connection.execute(tags.select().where(tags.c.run_id.in_(ids))):
        found.setdefault(row.run_id, []).append(row.tag)
    return {run_id: sorted(own) for run_id, own in found.items()}


def records(connection: sa.Connection, filters: Filters) -> list[dict[str, Any]]:
    tags = tags_of(connection, sa.select(_runs.c.id).where(*conditions(connection, filters)))
    found = connection.execute(_newest_first(connection, filters)).mappings()
    return [_record(row, tags.get(row["id"], [])) for row in found]


def _record(row: sa.RowMapping, tags: list[str]) -> dict[str, Any]:
    """A time or a count that was not seen is None."""
    summary = json.loads(row["summary"])
    return {
        "id": row["id"],
        "name": row["name"],
        "status": rows.status_of(row),
        "started": datetime.datetime.fromtimestamp(row["started"], datetime.UTC),
        "seconds": (row["ended"] and row["ended"] - row["started"]) or None,
        **summary,
        "tokens": None if summary.get("uncounted") else summary["tokens"],
        "score": row["score"],
        "tags": tags,
        "session": row["session"],
        "forked_from": row["forked_from"],
    }


def overview(connection: sa.Connection, filters: Filters) -> list[dict[str, Any]]:
    where, f = conditions(connection, filters), sa.func
    span = sa.select(f.min(_runs.c.started), f.max(_runs.c.started)).where(*where)
    first, last = connection.execute(span).one()
    if first is None:
        return []
    width = next((each for each in _WIDTHS if (last - first) / each < BUCKETS), _WIDTHS[-1])
    local = datetime.datetime.fromtimestamp(first, datetime.UTC).astimezone()
    zone = local.utcoffset() or datetime.timedelta()
    start = first - (first + zone.total_seconds()) % width  # so that a day starts at midnight
    origin, step = (
        sa.literal_column(str(number), sa.BigInteger)
        for number in (rows.place_of(start), width * 10**6 << rows.PLACE_BITS)
    )
    bucket = ((_runs.c.place - origin) // step).label("bucket")
    took, summary = f.nullif(_runs.c.ended - _runs.c.started, 0), _runs.c.summary
    is_uncounted = summary.like('%"uncounted":%') & summary.not_like('%"uncounted":0%')
    query = sa.select(
        _runs.c.name,
        bucket,
        f.count(),
        f.count(sa.case((_runs.c.status == "failed", 1))),
        f.avg(took),
        f.sum(_runs.c.tokens),
        f.avg(_runs.c.score),
        f.count(_runs.c.score),
        f.count(took),
        f.count(sa.case((is_uncounted, 1))),
    )
    grouped = query.where(*where).group_by(_runs.c.name, bucket).order_by(bucket)
    return [
        {"name": name, "start": start + index * width, "width": width, "runs": runs}
        | {"errors": errors, "seconds": seconds, "tokens": int(tokens or 0)}
        | dict(zip(("score", "scored", "timed", "uncounted"), rest, strict=True))
        for name, index, runs, errors, seconds, tokens, *rest in connection.execute(grouped)
    ]


def run_line(run: RunRecord) -> str:
    when = datetime.datetime.fromtimestamp(run.started)
    what = f"{run.name}: {run.summary()['input']}{'  (practice model)' * run.practice}"
    return f"{run.id[:8]}  {when:%Y-%m-%d %H:%M}  {run.status:<11} {what}"
