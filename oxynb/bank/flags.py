"""The flags that `%oxy bank` and `oxynb bank` share, as arguments for argparse."""

from __future__ import annotations

import argparse
from typing import Any

Flags = tuple[tuple[tuple[str, ...], dict[str, Any]], ...]


def _flags(**options: dict[str, Any]) -> Flags:
    return tuple(((f"--{name.replace('_', '-')}",), each) for name, each in options.items())


PLACE_FLAGS = _flags(
    bank={
        "metavar": "PLACE",
        "help": "the bank's folder, file or URL (default: $OXYBANK_URL, or ./.oxybank)",
    }
)
FILTER_FLAGS = _flags(
    name={"metavar": "COMPONENT", "help": "only runs of this component"},
    status={"help": "only runs that are done, failed, cancelled, interrupted, running or paused"},
    tag={"help": "only runs with this tag"},
    min_score={"type": float, "metavar": "N", "help": "only runs that scored at least this"},
    max_score={"type": float, "metavar": "N", "help": "only runs that scored at most this"},
    since={"metavar": "DATE", "help": "only runs from this date on, such as 2027-03-01"},
    until={"metavar": "DATE", "help": "only runs up to and including this date"},
    text={"metavar": "WORDS", "help": "only runs with these words in any call, or with this id"},
    session={"metavar": "ID", "help": "only runs in this session"},
)
EXPORT_FLAGS = _flags(
    format={
        "help": "with export: sft, dpo, kto, openai-sft, openai-dpo, csv or bank "
        "(default: from the file's suffix)"
    },
    practice={"action": "store_true", "help": "with export: include the practice model's output"},
    edited={
        "action": "store_true",
        "help": "with export: include turns that follow an edited tool result",
    },
    force={
        "action": "store_true",
        "help": "with export: overwrite a file that is not an earlier export",
    },
)
PRUNE_FLAGS = _flags(
    days={"type": float, "metavar": "N", "help": "with prune: delete runs older than N days"},
    megabytes={
        "type": float,
        "metavar": "N",
        "help": "with prune: delete the oldest runs until the bank fits this size",
    },
    annotated={"action": "store_true", "help": "with prune: also delete annotated runs"},
)
IMPORT_FLAGS = _flags(
    input={
        "nargs": "+",
        "metavar": "COLUMN",
        "help": "the input column; several columns make the input a dict (default: input)",
    },
    expected={"metavar": "COLUMN", "help": "the column of expected outputs (default: expected)"},
    attachment={"metavar": "COLUMN", "help": "a column that names a file beside the table"},
    sheet={"metavar": "NAME", "help": "the sheet to read from an xlsx workbook"},
    encoding={"metavar": "NAME", "help": "the file's text encoding (default: detected)"},
)
TRACE_FLAGS = _flags(
    score={
        "metavar": "FIELD",
        "help": "the field with an imported run's score (default: reward or score)",
    }
)
NAME_FLAGS = _flags(name={"help": "the name for imported runs whose source names no agent"})


def values(args: argparse.Namespace, flags: Flags) -> dict[str, Any]:
    """Those of the flags that were given, as keywords for the bank's methods."""
    names = (spelt[0][2:].replace("-", "_") for spelt, _ in flags)
    found = {name: value for name in names if (value := getattr(args, name)) is not None}
    if len(found.get("input", ())) == 1:
        found["input"] = found["input"][0]
    return found
