"""`bank.samples`: the queue of calls to annotate, and all that is done to one."""

from __future__ import annotations

import builtins
import dataclasses
import json
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, get_args

import sqlalchemy as sa

from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, NotFound, OxyError, warn_user, with_advice
from oxynb.labelling.agreement import Agreement, agreements, reward_agreements
from oxynb.labelling.annotating import add_event, annotate
from oxynb.labelling.by_model import ask
from oxynb.labelling.records import Annotation, Sample, SampleStatus, annotation_from
from oxynb.labelling.rules import Rule, apply_rules, checked_rate, collect_past, stored_rules
from oxynb.labelling.sampling import SAMPLES, name_of_sample, read_samples, take_sample
from oxynb.labelling.status import BY_PERSON, STANDS, history, rescore_runs
from oxynb.labelling.templates import DEFAULT_TEMPLATE, PAIR_TEMPLATE, find_template
from oxynb.labelling.verdict import standing
from oxynb.records.node import ACTIVE, FINISHED, Node
from oxynb.records.recipe import Recipe
from oxynb.records.run import NodeRef, RunRecord
from oxynb.records.trace import Trace
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run
from oxynb.store import tables
from oxynb.store.catalog import load_run
from oxynb.store.database import Database
from oxynb.store.people import me
from oxynb.store.sql import starts_with, upsert
from oxynb.store.tagging import is_internal

HOLD_SECONDS = 300.0
PATIENCE = 3  # a model's failures, with no success, after which there is no use in paying for more
STATUSES: tuple[str, ...] = get_args(SampleStatus)

_samples, _annotations = tables.samples, tables.annotations
_QUEUE = SAMPLES.order_by(_samples.c.priority, _samples.c.created, _samples.c.id)


def _narrowed(
    status: str | None = None, name: str | None = None, template: str | None = None
) -> list[sa.ColumnElement[bool]]:
    if status is not None and status not in STATUSES:
        raise InvalidValue(f"A sample's status is one of {', '.join(STATUSES)}, not {status!r}.")
    wanted = {"status": status, "name": name, "template": template}
    return [_samples.c[column] == value for column, value in wanted.items() if value is not None]


