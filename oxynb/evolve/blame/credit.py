"""Tells the optimiser which of its texts is at fault, so that it rewrites that one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence

from oxynb.evolve.blame.verdict import Verdict
from oxynb.records.conversations import as_line
from oxynb.records.messages import LLMRequest, calls_by, text_of
from oxynb.records.node import Node
from oxynb.records.retrieval import input_key
from oxynb.records.values import excerpt
from oxynb.runtime.revisions import Target

MOST_ACCOUNTS = 4
LONGEST_PART = 600
REWRITES_A_VERDICT = 3  # after which another failure is blamed, in case this one misled


class Credit:
    """The verdicts on one candidate's failures. Those on `hidden` inputs are left out."""

    def __init__(self, targets: Mapping[str, Target], hidden: Container[str]) -> None:
        self._targets, self._hidden = targets, hidden
        self.verdicts: list[Verdict] = []
        self._rewrites = Counter[str]()

    def add(self, verdicts: Iterable[Verdict]) -> None:
        self.verdicts += (v for v in verdicts if input_key(v.run.input) not in self._hidden)

    @property
    def wants_more(self) -> bool:
        return self._rewrites.total() >= REWRITES_A_VERDICT * len(self.verdicts)

    def choose(self) -> str | None:
        """The text with the most failures for each rewrite that it has had, if any has one."""
        failures = Counter(key for verdict in self.verdicts for key in self._at_fault(verdict))
        chosen = max(failures, key=lambda k: failures[k] / (1 + self._rewrites[k]), default=None)
        self._rewrites[chosen or ""] += 1
        return chosen

    def _at_fault(self, verdict: Verdict) -> list[str]:
        """Its agent's prompt, and the descriptions of what that agent called, or should have."""
        called = {c.name for n in (*verdict.nodes, *verdict.mended) for c in calls_by(n.output)}
        return [
            key
            for key, (name, part) in self._targets.items()
            if name in (verdict.components if part == "prompt" else called)
        ]

    def accounts(self, key: str) -> list[str]:
        """What the rewriting model reads of the failures that this text caused."""
        return [
            f"An experiment proved that this reply of {', '.join(verdict.components)} made a run "
            f"go wrong.\nIt was asked: {_asked(wrong)}\nIt replied: {_said(wrong)}\n"
            f"With this reply instead, the run went right: {_said(right)}"
            for verdict in self.verdicts
            if key in self._at_fault(verdict)
            for wrong, right in zip(verdict.nodes, verdict.mended, strict=True)
        ][-MOST_ACCOUNTS:]


def summary(verdicts: Sequence[Verdict], targets: Iterable[Target]) -> str:
    if not verdicts:
        return "No failure was blamed, since none was met or the budget had no room for forks."
    blamed = Counter(name for verdict in verdicts for name in verdict.components)
    found = ", ".join(f"{name} caused {count:,}" for name, count in blamed.most_common())
    said = f"Of those, {found}." if found else "No cause was proved, so every text had its turn."
    if others := ", ".join(sorted(blamed.keys() - {target.name for target in targets})):
        said += f" It was not asked to rewrite {others}."
    return f"Failures that were blamed: {len(verdicts):,}. {said}"


def _asked(node: Node) -> str:
    is_turn = isinstance(node.input, LLMRequest)
    return excerpt(
        text_of(node.input.messages[-1]) if is_turn else as_line(node.input), LONGEST_PART
    )


def _said(node: Node) -> str:
    return excerpt(node.error or as_line(node.output), LONGEST_PART)
