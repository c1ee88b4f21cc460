"""`bank.samples`: the queue of calls to annotate, and all that is done to one."""

from __future__ import annotations

import builtins
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, get_args

import sqlalchemy as sa

from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, NotFound, with_advice
from oxynb.labelling.agreement import Agreement, agreements, reward_agreements
from oxynb.labelling.annotating import add_annotation, add_event
from oxynb.labelling.by_model import annotate_all
from oxynb.labelling.records import Annotation, Sample, SampleStatus, annotation_from
from oxynb.labelling.rules import Rule, Rules, checked_rate, collect_past, stored_rules
from oxynb.labelling.sampling import SAMPLES, name_of_sample, read_samples, take_sample
from oxynb.labelling.status import BY_PERSON, STANDS, history, rescore_runs
from oxynb.labelling.templates import DEFAULT_TEMPLATE, PAIR_TEMPLATE, find_template
from oxynb.labelling.verdict import standing
from oxynb.records.node import ACTIVE, FINISHED, Node
from oxynb.records.run import NodeRef
from oxynb.records.trace import Trace
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run
from oxynb.store import tables
from oxynb.store.people import me
from oxynb.store.sql import delete_in, upsert

if TYPE_CHECKING:
    from oxynb.bank.bank import Bank

HOLD_SECONDS = 300.0
STATUSES: tuple[str, ...] = get_args(SampleStatus)

_samples, _annotations = tables.samples, tables.annotations
_QUEUE = SAMPLES.order_by(_samples.c.priority, _samples.c.created, _samples.c.id)


def narrowed(
    status: str | None = None, name: str | None = None, template: str | None = None
) -> list[sa.ColumnElement[bool]]:
    if status is not None and status not in STATUSES:
        raise InvalidValue(f"A sample's status is one of {', '.join(STATUSES)}, not {status!r}.")
    wanted = {"status": status, "name": name, "template": template}
    return [_samples.c[column] == value for column, value in wanted.items() if value is not None]


