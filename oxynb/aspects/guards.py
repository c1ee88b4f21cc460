"""Aspects that change or stop what passes through a call."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Awaitable, Callable
from typing import Any

from pydantic import BaseModel

from oxynb.base.errors import Denied, InvalidValue, did_you_mean
from oxynb.records.for_model import text_for_model
from oxynb.records.images import Image
from oxynb.records.messages import LLMRequest, Messages, Reply, ToolCall
from oxynb.runtime.context import Call
from oxynb.runtime.user_function import UserFunction

Proceed = Callable[[], Awaitable[Any]]
Check = Callable[[Any], Any]

HIDDEN = "[hidden]"
PATTERNS = {
    "email": r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63})+",
    "card": r"\b\d{4}(?:[ -]?\d{4}){3}\b",
    "phone": r"(?<!\w)(?:\+\d(?:[ .-]?\d){7,13}|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4})\b",
}


class Redact:
    """Hides text that matches: "email", "phone", "card", or any regular expression.

    The text is replaced in the inputs and outputs of the wrapped calls and of all the calls under
    them. It is also masked in the record of the whole run.
    """

    def __init__(self, *patterns: str) -> None:
        self.patterns = patterns or tuple(PATTERNS)
        for pattern in self.patterns:
            if pattern not in PATTERNS and pattern.lower().rstrip("s") in PATTERNS:
                raise InvalidValue(
                    f"There is no pattern {pattern!r}.{did_you_mean(pattern, PATTERNS)}"
                )
        try:
            self.masks = tuple(re.compile(PATTERNS.get(each, each)) for each in self.patterns)
        except re.error as error:
            raise InvalidValue(f"{error.pattern!r} is not a regular expression: {error}.") from None
        if any(mask.fullmatch("") for mask in self.masks):
            raise InvalidValue("A pattern to redact must not match empty text.")

    async def __call__(self, call: Call, proceed: Proceed) -> Any:
        call.input = self._hide(call.input, 0)
        with call.extend(self):  # an agent's tools and model are inside what it hides
            return self._hide(await proceed(), 0)

    def _hide(self, value: Any, depth: int) -> Any:
        def hide(item: Any) -> Any:
            return self._hide(item, depth + 1)

        if depth > 30:
            return HIDDEN
        if isinstance(value, Reply):
            calls = [ToolCall(c.name, hide(c.arguments), c.id) for c in value.tool_calls]
            return value.changed(text=hide(str(value)), tool_calls=calls)
        if isinstance(value, str):
            for mask in () if value.startswith("data:image/") else self.masks:
                value = mask.sub(HIDDEN, value) if mask.search(value) else value
            return value
        if isinstance(value, LLMRequest):
            messages = hide(value.messages[:])
            same = messages == value.messages[:]
            return value if same else dataclasses.replace(value, messages=Messages(messages))
        if isinstance(value, dict):
            return {hide(key): hide(item) for key, item in value.items()}
        if isinstance(value, list) or type(value) is tuple:
            return (list if isinstance(value, list) else tuple)(map(hide, value))
        if isinstance(value, Image) or hide(text := text_for_model(value)) == text:
            return value
        if isinstance(value, BaseModel):
            return value.model_copy(update=hide(dict(value)))
        return hide(text)  # an object that cannot be changed is passed on as its text

    def __repr__(self) -> str:
        return f"Redact of {len(self.patterns)} patterns"  # a pattern may be the secret itself


class Guardrail:
    """Denies a call whose input, or output, fails a check.

    A check is a function of the value, sync or async. It gives None or True to let it pass, and
    False or a reason to stop it.
    """

    def __init__(self, *, input: Check | None = None, output: Check | None = None) -> None:
        checks = {"input": input, "output": output}
        self._checks = {what: UserFunction(check) for what, check in checks.items() if check}
        if not self._checks:
            raise InvalidValue("A Guardrail needs a check: input=, output= or both.")

    async def __call__(self, call: Call, proceed: Proceed) -> Any:
        await self._check(call, "input", call.input)
        output = await proceed()
        await self._check(call, "output", output)
        return output

    async def _check(self, call: Call, what: str, value: Any) -> None:
        if what not in self._checks:
            return
        verdict = await self._checks[what](call.ctx, value)
        if isinstance(verdict, str) or not (verdict is None or verdict):
            reason = f": {verdict}" if verdict else "."
            raise Denied(f"A guardrail stopped the {what} of {call.name!r}{reason}")

    def __repr__(self) -> str:
        return f"Guardrail on {' and '.join(self._checks)}"
