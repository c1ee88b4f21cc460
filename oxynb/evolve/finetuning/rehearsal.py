"""Finding out what an agent would ask its model, by running it against one that only listens.

So its prompt, tools, passages and examples are in the training data just as they will be served.
"""

from __future__ import annotations

import copy
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from oxynb.agents.agent import Agent
from oxynb.base.errors import InvalidValue, ModelError
from oxynb.datasets.dataset import Item
from oxynb.datasets.training.formats import Unfit
from oxynb.datasets.turns import is_turn
from oxynb.evolve.cases import bank_of, input_of
from oxynb.evolve.finetuning.material import REJECTED
from oxynb.evolve.first_reply import until_first_reply
from oxynb.llms.base import LLM
from oxynb.records.answers import answer_text
from oxynb.records.messages import LLMRequest, Reply, ToolCall, calls_by, images_of
from oxynb.records.retrieval import held_out, input_key
from oxynb.records.values import excerpt
from oxynb.runtime.context import Context
from oxynb.runtime.mas import MAS
from oxynb.runtime.namespace import at_stage
from oxynb.runtime.revisions import Target


class Exchange(NamedTuple):
    request: LLMRequest
    chosen: Reply
    rejected: Reply | None


class _Listener(LLM):
    heard: LLMRequest | None = None

    async def complete(self, ctx: Context, request: LLMRequest) -> Any:
        if ctx.record.parent_number != 0:
            raise ModelError("it is long enough to be summarised")
        self.heard = request
        return ""


class Rehearsal:
    def __init__(self, mas: MAS, name: str, hidden: Collection[str]) -> None:
        """`hidden` are the keys of inputs that may not be shown as examples."""
        agent = mas.defined()[name]
        assert isinstance(agent, Agent)
        self._agent, self._hidden = agent, frozenset(hidden)
        own = {Target(name, "model"): agent.llm, Target(name, "classifier"): ""}
        self._mas = mas.on_trial(own)
        # Guards may rewrite a request, so they stay. A budget has nothing to count.
        guards = at_stage(mas[agent.llm].aspects, after_cache=False)
        self._listener = _Listener(agent.llm, aspects=guards)

    def exchanges(
        self, items: Iterable[Item], method: str, left_out: Counter[str]
    ) -> Iterator[Exchange]:
        with self._mas.standing_in(self._listener):
            for item in items:
                try:
                    yield self._exchange(item, method)
                except Unfit as reason:
                    left_out[str(reason)] += 1

    def _exchange(self, item: Item, method: str) -> Exchange:
        worse = item.extra.get(REJECTED) if method == "dpo" else None
        if item.expected is None or (item.expected == "" and not calls_by(item.expected)):
            raise Unfit("it has no answer")
        if method == "dpo" and (worse is None or (worse == "" and not calls_by(worse))):
            raise Unfit(f"it has nothing in the column {REJECTED!r}")
        if self._agent.uses and not is_turn(item.input, item.expected):
            raise Unfit(
                "it has an answer but not the calls that led to it, and would teach the model to "
                "skip its tools (use approved runs, or bank.add_turns)"
            )
        request = self._request(item)
        chosen = _reply(item.expected, request)
        self._check(chosen, request)
        return Exchange(request, chosen, None if worse is None else _reply(worse, request))

    def _request(self, item: Item) -> LLMRequest:
        input = copy.deepcopy(input_of(item, bank_of(self._mas, "Fine-tuning")))
        self._listener.heard = None
        token = held_out.set(self._hidden | {input_key(item.input), input_key(input)})
        try:
            run = self._mas.run(
                self._agent.name,
                input,
                isolated=True,
                store=False,
                cache=False,
                aspects=at_stage(until_first_reply(self._mas), after_cache=False),
                subscribers=(),
            )
        finally:
            held_out.reset(token)
        request: LLMRequest | None = self._listener.heard
        if request is None:
            cause = excerpt(str(run.error or "a guard answered"), 160)
            raise Unfit(f"the agent did not come to ask its model ({cause})")
        if any(map(images_of, request.messages)):
            raise Unfit("it holds a picture")
        return request

    def _check(self, reply: Reply, request: LLMRequest) -> None:
        offered = {tool["function"]["name"] for tool in request.tools}
        for call in reply.tool_calls:
            if call.name not in offered:
                raise Unfit(f"it calls {call.name!r}, which the agent is not offered")
            if isinstance(call.arguments, str):
                raise Unfit("a call's arguments are not JSON")
        if self._agent.output and not reply.tool_calls:
            try:
                self._agent.output.read(reply)
            except InvalidValue:
                raise Unfit("its answer does not fit the agent's output type") from None


def _reply(value: Any, request: LLMRequest) -> Reply:
    if isinstance(value, ToolCall):
        return Reply("", [value])
    if calls_by(value):
        return Reply(value, calls_by(value))
    return Reply(answer_text(value, request.output_schema))
