"""Runs and nodes as rows, and back."""

from __future__ import annotations

import operator
import os
import socket
import time
import zlib
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import psutil

from oxynb.base.errors import Failure
from oxynb.base.words import distinct_terms, texts_in
from oxynb.records.messages import NO_USAGE, LLMRequest, Usage, text_of
from oxynb.records.node import ACTIVE, Change, Delay, Node, Status
from oxynb.records.run import RunRecord
from oxynb.store import parts
from oxynb.store.codec import Encoder, dumps

N = TypeVar("N", bound=Node)

HEARTBEAT_SECONDS = 15.0
PLACE_BITS = 12
NODE_CHARACTERS = 40  # in a row, besides its values
NODE_VALUES = slice(-3, None)  # the columns of its row that are encoded
LATEST_START = 3.8e9  # the year 2090. Soon after it, a place no longer fits in 64 bits.
_EPOCH = 1.6e9
_HOST = socket.gethostname()
# The keys of a row's `details`.
_DETAILS = (
    "model",
    "server",
    "practice",
    "input_edited",
    "output_edited",
    "reused",
    "cached",
    "simulated",
    "extends",
    "mutates",
    "outlived",
    "finished_late",
    "_shares",
    "_strand",
    "_branch",
    "_unreplayed",
)
# The attribute of a node that each of those keys stands for.
_ATTRIBUTES = {key: key.lstrip("_") for key in _DETAILS} | {"_shares": "shares_scope"}
_flags_of = operator.attrgetter(*_ATTRIBUTES.values())
_FAILURE = ("type", "message", "traceback", "where", "component", "fatal")


def place_of(started: float, run_id: str = "") -> int:
    """A number that sorts runs by their start, and that no two share."""
    microseconds: int = round((started - _EPOCH) * 1e6)
    return microseconds << PLACE_BITS | zlib.crc32(run_id.encode()) >> (32 - PLACE_BITS)


def rests_on_edit(node: Node) -> bool:
    return node.simulated or (node.output_edited and node.kind not in ("llm", "agent"))


def listing(run: RunRecord, summary: Mapping[str, Any], encoder: Encoder) -> dict[str, Any]:
    """The columns that runs are filtered and added up by."""
    return {
        "tokens": summary["tokens"],
        "size": encoder.written + NODE_CHARACTERS * summary["calls"],
        "practice": summary["practice"],
        "edited": any(map(rests_on_edit, run.nodes)),
    }


def search_words(run: RunRecord) -> str:
    """What a search finds a run by. Of a model's input, all but the last message is old news."""
    values: list[Any] = []
    for node in list(run.nodes):
        asked = node.input
        if isinstance(asked, LLMRequest):
            last = asked.messages[-1:]
            # A tool's result is in that tool's own node.
            asked = [text_of(each) for each in last if each["role"] != "tool" or not node.number]
        values += node.name, asked, node.output, node.error, node.streamed
    return distinct_terms(texts_in(values, []))


def run_row(
    run: RunRecord, status: Status, place: int, scopes: str | None, encoder: Encoder
) -> tuple[Any, ...]:
    """In the order of the table's columns."""
    summary = run.summary()
    return (
        run.id,
        run.name,
        status,
        run.session,
        run.started,
        None if status in ACTIVE else run.ended,
        dumps(summary),
        scopes,
        run.family,
        run.forked_from,
        run.forked_at,
        _HOST,
        os.getpid(),
        time.time(),
        place,
        *listing(run, summary, encoder).values(),
    )


def status_of(row: Mapping[Any, Any]) -> Status:
    """A run's status, which is "interrupted" if it is unfinished and its process is gone."""
    status: Status = row["status"]
    if status not in ACTIVE:
        return status
    if row["host"] != _HOST:
        alive = time.time() - row["heartbeat"] < 4 * HEARTBEAT_SECONDS
    else:
        try:
            process = psutil.Process(row["pid"])
            # A process that began after the run has only been given the same number.
            alive = process.status() != "zombie" and process.create_time() < row["started"] + 2
        except psutil.Error as error:
            alive = isinstance(error, psutil.AccessDenied)
    return status if alive else "interrupted"


def node_row(node: Node, encoder: Encoder) -> tuple[Any, ...]:
    """In the order of the table's columns."""
    status = node.status  # first: once it is final, so is the rest
    final = status not in ACTIVE
    flags = _flags_of(node)
    details: dict[str, Any] = {}
    if any(flags):
        details = {name: value for name, value in zip(_DETAILS, flags, strict=True) if value}
    input = encoder.text(node.input)
    if node.given is not node.input and encoder.text(node.given) != input:
        details["given"] = node.given
    if final and (error := node.error) is not None:
        details["error"] = [getattr(error, name) for name in _FAILURE]
    if final and node.streamed:
        details["streamed"] = node.streamed
    if node.usage is not NO_USAGE and any(node.usage.breakdown):
        details["tokens"] = list(node.usage.breakdown)
    if node.notes:
        details["notes"] = list(node.notes)
    if node.prompts:
        details["prompts"] = list(node.prompts)
    if node.delays:
        details["delays"] = [list(delay) for delay in node.delays]
    if node.marks:
        details["marks"] = dict(node.marks)
    if node.changes:
        details["changes"] = [
            list(change._replace(value=parts.encode(change.value, encoder).json))
            for change in list(node.changes)
        ]
    return (
        node.run_id,
        node.number,
        node.parent_number,
        node.name,
        node.kind,
        status,
        node.started,
        node.ended if final else None,
        node.opened,
        node.closed if final else None,
        node.usage.input_tokens,
        node.usage.output_tokens,
        input,
        encoder.text(node.output) if final else "null",
        encoder.text(details) if details else None,
    )


def read_node(
    row: Mapping[Any, Any], decode: Callable[[str | None], Any], run_status: Status, kind: type[N]
) -> N:
    details = decode(row["details"]) or {}
    input = decode(row["input"])
    abandoned = row["status"] in ACTIVE and run_status not in ACTIVE
    return kind(
        row["run_id"],
        row["number"],
        row["parent"],
        row["name"],
        row["kind"],
        input,
        row["started"],
        status="interrupted" if abandoned else row["status"],
        output=decode(row["output"]),
        error=Failure(*details["error"]) if "error" in details else None,
        ended=row["ended"],
        usage=Usage(row["input_tokens"], row["output_tokens"], *details.get("tokens", ())),
        streamed=details.get("streamed", ""),
        notes=tuple(details.get("notes", ())),
        prompts=tuple(details.get("prompts", ())),
        delays=tuple(Delay(*delay) for delay in details.get("delays", ())),
        changes=[Change(*change) for change in details.get("changes", ())],
        given=details.get("given", input),
        opened=row["opened"],
        closed=row["closed"],
        marks=details.get("marks", {}),
        **{name: details[key] for key, name in _ATTRIBUTES.items() if key in details},
    )
