"""A verdict as training data, which waits for a person's review."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal

from oxynb.bank.bank import Bank
from oxynb.base.errors import InvalidValue
from oxynb.evolve.blame.calls import owner_of
from oxynb.evolve.cases import bank_of
from oxynb.labelling.annotating import annotate
from oxynb.labelling.corrections import checked_correction
from oxynb.labelling.records import Sample
from oxynb.labelling.templates import DEFAULT_TEMPLATE
from oxynb.records.messages import Reply, calls_by
from oxynb.records.node import Node
from oxynb.records.trace import Trace, uncited
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run

Kind = Literal["correction", "preference"]
AUTHOR = "blame"


def save(
    mas: MAS,
    run: Run,
    fork: Run,
    pairs: Sequence[tuple[Node, Node]],
    kind: Kind,
    comment: str,
) -> list[Sample]:
    """`pairs` are each blamed call of `run`, with the call in its place in `fork`."""
    if kind not in ("correction", "preference"):
        raise InvalidValue(f'A verdict is saved as a "correction" or a "preference", not {kind!r}.')
    bank = bank_of(mas, "Saving a verdict")
    bank.writer.save(run)  # it may have been made with --no-bank
    if kind == "preference":
        bank.writer.save(fork)
        pair = bank.samples.add(run, against=fork)
        return [_propose(bank, pair, {"fields": {"better": "B", "comment": comment}})]
    saved = []
    for wrong, right in pairs:
        node, correction = _correction(trace := Trace(run), wrong, Trace(fork), right)
        checked_correction(correction, trace, node)  # so that a refusal leaves no sample behind
        template = "tool-calls" if calls_by(correction) else DEFAULT_TEMPLATE
        sample = bank.samples.add(run, node, template=template)
        said = {"score": 0.0, "correction": correction, "comment": comment}
        saved.append(_propose(bank, sample, said))
    return saved


def _correction(trace: Trace, wrong: Node, fork: Trace, right: Node) -> tuple[Node, Any]:
    """Examples and training go by an agent's name, so it is the agent's if it can stand for it."""
    if wrong.kind != "llm":
        return wrong, right.output
    reply, owner = Reply(str(right.output), calls_by(right.output)), owner_of(wrong, trace)
    turns, there = trace.turns(owner), owner_of(right, fork)
    if reply.tool_calls:
        return owner if turns[:1] == [wrong] else wrong, reply
    is_answer = turns[-1:] == [wrong] and fork.turns(there)[-1:] == [right]
    if owner.kind == "agent" and is_answer and there.status == "done":
        is_plain = isinstance(there.output, str) or wrong.input.output_schema is not None
        return owner, uncited(there.output) if is_plain else str(reply)
    return wrong, str(reply)


def _propose(bank: Bank, sample: Sample, said: dict[str, Any]) -> Sample:
    """Once, however often it is asked for. What a person has said of it stands."""
    if sample.status == "pending" or (sample.model_labelled and sample.status == "annotated"):
        if sample.author == AUTHOR:
            bank.samples.undo(sample, author=AUTHOR)
        node = None if sample.node_id.endswith("-0") else sample.node_id
        annotate(
            bank.database, sample.run_id, node, said, AUTHOR, None, sample=sample.id, by_model=True
        )
    return bank.samples.get(sample)
