"""Starting and ending other programs, on each operating system."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from oxynb.base.errors import InvalidValue

ON_WINDOWS = sys.platform == "win32"
OPEN_FILES = 4096

# Options for Popen, so that the child does not hear the Ctrl+C or the interrupt meant for us.
OWN_GROUP: dict[str, Any]
if sys.platform == "win32":
    OWN_GROUP = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
else:
    OWN_GROUP = {"start_new_session": True}

# A single quote groups only where a value starts, as a folder may be called O'Brien.
_QUOTED = re.compile(r""""([^"]*)"|(?<![^\s=])'([^']*)'""")
_WINDOWS_WORD = re.compile(rf"(?:{_QUOTED.pattern}|\S)+")


def split_command(line: str) -> list[str]:
    """Quotes group words. On Windows a backslash is part of a path, and escapes nothing."""
    if not ON_WINDOWS:
        with contextlib.suppress(ValueError):
            return shlex.split(line)
    elif '"' not in _QUOTED.sub("", line):
        return [_QUOTED.sub(r"\1\2", word[0]) for word in _WINDOWS_WORD.finditer(line)]
    raise InvalidValue("A quote is left open in the command. Close it, or give a list of words.")


def join_command(words: Sequence[str]) -> str:
    """As a person would type them on this system."""
    return subprocess.list2cmdline(words) if ON_WINDOWS else shlex.join(words)


def output_text(output: bytes) -> str:
    """A program's output, which may have been cut in the middle of a character."""
    if not ON_WINDOWS:
        return output.decode(errors="replace")
    try:
        text = codecs.getincrementaldecoder("utf-8")().decode(output)
    except UnicodeDecodeError:
        text = output.decode("oem", "replace")  # the code page of cmd.exe's own commands
    return text.replace("\r\n", "\n")


def kill_group(pid: int) -> None:
    """End a child that was started with OWN_GROUP, and all that it started."""
    if sys.platform == "win32":
        import psutil

        with contextlib.suppress(psutil.Error):
            parent = psutil.Process(pid)
            for process in (parent, *parent.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    process.kill()
    else:
        # macOS refuses where all that is left of the group has already ended.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def allow_many_open_files() -> None:
    """macOS starts a script with 256, and each call to a model's server takes one."""
    if sys.platform != "win32":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = OPEN_FILES if most == resource.RLIM_INFINITY else min(OPEN_FILES, most)
        if allowed != resource.RLIM_INFINITY and allowed < wanted:
            with contextlib.suppress(OSError, ValueError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))
