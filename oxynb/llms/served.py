"""A model on a server, whichever protocol it speaks."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import json
import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from oxynb.base import credentials
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, ModelError
from oxynb.llms import lessons, schema_mode, server_windows
from oxynb.llms.base import LLM, with_caveat
from oxynb.llms.content import AnswerStream, split_thinking
from oxynb.llms.endpoint import Endpoint
from oxynb.llms.families import is_smollm2, turn_for
from oxynb.llms.faults import Refused, ending_of
from oxynb.llms.pictures import without_pictures
from oxynb.llms.prompted import CUT_OFF, Listener, Prompt, Written
from oxynb.llms.protocols.asking import asking
from oxynb.llms.protocols.names import wire_name
from oxynb.llms.protocols.reading import Reader
from oxynb.llms.protocols.table import CHAT_SETTINGS, PROTOCOLS, Protocol
from oxynb.llms.providers import Provider
from oxynb.llms.repeats import with_nudge
from oxynb.llms.window import SMALLEST_WINDOW, Window
from oxynb.llms.written_calls import written_calls
from oxynb.records.answers import wrapped
from oxynb.records.messages import (
    LLMRequest,
    Messages,
    Reply,
    ToolCall,
    Usage,
    freeze,
    images_of,
    text_of,
)
from oxynb.records.snapshots import snapshot
from oxynb.records.values import as_text, excerpt, to_json
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options

TOOL_MODES = ("auto", "native", "schema")
LONGEST_WAIT_SECONDS = 60.0
SCHEMA_MODE_TOKENS = 1_024  # such models are small, and one that loops would go on for minutes
_TOKEN_LIMITS = ("max_output_tokens", "max_completion_tokens", "max_tokens")

_jitter = random.Random()  # the user's own seeded sequence stays undisturbed


@dataclass
class _Attempt:
    ctx: Context
    provider: Provider
    settings: Mapping[str, Any]
    readers: list[Reader] = dataclasses.field(default_factory=list)  # one for each request

    @property
    def usage(self) -> Usage:
        return Usage.of_all(reader.usage for reader in self.readers)


class ServedLLM(LLM):
    model: str
    server: str

    def __init__(
        self,
        name: str,
        model: str,
        endpoint: Endpoint,
        settings: dict[str, Any],
        *,
        api: str | None,
        stream: bool,
        tool_mode: str,
        recover_calls: bool,
        context_window: int | None,
    ) -> None:
        options = {key: settings.pop(key) for key in Options.__annotations__ if key in settings}
        super().__init__(name, **{"timeout": 600, "retries": 2, **options})
        if tool_mode not in TOOL_MODES:
            raise InvalidValue(f"tool_mode is one of {', '.join(TOOL_MODES)}, not {tool_mode!r}.")
        if "extra_body" in settings:
            settings["extra_body"] = dict(settings["extra_body"] or {})
        for fields in (settings, settings.get("extra_body", {})):  # as the SDKs name them
            endpoint.also_send(fields.pop("extra_headers", None), fields.pop("extra_query", None))
            credentials.register({"api_key": fields.get("api_key")})
        credentials.register_fields(settings)
        self.endpoint, self.api = endpoint, api
        self.model, self.server = model, endpoint.server
        self.stream, self.tool_mode, self.settings = stream, tool_mode, settings
        self.recover_calls = recover_calls
        self._provider = endpoint.provider  # with what its refusals have taught since
        self._uses_schema = tool_mode == "schema"
        self.is_small = self._uses_schema or is_smollm2(model or "")
        if context_window is not None:
            whole_number(context_window, 256, "context_window", name)
        advice = "Give the model a larger window on its server, or state the window with --context."
        self._window = Window(context_window, advice)
        # A hosted provider has no way to be asked, and it refuses what is too long.
        self._may_ask_window = context_window is None and not self._provider.key_variable
        self._may_ask_sight = not self._provider.key_variable

    async def context_window(self) -> int | None:
        if self._may_ask_window:
            size = await server_windows.ask_size(self.endpoint, self.model)
            self._window.size = size or self._window.size
        return self._window.size

    async def complete(self, ctx: Context, request: LLMRequest) -> Reply:
        request, repeats = with_nudge(request)
        asks = self._may_ask_window and self._window.tokens(request) > SMALLEST_WINDOW // 2
        if asks:  # before it matters, since Ollama drops what does not fit and says nothing
            await self.context_window()
        may_ask = self._may_ask_sight and any(map(images_of, request.messages))
        if may_ask and await server_windows.is_blind(self.endpoint, self.model):
            self._provider = dataclasses.replace(self._provider, sees_pictures=False)
        limit = _token_limit(self._settings(request.settings))
        send = functools.partial(self._send, ctx, repeats)
        reply = await self._window.ask(ctx, request, limit, send)
        self._may_ask_window &= not asks  # not before, as the server may have been down
        self._may_ask_sight &= not may_ask
        return reply

    def _settings(self, for_this_request: Mapping[str, Any]) -> dict[str, Any]:
        settings = {"model": self.model, **self.settings}
        settings |= {"stream": True} if self.stream else {}
        settings |= {**settings.pop("extra_body", {}), **for_this_request}
        cap = SCHEMA_MODE_TOKENS if self._uses_schema else self._provider.max_tokens
        return settings | {"max_tokens": cap} if cap and not _token_limit(settings) else settings

    def _protocol(self, provider: Provider, settings: Mapping[str, Any]) -> Protocol:
        return PROTOCOLS[self.api or ("chat" if settings.keys() & CHAT_SETTINGS else provider.api)]

    async def _send(self, ctx: Context, repeats: int, request: LLMRequest) -> Reply:
        learnt: dict[str, Any] = {}
        while True:
            known = self._provider, self._uses_schema
            provider = dataclasses.replace(self._provider, **learnt) if learnt else self._provider
            if not provider.sees_pictures:
                request = without_pictures(ctx, request)
                ctx.record.input = snapshot(request)
            attempt = _Attempt(ctx, provider, self._settings(request.settings))
            try:
                if self._uses_schema:
                    reply = await self._ask_by_prompts(attempt, request, repeats)
                else:
                    reply = await self._ask(attempt, request)
                return reply.changed(usage=attempt.usage)
            except ModelError as refusal:
                ctx.record.usage += attempt.usage  # a useless reply is paid for
                if not isinstance(refusal, Refused):
                    raise
                # A call that ran alongside this one may have learnt the lesson already.
                unchanged = known == (self._provider, self._uses_schema)
                if unchanged and not self._learn(attempt, str(refusal), learnt):
                    raise
                ctx.restart_stream()

    def _learn(self, attempt: _Attempt, refusal: str, learnt: dict[str, Any]) -> bool:
        if self.tool_mode == "auto" and not self._uses_schema and lessons.refuses_tools(refusal):
            self._uses_schema = True
            attempt.ctx.note(
                f"{self.model} has no native tool calls on this server, "
                "so from here on its tools go into the prompt, and a JSON schema mends its calls."
            )
            return True
        for lesson in lessons.lessons_in(refusal, attempt.provider):
            if lesson.trait in learnt or (lesson.trait == "api" and self.api):
                continue
            learnt[lesson.trait] = lesson.value
            if lesson.lasts:
                self._provider = dataclasses.replace(self._provider, **{lesson.trait: lesson.value})
            attempt.ctx.note(f"This server {lesson.remark}, so the request was changed to suit it.")
            return True
        return False

    async def _ask(self, attempt: _Attempt, request: LLMRequest) -> Reply:
        ctx = attempt.ctx
        reader = await self._exchange(attempt, request, AnswerStream(ctx).show)
        thought, text = split_thinking(reader.text, came_apart=bool(reader.reasoning))
        made, ending = reader.calls(), ending_of(reader.ending)
        for note in reader.notes:
            ctx.note(note)
        if not made and not text.strip():
            is_cut = ending == "cut"
            why = "finish_reason: length" if is_cut else f"finish_reason: {reader.ending or None}"
            advice = " Raise its max_tokens." * is_cut
            raise ModelError(
                f"{self.model} gave an empty reply ({why}).{advice}", transient=not is_cut
            )
        offered = {wire_name(tool["function"]["name"]): tool["function"] for tool in request.tools}
        calls = [ToolCall(call.name, call.arguments, call.id) for call in made]
        if calls and ending == "cut":  # some servers close the JSON themselves, in mid-number
            calls[-1] = dataclasses.replace(calls[-1], arguments="(cut off by the token limit)")
        caveat = _caveat(self.model, reader)
        if not (calls or caveat) and offered and (written := written_calls(text, offered))[1]:
            if self.recover_calls:
                ctx.note("The model wrote its tool call as text, from which it was recovered.")
                text, calls = written
            else:
                caveat = (
                    f"{self.model} wrote a tool call as text, so nothing was called. Its server "
                    "probably lacks a tool parser for it. "
                    "Try --recover-calls, or --tool-mode schema."
                )
        calls = [
            dataclasses.replace(call, name=offered.get(call.name, {}).get("name", call.name))
            for call in calls
        ]
        state = (kept := reader.state(made)) and {"server": self.server, **kept}
        reply = Reply(text, calls, reasoning=reader.reasoning or thought, state=freeze(state))
        return with_caveat(ctx, reply, caveat) if caveat else reply

    async def _ask_by_prompts(self, attempt: _Attempt, request: LLMRequest, repeats: int) -> Reply:
        ctx, readers = attempt.ctx, attempt.readers

        async def write(prompt: Prompt, listener: Listener) -> Written:
            turns = (f"[{message['role']}]\n{text_of(message)}" for message in prompt.messages)
            ctx.record_prompt("\n\n".join(turns))
            schema = prompt.schema
            # Those that keep to a schema whatever else is asked take only an object at its root.
            is_wrapped = attempt.provider.reply_schema == "always" and "items" in (schema or ())
            schema = wrapped(schema) if schema and is_wrapped else schema
            asked = LLMRequest(Messages(prompt.messages), (), schema)
            reader = await self._exchange(attempt, asked, listener, prompted=True)
            text = reader.text
            with contextlib.suppress(ValueError, LookupError, TypeError):
                text = to_json(json.loads(text)["value"]) if is_wrapped else text
            return Written(text, ending_of(reader.ending) == "cut")

        must_call = attempt.settings.get("tool_choice") == "required"
        turn = turn_for(self.model)(ctx, request, write, repeats)
        reply = await turn.reply(must_call=must_call)
        for note in {note: None for reader in readers for note in reader.notes}:
            ctx.note(note)
        if (caveat := _caveat(self.model, readers[-1])) not in ("", CUT_OFF):
            reply = with_caveat(ctx, reply, caveat)
        return reply.changed(reasoning="".join(r.reasoning for r in readers) or reply.reasoning)

    async def _exchange(
        self, attempt: _Attempt, request: LLMRequest, listener: Listener, *, prompted: bool = False
    ) -> Reader:
        """One request, and its whole reply."""
        provider, settings, server = attempt.provider, attempt.settings, self.server
        protocol = self._protocol(provider, settings)
        body = protocol.write(asking(request, settings, provider, server, is_prompted=prompted))
        reader, url, idle = protocol.reader(), server + protocol.path, 0
        attempt.readers.append(reader)
        async with contextlib.aclosing(self.endpoint.post(protocol.path, body)) as payloads:
            async for payload in payloads:
                if not (piece := reader.add(payload)):
                    continue
                idle = idle + 1 if piece.isspace() and request.output_schema else 0
                is_padding = idle == schema_mode.IDLE_PIECES and schema_mode.is_whole(
                    split_thinking(reader.text)[1]
                )
                if is_padding or listener(piece):
                    reader.complete = True
                    break
        _check_ending(reader, url)
        # Ollama calls every response complete.
        if (
            reader.ending == "completed"
            and 0 < body.get("max_output_tokens", 0) <= reader.usage.output_tokens
        ):
            reader.ending = "max_output_tokens"
        if self._window.size or not provider.key_variable:
            self._window.counted(attempt.ctx, request, reader.usage.input_tokens)
        return reader

    def retry_delay(self, error: Exception, attempt: int) -> float | None:
        if not (isinstance(error, TimeoutError) or getattr(error, "transient", False)):
            return None
        backoff = 0.5 * 2.0**attempt * _jitter.uniform(0.75, 1.25)
        return min(getattr(error, "wait", None) or backoff, LONGEST_WAIT_SECONDS)

    def identity(self) -> Any:
        # No URL or key, so that a teacher's cache answers for students who have neither.
        return [self.model, snapshot(self.settings)]

    def details(self) -> dict[str, str]:
        return {
            "model": self.model,
            "server": self.server,
            "API": self._protocol(self._provider, self._settings({})).title,
            "key": self.endpoint.key_source,
            "tool calls": "in the prompt" if self._uses_schema else "native",
            "settings": as_text(snapshot(self.settings)) if self.settings else "",
        }


def _token_limit(settings: Mapping[str, Any]) -> int | None:
    return next(filter(None, map(settings.get, _TOKEN_LIMITS)), None)


def _check_ending(reader: Reader, url: str) -> None:
    if not reader.answered:
        raise ModelError(f"{url} answered, but with no reply in it.", transient=True)
    if not reader.complete:
        raise ModelError(f"The reply from {url} stopped before its end.", transient=True)
    ending, why = ending_of(reader.ending), f"(finish_reason: {reader.ending})"
    if ending == "failed":
        raise ModelError(f"{url} cut the reply short {why}.", transient=True)
    if ending == "blocked":
        raise ModelError(f"{url} refused to give the reply {why}. {reader.refusal}".rstrip())


def _caveat(model: str, reader: Reader) -> str:
    """Why a reply that came is not simply the answer."""
    if (ending := ending_of(reader.ending)) == "cut":
        return CUT_OFF
    if ending == "unknown":
        return f"A reply ended with {excerpt(reader.ending, 60)!r}, so it may not be whole."
    return f"{model} refused the request, and its reply says why." if reader.refusal else ""
