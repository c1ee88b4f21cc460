"""What the workbench asks about all the samples, and about what is made of them."""

from __future__ import annotations

from oxynb.datasets.store import versions
from oxynb.datasets.training.exporting import FORMATS
from oxynb.records.values import excerpt
from oxynb.retrieval.collection import collections
from oxynb.views import rows, saved
from oxynb.views.requests import Json, request
from oxynb.views.workbench.annotating import Annotating
from oxynb.views.workbench.browsing import PAGE
from oxynb.views.workbench.sample_card import summary


class Workbench(Annotating):
    @request
    def samples(self, status: str | None, offset: int) -> Json:
        found = self._samples.list(status, limit=PAGE + 1, offset=offset, **self._which)
        listed = [
            {name: getattr(each, name) for name in ("id", "name", "status", "count", "assignee")}
            | {"conflict": each.conflict}
            | {"input": excerpt(rows.readable(each.input), 200), "said": summary(each)}
            | {"output": excerpt(each.error or rows.readable(each.output), 200)}
            | {"byModel": each.model_labelled}
            for each in found[:PAGE]
        ]
        keys = ("name", "status", "input", "output", "said")
        lines = ([row[key] for key in keys] for row in listed)
        head = self._counted()
        table = saved.table(["Name", "Status", "Input", "Output", "Annotation"], lines)
        self._saw(head, table, plain=head["text/plain"])
        return {"samples": listed, "size": PAGE, "more": len(found) > PAGE}

    @request
    def tally(self) -> Json:
        agreement = [vars(each) for each in self._samples.agreement(**self._which)]
        return {"counts": self._samples.counts(**self._which), "agreement": agreement}

    @request
    def assign(self, sample: str, to: str) -> None:
        self._samples.assign(sample, to.strip() or None)

    @request
    def shelves(self) -> Json:
        bank = self._bank()
        datasets = versions(bank.database)
        lines = ([f"{d['name']}@{d['version']}", d["length"], d["origin"]] for d in datasets)
        self._saw(self._counted(), saved.table(["Dataset", "Items", "From"], lines))
        return {
            "location": bank.location,
            "bytes": bank.database.size(),
            "approved": self._samples.counts(name=self._which["name"])["approved"],
            "formats": FORMATS,
            "datasets": datasets,
            "collections": collections(bank.database),
            "rules": {rule.id: str(rule) for rule in self._samples.rules()},
        }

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
