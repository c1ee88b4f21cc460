"""Samples of inputs that nothing has answered yet, for a person to label.

A sample is of a call. So each input is stored as a run of one call, which has no output.
"""

from __future__ import annotations

from typing import Any

from oxynb.base.clock import timestamp
from oxynb.records.messages import canonical_json, digest
from oxynb.records.node import Node
from oxynb.records.run import RunRecord
from oxynb.records.snapshots import snapshot
from oxynb.records.values import plain

NOTE = "Nothing ran. This input was chosen to be labelled."


def unanswered_run(name: str, input: Any) -> RunRecord:
    """Its id follows from both, so that choosing an input twice stores it once."""
    kept, now = snapshot(input), timestamp()
    run_id = digest(canonical_json([NOTE, name, plain(kept)]))[:16]
    node = Node(run_id, 0, None, name, "agent", kept, now, "done", ended=now, notes=(NOTE,))
    node.given, node.closed = kept, 1
    return RunRecord(run_id, name, status="done", started=now, ended=now, nodes=[node])


def is_unanswered(node: Node) -> bool:
    return NOTE in node.notes
