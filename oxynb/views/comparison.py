"""Two runs side by side, aligned by call."""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Iterator
from typing import Any

from oxynb.records.messages import LLMRequest, text_of
from oxynb.records.node import Node
from oxynb.runtime.run import Run
from oxynb.views.reports import time_split
from oxynb.views.rows import arguments, preview, readable

MOST_ROWS = 1_000
LONGEST_DIFF = 1_500  # words; the comparison takes quadratic time
CONTEXT = 60

_WORD = re.compile(r"\w+|\s+|.")
Piece = tuple[bool, str]  # whether it differs, and its text


def _input_text(node: Node) -> str:
    if isinstance(node.input, LLMRequest):
        return "\n".join(
            f"{message['role']}: {text_of(message)}"
            + "".join(
                f"{call['function']['name']}({call['function']['arguments']})"
                for call in message.get("tool_calls") or ()
            )
            for message in node.input.messages
        )
    return arguments(node.input)


def _output_text(node: Node) -> str:
    return node.error or (readable(node.output) if node.status == "done" else f"({node.status})")


def difference(left: str, right: str) -> tuple[list[Piece], list[Piece]] | None:
    """Each text in pieces, with long stretches that they share cut short. None if equal."""
    if left == right:
        return None
    a, b = _WORD.findall(left), _WORD.findall(right)
    shared = sum(1 for _ in itertools.takewhile(lambda p: p[0] == p[1], zip(a, b, strict=False)))
    opening = [(False, _shortened("".join(a[:shared])))] if shared else []
    sides: tuple[list[Piece], list[Piece]] = ([*opening], [*opening])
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


def compare_runs(left: Run, right: Run) -> dict[str, Any]:
    runs = left, right
    children: list[dict[int | None, list[Node]]] = [{}, {}]
    for side, run in zip(children, runs, strict=True):
        for node in list(run.nodes):
            side.setdefault(node.parent_number, []).append(node)
    rows: list[dict[str, Any]] = []
    divergences: list[int] = []  # a call's input comes before its own calls, its output after

    def visit(pair: tuple[Node | None, Node | None], depth: int) -> None:
        index, (a, b) = len(rows), pair
        inputs = a and b and difference(_input_text(a), _input_text(b))
        outputs = a and b and difference(_output_text(a), _output_text(b))
        cells = [node and _cell(node, run) for node, run in zip(pair, runs, strict=True)]
        rows.append({"depth": depth, "cells": cells, "input": inputs, "output": outputs})
        # An answer that a person supplied is the cause of the calls that are missing below it.
        supplied = outputs and any(node and node.output_edited for node in pair)
        if inputs or supplied or not (a and b):
            divergences.append(index)
        below = [
            side.get(node.number, [])[:MOST_ROWS] if node else []
            for side, node in zip(children, pair, strict=True)
        ]
        for child in _pairs(*below):
            if len(rows) < MOST_ROWS:
                visit(child, depth + 1)
        if outputs:
            divergences.append(index)

    visit((next(iter(left.nodes), None), next(iter(right.nodes), None)), 0)
    return {
        "runs": [_side(run) for run in runs],
        "rows": rows,
        "divergence": divergences[0] if divergences else None,
        "cut": len(rows) >= MOST_ROWS,
    }


def _cell(node: Node, run: Run) -> dict[str, Any]:
    return {
        "name": node.name,
        "kind": node.kind,
        "status": node.status,
        "preview": preview(node),
        "marks": node.labels,
        "seconds": time_split(node, run)["working"],
        "tokens": node.usage.total_tokens,
    }


def _side(run: Run) -> dict[str, Any]:
    return {
        "id": run.id,
        "name": run.name,
        "status": run.status,
        "practice": run.practice,
        "seconds": time_split(run.nodes[0], run)["working"] if run.nodes else 0,
        "tokens": run.usage.total_tokens,
    }
