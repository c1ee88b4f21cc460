"""From a file, a DataFrame or a list of dicts, to items."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from oxynb.base.decoding import decoded
from oxynb.base.errors import InvalidValue, warn_user
from oxynb.base.files import read_limited
from oxynb.datasets.dataset import Item
from oxynb.datasets.delimited import read_delimited
from oxynb.datasets.records import MESSAGES, read_json, read_records
from oxynb.datasets.store import content_digest
from oxynb.datasets.table import Table, column_key
from oxynb.datasets.turns import is_turn, last_turn, turn_item
from oxynb.datasets.workbook import read_workbook
from oxynb.labelling.records import Sample
from oxynb.records.conversations import is_chat

_FENCED = re.compile(r"\s*```\w*\n(.*)\n```\s*", re.DOTALL)
_NOT_TEXT = {
    b"\xd0\xcf\x11\xe0": "an old Excel file, or one with a password. Save it as .xlsx or CSV",
    b"PAR1": "a Parquet file. Pass pandas.read_parquet(FILE) instead",
    b"\x1f\x8b": "compressed. Unpack it first",
}


def _table(source: Any, wanted: list[str], sheet: str | None, encoding: str | None) -> Table:
    if not isinstance(source, (str, os.PathLike)):
        return read_records(source)
    file = Path(source).expanduser()
    content = read_limited(file)
    try:
        if content.startswith(b"PK\x03\x04"):
            return read_workbook(content, wanted, sheet)
        for start, what in _NOT_TEXT.items():
            if content.startswith(start):
                raise InvalidValue(f"It is {what}.")
        if (text := decoded(content, file.name, encoding, strict=encoding is not None)) is None:
            raise InvalidValue(
                "It is not text, or has a NUL in it. Save it as UTF-8, or give encoding=."
            )
        if fenced := _FENCED.fullmatch(text):  # as it is copied from a chat
            text = fenced[1]
        return read_json(text, wanted) or read_delimited(text, wanted)
    except InvalidValue as error:
        raise InvalidValue(f"Cannot import {file.name}. {error}") from None


def read_items(
    source: Any,
    input: str | Sequence[str] | None = None,
    expected: str | None = None,
    attachment: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> tuple[list[Item], Iterator[bytes]]:
    """The items, and the contents of their attachments."""
    is_file = isinstance(source, (str, os.PathLike))
    if input is None and is_file and Path(source).name == "metadata.jsonl":
        input, expected, attachment = "Question", "Final answer", "file_name"  # GAIA's columns
    inputs = [input or "input"] if input is None or isinstance(input, str) else list(input)
    wanted = [*inputs, *filter(None, (expected, attachment))]
    table = _table(source, wanted, sheet, encoding)
    columns = set(map(column_key, table.header))
    if input is None and "input" not in columns and MESSAGES in columns:
        inputs[0] = wanted[0] = MESSAGES
    table.require(wanted)
    folder = Path(source).expanduser().parent if is_file else Path()
    items, files, blank = [], dict[str, Path](), 0
    for number, row in enumerate(table.rows(), 1):
        given = {name: row.get(column_key(name)) for name in inputs}
        answer = row.get(column_key(expected or "expected"))
        if all(value is None for value in given.values()):
            blank += 1
            continue
        attached = {}
        if name := attachment and row.get(column_key(attachment)):
            file = _beside(folder, str(name))
            attached[file.name] = key = content_digest(read_limited(file))
            files[key] = file
        used = set(map(column_key, [*wanted, expected or "expected"]))
        extra = {key: value for key, value in row.items() if key not in used}
        value = given[inputs[0]] if input is None or isinstance(input, str) else given
        if column_key(inputs[0]) == MESSAGES and (input is None or is_chat(value)):
            try:
                value, answer = last_turn(value, answer)
            except InvalidValue as error:
                raise InvalidValue(f"Cannot import row {number}. {error}") from None
        items.append(Item(value, answer, extra, attached))
    if not items:
        raise InvalidValue(f"There is no row with a value for {', '.join(inputs)}.")
    if blank:
        warn_user(f"{blank} of the rows had nothing under {', '.join(inputs)}, and are left out.")
    return items, map(read_limited, files.values())


def _beside(folder: Path, name: str) -> Path:
    # A table from a stranger must not be able to send any file on this machine to a model.
    file = Path(os.path.normpath(folder.absolute() / name))
    if not file.is_relative_to(os.path.normpath(folder.absolute())):
        raise InvalidValue(f"The attachment {name!r} is outside the table's own folder.")
    return file


def items_of_samples(samples: Iterable[Sample], field: str | None) -> list[Item]:
    items, unfit = [], []
    for sample in sorted(samples, key=lambda sample: sample.id):
        answer = sample.fields.get("route", sample.expected)
        if sample.kind == "llm":  # whose right answer may be a call
            answer = sample.expected if sample.correction is None else sample.correction
        if field is not None:  # which is no reply for a model to give
            answer = sample.fields.get(field, getattr(sample, field, None))
            answer = None if sample.kind == "llm" else answer
        if answer is None or not sample.stands_alone or sample.against is not None:
            continue
        about = {"component": sample.name, "sample": sample.id, "comment": sample.comment}
        about["labelled_by"] = "model" if sample.model_labelled else "person"
        extra = {key: value for key, value in about.items() if value}
        try:
            items.append(_item_of(sample, answer, extra))
        except InvalidValue as error:
            unfit.append(f"Sample {sample.id[:8]}: {error}")
    if unfit:
        warn_user(f"{len(unfit)} of the samples are left out. {unfit[0]}")
    if not items:
        known = f"a {field!r}" if field else "a corrected answer, a route or a good score"
        raise InvalidValue(f"No approved sample has {known} yet. %oxy annotate makes some.")
    if len(names := {item.extra["component"] for item in items}) > 1:
        warn_user(
            f"This dataset mixes the samples of {', '.join(sorted(names))}. You can name one."
        )
    return items


def _item_of(sample: Sample, answer: Any, extra: dict[str, str]) -> Item:
    if sample.kind == "llm":
        return turn_item(sample.input, answer, extra, keep_prompt=False)
    if not is_turn(sample.input, answer):
        return Item(sample.input, answer, extra)
    # An agent's last word, which must not be taken for its first reply.
    if answer.tool_calls:
        raise InvalidValue("It ends in a tool call. Approve its model's turn, or give an answer.")
    return Item(sample.input, str(answer), extra)
