"""What a server's refusal teaches about the requests that it takes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from oxynb.llms.providers import Provider

_NO = r"(?:not|n't) (?:currently |yet )?(?:support|enabled|available|allowed)|unsupported|unknown"
_NO_PICTURES = (
    r"(?:not|n't|that) support (?:image|vision|multi)|not a multi-?modal|required for image input"
    r"|unknown variant .image_url|image_url is only supported"
    r"|(?:vision|image inputs?) (?:is |are )?not (?:enabled|supported)"
)


class Lesson(NamedTuple):
    """If a refusal has all of these words, the request is made again with that trait changed."""

    words: tuple[str, ...]
    trait: str
    value: Any
    remark: str
    lasts: bool = True  # or else this one request was at fault


_LIMIT = ("max_completion_tokens", "support|unknown|extra")  # its name is at fault, not its number
_LESSONS = (
    Lesson(
        ("(?:use|only supported in) /?v1/responses",),
        "api",
        "responses",
        "wants the Responses API for this model",
    ),
    Lesson((r"responses api|v1/responses", f"{_NO}|only"), "api", "chat", "wants chat completions"),
    Lesson(_LIMIT, "token_limit", "max_tokens", "names its token limit otherwise"),
    Lesson(_LIMIT, "token_limit", "max_completion_tokens", "names its token limit otherwise"),
    Lesson(("stream_options",), "stream_options", False, "refuses stream_options"),
    Lesson(("tool_choice",), "forces_calls", "never", "cannot be made to call a tool"),
    Lesson(
        (r"response_format|json_schema|text\.format",),
        "reply_schema",
        "never",
        "refuses a reply schema",
    ),
    Lesson(
        ("reasoning_content|reasoning_details|encrypted content is not supported",),
        "returns_state",
        False,
        "takes no reasoning back",
    ),
    # Anthropic ties thinking to the prompt and the tools that led to it, which a fork may change.
    Lesson(
        (r"thinking`? block|encrypted.content|'reasoning' (?:item|was provided)|id 'rs_",),
        "returns_state",
        False,
        "refuses the model's earlier reasoning in this conversation",
        lasts=False,
    ),
    Lesson(
        (_NO_PICTURES,),
        "sees_pictures",
        False,
        "takes no pictures for this model",
    ),
)

# Ollama's wording, then llama.cpp's and vLLM's when started without their tool options.
_NO_TOOLS = ("does not support tools", "requires --jinja", "--enable-auto-tool-choice")


def refuses_tools(refusal: str) -> bool:
    return any(words in refusal for words in _NO_TOOLS)


def lessons_in(refusal: str, provider: Provider) -> Iterator[Lesson]:
    """Those that would change something."""
    # The address comes first, and may hold any of the words.
    said = refusal.partition(": ")[2].lower()
    if "invalid schema" in said:  # this one is at fault, not all of them
        return
    for lesson in _LESSONS:
        is_new = getattr(provider, lesson.trait) != lesson.value
        if is_new and all(re.search(words, said) for words in lesson.words):
            yield lesson
