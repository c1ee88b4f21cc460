"""File names and paths, where Windows has rules of its own."""

from __future__ import annotations

import re
from pathlib import PurePath
from urllib.parse import quote

_FORBIDDEN = r'[<>:"|?*\x00-\x1f]|[. ]$'
_DEVICE = r"^(?=(?:CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(?:COM|LPT)[1-9¹²³]) *(?:\.|$))"
_NOT_FOR_WINDOWS = re.compile(f"{_FORBIDDEN}|{_DEVICE}", re.IGNORECASE)


def windows_name(name: str) -> str:
    """The name itself if Windows takes it for that of a plain file, or else one like it."""
    return name if name in (".", "..") else _NOT_FOR_WINDOWS.sub("_", name)


def sqlite_uri(file: PurePath) -> str:
    """For an absolute path. `as_uri` makes a UNC path's server the host, which SQLite refuses."""
    path = file.as_posix()
    if path.startswith("//?/"):  # the form for long paths, which must keep its backslashes
        return "file:" + quote(str(file), errors="surrogateescape")
    return "file://" + "/" * (path[0] != "/") + quote(path, safe="/:", errors="surrogateescape")
