"""What there is to learn from, as items: approved samples, preferences, or a dataset."""

from __future__ import annotations

import contextlib
from collections import Counter
from dataclasses import replace
from typing import Any

from oxynb.agents.agent import Agent
from oxynb.bank.bank import Bank
from oxynb.base.errors import InvalidValue
from oxynb.datasets.dataset import Dataset, Item
from oxynb.datasets.store import save_dataset
from oxynb.datasets.training.dialogue import Dialogue
from oxynb.datasets.training.formats import Unfit
from oxynb.datasets.training.selection import Selection
from oxynb.datasets.turns import expected_of
from oxynb.records.conversations import is_conversation, portable
from oxynb.records.messages import Reply, calls_by, canonical_json, digest, text_of
from oxynb.records.retrieval import input_key
from oxynb.records.snapshots import snapshot
from oxynb.records.values import plain

REJECTED = "rejected"  # the column with the worse reply of a pair
REPLY = "reply"  # the column that says whether a turn is a call or an answer
HELD_OUT, MOST_HELD_OUT = 0.2, 200  # of the different requests


def approved_items(
    bank: Bank, agent: Agent, method: str, practice: bool, edited: bool, left_out: Counter[str]
) -> Dataset:
    """Frozen as a dataset, so that an adapter can say just what it was trained on."""
    chosen = Selection(bank.database, agent.name, practice, edited, with_calls=True)

    def each_turn(dialogue: Dialogue) -> list[Item]:
        own = range(dialogue.start, len(dialogue.messages))
        turns = (n for n in own if dialogue.messages[n]["role"] == "assistant")
        return [_turn(agent, dialogue, place) for place in turns]

    def where_they_part(better: Dialogue, worse: Dialogue) -> list[Item]:
        item = _turn(agent, better, better.start)
        rejected = _turn(agent, worse, worse.start).expected
        return [replace(item, extra={**item.extra, REJECTED: rejected})]

    found = chosen.answers(each_turn) if method == "sft" else chosen.pairs(where_they_part)
    items = {_content(item): item for turns in found for item in turns}
    left_out.update(chosen.left_out)
    if not items:
        wanted = "approved sample" if method == "sft" else "correction or preference"
        raise InvalidValue(
            f"{agent.name!r} has no {wanted} to learn from. %oxy annotate makes some, or give "
            f"data= (--data). {' '.join(reasons(left_out))}".strip()
        )
    title = f"{agent.name.replace('@', '-')}-{method}"
    return save_dataset(bank.database, title, [items[k] for k in sorted(items)], "approved samples")


def _content(item: Item) -> str:
    """Equal where one turn was approved twice, as a call and as part of its run."""
    return digest(canonical_json(plain([item.input, item.expected, item.extra])))


def _turn(agent: Agent, dialogue: Dialogue, place: int) -> Item:
    try:
        said = expected_of(dialogue.messages[place])
        before = portable(dialogue.messages[:place], keep_prompt=False)
    except InvalidValue:
        raise Unfit("its conversation is not one that an agent can go on from") from None
    if agent.uses or calls_by(said):  # as a turn, it is measured without running any tool
        kind = "call" if calls_by(said) else "answer"
        return Item(before, Reply(said, calls_by(said)), {REPLY: kind})
    answer: Any = said
    if agent.output:
        with contextlib.suppress(InvalidValue):  # which is counted when it is rehearsed
            answer = plain(snapshot(agent.output.read(said)))
    is_text = len(before) == 1 and isinstance(before[0]["content"], str)
    return Item(before[0]["content"] if is_text else before, answer)


def reasons(left_out: Counter[str]) -> list[str]:
    return [f"Left out {count:,}, since {reason}." for reason, count in left_out.items()]


def request_key(item: Item) -> str:
    """Equal for all the turns that began with one request, which must not be split up."""
    if not is_conversation(item.input):
        return input_key(item.input)
    return input_key(text_of(next(each for each in item.input if each["role"] == "user")))


def held_out_part(data: Dataset) -> Dataset:
    """By a digest of each request, so that it stays much the same as the data grows."""
    keys = sorted({request_key(item) for item in data}, key=digest)
    if len(keys) < 5:
        raise InvalidValue(
            f"{data} has only {len(keys)} different requests, which is too few to learn from and "
            "to measure on. Give 5 or more."
        )
    held = set(keys[: min(round(len(keys) * HELD_OUT), MOST_HELD_OUT)])
    items = (item for item in data if request_key(item) in held)
    return Dataset(f"the held-out part of {data}", 0, items, data.owner)
