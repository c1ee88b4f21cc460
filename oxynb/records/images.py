"""Pictures, as a request or a tool's result may hold them."""

from __future__ import annotations

import base64
import io
import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oxynb.base.errors import InvalidValue
from oxynb.base.libraries import is_a

MAX_BYTES = 20_000_000
_SIGNATURES = {b"\x89PNG": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif"}
_MARKS = ("matplotlib.lines.Line2D", "matplotlib.patches.Patch")  # as plot() and bar() return them
_PNG_MODES = ("1", "L", "LA", "I;16", "P", "RGB", "RGBA")


def image_type(content: bytes) -> str | None:
    if content[:4] == b"RIFF" and content[8:12] == b"WEBP":
        return "webp"
    return next((kind for start, kind in _SIGNATURES.items() if content.startswith(start)), None)


@dataclass(frozen=True, init=False)
class Image:
    """A PNG, JPEG, GIF or WebP picture: from a path, bytes, a PIL image or a matplotlib figure."""

    url: str

    def __init__(self, source: Any) -> None:
        source = figure_of(source) or source
        if is_a(source, "PIL.Image.Image") and source.mode not in _PNG_MODES:
            source = source.convert("RGB")
        if isinstance(source, (str, os.PathLike)):
            try:
                with Path(source).expanduser().open("rb") as file:
                    source = file.read(MAX_BYTES + 1)
            except OSError as error:
                raise InvalidValue(f"Cannot read {source}: {error.strerror}.") from None
        elif is_a(source, "matplotlib.figure.Figure"):  # as a notebook draws it, with no label cut
            source.savefig(buffer := io.BytesIO(), format="png", bbox_inches="tight")
            source = buffer.getvalue()
        elif save := getattr(source, "savefig", None) or getattr(source, "save", None):
            save(buffer := io.BytesIO(), format="png")
            source = buffer.getvalue()
        elif is_a(source, "IPython.core.display.Image"):
            source = source.data
        if not isinstance(source, bytes) or (kind := image_type(source)) is None:
            raise InvalidValue("An Image is made from a PNG, JPEG, GIF or WebP picture.")
        if len(source) > MAX_BYTES:
            raise InvalidValue(f"That picture is over {MAX_BYTES // 10**6} MB. Scale it down.")
        url = f"data:image/{kind};base64,{base64.b64encode(source).decode()}"
        object.__setattr__(self, "url", url)

    def __repr__(self) -> str:
        return f"<Image of {len(self.url) * 3 // 4:,} bytes>"


def media_of(url: str) -> tuple[str, str]:
    """The media type and the base64 of a data: URL. Any other has no base64."""
    kind, _, data = url.removeprefix("data:").partition(";base64,")
    return kind, data if url.startswith("data:") else ""


def from_url(url: str) -> Image:
    try:
        return Image(base64.b64decode(media_of(url)[1]))
    except ValueError:
        raise InvalidValue("Send a PNG, JPEG, GIF or WebP picture, as a data: URL.") from None


def figure_of(value: Any) -> Any:
    """The matplotlib figure behind what a plotting call returns, or None."""
    if "matplotlib" not in sys.modules:
        return None
    if is_a(value, "numpy.ndarray") and value.dtype == object and value.size:  # of axes
        value = value.flat[0]
    elif isinstance(value, (list, tuple)) and value and is_a(value[0], *_MARKS):
        value = value[0]
    if is_a(value, "matplotlib.artist.Artist", "seaborn.axisgrid._BaseGrid") and value.figure:
        return value.figure.figure  # the first may be a part of one
    return None


def is_picture(value: Any) -> bool:
    """Whether it is another library's picture, of which an `Image` can be made."""
    if is_a(value, "IPython.core.display.Image"):
        return isinstance(value.data, bytes)
    return is_a(value, "PIL.Image.Image") or figure_of(value) is not None