class Samples:
    """The annotation queue, as `bank.samples`.

    Where a method takes a `sample`, give a Sample, its id, or a unique prefix of the id. `name`
    selects one component's samples, and `template` one template's. `author` defaults to you.
    """

    def __init__(self, database: Database) -> None:
        self._database, self.owner = database, database.owner
        self._rules: dict[str, Rule] = {}  # those with a condition, which no bank can hold

    def follow(self, connection: sa.Connection, ended: Collection[Run]) -> None:
        """Apply the standing rules to runs that have just ended."""
        self.take_in(connection, (run for run in ended if not is_internal(run)))

    def take_in(self, connection: sa.Connection, runs: Iterable[RunRecord]) -> None:
        if rules := [*stored_rules(connection), *self._rules.values()]:
            for run in runs:
                apply_rules(connection, rules, run)

    # Getting them in.

    def add(
        self,
        run: str | Run,
        node: NodeRef | None = None,
        *,
        template: str | None = None,
        against: str | Run | None = None,
    ) -> Sample:
        """Make a sample of `run`, or of its `node`, to be annotated with `template`.

        With another run as `against`, it asks which of the two is better.
        """
        trace = Trace(load_run(self._database, run))
        rival = None if against is None else Trace(load_run(self._database, against))
        chosen = trace.run.node(0 if node is None else node)
        if chosen.status in ACTIVE:
            raise with_advice(
                InvalidValue,
                f"{chosen.name!r} has not ended yet.",
                python="run.wait() waits for it.",
            )
        name = template or (PAIR_TEMPLATE if rival else DEFAULT_TEMPLATE)
        with self._database.writing() as connection:
            if find_template(connection, name).compares != bool(rival) or (rival and chosen.number):
                raise InvalidValue(
                    "against= takes two whole runs and a template with an A-or-B field, "
                    "and such a template needs against=."
                )
            return _one(connection, take_sample(connection, trace, chosen, name, rival))

    def collect(
        self,
        name: str | None = None,
        *,
        status: str | None = None,
        rate: float = 1.0,
        when: Callable[[Node], Any] | None = None,
        template: str = DEFAULT_TEMPLATE,
        past: bool = False,
    ) -> Rule:
        """Add a rule that queues later calls to `name`, or whole runs, as samples for `template`.

        A call matches if it ends with `status` and `when(node)` is true. `rate` is the share of
        matching calls to take. With `past`, the rule is also applied to the runs already stored.
        """
        if status is not None and status not in (*FINISHED, "cancelled"):
            raise InvalidValue(
                f"A rule's status is done, failed, denied or cancelled, not {status!r}."
            )
        if when is not None and not callable(when):
            raise InvalidValue(
                "when= takes a function of a node, such as lambda node: node.edited."
            )
        rule = Rule(name, status, checked_rate(rate), template, when)
        with self._database.writing() as connection:
            if find_template(connection, template).compares:
                raise InvalidValue(f"The template {template!r} is for pairs, which no rule makes.")
            if when is None:
                upsert(connection, tables.rules, [(rule.id, json.dumps(dataclasses.asdict(rule)))])
            else:
                self._rules[rule.id] = rule
        if past:
            collect_past(self._database, rule)
        return rule

    def rules(self) -> builtins.list[Rule]:
        """The standing rules that `collect` made."""
        with self._database.reading() as connection:
            return [*stored_rules(connection), *self._rules.values()]

    def stop(self, rule: Rule | str) -> None:
        """End a standing `rule`, given as it is or by its id. Its samples stay."""
        name = rule.id if isinstance(rule, Rule) else rule
        if name not in (each.id for each in self.rules()):
            raise NotFound(f"There is no rule {name!r}. %oxy collect shows them.")
        self._rules.pop(name, None)
        self._database.execute(tables.rules.delete().where(tables.rules.c.id == name))

    # Looking.

    def list(
        self,
        status: str | None = None,
        *,
        name: str | None = None,
        template: str | None = None,
        limit: int | None = None,
        offset: int = 0,
    ) -> builtins.list[Sample]:
        """The samples with `status`, in queue order: failures, then low scores, then the oldest.

        It skips the first `offset`, and gives at most `limit`.
        """
        limit = None if limit is None else whole_number(limit, 0, "limit")
        with self._database.reading() as connection:
            query = _QUEUE.where(*_narrowed(status, name, template)).limit(limit).offset(offset)
            return read_samples(connection, query)

    def ids(
        self,
        status: str | None = None,
        *,
        name: str | None = None,
        template: str | None = None,
        limit: int | None = None,
    ) -> builtins.list[str]:
        """The sorted ids of at most `limit` samples with `status`, without loading the samples."""
        limit = None if limit is None else whole_number(limit, 0, "limit")
        query = sa.select(_samples.c.id).where(*_narrowed(status, name, template))
        return [row.id for row in self._database.fetch(query.order_by(_samples.c.id).limit(limit))]

    def decided(
        self, *, name: str | None = None, template: str | None = None
    ) -> builtins.list[Sample]:
        """Those that are not pending, the latest last."""
        query = SAMPLES.where(_samples.c.status != "pending", *_narrowed(None, name, template))
        with self._database.reading() as connection:
            return read_samples(connection, query.order_by(_samples.c.updated))

    def state(self, *, name: str | None = None) -> tuple[Any, ...]:
        """Changes when a sample is added, annotated or reviewed."""
        summary = sa.select(sa.func.count(), sa.func.max(_samples.c.updated))
        return tuple(self._database.fetch(summary.where(*_narrowed(None, name)))[0])

    def get(self, sample: Sample | str) -> Sample:
        """That `sample`, as it stands now."""
        with self._database.reading() as connection:
            return _one(connection, sample)

    def of_run(self, run: RunRecord) -> Sample | None:
        """The one that an annotation of this whole run would go to. It may be an equal run's."""
        with self._database.reading() as connection:
            name = name_of_sample(connection, Trace(run), run.nodes[0])
            return next(iter(read_samples(connection, SAMPLES.where(_samples.c.id == name))), None)

    def counts(self, *, name: str | None = None, template: str | None = None) -> dict[str, int]:
        """How many samples have each status."""
        query = sa.select(_samples.c.status, sa.func.count()).group_by(_samples.c.status)
        found = self._database.fetch(query.where(*_narrowed(None, name, template)))
        return dict.fromkeys(STATUSES, 0) | dict(found)

    def annotations(self, sample: Sample | str) -> builtins.list[Annotation]:
        """The annotations of `sample`, oldest first. Undone ones are left out."""
        with self._database.reading() as connection:
            events = standing(history(connection, _one(connection, sample).id))
        return [annotation_from(event) for event in events if "score" in event]

    def agreement(
        self, *, name: str | None = None, template: str | None = None
    ) -> builtins.list[Agreement]:
        """The agreement of each pair of authors on each field, over the samples both annotated.

        After those comes the agreement of each reward's scorer with people.
        """
        with self._database.reading() as connection:
            own = [] if name is None else [tables.rewards.c.name == name]
            scorers = reward_agreements(connection, *own)
            return agreements(connection, _narrowed(None, name, template)) + scorers

    # Working through them.

    def next(
        self,
        status: str = "pending",
        *,
        name: str | None = None,
        template: str | None = None,
        author: str | None = None,
        again: bool = False,
        skip: Iterable[str] = (),
        holder: str | None = None,
        first: Iterable[str] = (),
    ) -> Sample | None:
        """The next free sample with `status`, which is then reserved for five minutes.

        With `again`, it is a sample that others have annotated and this author has not. `holder`
        distinguishes two windows of one author. `skip` lists the ids to pass over, and `first` the
        ids to offer before the rest, in order.
        """
        author, now = author or me(), time.time()
        holder = _holder(author, holder)
        where = [
            *_narrowed(None if again else status, name, template),
            _samples.c.id.not_in([*skip]),
        ]
        choices = (
            _samples.c.holder == holder,  # first, so that a reload shows the same
            _samples.c.holder.is_(None) | (_samples.c.held_until < now),
            # Another window of this author's may be gone, as after a restart.
            _samples.c.holder.startswith(_holder(author, None), autoescape=True),
        )
        said = sa.exists().where(_annotations.c.sample == _samples.c.id, STANDS)
        if again:
            where += [said, ~said.where(BY_PERSON, _annotations.c.author == author)]
        elif status == "pending":
            where.append(_samples.c.assignee.is_(None) | (_samples.c.assignee == author))
        queues = [_QUEUE.where(*where)]
        if places := {id: place for place, id in enumerate(first)}:
            # As one condition, or the database would go through all that have the status.
            named = SAMPLES.where(_samples.c.id.in_(places), sa.and_(*where).is_(sa.true()))
            queues.insert(0, named.order_by(sa.case(places, value=_samples.c.id)))
        with self._database.writing() as connection:
            queries = (queue.where(choice).limit(1) for choice in choices for queue in queues)
            found = next(filter(None, (read_samples(connection, each) for each in queries)), [])
            _hold(connection, holder, found[0].id if found else None)
        return found[0] if found else None

    def hold(self, author: str, window: str, sample: str | None) -> str | None:
        """Hold this one, or none. If another person has it open, it stays theirs: returns who."""
        is_held = (_samples.c.id == sample, _samples.c.held_until >= time.time())
        with self._database.writing() as connection:
            holder = connection.scalar(sa.select(_samples.c.holder).where(*is_held))
            other = str(holder).partition("\n")[0] if holder else author
            _hold(connection, _holder(author, window), sample if other == author else None)
        return None if other == author else other

    def annotate(
        self,
        sample: Sample | str,
        fields: Mapping[str, Any],
        *,
        author: str | None = None,
        seen: str | None = None,
    ) -> Sample:
        """Annotate `sample`. `fields` holds its template's answers, such as `{"rating": 5}`.

        `seen` is the sample's `version` when its form was opened. If someone has given a different
        answer since, both annotations are kept, and the sample waits for review as a `conflict`.
        """
        return self._fill_in(self.get(sample), fields, author, seen)

    def _fill_in(
        self, sample: Sample, fields: Any, author: str | None, seen: str | None, model: bool = False
    ) -> Sample:
        node = None if sample.node_id.endswith("-0") else sample.node_id
        said, run = {"fields": fields}, sample.run_id
        annotate(self._database, run, node, said, author, seen, sample=sample.id, by_model=model)
        return self.get(sample)

    def review(
        self,
        sample: Sample | str,
        status: str,
        *,
        author: str | None = None,
        seen: str | None = None,
    ) -> Sample:
        """Set the `status` of `sample` to "approved", "rejected", "ignored", or back to "pending".

        `seen` is the `version` that the reviewer looked at. If it has changed since, this raises.
        """
        if status not in STATUSES or status == "annotated":
            raise InvalidValue(
                f"A review is approved, rejected, ignored or pending, not {status!r}."
            )
        with self._database.writing() as connection:
            now = _one(connection, sample)
            if seen not in (None, now.version):
                raise InvalidValue(
                    f"Its annotation has changed since you opened it, so it was not made {status}. "
                    "Look at it again."
                )
            add_event(connection, tables.reviews, now.id, author, status=status)
            return _one(connection, sample)

    def undo(self, sample: Sample | str, *, author: str | None = None) -> Sample:
        """Undo this author's last annotation or review of `sample`. Its record is kept."""
        author = author or me()
        with self._database.writing() as connection:
            name = _one(connection, sample).id
            own = [e for e in standing(history(connection, name)) if e["author"] == author]
            if not own:
                raise NotFound(f"{author} has said nothing of this sample that could be undone.")
            add_event(connection, tables.reviews, name, author, undoes=own[-1]["id"])
            rescore_runs(connection, filter(None, [own[-1].get("run_id")]))
            return _one(connection, name)

    def assign(self, samples: Sample | str | Iterable[Sample | str], to: str | None) -> None:
        """Assign one or several `samples` to the author `to`. `to=None` unassigns them."""
        with self._database.writing() as connection:
            for sample in [samples] if isinstance(samples, (Sample, str)) else samples:
                this = _samples.c.id == _one(connection, sample).id
                connection.execute(_samples.update().where(this).values(assignee=to))

    def annotate_with(
        self,
        mas: MAS,
        annotator: str,
        *,
        name: str | None = None,
        template: str | None = None,
        limit: int | None = None,
        approve: Callable[[Sample], Any] | None = None,
    ) -> builtins.list[Sample]:
        """Have the component `annotator` of `mas` annotate the pending samples, up to `limit`.

        Its work is marked model-labelled, and waits for a person unless `approve(sample)` is true.
        """
        oxy, done, failures = mas[annotator], list[Sample](), list[str]()
        for sample in self.list("pending", name=name, template=template, limit=limit):
            try:
                answers, author = ask(self._database, sample, mas, oxy)
                sample = self._fill_in(sample, answers, author, None, model=True)
            except OxyError as error:
                failures.append(str(error))
                if not done and len(failures) == PATIENCE:
                    break
                continue
            is_waiting = sample.status == "annotated" and sample.model_labelled
            if approve is not None and is_waiting and approve(sample):
                rule = f"{me()}'s rule"
                sample = self.review(sample, "approved", author=rule, seen=sample.version)
            done.append(sample)
        if failures and not done:
            raise OxyError(f"{annotator!r} could annotate no sample. {failures[0]}")
        if failures:
            warn_user(f"{len(failures)} of the samples stay pending. For the first: {failures[0]}")
        return done

    def __recipe__(self) -> Recipe:
        return Recipe(getattr, (self.owner, "samples"))

    def __repr__(self) -> str:
        counts = ", ".join(f"{n:,} {status}" for status, n in self.counts().items() if n)
        return f"<Samples: {counts or 'none'}>"


def _one(connection: sa.Connection, sample: Sample | str) -> Sample:
    start = sample.id if isinstance(sample, Sample) else str(sample)
    found = read_samples(connection, SAMPLES.where(starts_with(_samples.c.id, start)).limit(2))
    if len(found) != 1:
        raise NotFound(f"The bank has no sample {start!r}. bank.samples.list() gives them.")
    return found[0]


def _holder(author: str, window: str | None) -> str:
    return f"{author}\n{window or ''}"


def _hold(connection: sa.Connection, holder: str, sample: str | None) -> None:
    connection.execute(_samples.update().where(_samples.c.holder == holder).values(holder=None))
    held = {"holder": holder, "held_until": time.time() + HOLD_SECONDS}
    connection.execute(_samples.update().where(_samples.c.id == sample).values(held))
