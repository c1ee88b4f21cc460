"""Where a model's server is, from a provider's name, a URL or the environment."""

from __future__ import annotations

import dataclasses
import os
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from oxynb.base import credentials
from oxynb.base.errors import InvalidValue
from oxynb.llms.providers import PROVIDERS, Provider, provider_at, provider_named

_HOSTS_OF_RESPONSES = tuple(
    f".{host}"
    for service in ("openai", "cognitiveservices", "services.ai")
    for host in ("api.openai.com", f"{service}.azure.com", f"{service}.azure.us")
)


class Address(NamedTuple):
    provider: Provider
    url: str
    query: dict[str, str]
    # The variable that holds its key. A provider's goes to no other server, unless the user names
    # that provider, or sets its variable for the base URL.
    key_variable: str | None
    needs_key: bool

    @property
    def is_older_azure(self) -> bool:
        return "api-version" in self.query and not self.url.endswith("/v1")


def openai_address(name: str | None, given: str | None) -> Address:
    address = _address("openai", name, given)
    provider, url, query = address.provider, address.url, address.query
    is_azure = provider is PROVIDERS["azure"] or "api-version" in query
    if is_azure and not urlsplit(url).path:
        url += "/openai/v1"
        query = {key: value for key, value in query.items() if key != "api-version"}  # it has none
    is_at_home = f".{urlsplit(url).hostname}".endswith(_HOSTS_OF_RESPONSES)
    has_responses = is_at_home and url.endswith("/v1") and provider.api == "responses"
    api = "responses" if has_responses else "chat"
    for path, named in (("/chat/completions", "chat"), ("/responses", "responses")):
        if url.endswith(path):
            url, api = url.removesuffix(path), named
    return address._replace(provider=dataclasses.replace(provider, api=api), url=url, query=query)


def anthropic_address(name: str | None, given: str | None) -> Address:
    address = _address("anthropic", name, given)
    # Anthropic's own docs give a base URL without /v1, and most others with it.
    url = address.url.removesuffix("/messages").removesuffix("/v1") + "/v1"
    is_local = address.provider.url.startswith("http://")  # any other may pass it on to Anthropic
    provider = dataclasses.replace(address.provider, reply_schema="never", needs_tools=not is_local)
    return address._replace(provider=provider, url=url)


def _address(maker: str, name: str | None, given: str | None) -> Address:
    redirected = not (name or given) and bool(given := os.getenv(f"{maker.upper()}_BASE_URL"))
    provider = provider_at(given) if given and not name else provider_named(name or maker)
    url = given or provider.url or os.environ.get("AZURE_OPENAI_ENDPOINT", "")
    if provider is PROVIDERS["azure"] and not url:
        raise InvalidValue(
            "Azure needs your resource's URL: --base-url, or $AZURE_OPENAI_ENDPOINT."
        )
    if not url.startswith(("http://", "https://")):
        raise InvalidValue(
            "A base URL must start with http:// or https://, as in http://localhost:11434/v1."
        )
    credentials.register(url=url)
    url, _, query = url.partition("?")
    variable = (PROVIDERS[maker] if redirected else provider).key_variable
    return Address(provider, url.rstrip("/"), dict(parse_qsl(query)), variable, not redirected)
