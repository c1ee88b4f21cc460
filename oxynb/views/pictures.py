"""The pictures that go with a run's answer."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from oxynb.records.snapshots import ObjectFields
from oxynb.runtime.run import Run

MOST_PICTURES = 8

_EMBEDDED = re.compile(r"data:image/(?:png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]*")


def is_embedded(url: Any) -> bool:
    """Any other address would have the page make a request."""
    return isinstance(url, str) and _EMBEDDED.fullmatch(url) is not None


def pictures_in(kept: Any) -> Iterator[str]:
    if isinstance(kept, ObjectFields) and is_embedded(kept.get("url")):
        yield str(kept["url"])
    elif isinstance(kept, (dict, list, tuple)):
        for item in kept.values() if isinstance(kept, dict) else kept:
            if isinstance(item, (dict, list, tuple)):
                yield from pictures_in(item)


def answer_pictures(run: Run) -> tuple[list[str], str]:
    """Those in its output, or else those that its calls made. And a line, if some are left out."""
    root, *calls = run.nodes
    urls = list(pictures_in(root.output))
    if not urls:
        given = set(pictures_in(root.input))
        made = (url for node in calls if node.status == "done" for url in pictures_in(node.output))
        urls = [url for url in dict.fromkeys(made) if url not in given]
    more = f"These are the last {MOST_PICTURES} of {len(urls):,} pictures."
    return urls[-MOST_PICTURES:], more * (len(urls) > MOST_PICTURES)
