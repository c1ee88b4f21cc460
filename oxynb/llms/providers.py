"""How model servers differ. docs/models.md gives the sources."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from oxynb.base.errors import InvalidValue, did_you_mean


@dataclass(frozen=True)
class Provider:
    """The defaults are for a server that we know nothing of."""

    url: str = ""
    key_variable: str | None = None
    api: str = "chat"
    token_limit: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    stream_options: bool = True  # it must be asked for token counts, and does not refuse that
    # "alone": a reply schema becomes a grammar there, which would rule out tool calls.
    reply_schema: Literal["always", "alone", "never"] = "alone"
    returns_state: bool = True  # it takes its own reasoning back
    takes_further_fields: bool = True  # in a message, such as reasoning_content
    forces_calls: Literal["always", "unless it thinks", "never"] = "always"
    sees_pictures: bool = True
    needs_reasoning: bool = False  # on each of its earlier turns, even if empty
    needs_tools: bool = False  # in any request whose history has tool calls
    foreign_signature: str | None = None  # for a tool call that it did not make itself
    short_call_ids: bool = False  # nine letters or digits
    user_may_follow_tool: bool = True
    max_tokens: int | None = None  # for a server that would let a reply go on without end


PROVIDERS = {
    "openai": Provider(
        "https://api.openai.com/v1",
        "OPENAI_API_KEY",
        "responses",
        "max_completion_tokens",
        reply_schema="always",
    ),
    "azure": Provider(
        "", "AZURE_OPENAI_API_KEY", "responses", "max_completion_tokens", reply_schema="always"
    ),
    "ollama": Provider("http://localhost:11434/v1", max_tokens=4_096),
    "llama.cpp": Provider("http://localhost:8080/v1", max_tokens=4_096),
    "vllm": Provider("http://localhost:8000/v1", token_limit="max_completion_tokens"),
    "lmstudio": Provider("http://localhost:1234/v1", max_tokens=4_096),
    "openrouter": Provider(
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        token_limit="max_completion_tokens",
        needs_tools=True,
    ),
    "deepseek": Provider(
        "https://api.deepseek.com",
        "DEEPSEEK_API_KEY",
        reply_schema="never",
        needs_reasoning=True,
        forces_calls="unless it thinks",
    ),
    "mistral": Provider(
        "https://api.mistral.ai/v1",
        "MISTRAL_API_KEY",
        stream_options=False,
        takes_further_fields=False,
        short_call_ids=True,
        user_may_follow_tool=False,
    ),
    "gemini": Provider(
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        foreign_signature="skip_thought_signature_validator",
    ),
    "groq": Provider("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "anthropic": Provider(
        "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", reply_schema="never", needs_tools=True
    ),
}

_SPELLINGS = {name.replace(".", ""): name for name in PROVIDERS} | {"azureopenai": "azure"}


def provider_named(name: str) -> Provider:
    known = _SPELLINGS.get("".join(filter(str.isalnum, name.lower())))
    if known is None:
        hint = did_you_mean(name, PROVIDERS) or f" There are: {', '.join(PROVIDERS)}."
        raise InvalidValue(f"There is no provider {name!r}.{hint}")
    return PROVIDERS[known]


def provider_at(url: str) -> Provider:
    """The hosted provider that a URL belongs to, if any."""
    parts = urlsplit(url)
    hosted = (each for each in PROVIDERS.values() if each.key_variable and each.url)
    origin = parts.scheme, parts.netloc
    return next((each for each in hosted if urlsplit(each.url)[:2] == origin), Provider())
