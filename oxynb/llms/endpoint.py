"""The HTTP exchange with a model's server, through its maker's SDK."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
import json
import os
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from typing import Any, NamedTuple

from oxynb.base import credentials, secrets, threads
from oxynb.base.errors import InvalidValue, ModelError
from oxynb.base.libraries import http_library_of
from oxynb.llms import faults
from oxynb.llms.addresses import Address
from oxynb.llms.protocols.reading import Json
from oxynb.records.values import excerpt


class Sdk(NamedTuple):
    module: str
    client: str
    key_header: str
    key_prefix: str
    account_headers: tuple[str, ...] = ()  # that it fills from the environment


OPENAI = Sdk(
    "openai", "AsyncOpenAI", "Authorization", "Bearer ", ("OpenAI-Organization", "OpenAI-Project")
)
ANTHROPIC = Sdk("anthropic", "AsyncAnthropic", "X-Api-Key", "")


def client_options(
    sdk: Sdk, address: Address, key: str, headers: Mapping[str, str]
) -> dict[str, Any]:
    """An SDK would send the headers in its environment variables to any server."""
    maker, key = sdk.module.upper(), key or "none"  # it insists on a key, and local servers do not
    sent: dict[str, Any] = {}
    if address.key_variable != f"{maker}_API_KEY":
        lines = os.environ.get(f"{maker}_CUSTOM_HEADERS", "").split("\n")
        names = [line.partition(":")[0].strip() for line in lines if ":" in line]
        omit = importlib.import_module(sdk.module).Omit()
        sent = dict.fromkeys((*names, *sdk.account_headers), omit)
        headers = {sdk.key_header: sdk.key_prefix + key, **headers}
    if address.is_older_azure and key.isalnum():  # and so is no Entra token
        headers = {"api-key": key, **headers}
    spellings = {name.lower(): name for name in sent}
    sent |= {spellings.setdefault(name.lower(), name): value for name, value in headers.items()}
    options = {"default_headers": sent, "default_query": address.query}
    return {"base_url": address.url, "api_key": key, **options}


class Endpoint:
    def __init__(
        self,
        sdk: Sdk,
        address: Address,
        key: str | None,
        key_variable: str | None,
        headers: Mapping[str, str] | None,
    ) -> None:
        credentials.check_key_variable(key_variable)
        self._sdk, self._address, self.provider = sdk, address, address.provider
        self._key, self.key_variable = key and key.strip(), key_variable or address.key_variable
        self._needs_key = bool(key_variable or (address.key_variable and address.needs_key))
        self._headers = dict(headers or {})
        secrets.register(self._key)
        credentials.register(self._headers)
        self.server = secrets.redact(address.url)
        self._client: tuple[str, Any] | None = None
        self._connecting = asyncio.Lock()

    def also_send(self, headers: Mapping[str, str] | None, query: Mapping[str, str] | None) -> None:
        if not all(isinstance(each or {}, Mapping) for each in (headers, query)):
            raise InvalidValue('extra_headers and extra_query each take a dict: {"Name": "value"}.')
        credentials.register(headers, query)
        self._headers |= headers or {}
        self._address = self._address._replace(query={**self._address.query, **(query or {})})

    @property
    def key_source(self) -> str:
        return "given" if self._key else f"${self.key_variable}" if self.key_variable else ""

    @property
    def lacks_key(self) -> bool:
        return self._needs_key and not self._find_key()

    def _find_key(self) -> str:
        return self._key or os.environ.get(self.key_variable or "", "").strip()

    async def _connect(self) -> tuple[Any, Any]:
        """The SDK's module, and its client."""
        if self.lacks_key:
            raise ModelError(
                f"{self.server} needs an API key, and the environment variable "
                f"{self.key_variable} is not set. Set it, or run the %oxy llm line again."
            )
        secrets.register(key := self._find_key())
        sdk = self._sdk

        def connect() -> Any:  # the import takes most of a second
            options = client_options(sdk, self._address, key, self._headers)
            client = getattr(importlib.import_module(sdk.module), sdk.client)
            return client(**options, max_retries=0, timeout=None)

        async with self._connecting:
            if self._client is None or self._client[0] != key:
                self._client = key, await threads.in_thread(connect)
        return importlib.import_module(sdk.module), self._client[1]

    async def post(self, path: str, body: Json) -> AsyncGenerator[Json]:
        """The JSON objects of the response, as they arrive."""
        (sdk, client), url = await self._connect(), self.server + path
        broken: type[Exception] | tuple[()] = ()
        try:
            # Unlike create(), post() does not spend time transforming every message again.
            stream = await client.post(
                path,
                cast_to=object,
                content=json.dumps(body, check_circular=False).encode(),
                stream=True,
                stream_cls=sdk.AsyncStream[object],
            )
            broken = http_library_of(stream.response).HTTPError
            async with (
                contextlib.aclosing(stream.response),
                contextlib.aclosing(stream.response.aiter_bytes()) as chunks,
                contextlib.aclosing(_payloads(chunks, url)) as arriving,
            ):
                async for payload in arriving:
                    if error := faults.error_in(payload):
                        raise faults.reported(url, error)
                    yield payload
        except sdk.APIStatusError as error:
            said, headers = error.body or error.message, error.response.headers
            raise faults.answered(url, error.status_code, said, headers) from None
        except sdk.APIConnectionError as error:
            raise ModelError(
                f"Cannot reach {url} ({error.__cause__ or error}). "
                "Check that the server is running, and that the base URL is right.",
                transient=True,
            ) from None
        except broken:
            raise ModelError(f"The reply from {url} broke off.", transient=True) from None

    async def ask(self, path: str, body: object = None) -> Any:
        """The JSON at a path from the server's root, or None if it gives none."""
        sdk, client = await self._connect()
        url = self._address.url.removesuffix("/v1") + path
        try:
            if body is None:
                return await client.get(url, cast_to=object, options={"timeout": 5})
            return await client.post(url, cast_to=object, body=body)
        except (sdk.APIError, ValueError):
            return None


async def _payloads(chunks: AsyncIterator[bytes], url: str) -> AsyncGenerator[Json]:
    """The JSON objects of a response, be it an event stream or one plain body."""
    import httpx2

    body, has_events = bytearray(), False

    async def kept() -> AsyncIterator[bytes]:
        async for chunk in chunks:
            body.extend(chunk)
            yield chunk
        if body.rstrip().endswith((b"}", b"]")):  # the last event may lack its blank line
            yield b"\n\n"

    # A Content-Type may be wrong, so each body is read as a stream, and kept in case it is none.
    label, request = {"content-type": "text/event-stream"}, httpx2.Request("POST", url)
    stream = httpx2.Response(200, headers=label, content=kept(), request=request)
    async for event in httpx2.EventSource(stream, max_event_size=None):
        has_events = True
        for data in filter(None, map(str.strip, event.data.split("\n"))):
            yield {"done": True} if data == "[DONE]" else _parse(data, url)
    broke_off = body.lstrip().startswith((b":", b"data:", b"event:"))  # before its first event
    if not (has_events or broke_off):
        yield _parse(body.decode("utf-8", "replace"), url)


def _parse(text: str, url: str) -> Json:
    try:
        payload = json.loads(text)
    except (ValueError, RecursionError):
        payload = None
    if not isinstance(payload, dict):
        is_page = text.lstrip().startswith("<")
        what = "a web page" if is_page else repr(excerpt(secrets.redact(text), 100))
        raise ModelError(
            f"{url} answered with {what}, not a model's reply. "
            "Check the base URL, which usually ends in /v1."
        )
    return payload
