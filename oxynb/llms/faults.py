"""What a server's errors, and its words for why a reply ended, mean for the call."""

from __future__ import annotations

import contextlib
import email.utils
import re
import time
from collections.abc import Mapping
from typing import Any, Literal

from oxynb.base.errors import ModelError
from oxynb.base.secrets import redact
from oxynb.llms.window import Overflow
from oxynb.records.values import excerpt

Ending = Literal["whole", "cut", "blocked", "failed", "unknown"]

_ENDINGS: dict[Ending, str] = {
    "whole": r"|stop(_sequence)?|end_turn|eos(_token)?|completed?|tool_(calls?|use)|function_call",
    "cut": r".*(length|max_?(\w+_)?tokens|limit|exceeded)|max_messages|incomplete|pause_turn",
    # Gemini has "function_call_filter: MALFORMED_FUNCTION_CALL".
    "failed": r".*(error|failed|malformed\w*|unexpected_tool_call)|abort(ed)?|cancell?ed"
    r"|insufficient_system_resource",
    "blocked": r"content_filter.*|refusal|safety|recitation|sensitive|blocklist|spii"
    r"|prohibited_content|guardrail_intervened",
}
_BAD_CALL = re.compile(r"tool_use_failed|malformed_function_call|error parsing tool call", re.I)
_HOPELESS = re.compile(r"insufficient_quota|'should_retry': False")
# For an error that comes inside a 200, and so has no status of its own.
_REQUEST_AT_FAULT = re.compile(r"invalid|policy|authentication|permission|not_found|billing")
_RETRY_DELAY = re.compile(r"""retryDelay\\?['"]: ?\\?['"]([\d.]+)s""")  # Gemini's
_OVERFLOW = re.compile(
    r"context[ _](?:length|size|window)|(?:prompt|input) is too long"
    r"|maximum number of tokens allowed",
    re.IGNORECASE,
)
_SIZE = re.compile(
    r"(?:context (?:length|size|window)|tokens allowed)(?: is| of)?(?: only)? \(?(\d[\d,]{2,})"
    r"|(\d[\d,]{2,}) maximum",
    re.IGNORECASE,
)
_ADVICE = {
    401: " Check the API key.",
    404: " Check the model's name, and the base URL, which usually ends in /v1.",
}


class Refused(ModelError):
    """The server rejected the request itself, so another form of it may do."""


def ending_of(word: str) -> Ending:
    matches = (kind for kind, words in _ENDINGS.items() if re.fullmatch(words, word, re.I))
    return next(matches, "unknown")


def error_in(payload: Mapping[str, Any]) -> Any:
    """The error that a payload of a successful response holds, if it does."""
    if payload.get("type") == "error" or payload.get("object") == "error":
        return payload.get("error") or payload
    inner = payload.get("response")
    return payload.get("error") or (inner.get("error") if isinstance(inner, dict) else None)


def reported(url: str, error: Any) -> ModelError:
    fields = error if isinstance(error, Mapping) else {}
    status = fields.get("code") or fields.get("status_code")
    if not (isinstance(status, int) and 400 <= status < 600):
        status = 400 if _REQUEST_AT_FAULT.search(f"{fields.get('type')} {status}") else 500
    return _fault(f"{url} reported an error: {error_text(error)}", status, error, {})


def answered(url: str, status: int, body: Any, headers: Mapping[str, str]) -> ModelError:
    message = f"{url} answered {status}: {error_text(body).rstrip('.')}.{_ADVICE.get(status, '')}"
    return _fault(message, status, body, headers)


def _fault(message: str, status: int, body: Any, headers: Mapping[str, str]) -> ModelError:
    whole = str(body)
    if _BAD_CALL.search(whole):  # the model's slip, which it may not make again
        return ModelError(message, transient=True)
    if status in (400, 413, 422, 500) and is_overflow(whole):
        return Overflow(message, size_in(error_text(body)))
    is_hopeless = headers.get("x-should-retry") == "false" or _HOPELESS.search(whole)
    # OpenRouter answers 404 if no host of the model takes pictures.
    is_refusal = status in (400, 422, 500) or (status == 404 and "image input" in whole)
    return (Refused if is_refusal and headers else ModelError)(
        message,
        transient=(status in (408, 409, 429) or status >= 500) and not is_hopeless,
        wait=_wait(headers, whole),
    )


def is_overflow(refusal: str) -> bool:
    return _OVERFLOW.search(refusal) is not None


def size_in(refusal: str) -> int | None:
    match = _SIZE.search(refusal)
    return int((match[1] or match[2]).replace(",", "")) if match else None


def error_text(body: Any) -> str:
    while isinstance(body, (Mapping, list)) and body:
        inner = body[0] if isinstance(body, list) else body.get("error") or body.get("message")
        if not inner:
            break
        body = inner
    return excerpt(redact(str(body)), 500)  # masked first, or the cut could leave half a key


def _wait(headers: Mapping[str, str], body: str) -> float | None:
    after, delay = headers.get("retry-after", ""), _RETRY_DELAY.search(body)
    for text, unit in ((headers.get("retry-after-ms"), 0.001), (after, 1), (delay and delay[1], 1)):
        with contextlib.suppress(ValueError):
            return max(0.0, float(text or "") * unit)
    with contextlib.suppress(ValueError):
        return max(0.0, email.utils.parsedate_to_datetime(after).timestamp() - time.time())
    return None
