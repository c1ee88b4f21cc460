"""Reading a person's file within a limit, and writing one whole or not at all."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from oxynb.core.errors import InvalidValue, did_you_mean

MAX_FILE_BYTES = 100_000_000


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


@contextlib.contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A place to write to, which takes the file's own once all has gone well."""
    draft = file.with_name(f".{file.name}.{os.urandom(4).hex()}")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(file)
    except OSError as error:
        raise InvalidValue(f"Cannot write {file}: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()
