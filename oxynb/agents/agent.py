"""The tool-calling agent."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Unpack

from oxynb.agents.history import History, assistant_turn
from oxynb.agents.prompt import describe_agent, fill
from oxynb.agents.ranking import most_relevant
from oxynb.agents.retrieval import (
    Consulted,
    as_turns,
    cited,
    lookups_for,
    with_passages,
)
from oxynb.agents.summary import Summariser, Summary
from oxynb.core.answers import ANSWER_AGAIN
from oxynb.core.context import Context
from oxynb.core.conversations import is_conversation
from oxynb.core.errors import InvalidValue, LimitError
from oxynb.core.for_model import content_for_model, in_full
from oxynb.core.lookups import ExampleLookup
from oxynb.core.messages import (
    NO_SETTINGS,
    FrozenDict,
    LLMRequest,
    Messages,
    Reply,
    freeze,
    text_of,
)
from oxynb.core.oxy import Options, Oxy, whole_number
from oxynb.core.registry import DEFAULT_MODEL
from oxynb.core.retrieval import ExampleSource
from oxynb.core.services import (
    Outcome,
    call_for_model,
    component,
    conversation,
    offered_tools,
    permissions_version,
    remember,
    take_up,
)
from oxynb.core.values import excerpt
from oxynb.llms.base import LLM

if TYPE_CHECKING:
    from oxynb.agents.output import OutputType

ANSWER_ATTEMPTS = 3
_NO_KNOWLEDGE = ()


class Agent(Oxy):
    """Asks its model what to do, makes the calls that it asks for, and repeats until it answers.

    `output` is a pydantic model or a Literal that the answer must fit. `max_history` is in
    tokens, estimated. Old turns beyond it are dropped, or with `summarise`, replaced by a summary.
    With `top_tools`, only that many of its tools are offered for a request.
    From each collection in `knowledge`, the best `passages` go into its prompt, to be cited.
    """

    kind = "agent"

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
        knowledge: Consulted | Iterable[Consulted] = _NO_KNOWLEDGE,
        passages: int = 4,
        summarise: bool = False,
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name, uses=uses, **options)
        if not isinstance(llm, str):
            raise InvalidValue(f"The llm of {name!r} must be a model's name, not {llm!r}.")
        self.llm, self.prompt = llm, prompt
        self.output = None if output is None or output is str else _output_type(output)
        self.max_turns = whole_number(max_turns, 1, "max_turns", name)
        self.max_history = whole_number(max_history, 1, "max_history", name)
        if top_tools is not None:
            whole_number(top_tools, 1, "top_tools", name)
        self.top_tools = top_tools
        whole_number(passages, 1, "passages", name)
        self._lookups = () if knowledge is _NO_KNOWLEDGE else lookups_for(name, knowledge, passages)
        self._summariser = Summariser(name, llm) if summarise else None
        self.examples = examples
        self.description = self.description or describe_agent(prompt, self.uses)

    @property
    def examples(self) -> ExampleSource | None:
        return self._examples.source if self._examples else None

    @examples.setter
    def examples(self, source: ExampleSource | None) -> None:
        self._examples = None if source is None else ExampleLookup(self.name, source)
        self.members = (*self._lookups, *filter(None, (self._examples, self._summariser)))

    @property
    def permitted(self) -> Mapping[str, None]:
        permitted: dict[str, None] = {self.llm: None}
        for name in self.uses:
            permitted[name] = None
        for member in self.members:
            permitted[member.name] = None
        return permitted

    async def execute(self, ctx: Context, input: Any) -> Any:
        instructions, since = "", list[FrozenDict]()
        if input is None or isinstance(input, str):
            request = FrozenDict(role="user", content=str(input or ""))
        elif is_conversation(input):
            instructions, _, (request, *since) = take_up(ctx, input)
        else:
            request = FrozenDict(role="user", content=freeze(content_for_model(input)))
        schema = self.output.request_schema if self.output else None
        summary = Summary(ctx, self._summariser, conversation(ctx)) if self._summariser else None
        history, passages = await self._begin(ctx, request, instructions, schema, summary)
        if since:
            history.add(since)
        version, invalid = -1, 0

        for turns_left in reversed(range(self.max_turns)):
            if version != permissions_version(ctx):
                version, permitted = permissions_version(ctx), offered_tools(ctx)
                tools = self._to_offer(list(permitted.values()), history)
            if dropped := history.trim():
                if summary:
                    await summary.take_in(dropped, history)
                fate = "summarised" if summary else "left out, to keep within max_history"
                ctx.note(f"{len(dropped)} older messages were {fate}.")
            # With no tools on offer, a turn can only be spent on an answer.
            offered = tools if turns_left and not invalid else ()
            reply = await ctx.call(
                self.llm, LLMRequest(history.messages, offered, schema, NO_SETTINGS)
            )
            if not isinstance(reply, Reply):
                reply = self._as_reply(reply)
            if reply.tool_calls:
                if turns_left:
                    if len(calls := reply.tool_calls) == 1:
                        outcomes = [await call_for_model(ctx, calls[0], permitted)]
                    else:
                        outcomes = await ctx.gather(
                            call_for_model(ctx, c, permitted) for c in calls
                        )
                    history.add(_round(ctx, reply, outcomes, history))
                continue
            history.add([assistant_turn(reply)])
            try:
                answer = self.output.read(reply) if self.output else cited(str(reply), passages)
            except InvalidValue as error:
                if (invalid := invalid + 1) == ANSWER_ATTEMPTS or not turns_left:
                    raise InvalidValue(
                        f"Agent {self.name!r} got no valid answer in {invalid} attempts. "
                        f"The last was {excerpt(reply, 200)!r}. {error}"
                    ) from None
                history.add([FrozenDict(role="user", content=f"{error} {ANSWER_AGAIN}")])
            else:
                remember(ctx, history.own, typed=self.output is not None)
                return answer
        raise LimitError(
            f"Agent {self.name!r} reached its limit of {self.max_turns} turns, and its model "
            "still asked for tools. Raise max_turns, or say in the prompt when to stop."
        )

    async def _begin(
        self,
        ctx: Context,
        request: FrozenDict,
        instructions: str,
        schema: Mapping[str, Any] | None,
        summary: Summary | None,
    ) -> tuple[History, list[Mapping[str, str]]]:
        """Its first messages, and the passages that are in them."""
        prompt, earlier = (
            fill(self.prompt, ctx),
            summary.uncovered if summary else conversation(ctx),
        )
        prompt = f"{prompt}\n\n{instructions}".strip() if instructions else prompt
        passages: list[Mapping[str, str]] = []
        for lookup in self._lookups:
            # A follow-up such as "And in Rome?" leans on the request before it.
            asked = [text_of(each) for each in (*earlier, request) if each["role"] == "user"]
            passages += await ctx.call(lookup.name, "\n".join(asked[:-3:-1]))
        if self._examples is not None:
            found = await ctx.call(self._examples.name, text_of(request))
            earlier = Messages(as_turns(found, schema)) + earlier
        prompt = with_passages(prompt, passages, cite=self.output is None)
        if summary is None:
            return History(prompt, earlier, request, self.max_history), passages
        # Well before the model would have to drop turns itself.
        model = component(ctx, self.llm)
        window = await model.context_window() if isinstance(model, LLM) else None
        budget = min(self.max_history, window // 2 if window else self.max_history)
        prompt = summary.added_to(prompt)
        return History(prompt, earlier, request, budget, summarised=True), passages

    def _to_offer(self, tools: list[Any], history: History) -> tuple[Mapping[str, Any], ...]:
        if self.top_tools is None or len(tools) <= self.top_tools:
            return tuple(tools)
        # With the request before it, which a follow-up such as "And in Rome?" leans on.
        asked = [text_of(message) for message in history.messages if message["role"] == "user"]
        return most_relevant(tools, "\n".join(asked[:-3:-1]), self.top_tools)

    def _as_reply(self, output: Any) -> Reply:
        if not isinstance(output, str):
            raise InvalidValue(f"The llm of {self.name!r} is {self.llm!r}, which is not a model.")
        return Reply(output)  # as an aspect may give

    def validate_output(self, output: Any) -> Any:
        return self.output.validate(output, f"output for {self.name!r}") if self.output else output

    def revive_output(self, kept: Any) -> Any:
        return self.output.revive(kept) if self.output else super().revive_output(kept)

    def details(self) -> dict[str, str]:
        return {
            "model": self.llm,
            "prompt": self.prompt,
            "output": self.output.name if self.output else "",
            "examples": str(self.examples or ""),
            "knowledge": ", ".join(lookup.collection for lookup in self._lookups),
            "old turns": "summarised" if self._summariser else "",
            "max turns": str(self.max_turns),
        }


def _output_type(annotation: Any) -> OutputType:
    from oxynb.agents.output import OutputType

    return OutputType(annotation)


def _round(
    ctx: Context, reply: Reply, outcomes: list[Outcome], history: History
) -> list[FrozenDict]:
    """The messages for one round of calls: what the model asked for, and what came of each."""
    calls, results = [], []
    for index, call in enumerate(reply.tool_calls):
        node, output, edited = outcomes[index]
        call_id = history.unique_id(call.id)
        arguments = call.arguments if edited is None else edited
        text = "{}" if isinstance(arguments, str) else in_full(arguments)
        function = FrozenDict(name=call.name, arguments=text)
        calls.append(FrozenDict(id=call_id, type="function", function=function))
        content = content_for_model(output if node.error is None else f"Error: {node.error}")
        results.append(FrozenDict(role="tool", tool_call_id=call_id, content=freeze(content)))
        if history.is_first_repeat(call.name, text, content):
            ctx.note(f"Its model repeated {call.name}({excerpt(text, 80)}), with the same result.")
    return [assistant_turn(reply, calls), *results]
