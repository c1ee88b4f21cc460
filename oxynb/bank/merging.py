"""Copying one bank into another. A row's key is the same in every bank, so none comes twice."""

from __future__ import annotations

import contextlib
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from oxynb.bank.kept_spans import blob_names, is_referred_to, kept
from oxynb.bank.overruling import labels_at_stake, overruled
from oxynb.bank.pruning import delete_runs
from oxynb.bank.upgrade import derive
from oxynb.base.errors import warn_user
from oxynb.base.files import listed, replacing
from oxynb.labelling.status import rescore_runs, settle
from oxynb.labelling.templates import all_templates
from oxynb.records.node import ACTIVE
from oxynb.store import blobs, tables
from oxynb.store.attempts import IS_ATTEMPT
from oxynb.store.database import BankError, Database
from oxynb.store.fulltext import WordIndex, chunk_words, run_words
from oxynb.store.people import me
from oxynb.store.sql import Row, count, insert_new, upsert
from oxynb.store.sqlite import FILE_NAME, SQLite

# These change how later runs behave, which a student's bank should not do to a teacher's.
SETTINGS = (tables.rules, tables.scopes, tables.replies, tables.promotions, tables.results)
_runs, _nodes, _datasets, _prompts = tables.runs, tables.nodes, tables.datasets, tables.prompts
_chunks, _samples, _templates = tables.chunks, tables.samples, tables.templates

Tell = Callable[[str], None]  # hears of what was left out, renamed or overruled


def _rows(connection: sa.Connection, query: sa.Select[Any]) -> Iterator[Sequence[Row]]:
    return connection.execute(query, execution_options={"yield_per": 200}).mappings().partitions()


def merge(source: Database, target: Database, *, settings: bool, tell: Tell = warn_user) -> int:
    """All of it or none. Returns the number of runs that were new."""
    if source.file and target.file and source.file.resolve() == target.file.resolve():
        tell("That is the bank being merged into, so there is nothing to add.")
        return 0
    with source.reading() as theirs, target.writing() as ours:
        before = count(ours, sa.select(_runs.c.id))
        try:
            _copy(theirs, ours, settings, tell)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise BankError(
                f"The bank {source.location} holds a damaged record ({error!r}), "
                "so none of it was taken. Ask for another copy."
            ) from error
        return count(ours, sa.select(_runs.c.id)) - before


def _copy(theirs: sa.Connection, ours: sa.Connection, settings: bool, tell: Tell) -> None:
    at_stake = labels_at_stake(theirs, ours)
    _finish_runs(theirs, ours)
    for table, query in _copied_as_they_are(theirs, ours, settings, tell).items():
        for batch in _rows(theirs, query):
            insert_new(ours, table, batch)
    blobs.note_scopes(ours)
    blobs.sweep(ours)  # those of the scopes that were left out
    _copy_words(theirs, ours, run_words, _runs.c.place)
    _copy_words(theirs, ours, chunk_words, _chunks.c.number)
    datasets = _dataset_rows(theirs, ours, settings, tell)
    _renumber(ours, datasets, _datasets.c.version, ("name",), "digest")
    prompts = theirs.execute(_prompts.select().order_by(_prompts.c.number)).mappings().all()
    _renumber(ours, prompts, _prompts.c.number, ("name", "part"), "id")
    for sample in theirs.scalars(sa.select(_samples.c.id)).all():
        settle(ours, sample)
    scored = sa.select(_runs.c.id).where(_runs.c.score.is_not(None))
    judged = sa.union(scored, sa.select(tables.annotations.c.run_id))  # or that was undone
    rescore_runs(ours, theirs.scalars(judged).all())
    if not settings and _has_my_settings(theirs, ours):
        tell(
            "Accepted prompts or saved scopes under your name are left out. "
            "If this is your own bank, merge again with --settings (settings=True)."
        )
    if settings and (owners := _owners_of_settings(theirs)) and me() not in owners:
        tell(
            f"Its accepted prompts and saved scopes belong to {listed(sorted(owners))}, and you "
            f"are {me()}. If they are yours, set $OXYBANK_AUTHOR to that name, and restart."
        )
    if disputed := overruled(ours, at_stake):
        tell(
            f"The other bank disagrees with labels that were here, on samples {listed(disputed)}. "
            "Every annotation is kept. Review those samples to settle them."
        )


