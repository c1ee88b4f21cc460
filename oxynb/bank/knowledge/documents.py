"""Files as passages of a size that a model can be given, each with its place in the file."""

from __future__ import annotations

import io
import logging
import re
from collections.abc import Iterator

from oxynb.core.errors import InvalidValue
from oxynb.core.extras import require
from oxynb.tools.decoding import decoded
from oxynb.tools.prose import prose

CHUNK = 1_000
SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst", ".html", ".htm", ".xhtml", ".pdf")

_IS_HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body)\b", re.IGNORECASE)
_CHARSET = re.compile(rb"<meta[^>]+charset=[\"']?([\w-]+)", re.IGNORECASE)
_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.+?)[\s#]*")
# Where a text is cut, from the best place to the worst.
_BREAKS = (
    r"(?<=\n\n)",
    r"(?<=\n)",
    r"(?<=[.!?]\s)|(?<=[。！？])",
    r"(?<=\s)",
    rf"(?s)(.{{{CHUNK}}})",
)

Section = tuple[str, str]  # its place, and its text


def sections_of(content: bytes, suffix: str) -> list[Section]:
    if b"%PDF-" in content[:1024] and (suffix == ".pdf" or content.startswith(b"%PDF-")):
        return _pages(content)
    declared = _CHARSET.search(content[:2048])
    # Pages are often saved again as UTF-8 with the old declaration left in.
    text = decoded(content, "utf-8", strict=True) or decoded(
        content, declared and declared[1].decode()
    )
    if text is None or suffix == ".pdf":
        raise InvalidValue("It is not text, Markdown, HTML or PDF.")
    if suffix in (".html", ".htm", ".xhtml") or _IS_HTML.match(text):
        text = prose(text, headings=True)
    if not text.strip():
        raise InvalidValue("It is empty.")
    return under_headings(text)


def _pages(content: bytes) -> list[Section]:
    require("pdf", "Reading a PDF")
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.ERROR)  # it remarks on every small flaw
    try:
        pages = [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(content)).pages]
    except Exception as error:  # pypdf raises errors of many kinds
        raise InvalidValue(f"The PDF is damaged, or has a password ({error}).") from None
    if not any(map(str.strip, pages)):
        raise InvalidValue("The PDF holds no text. If it is a scan, put it through OCR first.")
    return [(f"page {number}", text) for number, text in enumerate(pages, 1)]


def under_headings(text: str) -> list[Section]:
    """A heading stays with its text, and one with no text of its own goes with the next."""
    sections, place, lines, has_text, fenced = [], "", list[str](), False, False
    for line in text.split("\n"):
        fenced ^= line.lstrip().startswith(("```", "~~~"))
        heading = None if fenced or len(line) > 300 else _HEADING.fullmatch(line)
        if heading and has_text:
            sections.append((place, "\n".join(lines)))
            lines, has_text = [], False
        place = heading[2] if heading else place
        has_text = has_text or (not heading and bool(line.strip()))
        lines.append(line)
    return [*sections, (place, "\n".join(lines))]


def _pieces(text: str, level: int = 0) -> Iterator[str]:
    if len(text) <= CHUNK:
        yield text
    else:
        for piece in re.split(_BREAKS[level], text):
            yield from _pieces(piece, level + 1)


def chunks_of(text: str) -> list[str]:
    chunks = [""]
    for piece in _pieces(text):
        if len(chunks[-1]) + len(piece) > CHUNK:
            chunks.append("")
        chunks[-1] += piece
    return [chunk.strip() for chunk in chunks if chunk.strip()]
