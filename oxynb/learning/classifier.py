"""A component that labels its input with no language model, and hands over when it is unsure."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from oxynb.base import threads
from oxynb.base.errors import InvalidValue
from oxynb.base.extras import require
from oxynb.labelling.samples import Samples
from oxynb.learning.guesser import Guesser
from oxynb.learning.labels import as_examples, declared_labels, label_text
from oxynb.learning.levels import Level
from oxynb.learning.model import Guess
from oxynb.learning.pool import input_of, listed
from oxynb.records.answers import wrapped
from oxynb.records.for_model import content_for_model, text_for_model
from oxynb.records.guesses import guess_as_text
from oxynb.records.messages import LLMRequest, Messages, freeze
from oxynb.records.values import excerpt, json_in, to_json
from oxynb.retrieval.examples import APPROVED, Examples, source_names
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options, Oxy


class Classifier(Oxy):
    """A component that labels its input. It learns from `examples` and from an unlabelled `pool`.

    `examples` is a dataset, (input, label) pairs, "approved" for its own approved samples, or a
    list of datasets and "approved". `labels` adds labels that may have no example yet, as a list or
    as a dict of descriptions. When its confidence is below `threshold`, the component `fallback`
    answers instead: an agent, a model or a person.
    """

    kind = "agent"

    def __init__(
        self,
        name: str,
        *,
        examples: Any = APPROVED,
        pool: Any = None,
        labels: Iterable[str] | None = None,
        fallback: str | None = None,
        threshold: float = 0.8,
        **options: Unpack[Options],
    ) -> None:
        require("learn", "A Classifier")
        options.setdefault("description", "Gives the label of its input.")
        super().__init__(name, **options)
        if fallback is not None and (not isinstance(fallback, str) or fallback == name):
            raise InvalidValue(f"The fallback of {name!r} must be another component's name.")
        if not (isinstance(threshold, (int, float)) and 0 <= threshold <= 1):
            raise InvalidValue(f"The threshold of {name!r} goes from 0 to 1, not {threshold!r}.")
        self.fallback, self.threshold = fallback, threshold
        is_stored = isinstance(pool, (str, Samples)) or hasattr(pool, "already_there")
        self._pool = pool if is_stored else listed(() if pool is None else pool)
        self._labels = declared_labels(labels)
        self.examples = examples
        if self.fallback is None and not (self._labels or any(self.examples.sources)):
            raise InvalidValue(f"{name!r} has no examples. Give it some, or labels=[...].")

    @property
    def examples(self) -> Examples:
        """The labelled examples that it learns from."""
        return self._examples

    @examples.setter
    def examples(self, source: Any) -> None:
        self._examples = as_examples(source)
        self._guesser = Guesser(self.name, self._examples, self._pool, self._labels)
        self.members = (self._guesser,)

    @property
    def pool(self) -> Any:
        """The unlabelled inputs that it learns from."""
        return self._pool

    @property
    def permitted(self) -> Mapping[str, None]:
        return dict.fromkeys(filter(None, (self._guesser.name, self.fallback)))

    def guess(self, input: Any, *, bank: Any = None) -> Guess:
        """Predict a `label` and a `confidence` for `input`, without a run or the fallback.

        `bank` is where to look for "approved" samples, and for datasets that are given by name.
        """
        return self._guesser.guess(input, bank)

    def guess_all(self, inputs: Iterable[Any], *, bank: Any = None) -> list[Guess]:
        """A `guess` for each of `inputs`, which may be a dataset. Much faster than a loop."""
        return self._guesser.guesses([*map(input_of, listed(inputs))], bank, frozenset())

    async def execute(self, ctx: Context, input: Any) -> Any:
        guess = await ctx.call(self._guesser.name, input)
        label, confidence = guess["label"], guess["confidence"]
        if label is None:
            said = guess.get("why", "It has no guess.")
            if self.fallback is None:
                raise InvalidValue(said)
        else:
            said = f"{guess_as_text(guess)}."
            if confidence >= self.threshold or self.fallback is None:
                ctx.note(said)
                return label
            said += f" That is below {self.threshold:.0%}."
        ctx.note(f"{said} Handed over to {self.fallback!r}.")
        return await self._hand_over(ctx, self.fallback, input)

    async def _hand_over(self, ctx: Context, fallback: str, input: Any) -> Any:
        level, bank = Level.read(input), ctx.bank
        if level:
            input, labels = level.item, {choice: choice for choice in level.choices}
        else:
            labels = await threads.in_thread(lambda: self._guesser.known_labels(bank))
        choices = f"Answer with one of {to_json([*labels])}."
        if is_model := ctx.components[fallback].kind == "llm":
            input = _request(input, choices, [*labels])
        elif level:  # it cannot know how far down the item has come
            input = f"{text_for_model(input)}\n\n{choices}"
        answer = await ctx.call(fallback, input)
        said = _unwrapped(str(answer)) if is_model else label_text(answer)
        for text in (said, *(each for each in labels if each.casefold() == said.casefold())):
            if text in labels:
                return labels[text]
        ctx.note(f"{fallback!r} gave {excerpt(said, 80)!r}, which is none of the labels so far.")
        return said if is_model else answer

    def changed_settings(self) -> dict[str, Any]:
        changed = super().changed_settings()
        if self._recipe and self._examples is not self._recipe.attributes["_examples"]:
            changed["examples"] = self._examples
        return changed

    def details(self) -> dict[str, str]:
        is_list = isinstance(self._pool, list)
        return {
            "pattern": "Classifier" + f" · falls back on {self.fallback}" * bool(self.fallback),
            "examples": source_names(self._examples),
            "pool": f"{len(self._pool):,} items" * bool(self._pool) if is_list else str(self._pool),
            "labels": ", ".join(self._labels),
            "threshold": f"{self.threshold:.0%}" * bool(self.fallback),
        }

    def identity(self) -> Any:
        """What its answers rest on, so that an evaluation starts anew when that changes."""
        return [self._labels, [getattr(each, "digest", None) for each in self._examples.sources]]


def _request(input: Any, choices: str, labels: list[str]) -> LLMRequest:
    """With fewer than two labels known, a model is free to name any."""
    is_closed = len(labels) > 1
    prompt = f"Give the label of the user's message. {choices * is_closed}".strip()
    turns = [("system", prompt), ("user", content_for_model(input))]
    schema = freeze(wrapped({"enum": labels, "type": "string"})) if is_closed else None
    return LLMRequest(Messages({"role": role, "content": said} for role, said in turns), (), schema)


def _unwrapped(reply: str) -> str:
    """A model that is held to a schema writes {"value": ...}. A person writes the label."""
    with contextlib.suppress(ValueError, KeyError, TypeError):
        return label_text(json_in(reply)["value"])
    return reply.strip()
