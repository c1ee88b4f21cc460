"""The examples that are nearest to a request, from datasets and from approved samples."""

from __future__ import annotations

import threading
from collections.abc import Container, Sequence
from typing import Any, Protocol

import sqlalchemy as sa

from oxynb.base.bm25 import WordIndex, passage_terms, query_terms
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue
from oxynb.datasets.dataset import Dataset
from oxynb.datasets.store import latest_versions, load_dataset
from oxynb.labelling.records import Sample
from oxynb.labelling.sampling import SAMPLES, read_samples
from oxynb.records.recipe import Recipe
from oxynb.records.retrieval import input_key
from oxynb.records.values import as_text, plain
from oxynb.retrieval.vectors import Vectors, nearest
from oxynb.store import tables
from oxynb.store.database import Database

APPROVED = "approved"
NO_DATASET = "none"

Example = dict[str, Any]  # input, output, and where it is from
_samples = tables.samples


class _Parts(Protocol):
    """What is used of the bank that a source is in."""

    database: Database
    vectors: Vectors


class Examples:
    """Few-shot examples for an agent, as in `Agent(examples=Examples(source, k=4))`.

    The model is shown the `k` examples most like the request, as earlier turns. A source is a
    dataset, a dataset's name, "approved", or a list of these. "approved" means the agent's own
    approved samples, each of which is used as soon as it is approved.
    """

    def __init__(self, source: Any = APPROVED, k: int = 4) -> None:
        self.sources = tuple(source) if isinstance(source, (list, tuple)) else (source,)
        if not all(
            isinstance(each, (str, Dataset)) or hasattr(each, "samples") for each in self.sources
        ):
            raise InvalidValue(
                'Examples come from a dataset, from "approved" samples, or from a list of these. '
                "bank.import_dataset makes a dataset of a file or of dicts."
            )
        self.k = whole_number(k, 1, "number of examples")
        self._indexes: dict[str, tuple[Any, _Index]] = {}  # by agent, with what it was made from
        self._lock = threading.Lock()

    def nearest(
        self, agent: str, bank: _Parts | None, input: Any, held_out: Container[str]
    ) -> list[Example]:
        """The nearest last. None of them has an input whose key is `held_out`."""
        if not self.sources:
            return []
        vectors = home_of(self.sources[0], bank).vectors
        sources = [(source, home_of(source, bank).database) for source in self.sources]
        with self._lock:
            state = [vectors.embedder(), *(state_of(each, bank, agent) for each in self.sources)]
            if agent not in self._indexes or self._indexes[agent][0] != state:
                found = [example for each in sources for example in _read(*each, agent)]
                self._indexes[agent] = state, _Index(found, vectors)
            index = self._indexes[agent][1]
        return index.nearest(input, self.k, held_out)[::-1]

    def __recipe__(self) -> Recipe:
        source = self.sources[0] if len(self.sources) == 1 else list(self.sources)
        return Recipe(Examples, (source,), {"k": self.k})

    def __str__(self) -> str:
        return f"the {self.k} nearest of {source_names(self)}"

    def __repr__(self) -> str:
        return f"<Examples: {self}>"


def is_approved(source: Any) -> bool:
    return hasattr(source, "samples") or (isinstance(source, str) and source == APPROVED)


def source_names(examples: Examples) -> str:
    names = (APPROVED if is_approved(each) else str(each) for each in examples.sources)
    return ", ".join(names) or "none"


def follows_approvals(examples: Any) -> bool:
    return any(map(is_approved, getattr(examples, "sources", ())))


def pinned(database: Database, examples: Examples | None, dataset: str) -> Examples:
    """The same examples, with one version of a dataset in the place of the approved samples."""
    sources = [each for each in (examples.sources if examples else ()) if not is_approved(each)]
    added = [] if dataset in ("", NO_DATASET) else [load_dataset(database, dataset)]
    return Examples([*sources, *added], examples.k if examples else 4)


def home_of(source: Any, usual: _Parts | None) -> _Parts:
    bank = source if hasattr(source, "samples") else getattr(source, "owner", None) or usual
    if bank is None:
        raise InvalidValue(
            f"The examples {source!r} are looked up in the MAS's bank, and it has none."
        )
    return bank


def _approved(agent: str) -> list[sa.ColumnElement[bool]]:
    own = [_samples.c.name == agent, _samples.c.kind == "agent", _samples.c.against.is_(None)]
    return [_samples.c.status == APPROVED, *own]


def approved_samples(database: Database, agent: str) -> list[Sample]:
    """Those that can serve as its examples, the latest last."""
    query = SAMPLES.where(*_approved(agent)).order_by(_samples.c.updated)
    with database.reading() as connection:
        return [each for each in read_samples(connection, query) if each.stands_alone]


def state_of(source: Any, bank: _Parts | None, agent: str) -> Any:
    """Changes when its examples do."""
    if isinstance(source, Dataset):
        return source.digest
    database = home_of(source, bank).database
    if not is_approved(source):
        return database.location, latest_versions(database).get(source)
    summary = sa.select(sa.func.count(), sa.func.sum(_samples.c.updated)).where(*_approved(agent))
    return database.location, *database.fetch(summary)[0]


def _read(source: Any, database: Database, agent: str) -> list[Example]:
    if is_approved(source):
        found = [
            (
                each.input,
                each.expected,
                "a good answer" if each.correction is None else "a correction",
            )
            for each in approved_samples(database, agent)
        ]
    else:
        data = source if isinstance(source, Dataset) else load_dataset(database, source)
        found = [(item.input, item.expected, f"{data.name}@{data.version}") for item in data]
        if found and all(item.expected is None for item in data):
            raise InvalidValue(f"{data} has no answers to show. Import it with expected=COLUMN.")
    return [
        {
            "input": as_text(input),
            "output": str(output) if isinstance(output, str) else plain(output),
            "from": origin,
        }
        for input, output, origin in found
        if output is not None
    ]


class _Index:
    def __init__(self, examples: Sequence[Example], vectors: Vectors) -> None:
        latest = {input_key(each["input"]): each for each in examples}  # a correction wins
        self._keys, self._examples = list(latest), list(latest.values())
        texts = [each["input"] for each in self._examples]
        self._embedder = vectors.embedder() if texts else None
        self._matrix = self._embedder and vectors.of(self._embedder, texts)
        self._words = WordIndex([] if self._embedder else [passage_terms(text) for text in texts])

    def nearest(self, input: Any, count: int, held_out: Container[str]) -> list[Example]:
        query, total = as_text(input), len(self._examples)
        if self._embedder:
            rows = [row for row, _ in nearest(self._embedder, self._matrix, query, total)]
        else:
            rows = list(self._words.search(query_terms(query)))
            # Examples that share no word still show the form of an answer.
            rows += sorted(set(range(total)) - set(rows), reverse=True)
        return [self._examples[row] for row in rows if self._keys[row] not in held_out][:count]
