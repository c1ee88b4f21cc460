"""Two runs side by side, aligned by call."""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from oxynb.records.conversations import calls_in
from oxynb.records.messages import LLMRequest, text_of
from oxynb.records.node import Node, Status
from oxynb.records.prices import is_uncounted
from oxynb.records.trace import Trace
from oxynb.runtime.run import Run
from oxynb.views.reports import TimeSplit
from oxynb.views.requests import Payload
from oxynb.views.rows import arguments, preview, readable

MOST_ROWS = 1_000
LONGEST_DIFF = 1_500  # words; the comparison takes quadratic time
CONTEXT = 60

_WORD = re.compile(r"\w+|\s+|.")
Piece = tuple[bool, str]  # whether it differs, and its text
TextChange = tuple[list[Piece], list[Piece]]  # the left text, and the right


def _input_text(node: Node) -> str:
    if isinstance(node.input, LLMRequest):
        messages = node.input.messages
        return "\n".join(f"{m['role']}: {text_of(m)}{''.join(calls_in(m))}" for m in messages)
    return arguments(node.input)


def _output_text(node: Node) -> str:
    return node.error or (readable(node.output) if node.status == "done" else f"({node.status})")


def difference(left: str, right: str) -> TextChange | None:
    """Each text in pieces, with long stretches that they share cut short. None if equal."""
    if left == right:
        return None
    a, b = _WORD.findall(left), _WORD.findall(right)
    shared = sum(1 for _ in itertools.takewhile(lambda p: p[0] == p[1], zip(a, b, strict=False)))
    opening = [(False, _shortened("".join(a[:shared])))] if shared else []
    sides: TextChange = ([*opening], [*opening])
    cut = max(len(a), len(b)) > shared + LONGEST_DIFF
    a, b = a[shared : shared + LONGEST_DIFF], b[shared : shared + LONGEST_DIFF]
    for action, a0, a1, b0, b1 in difflib.SequenceMatcher(None, a, b).get_opcodes():
        for side, words in zip(sides, (a[a0:a1], b[b0:b1]), strict=True):
            if text := "".join(words):
                side.append((False, _shortened(text)) if action == "equal" else (True, text))
    for side in sides if cut else ():
        side.append((False, " …"))
    return sides


def _shortened(text: str) -> str:
    return text if len(text) <= 3 * CONTEXT else f"{text[:CONTEXT]} … {text[-CONTEXT:]}"


def _pairs(left: list[Node], right: list[Node]) -> Iterator[tuple[Node | None, Node | None]]:
    names = [node.name for node in left], [node.name for node in right]
    matcher = difflib.SequenceMatcher(None, *names, autojunk=False)
    for action, a0, a1, b0, b1 in matcher.get_opcodes():
        if action == "equal":
            yield from zip(left[a0:a1], right[b0:b1], strict=True)
        else:
            yield from ((node, None) for node in left[a0:a1])
            yield from ((None, node) for node in right[b0:b1])


class ComparedCall(Payload):
    def __init__(self, node: Node, run: Run) -> None:
        self.name: str = node.name
        self.status: Status = node.status
        self.preview: str = preview(node)
        self.marks: list[str] = node.labels
        self.seconds: float | None = TimeSplit(node, run).working
        self.tokens: int = node.usage.total_tokens
        self.uncounted: int = int(is_uncounted(node))


class ComparedRun(Payload):
    def __init__(self, run: Run) -> None:
        self.id: str = run.id
        self.name: str = run.name
        self.status: Status = run.status
        self.practice: bool = run.practice
        self.seconds: float | None = TimeSplit(run.nodes[0], run).working if run.nodes else 0
        self.tokens: int = run.usage.total_tokens
        self.uncounted: int = run.uncounted


@dataclass
class ComparedRow(Payload):
    depth: int
    cells: list[ComparedCall | None]
    input: TextChange | None
    output: TextChange | None


@dataclass
class Comparison(Payload):
    """`divergence` is the row at which they first part, and `better` the run that was preferred."""

    runs: tuple[ComparedRun, ComparedRun]
    rows: list[ComparedRow]
    divergence: int | None
    cut: bool
    better: str | None = None
    can_prefer: bool = False


def compare_runs(left: Run, right: Run) -> Comparison:
    children = Trace(left).children, Trace(right).children
    rows: list[ComparedRow] = []
    divergences: list[int] = []  # a call's input comes before its own calls, its output after

    def visit(pair: tuple[Node | None, Node | None], depth: int) -> None:
        index, (a, b) = len(rows), pair
        inputs = difference(_input_text(a), _input_text(b)) if a and b else None
        outputs = difference(_output_text(a), _output_text(b)) if a and b else None
        cells = [ComparedCall(a, left) if a else None, ComparedCall(b, right) if b else None]
        rows.append(ComparedRow(depth, cells, inputs, outputs))
        # An answer that a person supplied is the cause of the calls that are missing below it.
        supplied = outputs and any(node and node.output_edited for node in pair)
        if inputs or supplied or not (a and b):
            divergences.append(index)
        below = [
            side[node.number][:MOST_ROWS] if node else []
            for side, node in zip(children, pair, strict=True)
        ]
        for child in _pairs(*below):
            if len(rows) < MOST_ROWS:
                visit(child, depth + 1)
        if outputs:
            divergences.append(index)

    visit((next(iter(left.nodes), None), next(iter(right.nodes), None)), 0)
    sides = ComparedRun(left), ComparedRun(right)
    return Comparison(sides, rows, next(iter(divergences), None), len(rows) >= MOST_ROWS)
