"""The flags that `%oxy bank` and `oxynb bank` share, as arguments for argparse."""

from __future__ import annotations

import argparse
from typing import Any

Flags = tuple[tuple[tuple[str, ...], dict[str, Any]], ...]


def _flags(**options: dict[str, Any]) -> Flags:
    return tuple(((f"--{name.replace('_', '-')}",), each) for name, each in options.items())


FILTER_FLAGS = _flags(
    name={"metavar": "COMPONENT"},
    status={"help": "done, failed, cancelled, interrupted, running or paused"},
    tag={},
    min_score={"type": float, "metavar": "N"},
    max_score={"type": float, "metavar": "N"},
    since={"metavar": "DATE", "help": "such as 2027-03-01"},
    until={"metavar": "DATE"},
    text={"metavar": "WORDS", "help": "in any call of the run; or its id"},
    session={"metavar": "ID"},
)
EXPORT_FLAGS = _flags(
    format={"help": "export: sft, dpo, kto, openai-sft, openai-dpo, csv or bank"},
    practice={"action": "store_true", "help": "export: let in the practice model's output"},
    edited={"action": "store_true", "help": "export: let in turns after an edited tool result"},
    force={"action": "store_true", "help": "export: replace a file that is no earlier export"},
)
PRUNE_FLAGS = _flags(
    days={"type": float, "metavar": "N", "help": "prune: the runs older than this"},
    megabytes={"type": float, "metavar": "N", "help": "prune: the oldest, down to this size"},
    annotated={"action": "store_true", "help": "prune: annotated runs too"},
)
IMPORT_FLAGS = _flags(
    input={"nargs": "+", "metavar": "COLUMN", "help": "several make the input a dict"},
    expected={"metavar": "COLUMN"},
    attachment={"metavar": "COLUMN", "help": "it names a file beside the table"},
    sheet={"metavar": "NAME"},
    encoding={"metavar": "NAME", "help": "if it is not recognised"},
)
TRACE_FLAGS = _flags(score={"metavar": "FIELD", "help": "import: the field with a run's score"})
NAME_FLAGS = _flags(name={"help": "for the runs whose source names no agent"})


def values(args: argparse.Namespace, flags: Flags) -> dict[str, Any]:
    """Those of the flags that were given, as keywords for the bank's methods."""
    names = (spelt[0][2:].replace("-", "_") for spelt, _ in flags)
    found = {name: value for name in names if (value := getattr(args, name)) is not None}
    if len(found.get("input", ())) == 1:
        found["input"] = found["input"][0]
    return found
