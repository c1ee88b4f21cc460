"""Tool calls from SmolLM2, which was trained to choose them all at once, and never saw a result.

Given one, it calls at random and cannot stop. So its first reply is its plan: a call that needs an
earlier result waits for a later turn, and when the plan is done, it answers.
"""

from __future__ import annotations

import dataclasses

from oxynb.base.errors import Denied
from oxynb.llms import guesses, parts, schema_mode, tool_formats
from oxynb.llms.content import parse_arguments
from oxynb.llms.prompted import MOST_CALLS, Prompt, PromptedTurn
from oxynb.llms.signatures import delegates
from oxynb.llms.tool_formats import OPEN, Message, Result, Turn
from oxynb.records.messages import STATE, Reply, ToolCall, freeze, text_of
from oxynb.records.values import excerpt, to_json

LONGEST_REFUSAL = 120  # characters
# It often refuses a request that is typed informally, while it gives a call this chance.
LEAST_CHANCE = 0.15
SURE = 0.95  # below this chance, a call needs values that are in the conversation
LATER = "later"  # in a reply's state: the steps that wait, each with its tool, its task, or both


class PlannedTurn(PromptedTurn):
    async def _with_tools(self, must_call: bool) -> Reply | None:
        prompt = Prompt(tool_formats.smollm2_dialogue(self._turns, self._tools))
        last = self._turns[-1]
        if last.results:
            return await self._go_on(prompt, last)
        asked, heard = text_of(last.message), "\n".join(map(text_of, self._request.messages))
        first, *rest = parts.in_turn(asked)
        waiting: list[Message] = [{"tool": "", "task": task} for task in rest]
        if must_call:
            calls = await self._constrained(prompt, self._functions, MOST_CALLS)
        elif not (calls := await self._trusted_calls(prompt, heard)):
            # A long request may confuse it, where each of its steps alone does not.
            if rest and (calls := await self._trusted_calls(alone := self._about(first), heard)):
                now = [self._in_own_words(call, first) for call in calls]
                return self._with_later(await self._valid(alone, now), waiting)
            return None
        if rest and delegates(self._functions[calls[0].name]):
            # It would give every step to its first agent, so it is asked about each in turn.
            return self._with_later([self._in_own_words(calls[0], first)], waiting)
        count = guesses.independent(calls, self._functions, asked, heard)
        tasks = [*map(parts.as_task, parts.parts_of(asked, len(calls)) or [""] * len(calls))]
        now = [*map(self._in_own_words, calls[:count], tasks)]
        later: list[Message] = [
            {"tool": call.name, "task": task} for call, task in zip(calls, tasks, strict=True)
        ]
        return self._with_later(await self._valid(prompt, now), later[count:])

    async def _trusted_calls(self, prompt: Prompt, heard: str) -> list[ToolCall]:
        calls, chance = await self._free_calls(prompt)
        if calls is None:
            calls = await self._valid(prompt, None)
        if calls and (doubt := self._doubt(calls[0], heard, chance)):
            self._ctx.note(f"It began to call {calls[0].name}, but {doubt}. So that did not run.")
            return []
        calls = [call for call in calls if self._is_offered(call)]
        earlier = [result.call for turn in self._turns for result in turn.results]
        kept = guesses.asked_for(calls, earlier, text_of(self._turns[-1].message))
        if spare := len(calls) - len(kept):
            self._ctx.note(f"Of the calls that it wrote, {spare} only repeated, and did not run.")
        return kept

    def _about(self, task: str) -> Prompt:
        """For choosing the calls of one step, with nothing else to distract it."""
        earlier = [turn for turn in self._turns[:1] if turn.message["role"] == "system"]
        turns = [*earlier, Turn({"role": "user", "content": task}, [])]
        return Prompt(tool_formats.smollm2_dialogue(turns, self._tools))

    def _in_own_words(self, call: ToolCall, task: str) -> ToolCall:
        if not task or not delegates(self._functions[call.name]):
            return call
        self._ctx.note(f"It chose {call.name}, which is given the user's own words.")
        return ToolCall(call.name, {"input": task})

    async def _free_calls(self, prompt: Prompt) -> tuple[list[ToolCall] | None, float]:
        start = ""

        def is_refusal(piece: str) -> bool:
            nonlocal start
            start += piece if OPEN not in start else ""
            return OPEN not in start and len(start) > LONGEST_REFUSAL

        asked = dataclasses.replace(prompt, start=f"{OPEN}[", least_chance=LEAST_CHANCE)
        written = await self._write(asked, is_refusal)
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
        later = list(last.message.get(STATE, {}).get(LATER, ()))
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
            self._ctx.note(f"A call failed, so it does not go on to {_steps(later)}.")
        return None

    async def _filled(self, tool: str, task: str) -> ToolCall:
        """A call that waited, now that the results are in."""
        asked, facts = tool_formats.so_far(self._turns)
        step = f"Next step: {task or 'the rest of the request, using that result.'}"
        if tool not in self._functions:
            tool = await self._choose(task.partition(parts.BACKGROUND)[0] or asked)
        if delegates(function := self._functions[tool]):
            return self._in_own_words(ToolCall(tool), parts.with_background(task or asked, [facts]))
        question = (
            f"Request: {asked}\n\nResults so far:\n{facts}\n\n{step}\n\n"
            f"Write the arguments for the tool {tool}: {function.get('description', '')}"
        )
        schema = schema_mode.parameters_of(function)
        prompt = Prompt([{"role": "user", "content": question}], schema=schema)
        written = await self._write(prompt, lambda piece: False)
        if not schema_mode.is_whole(written.text):
            self._refuse_cut(written)
        call = ToolCall(tool, parse_arguments(written.text))
        made_up = guesses.invented(call, function, task or asked, question)
        if not made_up or isinstance(call.arguments, str):
            return call
        self._ctx.note(f"It made up a value for {', '.join(made_up)}, so the default is used.")
        return ToolCall(tool, {k: v for k, v in call.arguments.items() if k not in made_up})

    async def _answer(self) -> Reply:
        reply, asked = await super()._answer(), tool_formats.so_far(self._turns)[0]
        results = (each.text for each in self._turns[-1].results if not each.is_error)
        missed = next((text for text in results if guesses.overlooks(str(reply), text, asked)), "")
        if not missed or self._request.output_schema:
            return reply
        # Asked again, it would invent a reason for the result.
        self._ctx.note(
            f"It wrote “{reply}”, which overlooks the result “{missed}”. So the results are given "
            "in place of its words."
        )
        self._ctx.restart_stream()
        return Reply("\n".join(map(self._stated, tool_formats.latest_results(self._turns))))

    def _stated(self, result: Result) -> str:
        is_answer = delegates(self._functions.get(result.call.name, {}))
        return result.text if is_answer else f"{result.call.name} returned: {result.text}"

    async def _choose(self, task: str) -> str:
        calls = (await self._free_calls(prompt := self._about(task)))[0]
        if not calls or calls[0].name not in self._functions:
            calls = await self._constrained(prompt, self._functions, 1)
        return calls[0].name

    def _with_later(self, calls: list[ToolCall], later: list[Message]) -> Reply:
        if not later:
            return Reply("", calls)
        self._ctx.note(f"Once it has this result, it goes on to {_steps(later)}.")
        return Reply("", calls, state=freeze({LATER: later}))


def _steps(later: list[Message]) -> str:
    return ", then ".join(step["tool"] or f"“{excerpt(step['task'], 40)}”" for step in later)
