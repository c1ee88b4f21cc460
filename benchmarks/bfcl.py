"""Rows of the Berkeley Function Calling Leaderboard, and whether a turn's calls are right."""

import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

CATEGORIES = ("simple_python", "multiple", "parallel", "irrelevance")
SCORED_ROWS = 50  # of each category. Those that the shuffle puts after them are for tuning

Call = tuple[str, Any]
_TYPES = {"dict": "object", "float": "number", "tuple": "array"}


class Row(NamedTuple):
    id: str
    question: str
    functions: list[dict[str, Any]]
    right: list[dict[str, dict[str, list[Any]]]]


def rows(folder: Path, category: str, *, tuning: bool = False) -> list[Row]:
    lines = (folder / f"{category}.jsonl").read_text(encoding="utf-8").splitlines()
    random.Random(0).shuffle(lines)
    chosen = map(json.loads, lines[SCORED_ROWS:] if tuning else lines[:SCORED_ROWS])
    return [
        Row(
            row["id"],
            row["question"][0][-1]["content"],
            [{**f, "parameters": _json_schema(f["parameters"])} for f in row["function"]],
            row["ground_truth"],
        )
        for row in chosen
    ]


def _json_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """The leaderboard writes types as Python does."""
    schema = {**schema, "type": _TYPES.get(schema["type"], schema["type"])}
    if schema["type"] == "any":
        del schema["type"]
    if "items" in schema:
        schema["items"] = _json_schema(schema["items"])
    if "properties" in schema:
        schema["properties"] = {k: _json_schema(v) for k, v in schema["properties"].items()}
    return schema


def is_right(calls: list[Call], row: Row) -> bool:
    """Each right call is made once, in any order, and no other is made."""
    wanted = [call for each in row.right for call in each.items()]
    return len(calls) == len(wanted) and any(_pairings(calls, wanted))


def _pairings(calls: list[Call], wanted: list[Call]) -> Iterator[bool]:
    if not wanted:
        yield True
    for index, (name, arguments) in enumerate(calls):
        if name == wanted[0][0] and _matches(arguments, wanted[0][1]):
            yield from _pairings(calls[:index] + calls[index + 1 :], wanted[1:])


def _matches(given: Any, accepted: Any) -> bool:
    if isinstance(accepted, dict):  # each key has a list of accepted values
        return (
            isinstance(given, dict)
            and given.keys() <= accepted.keys()
            and all(
                any(_matches(given[key], each) for each in values) if key in given else "" in values
                for key, values in accepted.items()
            )
        )
    if isinstance(accepted, list):
        same_length = isinstance(given, list) and len(given) == len(accepted)
        return same_length and all(map(_matches, given, accepted))
    if isinstance(accepted, str):
        return isinstance(given, str) and _plain(given) == _plain(accepted)
    return given == accepted and isinstance(given, bool) == isinstance(accepted, bool)


def _plain(text: str) -> str:
    """The leaderboard ignores case, spaces and some punctuation."""
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')
