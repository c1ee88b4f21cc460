"""The tool-calling agent."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from oxynb.agents.core import AgentCore, Found, topic_of
from oxynb.agents.history import History
from oxynb.agents.prompt import fill
from oxynb.agents.retrieval import Consulted
from oxynb.agents.summary import Summariser, Summary
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, LimitError
from oxynb.llms.base import LLM
from oxynb.records.answers import answer_text
from oxynb.records.conversations import is_conversation, read_conversation
from oxynb.records.for_model import content_for_model
from oxynb.records.messages import NO_SETTINGS, FrozenDict, LLMRequest, Messages, Reply, freeze
from oxynb.records.retrieval import ExampleSource
from oxynb.records.values import excerpt
from oxynb.runtime.components import DEFAULT_MODEL
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options

Tools = tuple[Mapping[str, Any], ...]


class Agent(AgentCore):
    """Asks its model what to do, makes the calls that it asks for, and repeats until it answers.

    `output` is a pydantic model or a Literal that the answer must fit. `max_history` limits the
    history, in estimated tokens. Older turns are dropped, or with `summarise`, replaced by a
    summary. With `top_tools`, the model is offered only that many tools for a request. The best
    `passages` from each collection in `knowledge` are added to the prompt, to be cited.
    """

    front = ""  # the name of a Classifier that answers for it when it is sure, once one is promoted

    def __init__(
        self,
        name: str,
        *,
        llm: str = DEFAULT_MODEL,
        uses: Iterable[str] = (),
        prompt: str = "",
        output: Any = None,
        max_turns: int = 20,
        max_history: int = 100_000,
        top_tools: int | None = None,
        examples: ExampleSource | None = None,
        knowledge: Consulted | Iterable[Consulted] = (),
        passages: int = 4,
        summarise: bool = False,
        **options: Unpack[Options],
    ) -> None:
        self._summariser = Summariser(name, llm) if summarise and isinstance(llm, str) else None
        super().__init__(
            name,
            llm=llm,
            uses=uses,
            prompt=prompt,
            output=output,
            top_tools=top_tools,
            examples=examples,
            knowledge=knowledge,
            passages=passages,
            helpers=[self._summariser] if self._summariser else (),
            **options,
        )
        self.max_turns = whole_number(max_turns, 1, "max_turns", name)
        self.max_history = whole_number(max_history, 1, "max_history", name)

    @property
    def permitted(self) -> Mapping[str, None]:
        front = (self.front, f"{self.front}.guess") if self.front else ()
        return {**super().permitted, **dict.fromkeys(front)}

    async def execute(self, ctx: Context, input: Any) -> Any:
        if self.front and (label := await self._sure_label(ctx, input)) is not None:
            return label
        instructions, request, since = _read_input(ctx, input)
        prompt = fill(self.prompt, ctx)
        prompt = f"{prompt}\n\n{instructions}".strip() if instructions else prompt
        summary = Summary(ctx, self._summariser, ctx.history) if self._summariser else None
        earlier = summary.uncovered if summary else ctx.history

        found = await self.look_up(ctx, earlier, request)
        history = await self._first_messages(ctx, prompt, earlier, request, found, summary)
        if since:
            history.take_over(since)
        loop = _ToolLoop(self, ctx, history, summary)
        answer = await self.answer(loop.until_it_answers, found, lambda: loop.turns_left > 0)
        ctx.remember(history.own, typed=self.output is not None)
        return answer

    async def _sure_label(self, ctx: Context, input: Any) -> Any:
        """None leaves it to the model, as with a request that may need tools or earlier turns."""
        if self.uses or ctx.history or is_conversation(input):
            return None
        guess, front = await ctx.call(f"{self.front}.guess", input), ctx.components[self.front]
        if guess["label"] is None or guess["confidence"] < getattr(front, "threshold", 1):
            ctx.note("Its classifier was unsure, so its model was asked.")
            return None
        said = answer_text(guess["label"], self.answer_schema)
        try:
            label = self.output.read(said) if self.output else guess["label"]
        except InvalidValue:
            ctx.note("Its classifier's label is no longer a valid answer, so its model was asked.")
            return None
        ctx.note("Its classifier was sure, so its model was not asked.")
        turns = [_read_input(ctx, input)[1], *Reply(said).to_messages()]
        ctx.remember(turns, typed=self.output is not None)
        return label

    async def _first_messages(
        self,
        ctx: Context,
        prompt: str,
        earlier: Messages,
        request: FrozenDict,
        found: Found,
        summary: Summary | None,
    ) -> History:
        prompt = self.prompt_with(prompt, found)
        earlier = Messages(found.examples) + earlier if found.examples else earlier
        if summary is None:
            return History(prompt, earlier, request, self.max_history)
        # Well before the model would have to drop turns itself.
        model = ctx.components[self.llm]
        window = await model.context_window() if isinstance(model, LLM) else None
        budget = min(self.max_history, window // 2 if window else self.max_history)
        return History(summary.added_to(prompt), earlier, request, budget, summarised=True)

    def details(self) -> dict[str, str]:
        old_turns = "summarised" if self._summariser else ""
        return {**super().details(), "old turns": old_turns, "max turns": str(self.max_turns)}


def _read_input(ctx: Context, input: Any) -> tuple[str, FrozenDict, list[FrozenDict]]:
    """The caller's own instructions, the request, and any calls and results that follow it."""
    if input is None or isinstance(input, str):
        return "", FrozenDict(role="user", content=str(input or "")), []
    if not is_conversation(input):
        return "", FrozenDict(role="user", content=freeze(content_for_model(input))), []
    instructions, earlier, (request, *since) = read_conversation(input)
    ctx.continue_from(earlier)
    return instructions, request, since


