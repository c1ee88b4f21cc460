"""Scoring a component's calls as they reach the bank, off the runs' own path."""

from __future__ import annotations

import asyncio
import contextvars
import weakref
from collections.abc import Callable, Collection
from concurrent.futures import Future
from typing import Any

import sqlalchemy as sa

from oxynb.bank.bank import Bank
from oxynb.base import threads
from oxynb.base.clock import timestamp
from oxynb.base.errors import Failure, InvalidValue, warn_user
from oxynb.base.secrets import redact
from oxynb.datasets.dataset import Item
from oxynb.evolve.cases import bank_of, output_of
from oxynb.evolve.scorers import as_scorer
from oxynb.evolve.scoring import Case, Score, Scorer
from oxynb.labelling.agreement import Agreement, reward_agreements
from oxynb.labelling.rules import checked_rate, is_drawn
from oxynb.labelling.status import rescore_runs, settle
from oxynb.records.node import Node
from oxynb.runtime.mas import MAS
from oxynb.runtime.run import Run
from oxynb.store import tables
from oxynb.store.sql import upsert
from oxynb.store.tagging import is_internal, others_than_internal

AT_ONCE = 4
_rewards = tables.rewards


def reward(
    mas: MAS,
    name: str,
    scorer: Scorer | Callable[..., Any],
    *,
    rate: float = 1.0,
    past: bool = False,
) -> Reward:
    """From now on, score the calls to `name` with `scorer`, which is a judge or a function.

    `rate` is the share of them to score. With `past`, the stored calls are scored too.
    """
    made = as_scorer(scorer)
    if made.needs_expected:
        raise InvalidValue(
            f"{made.name!r} needs an expected answer, which a live run lacks. "
            "Use a judge, or a function of the output."
        )
    name, rate = mas[name].name, checked_rate(rate)
    for earlier in rewards_of(mas):
        if (earlier.name, earlier.scorer.name) == (name, made.name):
            earlier.stop()
    return Reward(mas, name, made, rate, past=past)


def rewards_of(mas: MAS) -> list[Reward]:
    followers = bank_of(mas, "A reward").writer.followers
    return [each for each in followers if isinstance(each, Reward) and each.mas is mas]


def agreement_with_people(bank: Bank, scorer: str) -> Agreement | None:
    with bank.database.reading() as connection:
        return next(iter(reward_agreements(connection, _rewards.c.scorer == scorer)), None)


class Reward:
    """A scorer that is attached to a component, for as long as this process lives."""

    def __init__(self, mas: MAS, name: str, scorer: Scorer, rate: float, *, past: bool) -> None:
        self.name, self.scorer, self.rate = name, scorer, rate
        self.mas, self._bank = mas, bank_of(mas, "A reward")
        self._own = (_rewards.c.name == name, _rewards.c.scorer == scorer.name)
        self._context, self._room = contextvars.copy_context(), asyncio.Semaphore(AT_ONCE)
        self._pending: set[Future[None]] = set()
        self._seen = weakref.WeakSet[Run]()  # a run comes again if its commit fails
        self._has_warned = False
        self._bank.writer.followers = [*self._bank.writer.followers, self]
        if past:
            self._score_past()

    def stop(self) -> None:
        """Score no more calls. The scores so far stay."""
        writer = self._bank.writer
        writer.followers = [each for each in writer.followers if each is not self]

    def wait(self, timeout: float | None = None) -> Reward:
        """Block until the calls so far are scored. After `timeout` seconds, raise TimeoutError."""
        if not threads.wait_until(lambda: not self._pending, timeout):
            raise TimeoutError(
                f"After {timeout} s, {len(self._pending):,} runs are still unscored."
            )
        return self

    def scores(self) -> dict[str, float]:
        """The scores so far, by node id, oldest first."""
        with self._bank.database.reading() as connection:
            found = connection.execute(
                _rewards.select().where(*self._own).order_by(_rewards.c.created)
            )
            return {f"{row.run_id}-{row.node}": row.score for row in found}

    def agreement(self) -> Agreement | None:
        """How well the scorer agrees with people on which calls are good or bad.

        It is None until people have rated some of the calls.
        """
        return agreement_with_people(self._bank, self.scorer.name)

    def __call__(self, connection: sa.Connection, ended: Collection[Run]) -> None:
        for run in ended:
            is_ours = run.mas is self.mas and not is_internal(run)
            if is_ours and run not in self._seen and any(map(self._takes, run.nodes)):
                self._seen.add(run)
                self._submit(run)

    def _takes(self, node: Node) -> bool:
        is_due = node.name == self.name and node.status in ("done", "failed") and not node.reused
        return is_due and is_drawn(node, self.rate)

    def _score_past(self) -> None:
        nodes = tables.nodes
        scored = sa.select(_rewards.c.run_id).where(*self._own)
        query = sa.select(nodes.c.run_id).distinct().where(nodes.c.name == self.name)
        query = query.where(nodes.c.run_id.not_in(scored), others_than_internal(nodes.c.run_id))
        with self._bank.database.reading() as connection:
            ids = connection.scalars(query).all()
        for run_id in ids:
            self._submit(run_id)

    def _submit(self, run: Run | str) -> None:
        start = asyncio.run_coroutine_threadsafe
        self._pending.add(job := self._context.copy().run(start, self._score(run), threads.loop()))
        job.add_done_callback(self._pending.discard)
        job.add_done_callback(lambda _: threads.announce())

    async def _score(self, which: Run | str) -> None:
        async with self._room:
            try:
                if isinstance(which, Run):
                    run = which
                else:
                    run = await threads.in_thread(lambda: self._bank.load(which))
                scores = {
                    node: await self._score_node(run, node)
                    for node in filter(self._takes, run.nodes)
                }
                await threads.in_thread(lambda: self._write(run, scores))
            except Exception as error:
                if not self._has_warned:
                    self._has_warned = True
                    warn_user(f"The reward {self.scorer.name!r} failed. {Failure.of(error, '')}")

    async def _score_node(self, run: Run, node: Node) -> Score:
        if node.error is not None:
            return Score(0.0, node.error)
        output = output_of(self.mas, run, node)
        return await self.scorer.score(Case(output, Item(node.input), node, run, self.mas))

    def _write(self, run: Run, scores: dict[Node, Score]) -> None:
        shared: dict[str, Any] = {"run_id": run.id, "scorer": self.scorer.name, "name": self.name}
        shared["created"] = timestamp()
        rows = [
            {**shared, "node": node.number, "score": score, "reason": redact(str(reason))}
            for node, (score, reason, _) in scores.items()
        ]
        seen = sa.select(tables.sightings.c.sample).where(tables.sightings.c.run_id == run.id)
        with self._bank.database.writing() as connection:
            upsert(connection, _rewards, rows)
            rescore_runs(connection, [run.id])
            for sample in connection.scalars(seen).all():
                settle(connection, sample)  # so that a low score moves it up the queue

    def __repr__(self) -> str:
        scores, agreement = list(self.scores().values()), self.agreement()
        mean = f", with a mean of {sum(scores) / len(scores):.2f}" if scores else ""
        checked = (
            agreement.with_people if agreement else "has not been checked against people's labels"
        )
        scored = f"has scored {len(scores):,} calls to {self.name!r}{mean}"
        return f"{self.scorer.name} {scored}. It {checked}."
