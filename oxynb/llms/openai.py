"""A model behind OpenAI's API, or any that is compatible with it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

from oxynb.base.errors import InvalidValue
from oxynb.llms.addresses import openai_address
from oxynb.llms.endpoint import OPENAI, Endpoint
from oxynb.llms.served import ServedLLM


class OpenAILLM(ServedLLM):
    """A chat model over HTTP. Further keywords, such as `temperature`, go into each request.

    `model` is the server's name for the model. Give the server as a `provider` name or a
    `base_url`. The key is `api_key`, or is read from the environment variable `api_key_env`, or
    else from the provider's usual variable. `headers` are sent with each request. `stream=False`
    turns streaming off.

    `api` is "responses" or "chat". The default is "responses" for OpenAI and Azure, and "chat"
    elsewhere. `tool_mode` is "native", "schema" (the tools go into the prompt), or "auto" (native
    until the server refuses tools). With `recover_calls`, a tool call that the model writes as text
    is also made. `context_window` is in tokens, and by default is learnt from the server.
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
        api: Literal["responses", "chat"] | None = None,
        stream: bool = True,
        tool_mode: Literal["auto", "native", "schema"] = "auto",
        recover_calls: bool = False,
        context_window: int | None = None,
        **settings: Any,
    ) -> None:
        if api not in (None, "responses", "chat"):
            other = " For the Messages API, use AnthropicLLM." * (api == "messages")
            raise InvalidValue(f"api is 'responses' or 'chat', not {api!r}.{other}")
        address = openai_address(provider, base_url)
        super().__init__(
            name,
            model,
            Endpoint(OPENAI, address, api_key, api_key_env, headers),
            settings,
            api=api,
            stream=stream,
            tool_mode=tool_mode,
            recover_calls=recover_calls,
            context_window=context_window,
        )
