"""A named collection of passages, as `bank.knowledge(name)`."""

from __future__ import annotations

import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from oxynb.base import bm25
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, NotFound, OxyError, did_you_mean, warn_user
from oxynb.base.files import listed, read_limited
from oxynb.base.secrets import redact
from oxynb.labelling.samples import Samples
from oxynb.records.messages import canonical_json, digest
from oxynb.records.recipe import Recipe
from oxynb.records.retrieval import Passage, held_out, input_key
from oxynb.records.values import as_text
from oxynb.retrieval import documents
from oxynb.retrieval.embedder import Embedder
from oxynb.retrieval.memory import Memory
from oxynb.retrieval.vectors import Vectors, nearest
from oxynb.store import tables
from oxynb.store.database import Database
from oxynb.store.fulltext import chunk_words
from oxynb.store.sql import batches, count, delete_in, insert_new

MOST_CANDIDATES = 2_000
LEAST_COSINE = 0.2  # below it, a passage has nothing to do with the question
SAMPLES = "approved samples"

_chunks = tables.chunks


class Knowledge:
    """A named collection of passages that can be searched, as `bank.knowledge(name)`."""

    def __init__(self, database: Database, vectors: Vectors, name: str) -> None:
        self.name, self.owner = name, database.owner
        self._database, self._vectors = database, vectors
        self._own = _chunks.c.collection == name
        self._term = _term_of(name)
        self._embedded: tuple[Any, list[int], Any] = (None, [], None)
        self._lock = threading.Lock()

    def add(self, *paths: str | os.PathLike[str]) -> int:
        """Add `paths`: files, or all the documents in folders. Returns the number of passages.

        A file that was added before is replaced, and one that has left its folder is taken out.
        """
        places = [Path(each).expanduser() for each in paths]
        folders = tuple(f"{_source(each)}/" for each in places if each.is_dir())
        known = self.sources()
        found: dict[str, list[documents.Section]] = {
            source: []
            for source in known
            if source.startswith(folders) and not Path(source).expanduser().exists()
        }
        for file, is_named in _files(places):
            try:
                sections = documents.sections_of(read_limited(file), file.name)
            except OxyError as error:
                if is_named:
                    raise InvalidValue(f"Cannot add {file}. {error}") from None
                stays = " Its earlier passages stay." * (_source(file) in known)
                warn_user(f"{file} is skipped. {error}{stays}")
                continue
            found[_source(file)] = sections
            if not any(text.strip() for _, text in sections):
                gone = ", so its passages are taken out" * (_source(file) in known)
                warn_user(f"{file} is empty{gone}.")
        if places and not found:
            where = ", ".join(map(str, places))
            raise InvalidValue(f"{where} holds no {documents.KINDS} file that can be read.")
        return self._replace(found)

    def add_text(self, text: str, source: str | None = None) -> int:
        """Add `text` in place of any earlier one from `source`. Returns the number of passages."""
        if not isinstance(text, str) or not text.strip():
            raise InvalidValue("There is no text to add.")
        return self._replace({source or f"note {digest(text)[:6]}": documents.under_headings(text)})

    def add_samples(self, name: str | None = None) -> int:
        """Add the approved samples, or those of the component `name`, as questions and answers."""
        sections = [
            (
                sample.id[:8],
                f"Question: {as_text(sample.input)}\nAnswer: {as_text(sample.expected)}",
            )
            for sample in Samples(self._database).list("approved", name=name)
            if sample.expected is not None and sample.kind != "llm" and sample.stands_alone
        ]
        return self._replace({f"{SAMPLES} of {name}" if name else SAMPLES: sections})

    def _replace(self, sources: dict[str, list[documents.Section]]) -> int:
        rows = {}
        for source, sections in sources.items():
            for place, whole in sections:
                for text in documents.chunks_of(redact(whole)):
                    row = {"collection": self.name, "source": redact(source)}
                    row |= {"place": redact(place), "text": text}
                    rows[int(digest(canonical_json(row))[:15], 16)] = row
        words = {number: words_of(row) for number, row in rows.items()}
        if rows and (embedder := self._vectors.embedder()):  # now, not when an agent first asks
            self._vectors.of(embedder, [_meant(r["place"], r["text"]) for r in rows.values()])
        with self._database.writing() as connection:
            for batch in batches(map(redact, sources)):
                self._delete(connection, _chunks.c.source.in_(batch))
            insert_new(connection, _chunks, [{"number": n, **row} for n, row in rows.items()])
            chunk_words.put(connection, words)
        return len(rows)

    def _delete(self, connection: sa.Connection, which: sa.ColumnElement[bool]) -> None:
        numbers = connection.scalars(sa.select(_chunks.c.number).where(self._own, which)).all()
        chunk_words.remove(connection, numbers)
        delete_in(connection, _chunks.c.number, numbers)

    def remove(self, source: str | None = None) -> None:
        """Remove one `source`, named as in `sources()`. With no source, remove everything."""
        if source is not None and source not in (known := self.sources()):
            raise NotFound(f"{self.name!r} has no source {source!r}.{did_you_mean(source, known)}")
        with self._database.writing() as connection:
            self._delete(connection, sa.true() if source is None else _chunks.c.source == source)

    def sources(self) -> dict[str, int]:
        """Each source, with its number of passages."""
        return _passages_by(self._database, _chunks.c.source, self._own)

    def search(self, query: str, k: int = 4) -> list[Passage]:
        """The `k` best passages for `query`: by words, and by meaning if there is an embedder."""
        depth = 5 * whole_number(k, 1, "number of passages")
        rankings = [self._by_words(str(query))[:depth]]
        if embedder := self._vectors.embedder():
            rankings.insert(0, self._by_meaning(embedder, str(query), depth))
        best = _fused(rankings)[:depth]
        found = self._database.fetch(_chunks.select().where(_chunks.c.number.in_(best)))
        passages = {row.number: Passage(row.text, row.source, row.place) for row in found}
        return _not_held_out([passages[number] for number in best if number in passages])[:k]

    def _by_words(self, query: str) -> list[int]:
        """The index finds the passages. They are ranked here, since PostgreSQL has no BM25."""
        with self._database.reading() as connection:

            def having(*some: str) -> sa.Select[Any]:
                return chunk_words.matching(connection, [self._term], some)

            spread = {term: count(connection, having(term)) for term in bm25.query_terms(query)}
            telling, candidates = list[str](), 0
            for term in sorted(filter(spread.get, spread), key=spread.__getitem__):
                if (candidates := candidates + spread[term]) <= MOST_CANDIDATES or not telling:
                    telling.append(term)
            if not telling:
                return []
            table = chunk_words.table
            query_ = having(*telling).add_columns(table.c.words).order_by(table.c.rowid)
            found = connection.execute(query_.limit(MOST_CANDIDATES))
            texts = {number: words.split() for number, words in found}
            return list(bm25.by_bm25(texts, spread, count(connection, having())))

    def _by_meaning(self, embedder: Embedder, query: str, depth: int) -> list[int]:
        summary = sa.select(sa.func.count(), sa.func.sum(_chunks.c.number % 2**31)).where(self._own)
        with self._lock:
            state = (embedder.model, *self._database.fetch(summary)[0])
            if state != self._embedded[0]:
                rows = self._database.fetch(_chunks.select().where(self._own).order_by("number"))
                texts = [_meant(row.place, row.text) for row in rows]
                matrix = self._vectors.of(embedder, texts) if rows else None
                self._embedded = state, [row.number for row in rows], matrix
            _, numbers, matrix = self._embedded
        found = nearest(embedder, matrix, query, depth) if numbers else []
        return [numbers[row] for row, cosine in found if cosine >= LEAST_COSINE]

    def tools(self) -> Memory:
        """A set of two tools, with which an agent deposits memories here and recalls them."""
        return Memory(self)

    def __recipe__(self) -> Recipe:
        return Recipe(self.owner.knowledge, (self.name,))

    def __repr__(self) -> str:
        sources = self.sources()
        counts = f"{sum(sources.values()):,} passages from {len(sources):,} sources"
        return f"<Knowledge {self.name!r}: {counts}>"


