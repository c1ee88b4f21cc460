"""A shell, and Python. Neither is sandboxed, so both ask a person first."""

from __future__ import annotations

import ast
import asyncio
import contextlib
import io
import os
import sys
import threading
from pathlib import Path
from typing import Any, TextIO

from oxynb.base import processes
from oxynb.base.errors import InvalidValue
from oxynb.base.secrets import names_a_secret
from oxynb.runtime.oxy import ToolOptions
from oxynb.runtime.toolset import Toolset
from oxynb.tools.sets.building import ONLY_READS, toolset

MOST_OUTPUT = 16_000
_CUT = "\n[the rest of the output is left out]"


def shell(
    folder: str | os.PathLike[str] = ".",
    *,
    name: str | None = None,
    timeout: float = 60,
    confirm: bool = True,
) -> Toolset:
    """A tool that runs shell commands, starting in `folder`.

    Commands do not see environment variables that look like keys. Each needs a person's approval,
    unless `confirm=False`, and may take `timeout` seconds. `name` renames the set, and prefixes its
    tool's name.
    """
    start = Path(folder).expanduser().resolve()
    if not start.is_dir():
        raise InvalidValue(f"There is no folder {os.fspath(folder)!r}.")

    async def run_shell(command: str) -> dict[str, Any]:
        """Run a shell command, and give its output and exit code."""
        env = {key: value for key, value in os.environ.items() if not names_a_secret(key)}
        if processes.ON_WINDOWS:  # where Python would fail to print most of Unicode to a pipe
            env.setdefault("PYTHONIOENCODING", "utf-8")
        process = await asyncio.create_subprocess_shell(
            command,
            cwd=start,
            env=env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            **processes.OWN_GROUP,
        )
        assert process.stdout is not None
        output = b""
        try:
            while chunk := await process.stdout.read(65_536):
                output += chunk[: MOST_OUTPUT + 1 - len(output)]
            code = await process.wait()
        except asyncio.CancelledError:
            processes.kill_group(process.pid)
            raise
        text = processes.output_text(output[:MOST_OUTPUT]) + _CUT * (len(output) > MOST_OUTPUT)
        return {"exit_code": code, "output": text}

    if processes.ON_WINDOWS:  # or a model would write for bash
        run_shell.__doc__ = "Run a command in Windows's cmd.exe, and give its output and exit code."
    options = ToolOptions(timeout=timeout, confirm=confirm)
    return toolset("shell", name, "A shell, not sandboxed.", {run_shell: options})


class _OwnPrints:
    """Stands in for stdout: keeps what this thread writes, and passes on the others'."""

    def __init__(self, real: TextIO) -> None:
        self._real, self._thread, self.kept = real, threading.get_ident(), io.StringIO()

    def write(self, text: str) -> int:
        if threading.get_ident() != self._thread:
            return self._real.write(text)
        if self.kept.tell() <= MOST_OUTPUT:
            self.kept.write(text)
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def summarised(value: Any) -> str:
    """A pandas frame or series by its shape, types and first rows; anything else by its repr."""
    pandas = sys.modules.get("pandas")
    if pandas is None or not isinstance(value, (pandas.DataFrame, pandas.Series)):
        return repr(value)
    frame = value.to_frame() if isinstance(value, pandas.Series) else value
    types = ", ".join(f"{column} ({kind})" for column, kind in list(frame.dtypes.items())[:60])
    shown = frame.head(20 if len(frame) <= 20 else 5)
    return (
        f"{type(value).__name__} of {len(frame):,} rows and {frame.shape[1]:,} columns: {types}\n"
        f"{shown.to_string(max_cols=20, max_colwidth=60)}" + "\n…" * (len(shown) < len(frame))
    )


def python(
    namespace: dict[str, Any] | None = None, *, name: str | None = None, confirm: bool = True
) -> Toolset:
    """Tools that run Python code in `namespace`, by default the notebook's or the script's.

    Running code needs a person's approval, unless `confirm=False`. `name` renames the set, and
    prefixes its tools' names.
    """
    variables = vars(sys.modules["__main__"]) if namespace is None else namespace

    def run_python(code: str) -> str:
        """Run Python with the user's variables. Gives what it prints, and its last value."""
        tree = ast.parse(code, "<run_python>")
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
        prints, value = _OwnPrints(sys.stdout), None
        with contextlib.redirect_stdout(prints):
            exec(compile(tree, "<run_python>", "exec", dont_inherit=True), variables)
            if isinstance(last, ast.Expr):
                value = eval(compile(ast.Expression(last.value), "<run_python>", "eval"), variables)
        text = prints.kept.getvalue() + ("" if value is None else summarised(value))
        return text[:MOST_OUTPUT] + _CUT * (len(text) > MOST_OUTPUT) or "(no output)"

    def list_frames() -> str:
        """List the user's pandas data frames, with their columns and first rows."""
        frame = getattr(sys.modules.get("pandas"), "DataFrame", ())
        found = [(key, value) for key, value in list(variables.items()) if isinstance(value, frame)]
        lines = [f"{key}: {summarised(value)}" for key, value in found if not key.startswith("_")]
        return "\n\n".join(lines) or "There are none."

    return toolset(
        "python",
        name,
        "Python with the user's variables, not sandboxed.",
        {run_python: {"confirm": confirm, "max_concurrency": 1}, list_frames: ONLY_READS},
    )
