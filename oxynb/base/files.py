"""Reading a person's file within a limit, and writing one whole or not at all."""

from __future__ import annotations

import contextlib
import hashlib
import io
import os
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from oxynb.base.errors import InvalidValue, OxyError, did_you_mean, with_advice
from oxynb.base.processes import ON_WINDOWS

MAX_FILE_BYTES = 100_000_000
MOST_UNPACKED = 10 * MAX_FILE_BYTES


def read_limited(file: Path, most: int = MAX_FILE_BYTES) -> bytes:
    try:
        if file.stat().st_size <= most:
            with file.open("rb") as stream:
                if len(content := stream.read(most + 1)) <= most:  # a pipe has no size
                    return content
    except FileNotFoundError:
        near = [each.name for each in file.parent.glob("*")] if file.parent.is_dir() else []
        raise InvalidValue(f"There is no file {file}.{did_you_mean(file.name, near)}") from None
    except OSError as error:
        raise InvalidValue(f"Cannot read {file}: {error.strerror}.") from None
    raise InvalidValue(f"{file} is over the limit of {most // 10**6} MB. Split it into parts.")


def listed(names: Sequence[str], most: int = 10) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def unpacked(content: bytes) -> zipfile.ZipFile:
    """The parts of an .xlsx or a .docx."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED:
        raise InvalidValue(f"It unpacks to over {MOST_UNPACKED // 10**6:,} MB. Split it.")
    return archive


def cannot_write(file: str | os.PathLike[str], error: OSError) -> InvalidValue:
    # Windows replaces no file that is open, as a table may be in Excel.
    may_be_open = ON_WINDOWS and isinstance(error, PermissionError)
    advice = " If another program has it open, close it there." * may_be_open
    return InvalidValue(f"Cannot write {file}: {str(error.strerror).rstrip('.')}.{advice}")


@contextlib.contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A place to write to, which takes the file's own once all has gone well."""
    draft = file.with_name(f".{file.name}.{os.urandom(4).hex()}")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(file)
    except OSError as error:
        raise cannot_write(file, error) from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


@contextlib.contextmanager
def exporting(file: Path, *, force: bool) -> Iterator[Path]:
    """`replacing`, where nothing may be lost but an earlier export that nobody has edited.

    A person's own file may look just like one, so an export's checksum is kept beside it.
    """
    receipt = file.with_name(f".{file.name}.oxynb")
    with replacing(file) as draft:
        yield draft
        written = _checksum(draft)
        if not force and file.is_file() and file.stat().st_size:
            earlier = receipt.read_bytes() if receipt.is_file() else None
            if _checksum(file) not in (earlier, written):
                raise _not_an_export(file)
    with replacing(receipt) as draft:
        draft.write_bytes(written)


def _not_an_export(file: Path) -> OxyError:
    return with_advice(
        InvalidValue,
        f"{file} exists, and is not an export as oxynb wrote it.",
        python="Choose another name, or give --force (force=True).",
        widget="Choose another name, or tick “Replace any file of that name”.",
    )


def _checksum(file: Path) -> bytes:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest().encode()