def _term_of(collection: str) -> str:
    """It is among each passage's words, so that the index narrows to the collection."""
    return f"0{digest(collection)}"


def _fused(rankings: Iterable[Sequence[int]]) -> list[int]:
    """Reciprocal rank fusion, with its usual constant. It needs no scores on a common scale."""
    scores = defaultdict[int, float](float)
    for ranking in rankings:
        for place, key in enumerate(ranking):
            scores[key] += 1 / (60 + place)
    return sorted(scores, key=lambda key: -scores[key])


def words_of(passage: Mapping[Any, Any]) -> str:
    own = bm25.passage_terms(f"{passage['place']} {passage['text']}")
    return " ".join([_term_of(passage["collection"]), *own])


def _meant(place: str, text: str) -> str:
    """What is embedded. A text has its own heading in it, but not those above that."""
    return f"{place}\n{text}" if documents.BELOW in place else text


def _not_held_out(passages: list[Passage]) -> list[Passage]:
    """In an evaluation, an item's own approved answer would give it away."""
    own = {
        passage.citation
        for passage in passages
        if passage.source.startswith(SAMPLES)
        and input_key(passage.text.partition("\nAnswer: ")[0].removeprefix("Question: "))
        in held_out.get()
    }
    return [passage for passage in passages if passage.citation not in own]


def collections(database: Database) -> dict[str, int]:
    return _passages_by(database, _chunks.c.collection)


def _passages_by(database: Database, column: sa.Column[str], *where: Any) -> dict[str, int]:
    query = sa.select(column, sa.func.count()).where(*where).group_by(column)
    return dict(sorted(database.fetch(query)))


def _files(paths: Iterable[Path]) -> Iterator[tuple[Path, bool]]:
    """Each with whether it was asked for by name."""
    for path in paths:
        if not path.is_dir():
            yield path, True
            continue
        skipped = []
        for file in sorted(path.rglob("*")):
            if file.is_dir() or any(p.startswith(".") for p in file.relative_to(path).parts):
                continue
            if file.suffix.lower() in documents.SUFFIXES and file.is_file():
                yield file, False
            else:
                skipped.append(str(file))
        if skipped:
            warn_user(f"Skipped, as not {documents.KINDS} files: {listed(skipped, 50)}.")


def _source(file: Path) -> str:
    """The same for one file however it is spelt, and without the home folder's name."""
    file = Path(os.path.normpath(file.absolute()))
    for base, start in ((Path.cwd(), ""), (Path.home(), "~/")):
        if file.is_relative_to(base):
            return start + file.relative_to(base).as_posix()
    return file.as_posix()
