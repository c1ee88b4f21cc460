"""What every kind of agent has: a model, a prompt, a type of answer, knowledge and examples."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, Unpack

from oxynb.agents.output import OutputType
from oxynb.agents.prompt import describe_agent
from oxynb.agents.ranking import most_relevant
from oxynb.agents.retrieval import Consulted, as_turns, cited, lookups_for, with_passages
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue
from oxynb.records.answers import ANSWER_AGAIN
from oxynb.records.messages import Messages, text_of
from oxynb.records.retrieval import ExampleSource
from oxynb.records.values import excerpt
from oxynb.retrieval.lookups import ExampleLookup
from oxynb.runtime.context import Context
from oxynb.runtime.live import members_changed
from oxynb.runtime.oxy import Options, Oxy

T = TypeVar("T")
Message = Mapping[str, Any]
# Gives a model's next answer. After the first, it is told what was wrong with the last.
Ask = Callable[[str], Awaitable[str]]

ATTEMPTS = 3


class Found(NamedTuple):
    """What an agent looked up for one request."""

    passages: Sequence[Mapping[str, str]] = ()
    examples: Sequence[Message] = ()  # as turns of a conversation


class AgentCore(Oxy):
    """A kind of agent adds only its loop: how it gets from a request to an answer."""

    kind = "agent"

    def __init__(
        self,
        name: str,
        *,
        llm: str,
        uses: Iterable[str],
        prompt: str,
        output: Any,
        top_tools: int | None,
        examples: ExampleSource | None,
        knowledge: Consulted | Iterable[Consulted],
        passages: int,
        helpers: Iterable[Oxy] = (),
        **options: Unpack[Options],
    ) -> None:
        super().__init__(name, uses=uses, **options)
        if not isinstance(llm, str):
            raise InvalidValue(f"The llm of {name!r} must be a model's name, not {llm!r}.")
        self.llm, self.prompt = llm, prompt
        self.output = None if output is None or output is str else OutputType(output)
        if top_tools is not None:
            whole_number(top_tools, 1, "top_tools", name)
        self.top_tools = top_tools
        whole_number(passages, 1, "passages", name)
        self._lookups = () if knowledge == () else lookups_for(name, knowledge, passages)
        self._helpers = tuple(helpers)
        self.examples = examples
        self.description = self.description or describe_agent(prompt, self.uses)

    @property
    def examples(self) -> ExampleSource | None:
        """The source of the agent's few-shot examples. Assign another source to change it."""
        return self._examples.source if self._examples else None

    @examples.setter
    def examples(self, source: ExampleSource | None) -> None:
        self._examples = None if source is None else ExampleLookup(self.name, source)
        self.members = (*self._lookups, *filter(None, [self._examples]), *self._helpers)
        if self._recipe:  # it has been made, and may be in a system
            members_changed(self)

    def changed_settings(self) -> dict[str, Any]:
        changed = super().changed_settings()
        if self._recipe and self._examples is not self._recipe.attributes["_examples"]:
            changed["examples"] = self.examples  # such as those that a round promoted
        return changed

    @property
    def permitted(self) -> Mapping[str, None]:
        return dict.fromkeys([self.llm, *self.uses, *[member.name for member in self.members]])

    async def look_up(self, ctx: Context, earlier: Messages, request: Message) -> Found:
        passages: list[Mapping[str, str]] = []
        for lookup in self._lookups:
            passages += await ctx.call(lookup.name, topic_of([*earlier, request]))
        if self._examples is None:
            return Found(passages)
        examples = await ctx.call(self._examples.name, text_of(request))
        return Found(passages, as_turns(examples, self.answer_schema))

    def prompt_with(self, prompt: str, found: Found, *, cite: bool = True) -> str:
        return with_passages(prompt, found.passages, cite=cite and self.output is None)

    def choose_tools(self, described: Mapping[str, str], topic: str) -> Iterable[str]:
        """The names of those to offer, given each one's description."""
        if self.top_tools is None or len(described) <= self.top_tools:
            return described
        return most_relevant(described, topic, self.top_tools)

    @property
    def answer_schema(self) -> Mapping[str, Any] | None:
        return self.output.request_schema if self.output else None

    async def answer(self, ask: Ask, found: Found, may_retry: Callable[[], bool]) -> Any:
        """A value of its `output` type, or else text with the sources that it cites."""
        if self.output is None:
            return cited(str(await ask("")), found.passages)
        failure = f"Agent {self.name!r} got no valid answer"
        return await until_valid(ask, self.output.read, failure, ANSWER_AGAIN, may_retry)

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
        }


async def until_valid(
    ask: Ask,
    read: Callable[[str], T],
    failure: str,
    again: str,
    may_retry: Callable[[], bool] = lambda: True,
) -> T:
    """Ask until `read` takes the reply, and does not raise `InvalidValue`."""
    correction, attempts = "", 0
    while True:
        reply, attempts = await ask(correction), attempts + 1
        try:
            return read(reply)
        except InvalidValue as error:
            if attempts == ATTEMPTS or not may_retry():
                raise InvalidValue(
                    f"{failure} in {attempts} attempts. "
                    f"The last was {excerpt(reply, 200)!r}. {error}"
                ) from None
            correction = f"{error} {again}"


def topic_of(messages: Iterable[Message]) -> str:
    """The last request, and the one before it, which a follow-up such as "And in Rome?" needs."""
    asked = [text_of(message) for message in messages if message["role"] == "user"]
    return "\n".join(asked[:-3:-1])
