"""The bank's public face. It puts the parts together, and hands each call to one of them."""

from __future__ import annotations

import contextlib
import functools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from pydantic import BaseModel

from oxynb.adapters.traces.report import Imported
from oxynb.bank import collecting, merging, pruning
from oxynb.bank.borrowing import borrowed
from oxynb.bank.collecting import Merged
from oxynb.bank.locations import Location, database_at, is_default
from oxynb.bank.progress import Progress
from oxynb.base import registry
from oxynb.base.checks import checked_name
from oxynb.base.errors import InvalidValue
from oxynb.datasets import store
from oxynb.datasets.dataset import Dataset, frame_of
from oxynb.datasets.importing import items_of_samples, read_items
from oxynb.datasets.training import exporting
from oxynb.datasets.training.exporting import Exported
from oxynb.datasets.training.selection import Selection
from oxynb.datasets.turns import items_of_turns
from oxynb.labelling import annotating, declaring
from oxynb.labelling.records import Annotation, Preference
from oxynb.labelling.samples import Samples
from oxynb.labelling.templates import Template, all_templates
from oxynb.records.node import ACTIVE, Node
from oxynb.records.recipe import Recipe
from oxynb.records.run import NodeRef
from oxynb.retrieval.collection import Knowledge
from oxynb.retrieval.embedder import Embedder
from oxynb.retrieval.examples import pinned
from oxynb.retrieval.vectors import Vectors
from oxynb.runtime.events import Feed
from oxynb.runtime.run import Run
from oxynb.store import catalog, tagging
from oxynb.store.attempts import read_attempts
from oxynb.store.cache import Cache
from oxynb.store.catalog import Filters
from oxynb.store.database import BankError
from oxynb.store.prompts import PromptStore, Version
from oxynb.store.scope_store import ScopeStore
from oxynb.store.stored import read_all
from oxynb.store.writer import Writer

if TYPE_CHECKING:
    from oxynb.learning.learner import Learner


