"""A frozen list of inputs, with what is expected of each."""

from __future__ import annotations

import html
import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, overload

from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue
from oxynb.records.conversations import as_line, is_conversation
from oxynb.records.messages import canonical_json, digest
from oxynb.records.recipe import Recipe
from oxynb.records.retrieval import input_key
from oxynb.records.snapshots import snapshot
from oxynb.records.values import excerpt, plain

SHOWN = 5


@dataclass(frozen=True)
class Item:
    """One input of a dataset, with the answer that is expected for it."""

    input: Any
    expected: Any = None
    extra: Mapping[str, Any] = field(default_factory=dict)  # its other columns
    attachments: Mapping[str, str] = field(default_factory=dict)  # a digest for each file's name


class Dataset(Sequence[Item]):
    """One version of a dataset, or a part of one. It never changes."""

    def __init__(
        self, name: str, version: int, items: Iterable[Item], owner: Any = None, part: str = ""
    ) -> None:
        self.name, self.version, self._items = name, version, tuple(items)
        self.owner = owner  # that of the database which it is from
        self.part = part  # the Python that took this part of it

    @cached_property
    def digest(self) -> str:
        """Equal for two datasets with the same items in the same order."""
        return digest(canonical_json([plain(snapshot([*vars(item).values()])) for item in self]))

    def split(self, *shares: float, seed: int = 0) -> list[Dataset]:
        """Parts of these `shares`, such as 0.8 and 0.2, shuffled by `seed`.

        Equal inputs stay together, and so do the turns of one conversation. If the shares add up
        to less than 1, the rest is a part too.
        """
        if not shares or not all(isinstance(s, (int, float)) and 0 < s < 1 for s in shares):
            raise InvalidValue("split takes shares between 0 and 1, as in split(0.8, 0.2).")
        if sum(shares) > 1 + 1e-9:
            raise InvalidValue(f"Those shares add up to {sum(shares):g}, which is more than 1.")
        asked = ", ".join(map(repr, shares))
        ends = list(itertools.accumulate(shares))
        ends += [1.0] if ends[-1] < 1 - 1e-9 else []
        parts: list[list[Item]] = [[] for _ in ends]
        taken = 0
        for group in self._shuffled(seed, _kinship(self)):
            middle = (taken + len(group) / 2) / len(self)
            parts[sum(middle >= end for end in ends[:-1])] += group
            taken += len(group)
        return [
            self._with(part, f".split({asked}, seed={seed!r})[{index}]")
            for index, part in enumerate(parts)
        ]

    def sample(self, count: int, *, seed: int = 0) -> Dataset:
        """`count` random items. With one `seed`, a larger sample starts with any smaller sample."""
        groups = self._shuffled(seed, [input_key(item.input) for item in self])
        shuffled = [item for group in groups for item in group]
        chosen = shuffled[: whole_number(count, 0, "size of a sample")]
        return self._with(chosen, f".sample({count}, seed={seed!r})")

    def _shuffled(self, seed: int, keys: Iterable[str]) -> list[list[Item]]:
        """By digest, which gives the same order in every release of Python."""
        groups = defaultdict[str, list[Item]](list)
        for item, key in zip(self, keys, strict=True):
            groups[digest(f"{seed}:{key}")].append(item)
        return [groups[key] for key in sorted(groups)]

    def to_pandas(self) -> Any:
        """A row for each item: its other columns, its input, and what is expected."""
        return frame_of([{**i.extra, "input": i.input, "expected": i.expected} for i in self])

    def _with(self, items: Iterable[Item], part: str) -> Dataset:
        return Dataset(self.name, self.version, items, self.owner, self.part + part)

    @overload
    def __getitem__(self, index: int) -> Item: ...
    @overload
    def __getitem__(self, index: slice) -> Dataset: ...
    def __getitem__(self, index: int | slice) -> Item | Dataset:
        if not isinstance(index, slice):
            return self._items[index]
        bounds = ("" if n is None else str(n) for n in (index.start, index.stop, index.step))
        return self._with(self._items[index], f"[{':'.join(bounds).removesuffix(':')}]")

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Dataset) and self._items == other._items

    def __hash__(self) -> int:
        return hash(self.digest)

    def __str__(self) -> str:
        return self.name + f"@{self.version}" * bool(self.version) + self.part

    def __repr__(self) -> str:
        return f"<Dataset {self}: {len(self):,} items>"

    def __recipe__(self) -> Recipe:
        if self.owner is None:
            return Recipe(Dataset, (self.name, self.version, list(self)))
        return Recipe(self.owner.dataset, (self.name, self.version), part=self.part)

    def _repr_html_(self) -> str:
        def cell(value: Any, tag: str = "td") -> str:
            text = html.escape(excerpt("" if value is None else as_line(value), 120))
            return (
                f'<{tag} style="text-align:left">{text.encode(errors="replace").decode()}</{tag}>'
            )

        head = "".join(cell(name, "th") for name in ("input", "expected"))
        rows = "".join(f"<tr>{cell(i.input)}{cell(i.expected)}</tr>" for i in self._items[:SHOWN])
        title = f"<b>{html.escape(str(self))}</b> · {len(self):,} items"
        table = f"<table><thead><tr>{head}</tr></thead><tbody>{rows}</tbody></table>"
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{title}</p>{table}</div>'


def _kinship(items: Iterable[Item]) -> list[str]:
    """A key for each input. A conversation has that of the longest which goes on from it."""
    starts = [
        list(itertools.accumulate(map(input_key, said), lambda before, now: digest(before + now)))
        for item in items
        for said in [item.input if is_conversation(item.input) else [item.input]]
    ]
    longest: dict[str, str] = {}
    for own in sorted(starts, key=lambda own: (len(own), own[-1])):
        longest |= dict.fromkeys(own, own[-1])
    return [longest[own[-1]] for own in starts]


def frame_of(records: list[dict[str, Any]], columns: Sequence[str] | None = None) -> Any:
    try:
        import pandas
    except ImportError:
        raise InvalidValue("to_pandas() needs pandas. Run: pip install pandas") from None
    return pandas.DataFrame(records, columns=columns)
