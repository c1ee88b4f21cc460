"""Tool calls from a model that only writes text: a local one, or a server's in schema mode.

The model decides freely whether to call. A call that does not fit its tool is written again,
under a grammar.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from oxynb.core.context import Context
from oxynb.core.errors import Denied
from oxynb.core.messages import STATE, LLMRequest, Reply, ToolCall, freeze, text_of
from oxynb.core.services import record_of
from oxynb.core.values import excerpt, to_json
from oxynb.llms import guesses, parts, schema_mode, tool_formats
from oxynb.llms.base import ModelError
from oxynb.llms.content import AnswerStream, split_thinking, written_calls
from oxynb.llms.tool_formats import CLOSE, OPEN, Message, Turn
from oxynb.llms.wire import parse_arguments

# "template" is "tagged", with the tools put into the prompt by the model's own chat template.
Format = Literal["smollm2", "template", "tagged"]

MOST_CALLS = 8  # in a list that is written under a grammar
MOST_REPEATS = 2  # after which it is offered no tools
LONGEST_REFUSAL = 120  # characters
# SmolLM2 often refuses a request that is typed informally, while it gives a call this chance.
LEAST_CHANCE = 0.15
SURE = 0.95  # below this chance, a call needs values that are in the conversation
LATER = "later"  # in a reply's state: the calls that wait for its results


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


# It is told all the text so far, and gives True when it has heard enough.
Listener = Callable[[str], bool]
Write = Callable[[Prompt, Listener], Awaitable[Written]]


def format_for(model: str, template: str = "") -> Format:
    if "smollm2" in model.lower() or "named SmolLM, trained by Hugging Face<" in template:
        return "smollm2"
    writes_json = OPEN in template and "<function=" not in template
    return "template" if writes_json and "tools" in template else "tagged"


class PromptedTurn:
    """One reply, which may take several prompts."""

    def __init__(self, ctx: Context, request: LLMRequest, write: Write, repeats: int) -> None:
        self._ctx, self._request, self._write = ctx, request, write
        self._turns = tool_formats.turns_of(request.messages)
        self._tools = request.tools if repeats < MOST_REPEATS else ()
        if request.tools and not self._tools:
            ctx.note("It keeps making the same call, so this time it was offered no tools.")
        self._functions = {tool["function"]["name"]: tool["function"] for tool in self._tools}

    async def reply(self, format: Format, *, must_call: bool) -> Reply:
        if not self._tools:
            return await self._answer()
        if format == "smollm2":
            calls = await self._by_plan(must_call)
            return await self._answer() if calls is None else calls
        return await self._by_tags(must_call, by_template=format == "template")

    async def _answer(self) -> Reply:
        messages = self._with_form(tool_formats.answering_dialogue(self._turns))
        prompt = Prompt(messages, schema=self._request.output_schema)
        return self._as_answer(await self._write(prompt, AnswerStream(self._ctx).show))

    async def _by_tags(self, must_call: bool, *, by_template: bool) -> Reply:
        messages = self._with_form(
            tool_formats.tagged_dialogue(self._turns, by_template=by_template)
        )
        if not by_template:
            listing = "\n".join(map(to_json, self._functions.values()))
            instruction = tool_formats.TAGGED_PROMPT.replace("TOOLS", listing)
            messages = schema_mode.with_instruction(messages, instruction)
        prompt = Prompt(messages, self._tools if by_template else ())
        if must_call:
            return Reply("", await self._constrained(prompt, self._functions, MOST_CALLS))
        written = await self._write(prompt, AnswerStream(self._ctx, until=OPEN).show)
        thought, text = split_thinking(written.text, final=True)
        if OPEN in text:
            said, calls = text.partition(OPEN)[0].strip(), tool_formats.read_calls(text)
        elif calls := written_calls(text, self._functions):
            said = ""
        else:
            return self._as_answer(written)
        self._refuse_cut(written)
        return Reply(said, await self._valid(prompt, calls), reasoning=thought)

    async def _by_plan(self, must_call: bool) -> Reply | None:
        """SmolLM2 was trained to choose all its calls at once, and never saw a result.

        Given one, it calls at random and cannot stop. So its first reply is its plan: a call that
        needs an earlier result waits for a later turn, and when the plan is done, it answers.
        """
        prompt = Prompt(tool_formats.smollm2_dialogue(self._turns, self._tools))
        last = self._turns[-1]
        if last.results:
            return await self._go_on(prompt, last)
        if must_call:
            return Reply("", await self._constrained(prompt, self._functions, MOST_CALLS))
        calls, chance = await self._free_calls(prompt)
        if calls is None:
            return Reply("", await self._valid(prompt, None))
        if not calls:
            return None
        heard = "\n".join(map(text_of, self._request.messages))
        if doubt := self._doubt(calls[0], heard, chance):
            self._ctx.note(f"It began to call {calls[0].name}, but {doubt}. So it answers instead.")
            return None
        calls, asked = [call for call in calls if self._is_offered(call)], text_of(last.message)
        count = guesses.independent(calls, self._functions, asked, heard)
        tasks = [*map(parts.as_task, parts.parts_of(asked, len(calls)) or [""] * len(calls))]
        now = [*map(self._in_own_words, calls[:count], tasks)]
        later: list[Message] = [
            {"tool": call.name, "task": task} for call, task in zip(calls, tasks, strict=True)
        ]
        return self._with_later(await self._valid(prompt, now), later[count:])

    def _in_own_words(self, call: ToolCall, task: str) -> ToolCall:
        if not task or not parts.delegates(self._functions[call.name]):
            return call
        self._ctx.note(f"It chose {call.name}, which is given the user's own words.")
        return ToolCall(call.name, {"input": task})

    async def _free_calls(self, prompt: Prompt) -> tuple[list[ToolCall] | None, float]:
        written = await self._write(
            dataclasses.replace(prompt, start=f"{OPEN}[", least_chance=LEAST_CHANCE),
            lambda text: OPEN not in text and len(text) > LONGEST_REFUSAL,
        )
        if OPEN not in written.text:
            return [], 0.0
        self._refuse_cut(written)
        return tool_formats.read_calls(written.text), written.chance

    def _doubt(self, first: ToolCall, heard: str, chance: float) -> str:
        if (function := self._functions.get(first.name)) is None:
            return "there is no such tool"
        if lacking := guesses.missing(first, function):
            return f"it had no value for {', '.join(lacking)}"
        is_unsure = chance < 0.5 and not guesses.is_quoted(first, heard)
        if is_unsure or guesses.is_made_up(first, function, heard, strictly=chance < SURE):
            return f"it made up the values in {excerpt(to_json(first.arguments), 80)}"
        return ""

    def _is_offered(self, call: ToolCall) -> bool:
        if call.name not in self._functions:
            self._ctx.note(f"It also wrote a call to {call.name}, but there is no such tool.")
        return call.name in self._functions

    async def _go_on(self, prompt: Prompt, last: Turn) -> Reply | None:
        later = [
            c for c in last.message.get(STATE, {}).get(LATER, ()) if c["tool"] in self._functions
        ]
        failed = [result for result in last.results if result.is_error]
        if later and not failed:
            return self._with_later([await self._filled(**later[0])], later[1:])
        # It may mend a call once, but not one that a person or a permission refused.
        is_first = not any(result.is_error for result in self._turns[-2].results)
        mendable = {
            r.call.name for r in failed if not r.text.startswith(f"Error: {Denied.__name__}")
        }
        if is_first and mendable:
            made = [result.call for result in last.results]
            tried = (await self._free_calls(prompt))[0] or ()
            if calls := [c for c in tried if c.name in mendable and c not in made]:
                return self._with_later(await self._valid(prompt, calls), later)
        if later:
            self._ctx.note(f"A call failed, so it does not go on to {later[0]['tool']}.")
        return None

    async def _filled(self, tool: str, task: str) -> ToolCall:
        """A call that waited, now that the results are in."""
        function, (asked, facts) = self._functions[tool], tool_formats.so_far(self._turns)
        if parts.delegates(function):
            return self._in_own_words(ToolCall(tool), parts.with_background(task or asked, [facts]))
        question = (
            f"Request: {asked}\n\nResults so far:\n{facts}\n\n"
            f"Next step: {task or 'the rest of the request, using that result.'}\n\n"
            f"Write the arguments for the tool {tool}: {function.get('description', '')}"
        )
        prompt = Prompt(
            [{"role": "user", "content": question}], schema=schema_mode.parameters_of(function)
        )
        written = await self._write(prompt, lambda text: False)
        if written.is_cut and not schema_mode.is_whole(written.text):
            self._refuse_cut(written)
        return ToolCall(tool, parse_arguments(written.text))

    def _with_later(self, calls: list[ToolCall], later: list[Message]) -> Reply:
        if not later:
            return Reply("", calls)
        names = ", then ".join(call["tool"] for call in later)
        self._ctx.note(f"It plans to call {names} once it has this result.")
        return Reply("", calls, state=freeze({LATER: later}))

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
        import jsonschema

        if call.name not in self._functions:
            return f"there is no tool {call.name!r}"
        validator = jsonschema.Draft202012Validator(
            schema_mode.parameters_of(self._functions[call.name]),
            format_checker=jsonschema.FormatChecker(["date"]),
        )
        error = next(validator.iter_errors(call.arguments), None)
        return error and f"for {call.name}, {excerpt(error.message, 120)}"

    async def _constrained(
        self, prompt: Prompt, functions: Mapping[str, Message], most: int
    ) -> list[ToolCall]:
        schema = schema_mode.calls_schema([*functions.values()], most)
        prompt = dataclasses.replace(prompt, start=OPEN, schema=schema)
        written = await self._write(prompt, lambda text: False)
        self._refuse_cut(written)
        if not (calls := tool_formats.read_calls(split_thinking(written.text, final=True)[1])):
            raise ModelError(f"The model wrote no valid call: {excerpt(written.text, 200)}")
        return calls

    def _with_form(self, messages: list[Message]) -> list[Message]:
        if (schema := self._request.output_schema) is None:
            return messages
        return schema_mode.with_instruction(
            messages, f"Reply in JSON, in this form: {schema_mode.sketch(schema)}"
        )

    def _as_answer(self, written: Written) -> Reply:
        thought, text = split_thinking(written.text, final=True)
        if not text.strip():
            reason = " (finish_reason: length). Raise its max_tokens" * written.is_cut
            raise ModelError(f"{record_of(self._ctx).model} gave an empty reply{reason}.")
        if written.is_cut:
            self._ctx.note("The reply was cut off by the token limit. Raise max_tokens for more.")
        return Reply(text, reasoning=thought)

    def _refuse_cut(self, written: Written) -> None:
        is_closed = written.text.rstrip().endswith((CLOSE, "]"))
        if written.is_cut and not (is_closed and tool_formats.read_calls(written.text)):
            raise ModelError(
                f"The model's call was cut off, so nothing ran: {excerpt(written.text, 80)} "
                "Raise its max_tokens."
            )