def _owners_of_settings(theirs: sa.Connection) -> set[str]:
    both = sa.union(sa.select(tables.promotions.c.author), sa.select(tables.scopes.c.owner))
    return set(theirs.scalars(both))


def _has_my_settings(theirs: sa.Connection, ours: sa.Connection) -> bool:
    """Whether the other bank has some that this one lacks, as a copy of one's own bank may."""
    promotions, scopes = tables.promotions.c, tables.scopes.c
    standing = promotions.author == me(), promotions.withdrawn.is_(None)
    queries = (
        sa.select(promotions.id).where(*standing),
        sa.select(scopes.session, scopes.scope, scopes.name).where(scopes.owner == me()),
    )
    return any(set(theirs.execute(query)) - set(ours.execute(query)) for query in queries)


def _copied_as_they_are(
    theirs: sa.Connection, ours: sa.Connection, settings: bool, tell: Tell
) -> dict[sa.Table, sa.Select[Any]]:
    """What to take of each table, but for those whose versions are numbered anew."""
    left_out = (_datasets, _prompts, *(() if settings else SETTINGS))
    every = tables.metadata.tables.values()
    queries = {table: table.select() for table in every if table not in left_out}
    # Nobody here has their samples open.
    lasting = (column for column in _samples.c if column.name not in ("holder", "held_until"))
    queries[_samples] = sa.select(*lasting)
    # What scopes use is noted afterwards, from the rows that are then here.
    holder = tables.uses.c.holder
    queries[tables.uses] = tables.uses.select().where(~holder.startswith(blobs.SCOPE))
    if traces := _rival_traces(theirs, ours, tell):
        holders = [*traces, *(blobs.SPANS + run_id for run_id in traces)]
        queries[tables.uses] = queries[tables.uses].where(holder.not_in(holders))
        for table in [table for table in queries if "run_id" in table.c]:
            queries[table] = queries[table].where(table.c.run_id.not_in(traces))
    if not settings:
        rivals = _rival_collections(theirs, ours, tell)
        queries[_chunks] = _chunks.select().where(_chunks.c.collection.not_in(rivals))
        rivals = _rival_templates(theirs, ours, tell)
        queries[_templates] = _templates.select().where(_templates.c.name.not_in(rivals))
        # Our next evaluation would resume an unfinished one of theirs, with their results.
        is_finished = tables.evaluations.c.score.is_not(None)
        queries[tables.evaluations] = tables.evaluations.select().where(is_finished | IS_ATTEMPT)
    return queries


def _copy_words(
    theirs: sa.Connection, ours: sa.Connection, index: WordIndex, owner: sa.Column[int]
) -> None:
    keys = index.table.c.rowid
    for batch in _rows(theirs, index.table.select().order_by(keys)):
        words = {row["rowid"]: row["words"] for row in batch}
        new = set(ours.scalars(sa.select(owner).where(owner.in_(words))))
        new -= set(ours.scalars(sa.select(keys).where(keys.in_(words))))
        index.put(ours, {key: words[key] for key in new})


def _rival_traces(theirs: sa.Connection, ours: sa.Connection, tell: Tell) -> list[str]:
    """The imported runs that we have with other spans, and keep. Their nodes must not be mixed."""
    rivals, own = [], blob_names(ours)
    for run_id, name in blob_names(theirs).items():
        if own.get(run_id, name) == name:
            continue
        mine, other = (_span_ids(connection, run_id) for connection in (ours, theirs))
        if mine < other and not is_referred_to(ours, run_id):
            delete_runs(ours, [run_id])
        elif mine != other:
            rivals.append(run_id)
            if other - mine or is_referred_to(theirs, run_id):
                tell(f"The other bank's run {run_id[:8]} has other spans, and is left out.")
    return rivals


