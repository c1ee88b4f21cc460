"""The magics that take work out of the notebook."""

from __future__ import annotations

from oxynb import share
from oxynb.magics.command import Cell, command, flag
from oxynb.magics.lookup import RUN, find_run
from oxynb.magics.notebook import current

_FORCE = flag("--force", action="store_true", help="overwrite the file, even if it was edited")


@command(
    "export",
    flag("file", help="the file to write, such as app.py"),
    _FORCE,
    example="%oxy export app.py",
)
def export(cell: Cell) -> None:
    """Write the notebook's components, and the code that they need, as a Python module.

    In a terminal, `oxynb run` and `oxynb serve` take that file.
    """
    remarks = share.export(current(), cell.args.file, force=cell.args.force)
    print(f"Wrote {cell.args.file}.", *remarks, sep="\n")


@command(
    "test",
    flag("run", help=RUN),
    flag("file", help="the file to write, such as test_sums.py"),
    flag("--app", default="app.py", metavar="FILE", help="the module to test (default: app.py)"),
    _FORCE,
    example="%oxy test last test_sums.py",
)
def test(cell: Cell) -> None:
    """Write a run as a pytest regression test.

    The test replays the recorded model replies, and runs the current code of the tools.
    """
    args = cell.args
    share.write_test(find_run(cell.shell, args.run), args.file, app=args.app, force=args.force)
    print(f"Wrote {args.file}.")
