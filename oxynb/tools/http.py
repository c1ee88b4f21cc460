"""An HTTP endpoint as a tool."""

from __future__ import annotations

import contextlib
import functools
import inspect
import json
import re
import ssl
from collections.abc import Mapping
from typing import Any, NamedTuple, Unpack
from urllib.parse import quote, urlsplit

from pydantic_core import to_jsonable_python

from oxynb.base import credentials, secrets, threads
from oxynb.base.decoding import decoded
from oxynb.base.errors import InvalidValue, OxyError
from oxynb.records.images import Image, image_type
from oxynb.records.values import excerpt
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import ToolOptions
from oxynb.tools.function import Tool

MAX_BYTES = 10_000_000
METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")


class HttpError(OxyError):
    """A server could not be reached, or did not give what was asked for."""


class Answer(NamedTuple):
    value: Any = None
    is_html: bool = False
    redirect: str | None = None


@functools.cache
def _certificates() -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()


async def exchange(method: str, url: Any, **request: Any) -> Answer:
    """One request. A redirect is never followed here, since it may lead anywhere."""
    verify = await threads.in_thread(_certificates)
    import httpx2

    content = bytearray()
    try:
        async with (
            httpx2.AsyncClient(verify=verify, timeout=None) as client,
            client.stream(method, url, **request) as response,
        ):
            if response.has_redirect_location:
                return Answer(redirect=response.headers["location"])
            async for chunk in response.aiter_bytes():
                content += chunk
                if len(content) > MAX_BYTES:
                    raise HttpError(f"{url} sent over the limit of {MAX_BYTES // 10**6} MB.")
    except httpx2.HTTPError as error:
        raise HttpError(f"Cannot reach {url}: {error or type(error).__name__}") from None
    text = decoded(bytes(content), url, response.charset_encoding)
    if response.is_error:
        said = excerpt(secrets.redact(text or ""), 300)
        raise HttpError(f"{url} answered {response.status_code}: {said}")
    if image_type(bytes(content[:12])):
        return Answer(Image(bytes(content)))
    kind = response.headers.get("content-type", "")
    if text is None:
        raise HttpError(f"{url} sent {kind or 'data'}, which is neither text nor a picture.")
    with contextlib.suppress(ValueError):
        if "json" in kind:
            return Answer(json.loads(text))
    return Answer(text, is_html="html" in kind)


class HttpTool(Tool):
    """A tool that calls an HTTP endpoint. Each `{name}` in the `url` is an argument.

    `params` maps further arguments to their types, such as `int | None` for an optional one. They
    are sent in the query for GET and DELETE, and in a JSON body otherwise. `headers` are sent with
    each request, and no model sees them. Any `method` but GET needs a person's approval, unless
    `confirm=False`. GET is repeatable.
    """

    def __init__(
        self,
        name: str,
        url: str,
        *,
        method: str = "GET",
        params: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        **options: Unpack[ToolOptions],
    ) -> None:
        self._url, self._method, self._headers = url, method.upper(), dict(headers or {})
        if not url.startswith(("http://", "https://")) or "{" in urlsplit(url).netloc:
            raise InvalidValue(f"The URL of {name!r} must start with http(s):// and a fixed host.")
        if self._method not in METHODS:
            raise InvalidValue(f"The method is one of {', '.join(METHODS)}, not {method!r}.")
        credentials.register(self._headers, url=url)
        self._in_url = _PLACEHOLDER.findall(url)

        async def request(**arguments: Any) -> Any:
            return await self._request(to_jsonable_python(arguments))

        types = {**dict.fromkeys(self._in_url, str | int), **(params or {})}
        request.__signature__ = _signature(types)  # type: ignore[attr-defined]
        options.setdefault("description", f"{self._method} {secrets.redact(url)}")
        options.setdefault("confirm", self._method != "GET")
        options.setdefault("repeatable", self._method == "GET")
        options.setdefault("timeout", 30)
        super().__init__(request, name=name, **options)

    async def execute(self, ctx: Context, input: Any) -> Any:
        with ctx.remote_effect():
            return await super().execute(ctx, input)

    async def _request(self, arguments: dict[str, Any]) -> Any:
        import httpx2

        def quoted(match: re.Match[str]) -> str:
            value = str(arguments[match[1]])
            if not value.strip("."):  # it would lead to another endpoint
                raise InvalidValue(f"{match[1]} cannot be {value!r}.")
            return quote(value, safe="")

        url = httpx2.URL(_PLACEHOLDER.sub(quoted, self._url))
        rest = {k: v for k, v in arguments.items() if k not in self._in_url and v is not None}
        has_body = self._method not in ("GET", "DELETE")
        if rest and not has_body:
            url = url.copy_merge_params(
                {k: json.dumps(v) if isinstance(v, dict) else v for k, v in rest.items()}
            )
        body = rest if has_body else None
        answer = await exchange(self._method, url, headers=self._headers, json=body)
        if answer.redirect is not None:
            raise HttpError(f"{url} redirects to {answer.redirect}. Give the tool that URL.")
        return answer.value

    def details(self) -> dict[str, str]:
        return {**super().details(), "request": f"{self._method} {secrets.redact(self._url)}"}


def _signature(types: Mapping[str, Any]) -> inspect.Signature:
    def parameter(name: str, kind: Any) -> inspect.Parameter:
        optional = type(None) in getattr(kind, "__args__", ())
        default = None if optional else inspect.Parameter.empty
        made = inspect.Parameter(
            "_", inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind
        )
        # An API's names need not be Python's.
        made._name = name  # type: ignore[attr-defined]  # noqa: SLF001
        return made

    return inspect.Signature([parameter(name, kind) for name, kind in types.items()])
