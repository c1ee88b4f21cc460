"""Running and scoring one item, here or on a worker."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Sequence
from dataclasses import dataclass

from oxynb.base import threads
from oxynb.base.errors import Failure, OxyError
from oxynb.base.secrets import redact
from oxynb.datasets.dataset import Dataset, Item
from oxynb.datasets.turns import is_turn
from oxynb.evolve.cases import input_of, output_of
from oxynb.evolve.first_reply import until_first_reply
from oxynb.evolve.ledger import Ledger
from oxynb.evolve.report import Row, item_fields
from oxynb.evolve.scoring import Case, Score, Scorer
from oxynb.records.conversations import is_conversation
from oxynb.records.node import Node
from oxynb.records.prices import cost
from oxynb.records.retrieval import held_out, input_key
from oxynb.runtime.execution import prepare_run
from oxynb.runtime.mas import MAS
from oxynb.runtime.options import RunOptions
from oxynb.runtime.run import Run
from oxynb.store.tagging import EVALUATION, tagged

UNSCORED = "The scorer failed: "


@dataclass
class Trial:
    """`hidden` are the keys of further inputs that no run may be shown as examples."""

    mas: MAS
    name: str
    data: Dataset
    scorers: Sequence[Scorer]
    hidden: frozenset[str]
    ledger: Ledger | None = None

    async def _run(self, index: int, repeat: int) -> Run:
        item, ledger = self.data[index], self.ledger
        found = await threads.in_thread(lambda: ledger.run_for(index, repeat)) if ledger else None
        if isinstance(found, Run):
            return found
        # A copy, so that a component which changes its input cannot change the dataset.
        input = copy.deepcopy(item.input) if isinstance(item.input, (dict, list)) else item.input
        if item.attachments:
            input = await threads.in_thread(lambda: input_of(item, self.data.owner))
        held_out.set(self.hidden | {input_key(item.input), input_key(input)})  # in this task alone
        tools = item.extra.get("tools")
        if isinstance(tools, list) and is_conversation(input) and self.mas[self.name].kind == "llm":
            input = {"messages": input, "tools": tools}  # an agent offers its own
        aspects = until_first_reply(self.mas) if is_turn(item.input, item.expected) else None
        # From the cache, every repeat would be the first again.
        afresh = repeat and self.mas.cache and not self.mas.cache.strict
        options = RunOptions(isolated=True, cache=False if afresh else None, aspects=aspects)
        with tagged(EVALUATION):
            made = prepare_run(self.mas, self.name, input, options, attended=False, run_id=found)
            return await made.launch().finished()

    async def _score(self, scorer: Scorer, item: Item, run: Run) -> Score:
        if run.status != "done":
            return Score(0.0)
        root, whose = run.nodes[0], f"{scorer.name}: " * (len(self.scorers) > 1)
        try:
            output = output_of(self.mas, run, root)
            score = await scorer.score(Case(output, item, root, run, self.mas))
        except Exception as error:
            return Score(0.0, UNSCORED + whose + Failure.of(error, ""))
        return score._replace(reason=score.reason and whose + score.reason)

    async def row(self, index: int, repeat: int) -> tuple[Row, Run]:
        item, run = self.data[index], await self._run(index, repeat)
        root, *calls = run.nodes
        scores = {each.name: await self._score(each, item, run) for each in self.scorers}
        reasons = [score.reason for score in scores.values() if score.reason]
        reasons.sort(key=lambda reason: not reason.startswith(UNSCORED))
        raised = [node for node in calls if node.kind == "tool" and node.status == "failed"]
        paid = [run, *(score.run for score in scores.values() if score.run)]
        costs = await _costs([node for each in paid for node in each.nodes])
        row = Row(
            index,
            repeat,
            **item_fields(item),
            output=root.output,
            error=None if run.status == "done" else str(run.error or f"It was {run.status}."),
            score=scores[self.scorers[0].name].value,
            reason=redact(" ".join(reasons)),
            run_id=run.id,
            seconds=(root.ended or root.started) - root.started,
            tokens=sum(each.usage.total_tokens for each in paid),
            cost=None if None in costs else sum(filter(None, costs)),
            calls=len(costs),
            practice=run.practice,
            scores={name: score.value for name, score in scores.items()},
            tool_error="; ".join(f"{node.name}: {node.error}" for node in raised) or None,
            uncounted=sum(each.uncounted for each in paid),
        )
        if (ledger := self.ledger) and not row.reason.startswith(UNSCORED):
            with contextlib.suppress(OxyError):  # the run's own warning tells of a broken bank
                await threads.in_thread(lambda: ledger.write(row))
        return row, run


async def _costs(nodes: list[Node]) -> list[float | None]:
    if any(node.server for node in nodes):  # the list of prices is slow to load
        return await threads.in_thread(lambda: list(map(cost, nodes)))
    return list(map(cost, nodes))
