"""Copying the label of the nearest example, which any learner should beat."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.learning.encoder import Encoder, text_of_input
from oxynb.learning.labels import as_examples, read_labels
from oxynb.learning.pool import bank_behind
from oxynb.records.retrieval import input_key


def nearest_labels(
    examples: Any, inputs: Iterable[Any], *, bank: Any = None, name: str = ""
) -> list[Any]:
    """For each of `inputs`, the label of the nearest of `examples` that is not that very input.

    `examples` is as for a Classifier, and `name` is the component whose samples are "approved".
    """
    source, inputs = as_examples(examples), list(inputs)
    bank = bank or bank_behind(*source.sources)
    if len(known := read_labels(source, name, bank)) < 2:
        raise InvalidValue("Copying the nearest label needs at least two labelled examples.")
    encoder, row_of = Encoder(bank), {each.key: row for row, each in enumerate(known)}
    matrix, found = encoder.encode([each.text for each in known]), []
    for input, vector in zip(inputs, encoder.encode([*map(text_of_input, inputs)]), strict=True):
        cosines = matrix @ vector
        if (own := row_of.get(input_key(input))) is not None:
            cosines[own] = -2
        found.append(known[cosines.argmax()].value)
    return found
