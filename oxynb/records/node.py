"""The record of one call."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from oxynb.base.errors import Failure
from oxynb.base.strands import Strand
from oxynb.records.messages import NO_USAGE, Usage

Status = Literal["running", "paused", "done", "failed", "cancelled", "interrupted", "denied"]
Phase = Literal["before", "after", "error", "stand-in", "repeat", "approval", "answer"]

ACTIVE = ("running", "paused")
FINISHED = ("done", "failed", "denied")  # it came to an end of its own
# The mark of a call that works on its caller's state, and so must run whenever its caller does.
JOINED = "joined"
# The server of a call whose tokens may have cost something, at a price that nobody can look up.
UNKNOWN_SERVER = "unknown"
CONVERSATION = "conversation"  # kept like a scope, so that it is recorded and forked like one
_LABELS = ("simulated", "edited", "reused", "cached", "practice")


class Change(NamedTuple):
    """One change to a scope. `path` starts with the key, and leads on into nested dicts."""

    tick: int
    scope: str
    action: Literal["set", "delete", "extend"]
    path: tuple[Any, ...]
    value: Any
    by_person: bool = False


class Delay(NamedTuple):
    """A stretch of a call's time in which it did no work."""

    reason: Literal["waiting", "paused"]
    start: float
    end: float


@dataclass(slots=True, eq=False, repr=False)
class Node:
    """One call in a run. Its values are snapshots, and its times are Unix seconds."""

    run_id: str
    number: int  # its place in `run.nodes`
    parent_number: int | None
    name: str
    kind: str
    input: Any
    started: float
    status: Status = "running"
    output: Any = None
    error: Failure | None = None
    ended: float | None = None
    usage: Usage = NO_USAGE  # its own, without its children's
    model: str | None = None
    server: str | None = None
    practice: bool = False
    input_edited: bool = False
    output_edited: bool = False
    reused: bool = False
    cached: bool = False
    extends: bool = False  # it added components or permissions, so a fork must run it again
    mutates: bool = False  # it changed its caller's value in place, which a fork cannot repeat
    phase: Phase | None = None  # where it is paused
    streamed: str = ""
    notes: tuple[str, ...] = ()
    prompts: tuple[str, ...] = ()  # the exact texts that a model got, if oxynb wrote them
    delays: tuple[Delay, ...] = ()
    changes: list[Change] = field(default_factory=list)
    # For forks: the input as the caller gave it, and the run's logical clock at each end.
    given: Any = None
    opened: int = 0
    closed: int | None = None
    marks: dict[str, int] = field(default_factory=dict)  # where its gathers split and joined
    outlived: bool = False  # a tool whose work went on after it was stopped
    finished_late: bool = False  # that work came to an end, and `output` is its result
    shares_scope: bool = False  # its output is also in a scope, and a fork makes two copies of it
    strand: Strand = ()  # the tasks that lay between its caller's and its own
    branch: str = ""  # its place in its caller's gathers
    unreplayed: tuple[str, ...] = ()  # of a fork's root: the tool calls that it never came to
    simulated: bool = False  # it did not run, and gave what was recorded for another input

    @property
    def id(self) -> str:
        """A unique id, made of the run's id and the node's number."""
        return f"{self.run_id}-{self.number}"

    @property
    def parent_id(self) -> str | None:
        """The id of its caller's node. A run's first node has none."""
        return None if self.parent_number is None else f"{self.run_id}-{self.parent_number}"

    @property
    def edited(self) -> bool:
        """Whether a person changed its input or its output."""
        return self.input_edited or self.output_edited

    @property
    def labels(self) -> list[str]:
        names = [name for name in _LABELS if getattr(self, name)]
        return [*names, self.effect] if self.effect else names

    @property
    def effect(self) -> str:
        """Of a tool that did not end well: what became of its work."""
        if not self.outlived or self.status in (*ACTIVE, "done"):
            return ""
        return "took effect" if self.finished_late else "may have taken effect"

    def __repr__(self) -> str:
        marks = self.labels
        return f"<Node {self.number} {self.kind} {self.name!r}: {', '.join([self.status, *marks])}>"