def _span_ids(connection: sa.Connection, run_id: str) -> set[str]:
    found = kept(connection, run_id)
    return {span.id for span in found.spans} if found else set()


def _rival_collections(theirs: sa.Connection, ours: sa.Connection, tell: Tell) -> set[str]:
    """Those that we have too, to which they would add. Our agents answer from ours."""
    passages = sa.select(_chunks.c.collection, _chunks.c.number)
    own = set(map(tuple, ours.execute(passages)))
    added = {name for name, _ in set(map(tuple, theirs.execute(passages))) - own}
    for name in sorted(rivals := added & {name for name, _ in own}):
        tell(f"The other bank's collection {name!r} differs from this one's, and is left out.")
    return rivals


def _rival_templates(theirs: sa.Connection, ours: sa.Connection, tell: Tell) -> set[str]:
    """Those whose names mean another form here. That may be one that oxynb ships."""
    own, other = all_templates(ours), all_templates(theirs)
    defined = own.keys() & set(theirs.scalars(sa.select(_templates.c.name)))
    for name in sorted(rivals := {name for name in defined if own[name] != other[name]}):
        tell(f"The other bank's template {name!r} differs from this one's, and is left out.")
    return rivals


def _dataset_rows(
    theirs: sa.Connection, ours: sa.Connection, settings: bool, tell: Tell
) -> list[Row]:
    """What a name means here stays as it is, so other content under it gets a name of its own."""
    own = set(map(tuple, ours.execute(sa.select(_datasets.c.name, _datasets.c.digest))))
    found: list[Row] = []
    for row in theirs.execute(_datasets.select().order_by(_datasets.c.version)).mappings():
        name = row["name"]
        if not settings and (name, row["digest"]) not in own and any(name == n for n, _ in own):
            name = f"{name}-merged"
            if (name, row["digest"]) not in own:
                tell(f"The other bank's dataset {row['name']!r} differs, and is added as {name!r}.")
        found.append({**row, "name": name})
    return found


def _finish_runs(theirs: sa.Connection, ours: sa.Connection) -> None:
    """A run that was still going at the last merge may have ended since."""
    for run_id in ours.scalars(sa.select(_runs.c.id).where(_runs.c.status.in_(ACTIVE))).all():
        ended = _runs.select().where(_runs.c.id == run_id, _runs.c.status.not_in(ACTIVE))
        if row := theirs.execute(ended).mappings().first():
            upsert(ours, _runs, [row])
            run_words.remove(ours, [row["place"]])
            ours.execute(_nodes.delete().where(_nodes.c.run_id == run_id))


def _renumber(
    ours: sa.Connection,
    theirs: Iterable[Row],
    number: sa.Column[int],
    series: tuple[str, ...],
    content: str,
) -> None:
    """Versions that are new here come after our own, which keep their numbers."""
    table, last = number.table, dict[tuple[Any, ...], int]()
    known = set()
    for row in ours.execute(table.select()).mappings():
        key = tuple(row[name] for name in series)
        known.add((key, row[content]))
        last[key] = max(last.get(key, 0), row[number.name])
    for new in theirs:
        key = tuple(new[name] for name in series)
        if (key, new[content]) not in known:
            last[key] = last.get(key, 0) + 1
            insert_new(ours, table, [{**new, number.name: last[key]}])


def write_copy(source: Database, file: Path) -> int:
    """It is made on a local disk, since `file` may be on a mount where SQLite cannot write."""
    is_new_folder = not file.parent.exists()
    with replacing(file) as draft, tempfile.TemporaryDirectory(prefix="oxybank-") as folder:
        with contextlib.closing(SQLite(Path(folder, FILE_NAME), derive)) as copy:
            runs = merge(source, copy, settings=True)
            copy.stand_alone()
        shutil.copyfile(copy.file, draft)
    if is_new_folder:
        warn_user(
            f"There was no folder {file.parent}, so it was created on this machine. If you meant "
            "a Drive that is not mounted, remove that folder, mount the Drive, and export again."
        )
    return runs
