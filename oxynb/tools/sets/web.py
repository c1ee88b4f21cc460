"""Reading pages from listed hosts."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from oxynb.base.errors import Denied, InvalidValue
from oxynb.runtime.toolset import Toolset
from oxynb.tools.http import HttpError, exchange
from oxynb.tools.prose import prose
from oxynb.tools.sets.building import ONLY_READS, toolset

MOST_REDIRECTS = 5
_HOST = re.compile(r"(\*\.)?[\w.-]+(:\d+)?|\[[0-9a-f:]+\](:\d+)?")


def _is_listed(url: Any, hosts: list[str]) -> bool:
    """Judged on the URL as the client parsed it, so that the two cannot disagree."""
    place = url.netloc.decode().lower()  # with its port, unless that is the usual one
    return url.scheme in ("http", "https") and any(
        place.endswith(host[1:]) if host.startswith("*.") else place == host for host in hosts
    )


def web(hosts: Iterable[str], *, name: str | None = None, timeout: float = 30) -> Toolset:
    """A tool that fetches web pages as text, from the allowed `hosts` only.

    A host is written like "example.org", "*.example.org" or "localhost:8000". A page may take
    `timeout` seconds. `name` renames the set, and prefixes its tool's name.
    """
    listed = [host.lower() for host in ([hosts] if isinstance(hosts, str) else hosts)]
    if not listed or not all(map(_HOST.fullmatch, listed)):
        raise InvalidValue("List the hosts that may be read, such as example.org or *.example.org.")

    async def fetch_page(url: str) -> Any:
        import httpx2

        try:
            address = httpx2.URL(url if "://" in url else f"https://{url}")
        except httpx2.InvalidURL as error:
            raise InvalidValue(f"{url!r} is not a URL: {error}") from None
        for _ in range(MOST_REDIRECTS + 1):
            if not _is_listed(address, listed):
                raise Denied(
                    f"{address} is not on the hosts that may be read: {', '.join(listed)}."
                )
            answer = await exchange("GET", address)
            if answer.redirect is None:
                return prose(answer.value) if answer.is_html else answer.value
            address = address.join(answer.redirect)
        raise HttpError(f"{url} redirects more than {MOST_REDIRECTS} times.")

    fetch_page.__doc__ = f"Fetch a web page as text. The hosts allowed: {', '.join(listed)}."
    return toolset(
        "web", name, fetch_page.__doc__, {fetch_page: {**ONLY_READS, "timeout": timeout}}
    )