class Samples:
    def __init__(self, bank: Bank) -> None:
        self._bank, self._database = bank, bank.database
        self._rules = Rules()
        bank.writer.followers.append(self._rules.follow)

    # Getting them in.

    def add(
        self,
        run: str | Run,
        node: NodeRef | None = None,
        *,
        template: str | None = None,
        against: str | Run | None = None,
    ) -> Sample:
        """Make a sample of a run or of one node. With `against`, it asks which run is better."""
        trace = Trace(self._bank.load(run))
        rival = None if against is None else Trace(self._bank.load(against))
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
        """From now on, make samples of a share of the calls to `name`, or of whole runs.

        With `past`, the runs that are in the bank already are gone through too.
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
                upsert(connection, tables.rules, [rule.as_row()])
            else:
                self._rules[rule.id] = rule
        if past:
            collect_past(self._database, rule)
        return rule

    def rules(self) -> builtins.list[Rule]:
        with self._database.reading() as connection:
            return [*stored_rules(connection), *self._rules.values()]

    def stop(self, rule: Rule | str) -> None:
        """End a standing rule. Its samples stay."""
        name = rule.id if isinstance(rule, Rule) else rule
        if name not in (each.id for each in self.rules()):
            raise NotFound(f"There is no rule {name!r}. %oxy collect shows them.")
        self._rules.pop(name, None)
        with self._database.writing() as connection:
            delete_in(connection, tables.rules.c.id, [name])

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
        """In the order of the queue: failures, then low scores, then the oldest."""
        limit = None if limit is None else whole_number(limit, 0, "limit")
        with self._database.reading() as connection:
            query = _QUEUE.where(*narrowed(status, name, template)).limit(limit).offset(offset)
            return read_samples(connection, query)

    def get(self, sample: Sample | str) -> Sample:
        """As it stands now."""
        with self._database.reading() as connection:
            return _one(connection, sample)

    def _of(self, run: Run) -> Sample | None:
        """The one that an annotation of this whole run would go to. It may be an equal run's."""
        with self._database.reading() as connection:
            name = name_of_sample(connection, Trace(run), run.nodes[0])
            return next(iter(read_samples(connection, SAMPLES.where(_samples.c.id == name))), None)

    def counts(self, *, name: str | None = None, template: str | None = None) -> dict[str, int]:
        query = sa.select(_samples.c.status, sa.func.count()).group_by(_samples.c.status)
        with self._database.reading() as connection:
            found = connection.execute(query.where(*narrowed(None, name, template)))
            return dict.fromkeys(STATUSES, 0) | {status: count for status, count in found}  # noqa: C416

    def annotations(self, sample: Sample | str) -> builtins.list[Annotation]:
        with self._database.reading() as connection:
            events = standing(history(connection, _one(connection, sample).id))
        return [annotation_from(event) for event in events if "score" in event]

    def agreement(
        self, *, name: str | None = None, template: str | None = None
    ) -> builtins.list[Agreement]:
        """For each pair of authors and each field, over the samples that both annotated.

        Then for each reward's scorer, against people.
        """
        with self._database.reading() as connection:
            own = [] if name is None else [tables.rewards.c.name == name]
            scorers = reward_agreements(connection, *own)
            return agreements(connection, narrowed(None, name, template)) + scorers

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
    ) -> Sample | None:
        """The next one that is free, which is then held from all others for five minutes.

        With `again`, it is one that others have annotated and this author has not. `holder`
        tells apart two windows of one author.
        """
        author, now = author or me(), time.time()
        holder = _holder(author, holder)
        where = [
            *narrowed(None if again else status, name, template),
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
        with self._database.writing() as connection:
            queries = (_QUEUE.where(*where, choice).limit(1) for choice in choices)
            found = next(filter(None, (read_samples(connection, each) for each in queries)), [])
            _hold(connection, holder, found[0].id if found else None)
        return found[0] if found else None

    def _hold(self, author: str, window: str, sample: str | None) -> str | None:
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
        """Fill in its template.

        `seen` is the sample's `version` when its form was opened. If someone has said otherwise
        since, both annotations are kept, and the sample waits for review as a `conflict`.
        """
        return self._annotate(self.get(sample), fields, author, by_model=False, seen=seen)

    def _annotate(
        self,
        sample: Sample,
        fields: Mapping[str, Any],
        author: str | None,
        *,
        by_model: bool,
        seen: str | None = None,
    ) -> Sample:
        trace = Trace(self._bank.load(sample.run_id))
        node, said = trace.run.node(sample.node_id), {"fields": fields}
        with self._database.writing() as connection:
            whole = node.number == 0
            add_annotation(
                connection,
                sample.id,
                trace,
                node,
                said,
                author,
                of_whole_run=whole,
                by_model=by_model,
                seen=seen,
            )
            return _one(connection, sample)

    def review(
        self,
        sample: Sample | str,
        status: str,
        *,
        author: str | None = None,
        seen: str | None = None,
    ) -> Sample:
        """Make it "approved", "rejected" or "ignored", or send it back as "pending".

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
        """Take back this author's last annotation or review of it. The record of that stays."""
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
        """Keep them for one author. None frees them."""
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
        """Have a component annotate the pending samples. Its work is marked model-labelled.

        Each then waits for a person, unless `approve` says that it need not.
        """
        pending = self.list("pending", name=name, template=template, limit=limit)
        return annotate_all(self._bank, pending, mas, annotator, approve)

    def __repr__(self) -> str:
        counts = ", ".join(f"{n:,} {status}" for status, n in self.counts().items() if n)
        return f"<Samples: {counts or 'none'}>"


def _one(connection: sa.Connection, sample: Sample | str) -> Sample:
    start = sample.id if isinstance(sample, Sample) else str(sample)
    found = []
    if start.isascii() and start.isalnum():
        query = SAMPLES.where(_samples.c.id.between(start, f"{start}z")).limit(2)
        found = read_samples(connection, query)
    if len(found) != 1:
        raise NotFound(f"The bank has no sample {start!r}. bank.samples.list() gives them.")
    return found[0]


def _holder(author: str, window: str | None) -> str:
    return f"{author}\n{window or ''}"


def _hold(connection: sa.Connection, holder: str, sample: str | None) -> None:
    connection.execute(_samples.update().where(_samples.c.holder == holder).values(holder=None))
    held = {"holder": holder, "held_until": time.time() + HOLD_SECONDS}
    connection.execute(_samples.update().where(_samples.c.id == sample).values(held))
