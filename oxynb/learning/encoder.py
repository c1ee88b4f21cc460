"""Inputs as vectors: by meaning if there is an embedder, and else by their words."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oxynb.base.bm25 import query_terms
from oxynb.base.words import split_camel_case
from oxynb.records.conversations import is_chat
from oxynb.records.for_model import uncut_text
from oxynb.records.messages import LLMRequest, text_of
from oxynb.retrieval.vectors import Vectors, unit_rows

Matrix = NDArray[Any]

WORD_COLUMNS = 1_024


def text_of_input(input: Any) -> str:
    """Of a conversation, what the user said: the newest first, since an embedder reads a start."""
    if isinstance(input, LLMRequest):
        input = input.messages
    if is_chat(input):
        return "\n".join(text_of(each) for each in reversed(input) if each["role"] == "user")
    return str(input) if isinstance(input, str) else uncut_text(input)


def words_of_label(label: str) -> str:
    """`credit_cards` and `creditCards` as a person would say them."""
    return split_camel_case(label).replace("_", " ")


class Encoder:
    """It uses the `bank`'s embedder and its store of vectors. With no bank, the default one."""

    def __init__(self, bank: Any) -> None:
        self._vectors: Vectors = _bankless() if bank is None else bank.vectors
        self.embedder = self._vectors.embedder()

    def encode(self, texts: Sequence[str], *, keep: bool = True) -> Matrix:
        """A row of length 1 for each text. With `keep`, the bank stores it for the next time."""
        if not texts:
            return np.zeros((0, 0), "float32")
        if self.embedder is None:
            return _by_words(texts)
        if keep:
            return np.asarray(self._vectors.of(self.embedder, texts))
        return np.asarray(unit_rows(self.embedder.embed(texts)))


@functools.cache
def _bankless() -> Vectors:
    return Vectors(None, None)


def _by_words(texts: Sequence[str]) -> Matrix:
    from sklearn.feature_extraction.text import HashingVectorizer

    hashing = HashingVectorizer(analyzer=_words_and_pieces, n_features=WORD_COLUMNS)
    return np.asarray(hashing.transform(texts).astype("float32").toarray())


def _words_and_pieces(text: str) -> list[str]:
    """Pieces of four letters let "cardholder" meet "card"."""
    words = query_terms(text, most=None)
    return words + [word[at : at + 4] for word in words for at in range(len(word) - 3)]
