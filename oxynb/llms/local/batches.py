"""A batch in which the start that all its rows share is read only once.

An agent's prompt and tools are most of each row. So the rows are laid end to end after one copy
of them, and a mask lets each see that copy and itself. The loss is the same, for far less work.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch

IGNORED = -100  # the label of a token that has no loss
# Their attention follows any mask and any positions that they are given.
_PLAIN_ATTENTION = ("llama", "qwen2", "qwen3", "smollm3")

Row = dict[str, list[int]]  # input_ids and labels


def can_share(config: Any) -> bool:
    layers = set(getattr(config, "layer_types", None) or ())
    is_plain = config.model_type in _PLAIN_ATTENTION and layers <= {"full_attention"}
    return is_plain and getattr(config, "_attn_implementation", "") == "sdpa"  # takes a bool mask


def shared_length(rows: Sequence[Row]) -> int:
    """Each row keeps the last token of its prompt, from which its reply's first is predicted."""
    most = min(row["labels"].count(IGNORED) for row in rows) - 1
    columns = zip(*(row["input_ids"][:most] for row in rows), strict=True)
    return next((place for place, tokens in enumerate(columns) if len(set(tokens)) > 1), most)


def with_shared_start(rows: Sequence[Row]) -> dict[str, torch.Tensor]:
    shared = shared_length(rows)
    tokens, labels = rows[0]["input_ids"][:shared], [IGNORED] * shared
    places, owners = list(range(shared)), [0] * shared
    for number, row in enumerate(rows, 1):
        tokens += row["input_ids"][shared:]
        labels += row["labels"][shared:]
        places += range(shared, len(row["input_ids"]))
        owners += [number] * (len(row["input_ids"]) - shared)
    owner = torch.tensor(owners)
    may_see = ((owner[:, None] == owner) | (owner == 0)).tril()
    return {
        "input_ids": torch.tensor([tokens]),
        "labels": torch.tensor([labels]),
        "position_ids": torch.tensor([places]),
        "attention_mask": may_see[None, None],
    }
