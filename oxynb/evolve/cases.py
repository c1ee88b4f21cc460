"""The data of an evaluation, as items and as the inputs of runs."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from oxynb.bank.bank import Bank
from oxynb.base.errors import InvalidValue, OxyError
from oxynb.base.paths import windows_name
from oxynb.base.processes import ON_WINDOWS
from oxynb.datasets.dataset import Dataset, Item
from oxynb.datasets.store import read_attachment
from oxynb.datasets.workbook import sheets_of
from oxynb.records.images import Image, image_type
from oxynb.records.node import Node
from oxynb.retrieval.documents import sections_of
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run

Data = Dataset | str | Iterable[Any]
LONGEST_ATTACHMENT = 15_000  # characters of it that go into the request


def bank_of(mas: MAS, purpose: str) -> Bank:
    if not isinstance(mas.bank, Bank):
        raise InvalidValue(f"{purpose} needs a bank. Give the MAS one, as in MAS(…, bank=Bank()).")
    return mas.bank


def as_dataset(mas: MAS, data: Data) -> Dataset:
    """A dataset, its name, or a list of dicts or of (input, expected) pairs."""
    if isinstance(data, str):
        data = bank_of(mas, "A dataset's name").dataset(data)
    elif not isinstance(data, Dataset):
        if hasattr(data, "columns") or not isinstance(data, Iterable):
            raise InvalidValue(
                "Make a dataset of that first, with bank.import_dataset(name, data)."
            )
        data = Dataset("the given items", 0, map(_as_item, data))
    if not data:
        raise InvalidValue(f"{data} holds no item.")
    return data


def _as_item(value: Any) -> Item:
    if isinstance(value, Mapping) and "input" in value:
        extra = {key: cell for key, cell in value.items() if key not in ("input", "expected")}
        return Item(value["input"], value.get("expected"), extra)
    if isinstance(value, tuple) and len(value) == 2:
        return Item(*value)
    return value if isinstance(value, Item) else Item(value)


def input_of(item: Item, bank: Bank | None) -> Any:
    """A picture is shown to the model. Any other file is named by a path, with what text it has."""
    if not item.attachments or bank is None:
        return item.input
    text, pictures = str(item.input), []
    for name, digest in item.attachments.items():
        if image_type(content := read_attachment(bank.database, digest)):
            pictures.append(Image(content))
            continue
        folder = bank.path.parent if bank.path else Path(tempfile.gettempdir()) / "oxybank"
        name = windows_name(name) if ON_WINDOWS else name  # the dataset may come from elsewhere
        file = folder / "attachments" / Path(digest).name / Path(name).name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        text += f"\n\nAttached: {file}\n{_readable(content, file.name)}".rstrip()
    return [text, *pictures] if pictures else text


def _readable(content: bytes, name: str) -> str:
    text = ""
    with contextlib.suppress(OxyError):  # such as a recording, which is for a tool to open
        if name.lower().endswith(".xlsx"):
            rows = (row for sheet in sheets_of(content).values() for row in sheet.rows)
            text = "\n".join("\t".join(cell or "" for cell in row) for row in rows)
        else:
            text = "\n".join(part for _, part in sections_of(content, name))
    cut = len(text) > LONGEST_ATTACHMENT
    return text[:LONGEST_ATTACHMENT] + "\n[The rest is in the file.]" * cut


def output_of(mas: MAS, run: Run, node: Node) -> Any:
    """A call's output as its caller got it, as far as the record allows."""
    if node.number == 0 and run.mas is not None:
        return run.output
    with contextlib.suppress(OxyError):
        return mas[node.name].revive_output(node.output)
    return node.output
