"""What the workbench asks about all the samples, and about what is made of them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from oxynb.bank.bank import Bank
from oxynb.datasets.store import versions
from oxynb.datasets.training.exporting import FORMATS
from oxynb.labelling.agreement import Agreement
from oxynb.labelling.records import Sample, SampleStatus
from oxynb.records.conversations import as_line, is_conversation
from oxynb.records.values import excerpt
from oxynb.retrieval.collection import collections
from oxynb.views import rows, saved
from oxynb.views.requests import Payload, request
from oxynb.views.workbench.annotating import Annotating
from oxynb.views.workbench.browsing import PAGE
from oxynb.views.workbench.sample_card import summary


class SampleRow(Payload):
    def __init__(self, sample: Sample) -> None:
        self.id: str = sample.id
        self.name: str = sample.name
        self.status: SampleStatus = sample.status
        self.count: int = sample.count
        self.assignee: str | None = sample.assignee
        self.conflict: bool = sample.conflict
        as_asked = as_line if is_conversation(sample.input) else rows.readable
        self.input: str = excerpt(as_asked(sample.input), 200)
        output = "" if sample.output is None else rows.readable(sample.output)
        self.output: str = excerpt(sample.error or output, 200)
        self.said: str = summary(sample)
        self.by_model: bool = sample.model_labelled


@dataclass
class SamplePage(Payload):
    samples: list[SampleRow]
    more: bool
    size: int = PAGE


@dataclass
class Tally(Payload):
    counts: dict[SampleStatus, int]
    agreement: list[Agreement]


class DatasetRow(Payload):
    def __init__(self, row: dict[str, Any]) -> None:
        self.name: str = row["name"]
        self.version: int = row["version"]
        self.length: int = row["length"]
        self.origin: str = row["origin"]
        self.created: float = row["created"]


class BankContents(Payload):
    def __init__(self, bank: Bank, component: str | None) -> None:
        self.location: str = bank.location
        self.bytes: int = bank.database.size()
        self.approved: int = bank.samples.counts(name=component)["approved"]
        self.formats: list[str] = list(FORMATS)
        self.datasets: list[DatasetRow] = [*map(DatasetRow, versions(bank.database))]
        self.collections: dict[str, int] = collections(bank.database)
        self.rules: dict[str, str] = {rule.id: str(rule) for rule in bank.samples.rules()}


class Workbench(Annotating):
    @request
    def samples(self, status: str | None, offset: int) -> SamplePage:
        found = self._samples.list(status, limit=PAGE + 1, offset=offset, **self._which)
        listed = [*map(SampleRow, found[:PAGE])]
        lines = ([row.name, row.status, row.input, row.output, row.said] for row in listed)
        head = self._counted()
        table = saved.table(["Name", "Status", "Input", "Output", "Annotation"], lines)
        self._saw(head, table, plain=head["text/plain"])
        return SamplePage(listed, len(found) > PAGE)

    @request
    def tally(self) -> Tally:
        return Tally(self._counts(), self._samples.agreement(**self._which))

    @request
    def assign(self, sample: str, to: str) -> None:
        self._samples.assign(sample, to.strip() or None)

    @request
    def contents(self) -> BankContents:
        found = BankContents(self._bank(), self._which["name"])
        lines = ([f"{d.name}@{d.version}", d.length, d.origin] for d in found.datasets)
        self._saw(self._counted(), saved.table(["Dataset", "Items", "From"], lines))
        return found

    @request
    def export(self, file: str, format: str, practice: bool, edited: bool, force: bool) -> str:
        name = None if format == "bank" else self._which["name"]
        options = {"practice": practice, "edited": edited, "force": force}
        return repr(self._bank().export(file, format, name=name, **options))

    @request
    def make_dataset(self, name: str) -> str:
        data = self._bank().make_dataset(name.strip(), component=self._which["name"])
        return f"{data} holds {len(data):,} items."

    @request
    def stop_rule(self, rule: str) -> None:
        self._samples.stop(rule)
