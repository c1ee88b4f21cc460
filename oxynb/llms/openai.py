"""A model behind any OpenAI-compatible chat completions endpoint."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import random
from collections.abc import Mapping
from typing import Any, Literal

from oxynb.core.context import Context
from oxynb.core.errors import InvalidValue
from oxynb.core.events import warn
from oxynb.core.messages import LLMRequest, Messages, Reply, ToolCall, Usage, freeze, text_of
from oxynb.core.oxy import Options, whole_number
from oxynb.core.services import record_of, record_prompt
from oxynb.core.snapshots import snapshot
from oxynb.core.values import as_text
from oxynb.llms import schema_mode, server_windows, wire
from oxynb.llms.base import LLM, ModelError
from oxynb.llms.content import AnswerStream, split_thinking, written_calls
from oxynb.llms.endpoint import Endpoint, Refused
from oxynb.llms.families import is_smollm2, turn_for
from oxynb.llms.prompted import Listener, Prompt, Written
from oxynb.llms.repeats import with_nudge
from oxynb.llms.request_body import request_body
from oxynb.llms.tool_names import wire_name
from oxynb.llms.window import SMALLEST_WINDOW, Window

TOOL_MODES = ("auto", "native", "schema")
LONGEST_WAIT_SECONDS = 60.0
SCHEMA_MODE_TOKENS = 1_024  # such models are small, and one that loops would go on for minutes

# Ollama's wording, then llama.cpp's and vLLM's when started without their tool options.
_NO_TOOLS = ("does not support tools", "requires --jinja", "--enable-auto-tool-choice")

# If a refusal names one of these words, the request is made again with that trait changed.
_LESSONS: list[tuple[tuple[str, ...], str, Any, str]] = [
    (("max_completion_tokens",), "token_limit", None, "names its token limit otherwise"),
    (("stream_options",), "stream_options", False, "refuses stream_options"),
    (("response_format", "json_schema"), "reply_schema", "never", "refuses a reply schema"),
    (("reasoning_content", "reasoning_details"), "returns_state", False, "takes no reasoning back"),
]

_jitter = random.Random()  # the user's own seeded sequence stays undisturbed


class OpenAILLM(LLM):
    """A chat model over HTTP. Further keywords, such as `temperature`, go into each request.

    `tool_mode` is "native", "schema" (the tools go into the prompt), or "auto": native until the
    server refuses tools. With `recover_calls`, a call that the model writes as text is made.
    `context_window` is in tokens. Without it, the window is learnt from the server.
    """

    def __init__(
        self,
        name: str,
        *,
        model: str,
        provider: str | None = None,
        base_url: str | None = None,
        api_key: str | None = None,
        api_key_env: str | None = None,
        headers: Mapping[str, str] | None = None,
        stream: bool = True,
        tool_mode: Literal["auto", "native", "schema"] = "auto",
        recover_calls: bool = False,
        context_window: int | None = None,
        **settings: Any,
    ) -> None:
        options = {key: settings.pop(key) for key in Options.__annotations__ if key in settings}
        super().__init__(name, **{"timeout": 600, "retries": 2, **options})
        if tool_mode not in TOOL_MODES:
            raise InvalidValue(f"tool_mode is one of {', '.join(TOOL_MODES)}, not {tool_mode!r}.")
        self.endpoint = Endpoint(provider, base_url, api_key, api_key_env, headers)
        self.model, self.server = model, self.endpoint.server
        self.stream, self.tool_mode, self.settings = stream, tool_mode, settings
        self.recover_calls = recover_calls
        self._provider = self.endpoint.provider  # with what its refusals have taught since
        self._uses_schema = tool_mode == "schema"
        self.is_small = self._uses_schema or is_smollm2(model or "")
        if context_window is not None:
            whole_number(context_window, 256, "context_window", name)
        advice = "Give the model a larger window on its server, or state the window with --context."
        self._window = Window(context_window, advice)
        # A hosted provider has no way to be asked, and it refuses what is too long.
        self._may_ask_window = context_window is None and not self._provider.key_variable

    async def context_window(self) -> int | None:
        if self._may_ask_window:
            size = await server_windows.ask_size(self.endpoint.ask, self.model or "")
            self._window.size = size or self._window.size
        return self._window.size

    async def complete(self, ctx: Context, request: LLMRequest) -> Reply:
        request, repeats = with_nudge(request)
        asks = self._may_ask_window and self._window.tokens(request) > SMALLEST_WINDOW // 2
        if asks:  # before it matters, since Ollama drops what does not fit and says nothing
            await self.context_window()
        limit = _token_limit(self._settings(request))
        send = functools.partial(self._send, ctx, repeats)
        reply = await self._window.ask(ctx, request, limit, send)
        self._may_ask_window &= not asks  # not before, as the server may have been down
        return reply

    def _settings(self, request: LLMRequest) -> dict[str, Any]:
        settings = {"model": self.model, **self.settings}
        settings |= {"stream": True} if self.stream else {}
        settings |= {**settings.pop("extra_body", {}), **request.settings}
        cap = SCHEMA_MODE_TOKENS if self._uses_schema else self._provider.max_tokens
        return settings | {"max_tokens": cap} if cap and not _token_limit(settings) else settings

    async def _send(self, ctx: Context, repeats: int, request: LLMRequest) -> Reply:
        tried: set[str] = set()
        while True:
            provider, uses_schema = self._provider, self._uses_schema
            spent: list[Usage] = []
            try:
                if uses_schema:
                    reply = await self._ask_by_prompts(ctx, request, repeats, spent)
                else:
                    reply = await self._ask(ctx, request, spent)
                return reply.changed(usage=Usage.of_all(spent))
            except ModelError as refusal:
                record_of(ctx).usage += Usage.of_all(spent)  # a useless reply is paid for too
                if not isinstance(refusal, Refused):
                    raise
                # A call that ran alongside this one may have learnt the lesson already.
                unchanged = (provider, uses_schema) == (self._provider, self._uses_schema)
                if unchanged and not self._learn(ctx, str(refusal), tried):
                    raise

    def _learn(self, ctx: Context, refusal: str, tried: set[str]) -> bool:
        if (
            self.tool_mode == "auto"
            and not self._uses_schema
            and any(map(refusal.count, _NO_TOOLS))
        ):
            self._uses_schema = True
            ctx.note(
                f"{self.model} has no native tool calls on this server, "
                "so from here on its tools go into the prompt, and a JSON schema mends its calls."
            )
            return True
        if "invalid schema" in refusal.lower():  # this one is at fault, not all of them
            return False
        for words, trait, value, lesson in _LESSONS:
            current = getattr(self._provider, trait)
            if trait == "token_limit":
                if not any(word in refusal.lower() for word in ("support", "unknown", "extra")):
                    continue  # the number is at fault, not its name
                value = "max_tokens" if current != "max_tokens" else "max_completion_tokens"
            if trait not in tried and current != value and any(map(refusal.count, words)):
                tried.add(trait)
                self._provider = dataclasses.replace(self._provider, **{trait: value})
                ctx.note(f"This server {lesson}, so the request was changed to suit it.")
                return True
        return False

    async def _ask(self, ctx: Context, request: LLMRequest, spent: list[Usage]) -> Reply:
        settings, stream = self._settings(request), AnswerStream(ctx)
        parts = await self._exchange(ctx, request, settings, stream.show, spent)
        thought, text = split_thinking(parts.text, final=True)
        calls = parts.tool_calls()
        if not calls and not text.strip():
            advice = " Raise its max_tokens." if parts.finish_reason == "length" else ""
            raise ModelError(
                f"{self.model} gave an empty reply (finish_reason: {parts.finish_reason}).{advice}"
            )
        for repair in parts.repairs:
            ctx.note(repair)
        names = {wire_name(t["function"]["name"]): t["function"]["name"] for t in request.tools}
        if parts.finish_reason == "length":
            ctx.note("The reply was cut off by the token limit.")
        elif not calls and names and (written := written_calls(text, names)):
            text, calls = self._recovered(ctx, text, written)
        calls = [dataclasses.replace(call, name=names.get(call.name, call.name)) for call in calls]
        state = parts.state() and {"server": self.server, **parts.state()}
        return Reply(text, calls, reasoning=parts.reasoning or thought, state=freeze(state))

    async def _ask_by_prompts(
        self, ctx: Context, request: LLMRequest, repeats: int, spent: list[Usage]
    ) -> Reply:
        settings, reasoning = self._settings(request), []

        async def write(prompt: Prompt, listener: Listener) -> Written:
            turns = (f"[{message['role']}]\n{text_of(message)}" for message in prompt.messages)
            record_prompt(ctx, "\n\n".join(turns))
            asked = LLMRequest(Messages(prompt.messages), (), prompt.schema)
            parts = await self._exchange(ctx, asked, settings, listener, spent, is_prompted=True)
            reasoning.append(parts.reasoning)
            return Written(parts.text, parts.finish_reason == "length")

        must_call = settings.get("tool_choice") == "required"
        turn = turn_for(self.model or "")(ctx, request, write, repeats)
        reply = await turn.reply(must_call=must_call)
        return reply.changed(reasoning="".join(reasoning) or reply.reasoning)

    async def _exchange(
        self,
        ctx: Context,
        request: LLMRequest,
        settings: Mapping[str, Any],
        listener: Listener,
        spent: list[Usage],
        *,
        is_prompted: bool = False,
    ) -> wire.Assembler:
        """One request, and its whole reply."""
        server, url = self.endpoint.server, self.endpoint.url
        body = request_body(request, settings, self._provider, server, is_prompted=is_prompted)
        parts, idle = wire.Assembler(), 0
        try:
            async with contextlib.aclosing(self.endpoint.post(body)) as payloads:
                async for payload in payloads:
                    if not (piece := parts.add(payload)):
                        continue
                    idle = idle + 1 if piece.isspace() and request.output_schema else 0
                    is_padding = idle >= schema_mode.IDLE_PIECES and schema_mode.is_whole(
                        split_thinking(parts.text, final=False)[1]
                    )
                    if is_padding or listener(parts.text):
                        parts.complete = True
                        break
        finally:
            spent.append(parts.usage)
        if not parts.answered:
            raise ModelError(f"{url} answered, but with no reply in it.", transient=True)
        if not parts.complete:
            raise ModelError(f"The reply from {url} stopped before its end.", transient=True)
        if parts.finish_reason in ("error", "content_filter"):
            raise ModelError(f"{url} cut the reply short (finish_reason: {parts.finish_reason}).")
        if self._window.size or not self._provider.key_variable:
            self._window.counted(ctx, request, parts.usage.input_tokens)
        return parts

    def _recovered(
        self, ctx: Context, text: str, written: list[ToolCall]
    ) -> tuple[str, list[ToolCall]]:
        if self.recover_calls:
            ctx.note("The model wrote its tool call as text, from which it was recovered.")
            return "", written
        ctx.note(
            remark := f"{self.model} wrote a tool call as text, so nothing was called. Its server "
            "probably lacks a tool parser for it. Try --recover-calls, or --tool-mode schema."
        )
        warn(ctx.run, remark)
        return text, []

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
            "model": self.model or "",
            "server": self.endpoint.server,
            "key": self.endpoint.key_source,
            "tool calls": "in the prompt" if self._uses_schema else "native",
            "settings": as_text(snapshot(self.settings)) if self.settings else "",
        }


def _token_limit(settings: Mapping[str, Any]) -> int | None:
    return settings.get("max_completion_tokens") or settings.get("max_tokens")
