"""A model behind Anthropic's Messages API, or any that is compatible with it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from oxynb.llms.addresses import anthropic_address
from oxynb.llms.endpoint import ANTHROPIC, Endpoint
from oxynb.llms.served import ServedLLM


class AnthropicLLM(ServedLLM):
    """Claude, with its thinking and its prompt cache. The options are those of `OpenAILLM`.

    Further keywords, such as `thinking`, go into each request. `cache_control=None` turns the
    prompt cache off.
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
        address = anthropic_address(provider, base_url)
        super().__init__(
            name,
            model,
            Endpoint(ANTHROPIC, address, api_key, api_key_env, headers),
            settings,
            api="messages",
            stream=stream,
            tool_mode=tool_mode,
            recover_calls=recover_calls,
            context_window=context_window,
        )
