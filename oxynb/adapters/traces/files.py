"""A file, or a folder of them, as one entry at a time."""

from __future__ import annotations

import gzip
import io
import itertools
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple, TextIO

import ijson

from oxynb.adapters.traces.report import Imported
from oxynb.base.errors import InvalidValue, did_you_mean

LARGEST_ENTRY = 100_000_000  # characters of a line or an array's item, or bytes of a protobuf

_LINES = (".jsonl", ".ndjson")
_PROTOBUF = (".pb", ".binpb")
_SUFFIXES = (".json", *_LINES, *_PROTOBUF)
_LOOK_AHEAD = 1_000_000


class Entry(NamedTuple):
    where: str
    data: Any  # JSON data, or the bytes of a protobuf message


def files_at(path: Path, report: Imported) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        hint = did_you_mean(path.name, [each.name for each in path.parent.glob("*")])
        raise InvalidValue(f"There is no file or folder {path}.{hint}")
    found = []
    for file in sorted(path.rglob("*")):
        name = file.relative_to(path)
        if file.is_file() and not any(part.startswith(".") for part in name.parts):
            if _suffix(file) in _SUFFIXES:
                found.append(file)
            else:
                report.leave_out(f"the file {name}")
    if not found:
        raise InvalidValue(f"{path} holds no file that ends in {', '.join(_SUFFIXES)}.")
    return found


def stem(file: Path) -> str:
    return Path(file.name.removesuffix(".gz")).stem


def _suffix(file: Path) -> str:
    return Path(file.name.lower().removesuffix(".gz")).suffix


def entries(file: Path, name: str, report: Imported) -> Iterator[Entry]:
    """`name` is what problems call the file."""
    opener: Any = gzip.open if file.suffix.lower() == ".gz" else open
    try:
        with opener(file, "rb") as stream:
            head = stream.read(4)
            stream.seek(0)
            if head and _suffix(file) in _PROTOBUF:
                yield from _messages(stream, name)
                return
            # A bad byte spoils only its own line.
            text = io.TextIOWrapper(stream, json.detect_encoding(head), errors="surrogateescape")
            start = text.read(_LOOK_AHEAD).lstrip()
            text.seek(0)
            if not start:
                report.complain(name, "It is empty.")
            elif _is_in_lines(start, _suffix(file)):
                yield from _lines(text, name, report)
            else:
                yield from _items(text, name, start.startswith("["))
    except InvalidValue as error:
        report.complain(name, error)
    except (OSError, EOFError, UnicodeError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        report.complain(name, f"It cannot be read to its end: {cause}.")


def _is_in_lines(start: str, suffix: str) -> bool:
    """A collector writes JSON Lines to a .json file, and jq indents what it writes to a .jsonl."""
    first, second, *_ = [line.strip() for line in f"{start}\n".split("\n", 2)]
    if first in ("[", "{"):
        return False
    is_one_object = first[0] == "{" and not second
    starts_again = second[:1] == first[0] and not first.endswith(("[", ","))
    return suffix in _LINES or is_one_object or starts_again


def _too_large(what: str) -> InvalidValue:
    return InvalidValue(f"{what} is over the limit of {LARGEST_ENTRY / 1e6:g} MB. Split it.")


def _lines(text: TextIO, name: str, report: Imported) -> Iterator[Entry]:
    for number, line in enumerate(iter(lambda: text.readline(LARGEST_ENTRY + 1), ""), 1):
        where = f"{name}, line {number}"
        if len(line) > LARGEST_ENTRY:
            report.complain(where, _too_large("It"))
            while line and not line.endswith("\n"):
                line = text.readline(_LOOK_AHEAD)
        elif line.strip():
            try:
                yield Entry(where, json.loads(line.encode()))
            except UnicodeError:
                report.complain(where, "It is not UTF-8. Save it so, or if it is protobuf, as .pb.")
            except json.JSONDecodeError as error:
                cause = f"{error.msg.removesuffix(' at')} at character {error.pos + 1}"
                report.complain(where, f"It is not JSON ({cause}).")
            except (RecursionError, ValueError):
                report.complain(where, "It is nested too deeply, or has too long a number.")


class _Metered:
    """Text as the UTF-8 that ijson reads, with a bound on how much it takes for one item."""

    def __init__(self, text: TextIO) -> None:
        self._text, self.taken = text, 0

    def read(self, size: int) -> bytes:
        if self.taken > LARGEST_ENTRY:
            raise _too_large("An item, after which nothing was read,")
        self.taken += len(piece := self._text.read(size))
        return piece.encode(errors="surrogateescape")


def _items(text: TextIO, name: str, is_array: bool) -> Iterator[Entry]:
    source, count = _Metered(text), 0
    items = ijson.items(source, "item" * is_array, use_float=True, multiple_values=not is_array)
    try:
        for count, item in enumerate(items, 1):
            source.taken = 0
            yield Entry(f"{name}, item {count}", item)
    except ijson.JSONError as error:
        said = error.args[0]
        said = said.decode(errors="replace") if isinstance(said, bytes) else str(said)
        cause = said.partition("\n")[0].strip(" .")  # the rest quotes the data
        raise InvalidValue(
            f"Item {count + 1} is not JSON ({cause}), so the rest was not read. "
            "In a .jsonl file, with one value on each line, only a bad line is lost."
        ) from None


def _messages(stream: IO[bytes], name: str) -> Iterator[Entry]:
    """One request as it is sent, or many, each after its length, as a collector writes them."""
    if (head := stream.read(4)).startswith(b"\n"):  # a request's first byte, and too long a length
        if len(content := head + stream.read(LARGEST_ENTRY)) > LARGEST_ENTRY:
            raise _too_large("It")
        yield Entry(name, content)
        return
    for number in itertools.count(1):
        if (length := int.from_bytes(head)) > LARGEST_ENTRY:
            raise _too_large(f"Message {number}, if this is OTLP at all,")
        if len(head) < 4 or len(content := stream.read(length)) < length:
            raise InvalidValue(f"Message {number} is cut off.")
        yield Entry(f"{name}, message {number}", content)
        if not (head := stream.read(4)):
            return