class _ToolLoop:
    """The turns of one call of an agent."""

    def __init__(
        self, agent: Agent, ctx: Context, history: History, summary: Summary | None
    ) -> None:
        self._agent, self._ctx, self._history, self._summary = agent, ctx, history, summary
        self.turns_left = agent.max_turns
        self._chosen: tuple[Tools, Tools] = (), ()  # from which tools, and which of them

    async def until_it_answers(self, correction: str) -> Reply:
        agent, ctx, history = self._agent, self._ctx, self._history
        if correction:
            history.add([FrozenDict(role="user", content=correction)])
        while self.turns_left:
            self.turns_left -= 1
            # With no tools on offer, a turn can only be spent on an answer.
            tools = self._tools() if self.turns_left and not correction else ()
            if dropped := history.trim():
                if self._summary:
                    await self._summary.take_in(dropped, history)
                fate = "summarised" if self._summary else "left out, to keep within max_history"
                ctx.note(f"{len(dropped)} older messages were {fate}.")
            request = LLMRequest(history.messages, tools, agent.answer_schema, NO_SETTINGS)
            reply = self._as_reply(await ctx.call(agent.llm, request))
            if not reply.tool_calls:
                history.add(reply.to_messages())
                return reply
            if self.turns_left:
                await self._call_tools(reply)
        raise LimitError(
            f"Agent {agent.name!r} reached its limit of {agent.max_turns} turns, and its model "
            "still asked for tools. Raise max_turns, or say in the prompt when to stop."
        )

    def _tools(self) -> Tools:
        tools = self._ctx.tools
        if self._agent.top_tools is None:
            return tools
        if tools is not self._chosen[0]:  # at first, and when it has been granted more
            by_name = {tool["function"]["name"]: tool for tool in tools}
            described = {name: tool["function"]["description"] for name, tool in by_name.items()}
            names = self._agent.choose_tools(described, topic_of(self._history.messages))
            self._chosen = tools, tuple(by_name[name] for name in names)
        return self._chosen[1]

    def _as_reply(self, output: Any) -> Reply:
        if isinstance(output, Reply):
            return output
        if not isinstance(output, str):
            name, llm = self._agent.name, self._agent.llm
            raise InvalidValue(f"The llm of {name!r} is {llm!r}, which is not a model.")
        return Reply(output)  # as an aspect may give

    async def _call_tools(self, reply: Reply) -> None:
        ctx, history, calls = self._ctx, self._history, reply.tool_calls
        if len(calls) == 1:
            results = [await ctx.call_tool(calls[0])]
        else:
            results = await ctx.gather(map(ctx.call_tool, calls))
        for result in results:
            result.id = history.unique_id(result.id)
        turn, *answers = messages = reply.to_messages(results)
        for call, answer in zip(turn["tool_calls"], answers, strict=True):
            name, text = call["function"]["name"], call["function"]["arguments"]
            if history.is_first_repeat(name, text, answer["content"]):
                ctx.note(f"Its model repeated {name}({excerpt(text, 80)}), with the same result.")
        history.add(messages)
