"""The magics that work on the bank."""

from __future__ import annotations

from IPython.display import display

from oxynb.magics.command import Cell, command, flag
from oxynb.magics.lookup import RUN, bank, find_run


@command("bank", flag("run", nargs="?", help=RUN), example="%oxy bank")
def browse(cell: Cell) -> None:
    """List the stored runs, or open one."""
    display(bank() if cell.args.run is None else find_run(cell.shell, cell.args.run))
