"""The bank's public face."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import sqlalchemy as sa
from pydantic import BaseModel

from oxynb.bank import merging, pruning
from oxynb.base import registry
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, NotFound
from oxynb.datasets import store
from oxynb.datasets.dataset import Dataset, frame_of
from oxynb.datasets.importing import items_of_samples, read_items
from oxynb.datasets.training.exporting import Exported, export
from oxynb.labelling import templates
from oxynb.labelling.annotating import add_annotation
from oxynb.labelling.declaring import fields_of
from oxynb.labelling.records import Annotation, Preference, annotation_from
from oxynb.labelling.samples import Samples
from oxynb.labelling.sampling import take_sample
from oxynb.labelling.status import STANDS
from oxynb.labelling.templates import Template
from oxynb.records.node import ACTIVE
from oxynb.records.run import NodeRef
from oxynb.records.trace import Trace
from oxynb.retrieval.collection import Knowledge
from oxynb.retrieval.embedder import Embedder
from oxynb.retrieval.vectors import Vectors
from oxynb.runtime.events import Feed
from oxynb.runtime.run import Run
from oxynb.store import catalog, tables, tagging
from oxynb.store.cache import Cache
from oxynb.store.catalog import Filters
from oxynb.store.database import BankError
from oxynb.store.locations import Location, database_at
from oxynb.store.people import signed
from oxynb.store.prompts import PromptStore, Version
from oxynb.store.scope_store import ScopeStore
from oxynb.store.sql import count, insert_new, upsert
from oxynb.store.stored import LISTED, StoredRun, read_run
from oxynb.store.writer import Writer

_runs, _annotations, _preferences = tables.runs, tables.annotations, tables.preferences


class Bank:
    """Runs, and what people made of them. Many processes may share one.

    It is a folder, a file, or a postgresql:// URL. With none: $OXYBANK_URL, or else ./.oxybank.
    """

    def __init__(
        self, location: Location | None = None, *, embedder: Embedder | bool | None = None
    ) -> None:
        self.database = database_at(location)
        self.scope_store = ScopeStore(self.database)
        self.writer = Writer(self.database, self.scope_store)
        self.vectors = Vectors(self.database, embedder)
        self._collections: dict[str, Knowledge] = {}
        self.prompt_store = PromptStore(self)
        self.cache = Cache(self.database)
        self.samples = Samples(self)

    @property
    def location(self) -> str:
        """The database's file, or its URL without the password."""
        return self.database.location

    @property
    def path(self) -> Path | None:
        """The database's file, unless it is on a server."""
        return self.database.file

    @property
    def feed(self) -> Feed:
        return self.writer.feed

    @property
    def embedder(self) -> Embedder | None:
        """What lets search go by meaning. Set it to False to search by words alone."""
        return self.vectors.embedder()

    @embedder.setter
    def embedder(self, embedder: Embedder | bool | None) -> None:
        self.vectors.choose(embedder)

    # Runs.

    def runs(
        self, limit: int | None = None, *, offset: int = 0, **filters: Unpack[Filters]
    ) -> list[Run]:
        """Newest first, by name, status, tag, session, min_score, max_score, since, until, text."""
        limit = None if limit is None else whole_number(limit, 0, "limit")
        with self.database.reading() as connection:
            query = catalog.newest_first(connection, filters).limit(limit)
            return self._listed(connection, query.offset(whole_number(offset, 0, "offset")))

    def _turns(self, name: str, session: str, limit: int) -> list[Run]:
        """A component's last runs in a session, oldest first, with no fork but a carry-on."""
        with self.database.reading() as connection:
            query = catalog.newest_first(connection, {"name": name, "session": session})
            query = query.where(_runs.c.forked_at.is_(None))
            return self._listed(connection, query.limit(limit))[::-1]

    def count(self, **filters: Unpack[Filters]) -> int:
        with self.database.reading() as connection:
            where = catalog.conditions(connection, filters)
            return count(connection, sa.select(_runs.c.place).where(*where))

    def load(self, run_id: str | Run) -> Run:
        """A run by its id, or by enough of the id's start."""
        run = self._find(run_id)
        run.nodes  # noqa: B018  (read now, while the row is current)
        return run

    def branches(self, run: str | Run) -> list[Run]:
        """All the runs in this one's tree of forks, oldest first."""
        family = (run if isinstance(run, Run) else self._find(run)).family
        with self.database.reading() as connection:
            query = LISTED.where(_runs.c.family == family).order_by(_runs.c.started)
            return self._listed(connection, query)

    def prompts_of(self, run: str | Run) -> list[Version]:
        """The versions of the prompts that a run used."""
        return self.prompt_store.used_by(self._find(run).id)

    def overview(self, **filters: Unpack[Filters]) -> list[dict[str, Any]]:
        """For each component and stretch of time: runs, errors, seconds, tokens and score."""
        with self.database.reading() as connection:
            return catalog.overview(connection, filters)

    def to_pandas(self, **filters: Unpack[Filters]) -> Any:
        """A row for each run, with the start of its input and its output."""
        with self.database.reading() as connection:
            return frame_of(catalog.records(connection, filters), catalog.COLUMNS)

    def tag(self, run: str | Run, *tags: str) -> None:
        run_id = self._find(run).id
        with self.database.writing() as connection:
            rows = [{"run_id": run_id, "tag": tag} for tag in tagging.checked_tags(tags)]
            insert_new(connection, tables.tags, rows)

    def untag(self, run: str | Run, *tags: str) -> None:
        own = tables.tags.c.run_id == self._find(run).id
        with self.database.writing() as connection:
            connection.execute(tables.tags.delete().where(own, tables.tags.c.tag.in_(tags)))

    def tags(self, run: str | Run) -> list[str]:
        run_id = self._find(run).id
        with self.database.reading() as connection:
            return catalog.tags_of(connection, [run_id]).get(run_id, [])

    def tagging(self, *tags: str) -> contextlib.AbstractContextManager[None]:
        """`with bank.tagging("trial"):` tags the runs that are started inside it."""
        return tagging.tagged(*tags)

    def delete(self, *runs: str | Run) -> None:
        """Delete runs, with their annotations and samples."""
        found = [self._find(run) for run in runs]
        for run in found:
            if run.status in ACTIVE:
                raise InvalidValue(f"Run {run.id[:8]} is still {run.status}. Stop it first.")
        with self.database.writing() as connection:
            pruning.delete_runs(connection, [run.id for run in found])

    def prune(
        self, *, days: float | None = None, megabytes: float | None = None, annotated: bool = False
    ) -> int:
        """Delete the runs that are older than `days`, then the oldest until the bank fits a size.

        Runs with an annotation or a sample stay, unless `annotated`. Returns how many went.
        """
        return pruning.prune(self.database, days, megabytes, annotated)

    # What people say.

    def annotate(
        self,
        run_id: str | Run,
        node_id: NodeRef | None = None,
        *,
        score: float | None = None,
        label: str | None = None,
        correction: Any = None,
        comment: str | None = None,
        author: str | None = None,
        template: str | None = None,
        fields: Mapping[str, Any] | None = None,
        seen: str | None = None,
    ) -> Annotation:
        """Add a judgement of a run or a node. Earlier ones are kept.

        That makes a sample, which is approved at once unless its template asks for review.
        `seen` is as for `samples.annotate`.
        """
        said = {"score": score, "label": label, "correction": correction, "comment": comment}
        trace = Trace(self.load(run_id))
        node = trace.run.node(0 if node_id is None else node_id)
        with self.database.writing() as connection:
            if template is not None:
                templates.find_template(connection, template)
            sample = take_sample(connection, trace, node, template)
            said["fields"], whole = fields, node_id is None
            return add_annotation(
                connection, sample, trace, node, said, author, of_whole_run=whole, seen=seen
            )

    def annotations(self, *run_ids: str | Run) -> list[Annotation]:
        """The annotations of these runs, or of all runs, oldest first. Undone ones are left out."""
        query = _annotations.select().where(STANDS).order_by(_annotations.c.created)
        if run_ids:
            ids = [run.id if isinstance(run, Run) else self._find(run).id for run in run_ids]
            query = query.where(_annotations.c.run_id.in_(ids))
        with self.database.reading() as connection:
            return [annotation_from(row) for row in connection.execute(query).mappings()]

    def prefer(self, better: str | Run, worse: str | Run, *, author: str | None = None) -> None:
        """Record that one run did better than another."""
        pair = {"better": self._find(better).id, "worse": self._find(worse).id}
        if pair["better"] == pair["worse"]:
            raise InvalidValue("A preference needs two different runs.")
        with self.database.writing() as connection:
            connection.execute(_preferences.insert(), {**signed(author), **pair})

    def preferences(self, run_id: str | Run | None = None) -> list[Preference]:
        """The preferences that involve this run, or all of them, oldest first."""
        query = _preferences.select().order_by(_preferences.c.created)
        if run_id is not None:
            own = run_id.id if isinstance(run_id, Run) else self._find(run_id).id
            query = query.where((_preferences.c.better == own) | (_preferences.c.worse == own))
        with self.database.reading() as connection:
            found = connection.execute(query)
            return [Preference(row.better, row.worse, row.author, row.created) for row in found]

    def define_template(
        self, name: str, fields: type[BaseModel] | str, *, review: bool = False
    ) -> Template:
        """Say what annotators are asked: by a pydantic model, or by lines like `fair: yes-no`."""
        told = fields.__doc__ if isinstance(fields, type) else ""
        made = Template(store.checked_name(name, "template"), fields_of(fields), review, told or "")
        with self.database.writing() as connection:
            upsert(connection, tables.templates, [templates.as_row(made)])
        return made

    def templates(self) -> dict[str, Template]:
        with self.database.reading() as connection:
            return templates.all_templates(connection)

    # Data.

    def import_dataset(
        self,
        name: str,
        source: Any,
        *,
        input: str | Sequence[str] | None = None,
        expected: str | None = None,
        attachment: str | None = None,
        sheet: str | None = None,
        encoding: str | None = None,
    ) -> Dataset:
        """From CSV, TSV, JSON, JSON Lines, xlsx, a DataFrame or dicts. Cells stay text, as typed.

        `input`, `expected` and `attachment` name columns. Several for `input` make it a dict.
        """
        items, files = read_items(source, input, expected, attachment, sheet, encoding)
        is_file = isinstance(source, (str, os.PathLike))
        origin = Path(source).name if is_file else type(source).__name__
        return store.save_dataset(self, name, items, origin, files)

    def make_dataset(
        self, name: str, *, component: str | None = None, expected: str | None = None
    ) -> Dataset:
        """Freeze the approved samples. `expected` names a field to take in place of the answer."""
        items = items_of_samples(self.samples.list("approved", name=component), expected)
        return store.save_dataset(self, name, items, "approved samples")

    def dataset(self, name: str, version: int | None = None) -> Dataset:
        """Its latest version, unless another is named."""
        return store.load_dataset(self, name, version)

    def datasets(self) -> dict[str, int]:
        """The latest version of each."""
        return {row["name"]: row["version"] for row in store.versions(self)}

    def knowledge(self, name: str) -> Knowledge:
        """A collection of passages. It exists once something is added to it."""
        checked = store.checked_name(name, "collection")
        return self._collections.setdefault(checked, Knowledge(self, checked))

    def export(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        *,
        name: str | None = None,
        practice: bool = False,
        edited: bool = False,
        force: bool = False,
    ) -> Exported:
        """Write the approved data as sft, dpo, kto, openai-sft, openai-dpo or csv; or the "bank".

        `name` keeps to one component. `practice` lets in the practice model's output, and
        `edited` the turns that rest on a tool result that a person edited. Without `force`, it
        replaces no file but an earlier export that is unedited.
        """
        return export(self, Path(path).expanduser(), format, name, practice, edited, force)

    def merge(self, other: Bank | Location, *, settings: bool = False) -> int:
        """Add all that another bank holds and this one lacks. Returns the number of new runs.

        With `settings`, its rules, scopes, cached replies and promotions come too.
        """
        if isinstance(other, Bank):
            return merging.merge(other.database, self.database, settings=settings)
        with contextlib.closing(database_at(other, borrowed=True)) as source:
            if source.file is not None and not (
                source.file.is_file() and source.file.stat().st_size
            ):
                raise NotFound(f"There is no bank at {other}.")
            return merging.merge(source, self.database, settings=settings)

    # Upkeep.

    def check(self, *, runs: bool = False) -> None:
        """Raise an error that says what is wrong, unless the bank is sound and can be written.

        With `runs`, each run is read too.
        """
        with self.database.writing():
            pass
        if damage := self.database.damage():
            raise BankError(f"The bank {self.location} is damaged ({damage}). Move it away.")
        if runs:
            with self.database.reading() as connection:
                for run_id in connection.scalars(sa.select(_runs.c.id)).all():
                    read_run(connection, run_id)

    def close(self) -> None:
        """Let go of the database. The bank opens again if it is used."""
        self.writer.catch_up()
        self.database.close()

    def _listed(self, connection: sa.Connection, query: sa.Select[Any]) -> list[Run]:
        found = connection.execute(query).mappings()
        runs: list[Run] = [StoredRun(row, self.database) for row in found]
        for run in runs:
            run.bank = self
        return runs

    def _find(self, which: str | Run) -> Run:
        start = which.id if isinstance(which, Run) else str(which).strip()
        found = []
        if start.isascii() and start.isalnum():
            with self.database.reading() as connection:
                query = LISTED.where(_runs.c.id.between(start, f"{start}z")).limit(2)
                found = self._listed(connection, query)
        if len(found) != 1:
            problem = "several runs that start with" if found else "no run"
            raise NotFound(f"The bank has {problem} {start!r}. %oxy bank lists its runs.")
        return found[0]

    def _source(self, spell: Any) -> str:
        """How an exported module makes it. A server's URL is left to $OXYBANK_URL."""
        is_usual = self.path is None or self.path == database_at(None).file
        return str(
            spell.call(Bank, None if is_usual else self.location, embedder=self.vectors.asked)
        )

    def __repr__(self) -> str:
        return f"<Bank {self.location}>"

    def _ipython_display_(self) -> None:
        registry.find("bank view")(self)
