"""Writing a generated file without losing anyone's work."""

from __future__ import annotations

import os
import re
from pathlib import Path

from oxynb.base.errors import InvalidValue
from oxynb.base.files import cannot_write
from oxynb.records.messages import digest

_SEAL = re.compile(r"(?:# |<!-- )Written by oxynb, which .*: (\w+)(?: -->)?\n\Z")
_COMMENTS = {".py": "# {}\n", ".html": "<!-- {} -->\n"}


def write_generated(path: str | os.PathLike[str], text: str, suffix: str, *, force: bool) -> None:
    """A checksum on the last line tells our own untouched file, which may be replaced."""
    file = Path(path).expanduser()
    if file.suffix != suffix:
        raise InvalidValue(f"The name {os.fspath(path)!r} must end in {suffix}.")
    seal = f"Written by oxynb, which replaces it only while it is unedited: {_checksum(text)}"
    draft = file.with_name(f".{file.name}.{os.getpid()}")
    try:
        if file.exists() and not force and not _is_untouched(file):
            way = ", or give --force (force=True)" * (suffix == ".py")
            raise InvalidValue(
                f"{path} exists, and is not as oxynb wrote it. Choose another name{way}."
            )
        try:
            draft.write_text(text + _COMMENTS[suffix].format(seal), "utf-8", newline="\n")
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise cannot_write(path, error) from None


def _checksum(text: str) -> str:
    return digest(text)[:12]


def _is_untouched(file: Path) -> bool:
    text = file.read_text("utf-8", "replace")
    seal = _SEAL.search(text, max(0, len(text) - 200))
    return seal is not None and seal[1] == _checksum(text[: seal.start()])
