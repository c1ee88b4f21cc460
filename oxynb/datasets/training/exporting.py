"""Writing an export file."""

from __future__ import annotations

import contextlib
import csv
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from oxynb.base.errors import InvalidValue, did_you_mean
from oxynb.base.files import exporting
from oxynb.datasets.training import formats
from oxynb.datasets.training.selection import Selection
from oxynb.labelling.records import Sample
from oxynb.records.messages import LLMRequest, text_of
from oxynb.records.values import as_text
from oxynb.store.codec import dumps
from oxynb.store.sqlite import SUFFIXES

_LINES: dict[str, Callable[[Selection], Iterator[formats.Line]]] = {
    "sft": lambda chosen: chosen.answers(formats.sft),
    "dpo": lambda chosen: chosen.pairs(formats.dpo),
    "kto": Selection.judged,
    "openai-sft": lambda chosen: chosen.answers(formats.openai_sft),
    "openai-dpo": lambda chosen: chosen.pairs(formats.openai_dpo),
}
FORMATS = (*_LINES, "csv", "bank")
_COLUMNS = (
    *("id", "name", "input", "output", "error", "expected", "score", "label", "comment"),
    *("author", "model_labelled", "count", "run_id"),
)


class _Nothing(Exception):
    """An empty export does not replace a file."""


@dataclass(frozen=True)
class Exported:
    """The result of `Bank.export`.

    `left_out` counts the approved samples and preferences that were not exported, by reason.
    """

    path: Path
    format: str
    count: int
    left_out: Mapping[str, int] = field(default_factory=dict)

    def __repr__(self) -> str:
        unit = "run" if self.format == "bank" else "row"
        wrote = f"Wrote {self.count:,} {unit}{'s' * (self.count != 1)} to {self.path}."
        wrote = wrote if self.count else f"There is nothing to write to {self.path}."
        reasons = (f"Left out {n:,}, since {reason}." for reason, n in self.left_out.items())
        return "\n".join([wrote, *reasons])


def checked_format(file: Path, format: str | None) -> str:
    """The one that was asked for, or that the file's name implies, if it may be written there."""
    suffix = file.suffix.lower()
    if suffix in (".xlsx", ".xls"):
        raise InvalidValue("A workbook cannot be written. Name a .csv file, which Excel opens.")
    format = format or ("bank" if suffix in SUFFIXES else "csv" if suffix == ".csv" else "sft")
    if format not in FORMATS:
        hint = did_you_mean(format, FORMATS) or f" The formats are {', '.join(FORMATS)}."
        raise InvalidValue(f"There is no format {format!r}.{hint}")
    if file.is_dir() or suffix in (".ipynb", ".py"):
        raise InvalidValue(f"{file} is no place for an export. Name a file, such as data.jsonl.")
    if file.exists() and (format == "bank" or suffix in SUFFIXES):
        raise InvalidValue(f"{file} exists, and may be a bank that is in use. Choose a new name.")
    return format


def write_export(file: Path, format: str, chosen: Selection, force: bool) -> Exported:
    """In any format but "bank"."""
    with contextlib.suppress(_Nothing), exporting(file, force=force) as draft:
        # Excel takes a CSV for UTF-8 only if it starts with the mark.
        encoding = "utf-8-sig" if format == "csv" else "utf-8"
        with draft.open("w", encoding=encoding, errors="replace", newline="") as stream:
            if format == "csv":
                count = _write_csv(stream, list(chosen.rows()))
            else:
                count = _write_lines(stream, _LINES[format](chosen))
        if not count and file.exists():
            raise _Nothing
    return Exported(file, format, count, dict(chosen.left_out))


def _write_lines(stream: TextIO, lines: Iterable[formats.Line]) -> int:
    written: set[int] = set()
    for text in map(dumps, lines):
        if hash(text) not in written:
            written.add(hash(text))
            # Some readers take these two for line ends.
            stream.write(text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029") + "\n")
    return len(written)


def _write_csv(stream: TextIO, samples: list[Sample]) -> int:
    more = dict.fromkeys(key for s in samples for key in s.fields if key not in _COLUMNS)
    writer = csv.writer(stream)
    writer.writerow(map(spreadsheet_cell, [*_COLUMNS, *more]))
    for sample in samples:
        own = [getattr(sample, column) for column in _COLUMNS]
        writer.writerow(map(spreadsheet_cell, [*own, *map(sample.fields.get, more)]))
    return len(samples)


def spreadsheet_cell(value: Any) -> Any:
    if value is None or isinstance(value, (int, float)):
        return value
    text = text_of(value.messages[-1]) if isinstance(value, LLMRequest) else as_text(value)
    is_formula = text.lstrip()[:1] in tuple("=+-@＝＋－＠") or text[:1] in ("\t", "\r")
    return "'" * is_formula + text.replace("\0", "\ufffd")
