"""Files, within one folder."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Annotated

from pydantic import Field

from oxynb.base.decoding import decoded
from oxynb.base.errors import Denied, InvalidValue
from oxynb.base.paths import windows_name
from oxynb.records.images import Image, image_type
from oxynb.runtime.oxy import ToolOptions
from oxynb.runtime.toolset import Toolset
from oxynb.tools.sets.building import ONLY_READS, toolset

MAX_BYTES = 20_000_000
MOST_LISTED = 500
PAGE = 16_000  # characters, which a model is given uncut


def _outside(path: str) -> Denied:
    return Denied(f"{path!r} is outside the folder that these tools may use.")


def _check_for_windows(root: PureWindowsPath, path: str) -> None:
    """By its spelling alone, since even to look at a UNC path would log in to that server."""
    given = PureWindowsPath(path)
    if given.drive.startswith("\\") and given.drive.lower() != root.drive.lower():
        raise _outside(path)
    for name in given.parts[bool(given.anchor) :]:
        if windows_name(name) != name:  # it would be a device, a hidden stream or another file
            raise InvalidValue(
                f"Windows allows no file called {name!r}. Choose one like {windows_name(name)!r}."
            )


def _differs_in_case(source: Path, name: str) -> bool:
    """Whether `name` is the same entry, as it is on the usual disks of Windows and macOS."""
    is_alike = name != source.name and name.casefold() == source.name.casefold()
    return is_alike and name not in (entry.name for entry in source.parent.iterdir())


class _Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    @contextlib.contextmanager
    def _at(self, path: str, *, follow: bool = True) -> Iterator[Path]:
        """The real place of a path. Errors name it as the model did, without the folder's own."""
        if isinstance(self._root, PureWindowsPath):
            _check_for_windows(self._root, path)
        try:
            given = self._root / path
            place = given.resolve()
            if not follow and given.is_symlink():  # the link itself is meant, not its target
                place = given.parent.resolve() / given.name
            if not place.is_relative_to(self._root):
                raise _outside(path)
            yield place
        except OSError as error:
            raise type(error)(f"{path!r}: {error.strerror or error}") from None

    def list_files(self, folder: str = ".") -> list[str]:
        """List the files in a folder. The names of folders end in a slash."""
        with self._at(folder) as place:
            names = sorted(entry.name + "/" * entry.is_dir() for entry in place.iterdir())
        more = [f"… and {len(names) - MOST_LISTED:,} more"] * (len(names) > MOST_LISTED)
        return [*names[:MOST_LISTED], *more]

    def read_file(self, path: str, start: Annotated[int, Field(ge=0)] = 0) -> str | Image:
        """Read a text file or a picture.

        Args:
            start: The character to begin at, for the rest of a long file.
        """
        with self._at(path) as place:
            size = place.stat().st_size
            if not place.is_file():  # reading a pipe would never end
                raise InvalidValue(f"{path!r} is not a file.")
            if size > MAX_BYTES:
                raise InvalidValue(f"{path!r} is over the limit of {MAX_BYTES // 10**6} MB.")
            content = place.read_bytes()
        if image_type(content):
            return Image(content)
        if (text := decoded(content, path)) is None:
            raise InvalidValue(f"{path!r} is neither text nor a picture.")
        end = start + PAGE
        return text[start:end] + f"\n[more follows: read on with start={end}]" * (len(text) > end)

    def write_file(self, path: str, content: str) -> str:
        """Write a text file, replacing any of that name."""
        data = content.encode()  # first, so that bad text cannot leave the file empty
        with self._at(path) as place:
            if place.exists() and not place.is_file():
                raise InvalidValue(f"{path!r} is not a file.")
            place.parent.mkdir(parents=True, exist_ok=True)
            place.write_bytes(data)
        return f"Wrote {path}."

    def move_file(self, path: str, to: str) -> str:
        """Move or rename a file."""
        with self._at(path, follow=False) as source, self._at(to) as target:
            source.lstat()
            name, is_beside = Path(to).name, target.parent == source.parent
            if is_beside and source != self._root and _differs_in_case(source, name):
                source.rename(source.with_name(name))
                return f"Moved {path} to {to}."
            if target.is_dir():
                target /= source.name
            if os.path.lexists(target):
                if os.path.samestat(source.lstat(), target.lstat()):  # to delete it would lose it
                    raise InvalidValue(f"{path!r} and {to!r} are the same file.")
                raise InvalidValue(f"{to!r} exists already. Delete it first, to replace it.")
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
        return f"Moved {path} to {to}."

    def delete_file(self, path: str) -> str:
        """Delete a file, or an empty folder."""
        with self._at(path, follow=False) as place:
            if place == self._root:
                raise Denied("The folder itself cannot be deleted.")
            (place.rmdir if place.is_dir() and not place.is_symlink() else place.unlink)()
        return f"Deleted {path}."


def files(
    root: str | os.PathLike[str], *, name: str | None = None, confirm: bool = True
) -> Toolset:
    """Tools to list, read, write, move and delete files inside the folder `root`.

    A link cannot lead out of the folder. A change needs a person's approval, unless
    `confirm=False`. `name` renames the set, and prefixes its tools' names.
    """
    place = Path(root).expanduser().resolve()
    if not place.is_dir():
        raise InvalidValue(f"There is no folder {os.fspath(root)!r}. Make it first.")
    folder, changes = _Folder(place), ToolOptions(confirm=confirm)
    return toolset(
        "files",
        name,
        f"The files in {os.fspath(root)}.",
        {
            folder.list_files: ONLY_READS,
            folder.read_file: ONLY_READS,
            folder.write_file: changes,
            folder.move_file: changes,
            folder.delete_file: changes,
        },
    )
