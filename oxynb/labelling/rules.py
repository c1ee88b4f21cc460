"""Standing rules, which make samples of calls as their runs end."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from oxynb.base.errors import InvalidValue
from oxynb.labelling.sampling import take_sample
from oxynb.records.messages import digest
from oxynb.records.node import Node
from oxynb.records.run import RunRecord
from oxynb.records.trace import Trace
from oxynb.runtime.events import report
from oxynb.store import tables
from oxynb.store.database import Database
from oxynb.store.sql import batches, execute
from oxynb.store.stored import read_run
from oxynb.store.tagging import others_than_internal


def checked_rate(rate: float) -> float:
    if not (isinstance(rate, (int, float)) and 0 < rate <= 1):
        raise InvalidValue(f"rate is a share above 0 and up to 1, such as 0.1, not {rate!r}.")
    return rate


def is_drawn(node: Node, rate: float) -> bool:
    """By its id, so that going through the past again draws the same calls."""
    return int(digest(node.id)[:8], 16) < rate * 2**32


@dataclass(frozen=True)
class Rule:
    """Collects the calls to `name`, or whole runs. A bank holds no code, so not `when` either."""

    name: str | None
    status: str | None
    rate: float
    template: str
    when: Callable[[Node], Any] | None = None

    @property
    def id(self) -> str:
        """Equal for a rule and the one that replaces it, as when its cell is run again."""
        condition = getattr(self.when, "__qualname__", self.when is not None)
        return digest(json.dumps([self.name, self.status, self.template, condition]))[:8]

    def takes(self, node: Node) -> bool:
        return (
            (node.number == 0 if self.name is None else node.name == self.name)
            and node.status in ([self.status] if self.status else ["done", "failed"])
            and not (node.reused and node.number)
            and is_drawn(node, self.rate)
            and (self.when is None or bool(self.when(node)))
        )

    def __str__(self) -> str:
        share = "all" if self.rate == 1 else f"{self.rate * 100:g}% of"
        what = "runs" if self.name is None else f"calls to {self.name!r}"
        condition = " that meet a condition" * (self.when is not None)
        status = f" {self.status}" if self.status else ""
        return f"{share}{status} {what}{condition}, for the template {self.template!r}"


def stored_rules(connection: sa.Connection) -> list[Rule]:
    return [Rule(**json.loads(body)) for (body,) in execute(connection, "SELECT body FROM rules")]


def apply_rules(connection: sa.Connection, rules: Iterable[Rule], run: RunRecord) -> None:
    trace = None
    for rule in rules:
        try:
            taken = [node for node in run.nodes if rule.takes(node)]
        except Exception as error:
            report(run, "A rule's condition", error)
            continue
        for node in taken:
            trace = trace or Trace(run)
            take_sample(connection, trace, node, rule.template)


def collect_past(database: Database, rule: Rule) -> None:
    runs, nodes = tables.runs, tables.nodes
    matching = sa.select(nodes.c.run_id).where(
        nodes.c.number == 0 if rule.name is None else nodes.c.name == rule.name,
        sa.true() if rule.status is None else nodes.c.status == rule.status,
    )
    query = sa.select(runs.c.id).where(runs.c.id.in_(matching), others_than_internal(runs.c.id))
    ids = [row.id for row in database.fetch(query.order_by(runs.c.place))]
    for batch in batches(ids, 50):  # other writers get their turns between these
        with database.writing() as connection:
            for run_id in batch:
                apply_rules(connection, [rule], read_run(connection, run_id))
