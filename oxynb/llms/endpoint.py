"""Where a model is, and the HTTP exchange with it."""

from __future__ import annotations

import asyncio
import contextlib
import email.utils
import importlib
import json
import os
import time
from collections.abc import AsyncGenerator, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from oxynb.core import secrets, threads
from oxynb.core.errors import InvalidValue
from oxynb.llms import server_windows, wire
from oxynb.llms.base import ModelError
from oxynb.llms.providers import PROVIDERS, Provider, provider_at, provider_named
from oxynb.llms.window import Overflow

if TYPE_CHECKING:
    import openai


class Refused(ModelError):
    """The server rejected the request itself, so another form of it may do."""


class Endpoint:
    def __init__(
        self,
        provider: str | None,
        base_url: str | None,
        key: str | None,
        key_variable: str | None,
        headers: Mapping[str, str] | None,
    ) -> None:
        self._key_is_optional = False
        if provider is None and base_url is None and (base_url := os.getenv("OPENAI_BASE_URL")):
            self._key_is_optional, key_variable = not key_variable, key_variable or "OPENAI_API_KEY"
        # A provider's usual key goes to no other server, unless the user names that provider.
        self.provider = (
            provider_at(base_url)
            if base_url and not provider
            else provider_named(provider or "openai")
        )
        self._base_url = _base_url(self.provider, base_url)
        self._key, self.key_variable = (
            key and key.strip(),
            key_variable or self.provider.key_variable,
        )
        self._headers = dict(headers or {})
        secrets.register(self._key)
        secrets.register(urlsplit(self._base_url).password)
        secrets.register_headers(self._headers)
        self.server = secrets.redact(self._base_url)
        self.url = f"{self.server}/chat/completions"
        self._client: tuple[str, openai.AsyncOpenAI] | None = None
        self._connecting = asyncio.Lock()

    @property
    def key_source(self) -> str:
        return "given" if self._key else f"${self.key_variable}" if self.key_variable else ""

    @property
    def lacks_key(self) -> bool:
        return bool(self.key_variable and not self._key_is_optional and not self._find_key())

    def _find_key(self) -> str:
        return self._key or os.environ.get(self.key_variable or "", "").strip()

    async def _connect(self) -> openai.AsyncOpenAI:
        if self.lacks_key:
            raise ModelError(
                f"{self.server} needs an API key, and the environment variable "
                f"{self.key_variable} is not set. Set it, or run the %oxy llm line again."
            )
        secrets.register(key := self._find_key())

        def connect() -> openai.AsyncOpenAI:  # the import takes most of a second
            return importlib.import_module("openai").AsyncOpenAI(  # type: ignore[no-any-return]
                base_url=self._base_url,
                api_key=key or "none",  # the client insists on one, and local servers ignore it
                default_headers=self._headers,
                max_retries=0,
                timeout=None,
            )

        async with self._connecting:
            if self._client is None or self._client[0] != key:
                self._client = key, await threads.in_thread(connect)
        return self._client[1]

    async def post(self, body: Mapping[str, Any]) -> AsyncGenerator[Mapping[str, Any]]:
        """The JSON objects of the response, as they arrive."""
        client = await self._connect()
        import httpx2
        import openai

        try:
            # Unlike create(), post() does not spend time transforming every message again.
            stream = await client.post(
                "/chat/completions",
                cast_to=object,
                content=json.dumps(body, check_circular=False).encode(),
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with (
                contextlib.aclosing(stream.response),
                contextlib.aclosing(stream.response.aiter_bytes()) as chunks,
                contextlib.aclosing(wire.payloads(chunks, self.url)) as payloads,
            ):
                async for payload in payloads:
                    yield payload
        except openai.APIStatusError as error:
            raise self._refusal(error) from None
        except openai.APIConnectionError as error:
            raise ModelError(
                f"Cannot reach {self.url} ({error.__cause__ or error}). "
                "Check that the server is running, and that the base URL is right.",
                transient=True,
            ) from None
        except httpx2.HTTPError:
            raise ModelError(f"The reply from {self.url} broke off.", transient=True) from None

    async def ask(self, path: str, body: object = None) -> Any:
        """The JSON at a path from the server's root, or None if it gives none."""
        client = await self._connect()
        import openai

        url = self._base_url.removesuffix("/v1") + path
        try:
            if body is None:
                return await client.get(url, cast_to=object, options={"timeout": 5})
            return await client.post(url, cast_to=object, body=body)
        except (openai.APIError, ValueError):
            return None

    def _refusal(self, error: openai.APIStatusError) -> ModelError:
        status, text = error.status_code, wire.error_text(error.body or error.message)
        if status in (400, 413, 422, 500) and server_windows.is_overflow(str(error.body)):
            return Overflow(f"{self.url} answered {status}: {text}", server_windows.size_in(text))
        advice = {
            401: " Check the API key.",
            404: " Check the model's name, and the base URL, which usually ends in /v1.",
        }.get(status, "")
        out_of_credit = "insufficient_quota" in str(error.body)
        return (Refused if status in (400, 422, 500) else ModelError)(
            f"{self.url} answered {status}: {text.rstrip('.')}.{advice}",
            transient=(status in (408, 409, 429) or status >= 500) and not out_of_credit,
            wait=_seconds(error.response.headers.get("retry-after", "")),
        )


def _base_url(provider: Provider, given: str | None) -> str:
    is_azure = provider is PROVIDERS["azure"]
    url = (given or provider.url or os.environ.get("AZURE_OPENAI_ENDPOINT", "")).rstrip("/")
    if is_azure and not url:
        raise InvalidValue(
            "Azure needs your resource's URL: --base-url, or $AZURE_OPENAI_ENDPOINT."
        )
    if not url.startswith(("http://", "https://")):
        raise InvalidValue(
            "A base URL must start with http:// or https://, as in http://localhost:11434/v1."
        )
    url = url.removesuffix("/chat/completions")
    return f"{url}/openai/v1" if is_azure and not urlsplit(url).path else url


def _seconds(retry_after: str) -> float | None:
    with contextlib.suppress(ValueError):
        return max(0.0, float(retry_after))
    with contextlib.suppress(ValueError):
        return max(0.0, email.utils.parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
