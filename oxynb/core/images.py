"""Pictures, as a request or a tool's result may hold them."""

from __future__ import annotations

import base64
import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oxynb.core.errors import InvalidValue
from oxynb.core.values import text_for_model

MAX_BYTES = 20_000_000
_SIGNATURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif"}


def image_type(content: bytes) -> str | None:
    if content[:4] == b"RIFF" and content[8:12] == b"WEBP":
        return "webp"
    return next((kind for start, kind in _SIGNATURES.items() if content.startswith(start)), None)


@dataclass(frozen=True, init=False)
class Image:
    """A PNG, JPEG, GIF or WebP picture: from a path, bytes, a PIL image or a matplotlib figure."""

    url: str

    def __init__(self, source: Any) -> None:
        if isinstance(source, (str, os.PathLike)):
            try:
                with Path(source).expanduser().open("rb") as file:
                    source = file.read(MAX_BYTES + 1)
            except OSError as error:
                raise InvalidValue(f"Cannot read {source}: {error.strerror}.") from None
        elif save := getattr(source, "savefig", None) or getattr(source, "save", None):
            save(buffer := io.BytesIO(), format="png")
            source = buffer.getvalue()
        if not isinstance(source, bytes) or (kind := image_type(source)) is None:
            raise InvalidValue("An Image is made from a PNG, JPEG, GIF or WebP picture.")
        if len(source) > MAX_BYTES:
            raise InvalidValue(f"That picture is over {MAX_BYTES // 10**6} MB. Scale it down.")
        url = f"data:image/{kind};base64,{base64.b64encode(source).decode()}"
        object.__setattr__(self, "url", url)

    def __repr__(self) -> str:
        return f"<Image of {len(self.url) * 3 // 4:,} bytes>"


def content_for_model(value: Any) -> str | list[dict[str, Any]]:
    """A message's content: text, or parts if the value is an Image or a list with some in it."""
    if not isinstance(value, (Image, list, tuple)):
        return text_for_model(value)
    items = value if not isinstance(value, Image) and len(value) <= 100 else [value]
    if not any(isinstance(item, Image) for item in items):
        return text_for_model(value)
    return [
        {"type": "image_url", "image_url": {"url": item.url}}
        if isinstance(item, Image)
        else {"type": "text", "text": text_for_model(item)}
        for item in items
    ]
