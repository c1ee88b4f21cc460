"""Tool calls from a model that only writes text: a local one, or a server's in schema mode.

The model decides freely whether to call. A call that does not fit its tool is written again,
under a grammar.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from oxynb.base.errors import ModelError
from oxynb.base.schemas import first_problem
from oxynb.llms import schema_mode, tool_formats
from oxynb.llms.base import with_caveat
from oxynb.llms.content import AnswerStream, split_thinking
from oxynb.llms.tool_formats import CLOSE, OPEN, Message, Turn
from oxynb.llms.written_calls import written_calls
from oxynb.records.messages import LLMRequest, Reply, ToolCall
from oxynb.records.values import excerpt, to_json
from oxynb.runtime.context import Context

MOST_CALLS = 8  # in a list that is written under a grammar
MOST_REPEATS = 2  # after which it is offered no tools
_RAISE = "Raise the model's --max-tokens (max_tokens in Python)."
CUT_OFF = f"A reply was cut off by the token limit. {_RAISE}"


@dataclass(frozen=True)
class Prompt:
    messages: Sequence[Message]
    tools: Sequence[Message] = ()  # for the chat template
    schema: Mapping[str, Any] | None = None  # of what the model writes after `start`
    # The reply's first characters. A server cannot be given them, so its model writes freely.
    start: str = ""
    least_chance: float = 0.0  # if the model would start so less often than this, it writes nothing


class Written(NamedTuple):
    text: str  # with the start
    is_cut: bool = False  # by the token limit
    chance: float = 1.0  # that the model would have started so


# It is told each piece of the text, and gives True when it has heard enough.
Listener = Callable[[str], bool]
Write = Callable[[Prompt, Listener], Awaitable[Written]]


class PromptedTurn:
    """One reply, which may take several prompts. Calls are in tags, as most models write them."""

    by_template = False  # whether the model's own chat template puts the tools into the prompt

    def __init__(self, ctx: Context, request: LLMRequest, write: Write, repeats: int) -> None:
        self._ctx, self._request, self._write = ctx, request, write
        self._turns = tool_formats.turns_of(request.messages)
        self._tools = _offered(request, repeats)
        if request.tools and not self._tools:
            ctx.note("It keeps making the same call, so this time it was offered no tools.")
        self._functions = {tool["function"]["name"]: tool["function"] for tool in self._tools}

    @classmethod
    def first_prompt(cls, request: LLMRequest, repeats: int) -> Prompt:
        """The one prompt that it takes if the model replies well. Fine-tuning trains on it."""
        turns, tools = tool_formats.turns_of(request.messages), _offered(request, repeats)
        if not tools:
            return _answering_prompt(request, turns)
        dialogue = tool_formats.tagged_dialogue(turns, by_template=cls.by_template)
        messages = _with_form(request, dialogue)
        if cls.by_template:
            return Prompt(messages, tools)
        listing = "\n".join(to_json(tool["function"]) for tool in tools)
        instruction = tool_formats.TAGGED_PROMPT.replace("TOOLS", listing)
        return Prompt(schema_mode.with_instruction(messages, instruction))

    async def reply(self, *, must_call: bool) -> Reply:
        reply = await self._with_tools(must_call) if self._tools else None
        return await self._answer() if reply is None else reply

    async def _answer(self) -> Reply:
        prompt = _answering_prompt(self._request, self._turns)
        return self._as_answer(await self._write(prompt, AnswerStream(self._ctx).show))

    async def _with_tools(self, must_call: bool) -> Reply | None:
        """None has it answer with no tools."""
        prompt = self.first_prompt(self._request, repeats=0)
        if must_call:
            return Reply("", await self._constrained(prompt, self._functions, MOST_CALLS))
        written = await self._write(prompt, AnswerStream(self._ctx, until=OPEN).show)
        thought, text = split_thinking(written.text)
        if OPEN in text:
            said, calls = text.partition(OPEN)[0].strip(), tool_formats.read_calls(text)
        else:
            said, calls = written_calls(text, self._functions)
            if not calls:
                return self._as_answer(written)
            if said:  # it may only be showing how the tool is called
                remark = "The model wrote a tool call amid its answer, so nothing was called."
                return with_caveat(self._ctx, self._as_answer(written), remark)
        self._refuse_cut(written)
        return Reply(said, await self._valid(prompt, calls), reasoning=thought)

    async def _valid(self, prompt: Prompt, calls: list[ToolCall] | None) -> list[ToolCall]:
        """These calls, or else the same written again under their tools' schemas."""
        faults = map(self._fault, calls) if calls else ["it was not a call in JSON"]
        if (fault := next(filter(None, faults), None)) is None:
            return calls or []
        self._ctx.note(f"Its call was written again under a grammar, because {fault}.")
        named = {call.name: self._functions.get(call.name) for call in calls or ()}
        known = {name: function for name, function in named.items() if function}
        functions = known if known and len(known) == len(named) else self._functions
        return await self._constrained(prompt, functions, len(calls or ()) or MOST_CALLS)

    def _fault(self, call: ToolCall) -> str | None:
        if call.name not in self._functions:
            return f"there is no tool {call.name!r}"
        schema = schema_mode.parameters_of(self._functions[call.name])
        error = first_problem(schema, call.arguments, "date")
        return f"for {call.name}, {excerpt(error.message, 120)}" if error else None

    async def _constrained(
        self, prompt: Prompt, functions: Mapping[str, Message], most: int
    ) -> list[ToolCall]:
        schema = schema_mode.calls_schema([*functions.values()], most)
        prompt = dataclasses.replace(prompt, start=OPEN, schema=schema)
        written = await self._write(prompt, lambda piece: False)
        self._refuse_cut(written)
        if not (calls := tool_formats.read_calls(split_thinking(written.text)[1])):
            raise ModelError(f"The model wrote no valid call: {excerpt(written.text, 200)}")
        return calls

    def _as_answer(self, written: Written) -> Reply:
        thought, text = split_thinking(written.text)
        if not text.strip():
            reason = " (finish_reason: length). Raise its max_tokens" * written.is_cut
            raise ModelError(
                f"{self._ctx.record.model} gave an empty reply{reason}.",
                transient=not written.is_cut,
            )
        if written.is_cut and self._request.output_schema and not schema_mode.is_whole(text):
            raise ModelError(f"The model's answer was cut off: {excerpt(text, 80)} {_RAISE}")
        reply = Reply(text, reasoning=thought)
        return with_caveat(self._ctx, reply, CUT_OFF) if written.is_cut else reply

    def _refuse_cut(self, written: Written) -> None:
        is_closed = written.text.rstrip().endswith((CLOSE, "]"))
        if written.is_cut and not (is_closed and tool_formats.read_calls(written.text)):
            start = excerpt(written.text, 80)
            raise ModelError(f"The model's call was cut off, so nothing ran: {start} {_RAISE}")


class TemplateTurn(PromptedTurn):
    by_template = True


def _offered(request: LLMRequest, repeats: int) -> Sequence[Message]:
    return request.tools if repeats < MOST_REPEATS else ()


def _answering_prompt(request: LLMRequest, turns: Sequence[Turn]) -> Prompt:
    messages = _with_form(request, tool_formats.answering_dialogue(turns))
    return Prompt(messages, schema=request.output_schema)


def _with_form(request: LLMRequest, messages: list[Message]) -> list[Message]:
    if (schema := request.output_schema) is None:
        return messages
    return schema_mode.with_instruction(
        messages, f"Reply in JSON, in this form: {schema_mode.sketch(schema)}"
    )
