"""What a search found, and the evidence for it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from oxynb.base import registry
from oxynb.base.errors import InvalidValue
from oxynb.evolve.blame import saving
from oxynb.evolve.blame.calls import owner_of
from oxynb.evolve.blame.passing import Goal
from oxynb.evolve.blame.trial import Trial
from oxynb.evolve.statistics import interval
from oxynb.labelling.records import Sample
from oxynb.records.conversations import as_line
from oxynb.records.node import Node
from oxynb.records.prices import tokens_text
from oxynb.records.trace import Trace
from oxynb.records.values import excerpt
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run

Outcome = Literal[
    "searching", "found", "several", "flaky", "outdated", "nothing", "passes", "stopped"
]


class Count(NamedTuple):
    """How many of some forks passed."""

    passed: int
    forks: int

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the chance of passing."""
        return interval([1.0] * self.passed + [0.0] * (self.forks - self.passed))

    def __str__(self) -> str:
        return f"{self.passed} of {self.forks}"


class Proof(NamedTuple):
    nodes: list[Node]
    trial: Trial  # one that passed
    remedy: str  # what was done to the calls, such as "answered by strong"
    changed: Count
    controls: Count
    p_value: float


@dataclass(eq=False, repr=False)
class Verdict(registry.HasView):
    """What `blame` found out about `run`. Display it to see that in the debugger.

    `outcome` is "found", "several", "flaky", "outdated", "nothing", "passes" or "stopped".
    `is_random` says whether a model was seen to give two replies to one request. `evidence` has
    each fork's `run`, its `purpose`, and whether it `passed`.
    """

    run: Run
    mas: MAS
    goal: Goal
    budget: int
    outcome: Outcome = "searching"
    is_random: bool = False
    notes: list[str] = field(default_factory=list)
    evidence: list[Trial] = field(default_factory=list)
    proof: Proof | None = None
    why: str = ""  # where no call is named
    llm: str | None = None
    against: Run | None = None
    allow: tuple[str, ...] = ()

    @property
    def nodes(self) -> list[Node]:
        """The calls of `run` that must change: one, several that must change together, or none."""
        return self.proof.nodes if self.proof else []

    @property
    def changed(self) -> Count | None:
        """The results of the forks with `nodes` changed: `passed` of `forks`, and an `interval`."""
        return self.proof.changed if self.proof else None

    @property
    def controls(self) -> Count | None:
        """The results of the forks with no change, in the same form as `changed`."""
        return self.proof.controls if self.proof else None

    @property
    def node(self) -> Node | None:
        """The call to blame. None unless changing that one alone was shown to make the run pass."""
        return self.nodes[0] if len(self.nodes) == 1 else None

    @property
    def fork(self) -> Run | None:
        """A run that passes once `nodes` are changed."""
        return self.proof.trial.run if self.proof else None

    @property
    def trials(self) -> list[Run]:
        """Every fork that blame made. These are not stored in any bank."""
        return [trial.run for trial in self.evidence]

    @property
    def components(self) -> list[str]:
        """The components responsible for `nodes`. For a model call, that is its agent or flow."""
        trace = Trace(self.run)
        return list(dict.fromkeys(owner_of(node, trace).name for node in self.nodes))

    @property
    def mended(self) -> list[Node]:
        """For each of `nodes`, the corresponding call in `fork`."""
        return [self.proof.trial.places[n.number] for n in self.nodes] if self.proof else []

    def save(self, kind: saving.Kind = "correction") -> list[Sample]:
        """Put what would have worked in the review queue, as a "correction" or a "preference".

        It is model-labelled, so nothing learns from it until a person approves it.
        """
        if self.proof is None:
            raise InvalidValue("This verdict names no call, so there is nothing to save.")
        pairs = list(zip(self.nodes, self.mended, strict=True))
        comment = " ".join([f"The run passes with this {self.proof.remedy}.", *self.notes])
        return saving.save(self.mas, self.run, self.proof.trial.run, pairs, kind, comment)

    def describe(self, node: Node) -> str:
        owner = owner_of(node, Trace(self.run))
        whose = f"the call to {node.name}" if owner is node else f"a turn of {owner.name}"
        return f"node {node.number}, {whose}"

    @property
    def headline(self) -> str:
        """The verdict in a sentence."""
        if self.outcome == "found":
            return f"The cause is {self.describe(self.nodes[0])}."
        if self.outcome == "several":
            listed = "; ".join(map(self.describe, self.nodes))
            return f"{len(self.nodes)} calls must change together: {listed}."
        return _HEADLINES[self.outcome]

    @property
    def reasons(self) -> str:
        """The evidence for the verdict, or the reason that there is none."""
        if (proof := self.proof) is None:
            return self.why
        counts = [
            f"{count} forks passed"
            + " (95% interval {:.0%} to {:.0%})".format(*count.interval) * self.is_random
            for count in (proof.changed, proof.controls)
        ]
        which = "that call" if self.node else "those calls"
        return f"With {which} {proof.remedy}, {counts[0]}. With no change, {counts[1]}."

    @property
    def spent(self) -> str:
        runs = self.trials
        counted = sum(run.usage.total_tokens for run in runs)
        tokens = tokens_text(counted, sum(run.uncounted for run in runs))
        return f"{len(runs):,} of at most {self.budget:,} forks · {tokens}"

    def __repr__(self) -> str:
        sides = [
            f"{title}: {excerpt(node.error or as_line(node.output), 200)}"
            for wrong, right in zip(self.nodes, self.mended, strict=True)
            for title, node in ((f"Node {wrong.number} gave", wrong), ("This works", right))
        ]
        lines = [self.headline, *sides, self.reasons, *self.notes, f"{self.goal} {self.spent}"]
        return "\n".join(filter(None, lines))

    def _ipython_display_(self) -> None:
        registry.find("verdict view")(self)


_HEADLINES = {
    "searching": "The search is under way.",
    "flaky": "The run is flaky, and no one call is to blame.",
    "outdated": "The system has changed, and now passes.",
    "nothing": "No cause was found.",
    "passes": "This run passes, so there is nothing to blame.",
    "stopped": "The search was stopped.",
}
