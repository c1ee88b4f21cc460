"""One fork of a search: what it changes, and how it came out."""

from __future__ import annotations

from dataclasses import dataclass, field

from oxynb.evolve.blame.remedies import Remedy
from oxynb.records.node import Node
from oxynb.runtime.run import Run

Numbers = frozenset[int]  # of calls in the run that failed


@dataclass(frozen=True)
class Change:
    """The calls in `mended` get the remedy, and those in `afresh` are made again.

    Any other gives what it gave, unless its input is new. With `onward`, a call that the first run
    never made gets the remedy too. The fork starts at the lowest call that holds all of `at`.
    """

    remedy: Remedy
    mended: Numbers
    afresh: Numbers = frozenset()
    at: Numbers = frozenset()
    onward: bool = False


@dataclass(eq=False)
class Trial:
    """One fork of a search, with why it was made and how it came out."""

    run: Run
    purpose: str
    passed: bool | None = None  # until it has ended
    reason: str = ""  # the scorer's
    places: dict[int, Node] = field(default_factory=dict, repr=False)  # by suspect: its call here
    live: list[Node] = field(default_factory=list, repr=False)  # the models and tools that ran
    asked: set[Node] = field(default_factory=set, repr=False)  # those, and their callers
    held_back: list[Node] = field(default_factory=list, repr=False)  # simulated, or else denied

    @property
    def turns(self) -> int:
        """How many times it asked a model."""
        return sum(node.kind == "llm" for node in self.live)