class Bank(registry.HasView):
    """The database of runs and their annotations. Many processes may share one bank.

    `location` is a folder, a file or a postgresql:// URL. The default is $OXYBANK_URL, or
    ./.oxybank. Where a method takes a run, give a Run, its id, or a unique prefix of the id.
    """

    def __init__(
        self, location: Location | None = None, *, embedder: Embedder | bool | None = None
    ) -> None:
        self.database = database_at(location)
        self.database.owner = self
        self.scope_store = ScopeStore(self.database)
        self.prompt_store = PromptStore(self.database, functools.partial(pinned, self.database))
        self.vectors = Vectors(self.database, embedder)
        self.cache = Cache(self.database)
        self.samples = Samples(self.database)
        self.writer = Writer(self.database, self.scope_store)
        self.writer.followers += self.prompt_store.follow, self.samples.follow
        self._collections: dict[str, Knowledge] = {}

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
        """The embedding model used for search. Set it to False to search by words alone."""
        return self.vectors.embedder()

    @embedder.setter
    def embedder(self, embedder: Embedder | bool | None) -> None:
        self.vectors.choose(embedder)

    # Runs.

    def runs(
        self, limit: int | None = None, *, offset: int = 0, **filters: Unpack[Filters]
    ) -> list[Run]:
        """The stored runs, newest first. It skips `offset` runs, and returns at most `limit`.

        `filters` are name, status, tag, session, min_score, max_score, since, until and text.
        """
        return catalog.runs(self.database, filters, limit, offset)

    def count(self, **filters: Unpack[Filters]) -> int:
        """How many runs `runs(**filters)` would give."""
        return catalog.count_runs(self.database, filters)

    def load(self, run_id: str | Run) -> Run:
        """The run with that `run_id`, with its nodes."""
        return catalog.load_run(self.database, run_id)

    def branches(self, run: str | Run) -> list[Run]:
        """All the runs in the tree of forks that `run` is in, oldest first."""
        root = (run if isinstance(run, Run) else self._find(run)).family
        return catalog.family(self.database, root)

    def prompts_of(self, run: str | Run) -> list[Version]:
        """The versions of the prompts that `run` used."""
        return self.prompt_store.used_by(self._find(run).id)

    def overview(self, **filters: Unpack[Filters]) -> list[dict[str, Any]]:
        """Statistics of `runs(**filters)`, by component and time period.

        Each row has runs, errors, seconds, tokens and score. `seconds` is the mean duration of the
        `timed` runs. `uncounted` is the number of runs whose token count is incomplete.
        """
        with self.database.reading() as connection:
            return catalog.overview(connection, filters)

    def to_pandas(self, **filters: Unpack[Filters]) -> Any:
        """A row for each of `runs(**filters)`, with the start of its input and its output."""
        with self.database.reading() as connection:
            return frame_of(catalog.records(connection, filters), catalog.COLUMNS)

    def tag(self, run: str | Run, *tags: str) -> None:
        """Add `tags` to `run`, so that `runs(tag=...)` finds it."""
        tagging.add_tags(self.database, self._find(run).id, tags)

    def untag(self, run: str | Run, *tags: str) -> None:
        """Take these `tags` off `run`."""
        tagging.remove_tags(self.database, self._find(run).id, tags)

    def tags(self, run: str | Run) -> list[str]:
        """The tags of `run`, sorted."""
        run_id = self._find(run).id
        with self.database.reading() as connection:
            return catalog.tags_of(connection, [run_id]).get(run_id, [])

    def tagging(self, *tags: str) -> contextlib.AbstractContextManager[None]:
        """`with bank.tagging("trial"):` gives these `tags` to the runs that start inside it."""
        return tagging.tagged(*tags)

    def import_traces(
        self, path: str | os.PathLike[str], *, name: str | None = None, score: str | None = None
    ) -> Imported:
        """Add a run for each trace or conversation in the file or folder at `path`.

        It reads OTLP, and chat logs in JSON or JSON Lines. `name` names the runs whose source names
        no agent. `score` is the field that holds a run's score, by default "reward" or "score".
        """
        from oxynb.bank.importing import import_traces  # which is slow to import
        from oxynb.bank.intake import Intake

        intake = Intake(self.database, self.samples, name, score)
        return import_traces(intake, Path(path).expanduser())

    def delete(self, *runs: str | Run) -> None:
        """Delete these `runs`, with their annotations and samples."""
        found = [self._find(run) for run in runs]
        for run in found:
            if run.status in ACTIVE:
                raise InvalidValue(f"Run {run.id[:8]} is still {run.status}. Stop it first.")
        with self.database.writing() as connection:
            pruning.delete_runs(connection, [run.id for run in found])

    def prune(
        self, *, days: float | None = None, megabytes: float | None = None, annotated: bool = False
    ) -> int:
        """Delete the runs older than `days`, then the oldest until the bank fits `megabytes`.

        Runs with an annotation or a sample are kept, unless `annotated` is true. Returns the number
        of runs deleted.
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
        """Add a judgement of the run `run_id`, or of its node `node_id`. Earlier ones are kept.

        Give a `score` from 0 to 1, a `label`, the right output as `correction`, a `comment`, or the
        `fields` of a `template`. That makes a sample, which is approved at once unless its template
        asks for review. `author` and `seen` are as for `samples.annotate`.
        """
        said = {"score": score, "label": label, "correction": correction, "comment": comment}
        said["fields"] = fields
        return annotating.annotate(
            self.database, run_id, node_id, said, author, seen, template=template
        )

    def annotations(self, *run_ids: str | Run) -> list[Annotation]:
        """The annotations of `run_ids`, or of all runs, oldest first. Undone ones are left out."""
        return annotating.annotations_of(self.database, [self._id(run) for run in run_ids])

    def prefer(self, better: str | Run, worse: str | Run, *, author: str | None = None) -> None:
        """Record that the run `better` is preferred to `worse`. `author` defaults to you."""
        annotating.prefer(self.database, self._find(better).id, self._find(worse).id, author)

    def preferences(self, run_id: str | Run | None = None) -> list[Preference]:
        """The preferences that involve the run `run_id`, or all of them, oldest first."""
        return annotating.preferences_of(
            self.database, None if run_id is None else self._id(run_id)
        )

    def define_template(
        self, name: str, fields: type[BaseModel] | str, *, review: bool = False
    ) -> Template:
        """Define an annotation form, replacing any earlier template with that `name`.

        `fields` is a pydantic model, or lines like `fair: yes-no`. With `review`, an annotation
        waits for approval.
        """
        return declaring.define_template(self.database, name, fields, review)

    def templates(self) -> dict[str, Template]:
        """The annotation templates by name: the built-in ones, and those defined in this bank."""
        with self.database.reading() as connection:
            return all_templates(connection)

    def learner(
        self,
        name: str | None = None,
        *,
        template: str | None = None,
        pool: Any = None,
        examples: Any = (),
        test: Any = (),
    ) -> Learner:
        """A `Learner` trained on the labelled samples of the component `name`, or of `template`.

        Like a Classifier, it also learns from an unlabelled `pool` and from further `examples`.
        `test` is a random sample of labelled inputs, on which the learning curve is measured.
        """
        from oxynb.learning.learner import Learner  # which imports numpy

        return Learner(self, name, template, pool, examples, test)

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
        """Import a table as a new version of the dataset `name`. Cells stay text, as typed.

        `source` is a CSV, TSV, JSON, JSON Lines or xlsx file, a DataFrame, or dicts. `input`,
        `expected` and `attachment` name columns. Several `input` columns make the input a dict.
        `sheet` names a workbook's sheet. Give the `encoding` if it is not detected.
        """
        items, files = read_items(source, input, expected, attachment, sheet, encoding)
        is_file = isinstance(source, (str, os.PathLike))
        origin = Path(source).name if is_file else type(source).__name__
        return store.save_dataset(self.database, name, items, origin, files)

    def make_dataset(
        self, name: str, *, component: str | None = None, expected: str | None = None
    ) -> Dataset:
        """Freeze the approved samples, or those of one `component`, as the dataset `name`.

        `expected` names an annotation field to use as the expected output, instead of the answer.
        """
        items = items_of_samples(self.samples.list("approved", name=component), expected)
        return store.save_dataset(self.database, name, items, "approved samples")

    def add_turns(
        self, name: str, *turns: Node | Run, expected: Any = None, keep_prompt: bool = False
    ) -> Dataset:
        """Add model turns to the dataset `name`. Each of `turns` is a model's node or a whole run.

        An item's input is the conversation so far, without its system prompt unless `keep_prompt`
        is true. Its expected output is the recorded reply, unless you give `expected`: text, a
        ToolCall or a list of them.
        """
        items = items_of_turns(turns, expected, keep_prompt=keep_prompt)
        return store.extend_dataset(self.database, name, items, "turns of runs")

    def dataset(self, name: str, version: int | None = None) -> Dataset:
        """The dataset `name`, in its latest version unless `version` or `name@2` says otherwise."""
        return store.load_dataset(self.database, name, version)

    def datasets(self) -> dict[str, int]:
        """The number of each dataset's latest version, by name."""
        return store.latest_versions(self.database)

    def knowledge(self, name: str) -> Knowledge:
        """The collection of passages with that `name`. It exists once something is added to it."""
        new = Knowledge(self.database, self.vectors, checked_name(name, "collection"))
        return self._collections.setdefault(name, new)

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
        """Write the approved data to `path`, or a copy of the whole bank.

        `format` is sft, dpo, kto, openai-sft, openai-dpo, csv or bank. By default it follows from
        the file's suffix. `name` selects one component's data. `practice` includes the practice
        model's output, and `edited` includes turns that follow a tool result that a person edited.
        Without `force`, only an unedited earlier export is overwritten. A bank never is.
        """
        file = Path(path).expanduser()
        if (format := exporting.checked_format(file, format)) != "bank":
            chosen = Selection(self.database, name, practice, edited)
            return exporting.write_export(file, format, chosen, force)
        if name is not None:
            raise InvalidValue("A bank is exported whole, so it takes no component's name.")
        return Exported(file, format, merging.write_copy(self.database, file))

    def merge(self, other: Bank | Location, *, settings: bool = False) -> int:
        """Copy in everything from the bank `other` that is missing. Returns the number of new runs.

        With `settings`, its rules, scopes, cached replies and promotions are copied too.
        """
        own = contextlib.nullcontext(other.database) if isinstance(other, Bank) else borrowed(other)
        with own as source:
            count = merging.merge(source, self.database, settings=settings)
        self._read_settings_again()
        return count

    def merge_all(self, *places: Location, settings: bool = False) -> Merged:
        """`merge` the banks at `places`, which may be patterns such as "/home/*/course/.oxybank".

        A bank that cannot be read is named in the result, and does not stop the others.
        `settings` is as for `merge`.
        """
        report = collecting.merge_all(places, self.database, settings=settings)
        self._read_settings_again()
        return report

    def _read_settings_again(self) -> None:
        self.scope_store.read_again()
        self.prompt_store.read_again()

    def progress(self, students: Iterable[str] | None = None) -> Progress:
        """Who has passed which exercise. `students` defaults to everyone who has run a check."""
        return Progress(read_attempts(self.database), students)

    # Upkeep.

    def check(self, *, runs: bool = False) -> None:
        """Check that the bank is undamaged and writable, or raise an error that says what is wrong.

        With `runs`, each run is read too.
        """
        with self.database.writing():
            pass
        if damage := self.database.damage():
            raise BankError(f"The bank {self.location} is damaged ({damage}). Move it away.")
        if runs:
            read_all(self.database)

    def close(self) -> None:
        """Close the database connection. The bank reopens if you use it again."""
        self.writer.catch_up()
        self.database.close()

    def _find(self, run: str | Run) -> Run:
        return catalog.find_run(self.database, run)

    def _id(self, run: str | Run) -> str:
        """A Run need not be in this bank."""
        return run.id if isinstance(run, Run) else self._find(run).id

    def __recipe__(self) -> Recipe:
        """A server's URL is left to $OXYBANK_URL."""
        is_usual = self.path is None or is_default(self.path)
        location = None if is_usual else self.location
        return Recipe(Bank, (location,), {"embedder": self.vectors.asked})

    def __repr__(self) -> str:
        return f"<Bank {self.location}>"

    def _ipython_display_(self) -> None:
        registry.find("bank view")(self)
