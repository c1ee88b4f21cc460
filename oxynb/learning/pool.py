"""Reading an unlabelled pool, in a random order and only as far as is needed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.datasets.dataset import Dataset, Item
from oxynb.labelling.records import Sample
from oxynb.labelling.samples import Samples
from oxynb.learning.encoder import text_of_input
from oxynb.learning.labels import dataset_of, is_blank, label_text
from oxynb.records.messages import digest
from oxynb.records.node import Node
from oxynb.records.retrieval import input_key
from oxynb.records.run import RunRecord

LOT = 4_000  # distinct items, which are enough to show what the traffic looks like


@dataclass
class Entry:
    """One distinct input. `count` says how often it was met."""

    item: Any  # as the pool has it
    key: str
    text: str
    answer: str  # that the system gave, if the item is a call
    count: int = 1


def input_of(item: Any) -> Any:
    return item.input if isinstance(item, (Item, Sample, RunRecord, Node)) else item


def entry_of(item: Any) -> Entry:
    input, call = input_of(item), item.nodes[0] if isinstance(item, RunRecord) else item
    answer = label_text(call.output) if isinstance(call, (Sample, Node)) else ""
    return Entry(item, input_key(input), text_of_input(input), answer)


class Pool:
    """`source` is a dataset or its name, `bank.samples`, what an import gave, or any items."""

    def __init__(self, source: Any, bank: Any) -> None:
        self._load: Callable[[Any], Any] | None = None  # where the items are only ids as yet
        self._source, self.blanks = source, 0
        self.items: Sequence[Any]
        if isinstance(source, Samples):
            self.items, self._load = source.ids(), source.get
        elif hasattr(source, "already_there"):
            if bank is None:
                raise InvalidValue("Imported traces are read from their bank. Give it as bank=.")
            self.items = [*source.added, *source.updated, *source.already_there]
            self._load = bank.load
        else:
            self.items = dataset_of(source, bank) if isinstance(source, str) else listed(source)

    def decided(self) -> list[Any]:
        """Its items that have a label, and its samples that are no longer pending."""
        if isinstance(self._source, Samples):
            return self._source.decided()
        return [
            each
            for each in self.items
            if (isinstance(each, Item) and label_text(each.expected))
            or (isinstance(each, Sample) and each.status != "pending")
        ]

    def lots(self, seed: int = 0) -> Iterator[list[Entry]]:
        """Each has up to LOT inputs that no earlier one had. Blank ones count as `blanks`."""
        lot, met, self.blanks = list[Entry](), dict[str, Entry](), 0
        for item in self._shuffled(seed):
            entry = entry_of(self._load(item) if self._load else item)
            if not entry.text.strip() or is_blank(input_of(entry.item)):
                self.blanks += 1
            elif entry.key in met:
                met[entry.key].count += 1
            else:
                if len(lot) == LOT:
                    yield lot
                    lot = []
                lot.append(met.setdefault(entry.key, entry))
        if lot:
            yield lot

    def _shuffled(self, seed: int) -> list[Any]:
        """By digest, so that the order hardly changes when the pool grows or is sorted."""
        seen = Counter[str]()

        def place(item: Any) -> str:
            is_stored = isinstance(item, (Sample, RunRecord, Node))  # and may be slow to read
            name = item.id if is_stored else input_key(input_of(item))
            seen[name] += 1
            return digest(f"{seed} {seen[name]} {name}")

        return sorted(self.items, key=place)


def listed(source: Any) -> Sequence[Any]:
    if isinstance(source, Dataset):
        return source
    is_table = hasattr(source, "columns")
    if is_table or isinstance(source, (Mapping, bytes, str)) or not isinstance(source, Iterable):
        raise InvalidValue(
            "A pool is a dataset, a list of inputs, bank.samples or bank.runs(), not a "
            f"{type(source).__name__}.{' Give one of its columns.' * is_table}"
        )
    return list(source)


def bank_behind(*sources: Any) -> Any:
    """The bank that the first of these datasets, samples or runs is from. None if there is none."""
    for source in sources:
        first = source[0] if isinstance(source, (list, tuple)) and source else source
        for holder in (first, getattr(first, "owner", None), getattr(first, "bank", None)):
            if hasattr(holder, "vectors") and hasattr(holder, "samples"):
                return holder
    return None
