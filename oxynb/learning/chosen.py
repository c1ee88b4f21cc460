"""What `select` gives, and how that gets to the annotation queue."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oxynb.base.errors import InvalidValue, warn_user
from oxynb.labelling.declaring import save_template
from oxynb.labelling.records import Sample
from oxynb.labelling.templates import Field, Template
from oxynb.labelling.unanswered import unanswered_run
from oxynb.learning.encoder import text_of_input
from oxynb.learning.pool import input_of
from oxynb.records.node import Node
from oxynb.records.run import RunRecord
from oxynb.records.values import excerpt
from oxynb.store.tagging import TO_LABEL

SHOWN = 5


def template_for(name: str) -> str:
    return f"{name}-labels"


def queued_labels(bank: Any, name: str) -> list[str]:
    """Those that were offered when items were last queued for this component."""
    template = bank.templates().get(template_for(name))
    return [*template.fields[0].choices] if template else []


class Chosen(Sequence[Any]):
    """The items that `select` chose, in their original form, the most useful first.

    They were chosen from `read` items, drawn at random from the pool's `total`.
    """

    def __init__(
        self,
        items: list[Any],
        read: int,
        total: int,
        name: str | None,
        labels: list[str],
        bank: Any,
        blanks: int,
    ) -> None:
        self.read, self.total, self._blanks = read, total, blanks
        self._items, self._name, self._labels, self._bank = items, name, labels, bank

    @property
    def are_calls(self) -> bool:
        """Whether they are samples, runs or nodes, which can be queued as they are."""
        return all(isinstance(each, (Sample, RunRecord, Node)) for each in self._items)

    def queue(self) -> list[Sample]:
        """Queue the items for annotation, and return their samples. It is safe to repeat.

        If you gave `select` a `name`, each sample asks for the label that this component should
        give. Otherwise, samples and runs are queued to be judged as they are.
        """
        if (bank := self._bank) is None:
            raise InvalidValue("A queue is in a bank. Give select one, with bank=.")
        if self._name is not None:
            return self._queue_for(bank, self._name)
        if not self.are_calls:
            raise InvalidValue(
                "Say what these are to be labelled for, as in "
                "select(pool, 30, name='router', labels=['cards', 'loans'])."
            )
        return [_sample_of(bank, each) for each in self._items]

    def _queue_for(self, bank: Any, name: str) -> list[Sample]:
        if len(self._labels) < 2:
            raise InvalidValue(
                f"List at least two labels for {name!r}, as in --labels cards loans, "
                "or labels=['cards', 'loans']."
            )
        # A label keeps its place, and so its key.
        earlier = queued_labels(bank, name)
        labels = dict.fromkeys([*(each for each in earlier if each in self._labels), *self._labels])
        if dropped := [each for each in earlier if each not in labels]:
            warn_user(f"No longer offered: {dropped}. The labels are now {[*labels]}.")
        field = Field("label", "label", "Which label?", True, tuple(labels))
        template = save_template(bank.database, Template(template_for(name), (field,)))
        runs = [unanswered_run(name, input_of(each)) for each in self._items]
        for run in runs:
            bank.writer.save(run, [TO_LABEL])
        return [bank.samples.add(run.id, template=template.name) for run in runs]

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __len__(self) -> int:
        return len(self._items)

    def __str__(self) -> str:
        drawn = f"a random {self.read:,} of " * (0 < self.read < self.total)
        blank = f", leaving out {self._blanks:,} that are blank" * bool(self._blanks)
        return f"Chose {len(self):,} from {drawn}{self.total:,} items{blank}."

    def __repr__(self) -> str:
        texts = (excerpt(text_of_input(input_of(each)), 90) for each in self._items[:SHOWN])
        return "\n  ".join([str(self), *texts, *["…"] * (len(self) > SHOWN)])


def _sample_of(bank: Any, call: Sample | RunRecord | Node) -> Any:
    if isinstance(call, Sample):
        return bank.samples.get(call)
    if isinstance(call, Node):
        return bank.samples.add(call.run_id, call.number)
    return bank.samples.add(call.id)
