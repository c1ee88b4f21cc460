"""Files as passages of a size that a model can be given, each with its place in the file."""

from __future__ import annotations

import io
import itertools
import logging
import re
from collections.abc import Iterator
from pathlib import PurePath

from oxynb.base.decoding import decoded
from oxynb.base.errors import InvalidValue
from oxynb.base.extras import require
from oxynb.base.files import unpacked
from oxynb.tools.prose import prose

CHUNK = 1_000
SUFFIXES = (".txt", ".text", ".md", ".markdown", ".rst", ".html", ".htm", ".xhtml", ".pdf", ".docx")
KINDS = "text, Markdown, HTML, PDF or .docx"
BELOW = " > "  # between the headings in a place

_IS_HTML = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body)\b", re.IGNORECASE)
_CHARSET = re.compile(rb"<meta[^>]+charset=[\"']?([\w-]+)", re.IGNORECASE)
_FRONT_MATTER = re.compile(r"\A---\n(?:.+\n)+?---$", re.MULTILINE)
# Where a text is cut, from the best place to the worst.
_BREAKS = (
    r"(?<=\n\n)",
    r"(?<=\n)",
    r"(?<=[.!?]\s)|(?<=[。！？।॥؟۔።။។།])",
    r"(?<=\s)",
    rf"(?s)(.{{{CHUNK}}})",
)

Section = tuple[str, str]  # its place, and its text


def sections_of(content: bytes, name: str) -> list[Section]:
    suffix = PurePath(name).suffix.lower()
    if content.startswith(b"PK\x03\x04") and (suffix == ".docx" or b"word/document" in content):
        return under_headings(_word_text(content))
    if b"%PDF-" in content[:1024] and (suffix == ".pdf" or content.startswith(b"%PDF-")):
        return _pages(content)
    declared = _CHARSET.search(content[:2048])
    # Pages are often saved again as UTF-8 with the old declaration left in.
    text = decoded(content, name, "utf-8", strict=True) or decoded(
        content, name, declared and declared[1].decode()
    )
    if text is None or (text and suffix in (".pdf", ".docx")):
        raise InvalidValue(f"It is not {KINDS}, or is damaged.")
    if suffix in (".html", ".htm", ".xhtml") or _IS_HTML.match(text):
        text = prose(text, headings=True)
    return under_headings(text)


def _word_text(content: bytes) -> str:
    require("docx", "Reading a Word file")
    import mammoth

    try:
        unpacked(content)
        page = mammoth.convert_to_html(io.BytesIO(content), convert_image=lambda image: []).value
    except InvalidValue:
        raise
    except Exception:  # mammoth raises whatever its parsers do
        raise InvalidValue(f"It is not {KINDS}, or is damaged.") from None
    # A table's row stays on one line.
    return prose(re.sub(r"(<t[dh][^>]*>)<p>|</p>(?=</t[dh]>)", r"\1", page), headings=True)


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
    """A place is the path of headings above a text. A heading with no text joins one below."""
    lines, path = text.split("\n"), dict[int, str]()
    sections, start, body = [], 0, 0
    for level, title, first, after in _headings(text):
        if any(map(str.strip, lines[body:first])) or level <= max(path, default=0):
            sections.append((BELOW.join(path.values()), "\n".join(lines[start:first])))
            start = first
        path = {n: above for n, above in path.items() if n < level} | {level: title}
        body = after
    return [*sections, (BELOW.join(path.values()), "\n".join(lines[start:]))]


def _headings(text: str) -> Iterator[tuple[int, str, int, int]]:
    """Each with its level, its first line, and the line after it."""
    from markdown_it import MarkdownIt

    text = _FRONT_MATTER.sub(lambda found: "\n" * found[0].count("\n"), text.replace("\r", " "))
    tokens = MarkdownIt(options_update={"html": False}).disable("inline").parse(text)
    for token, title in itertools.pairwise(tokens):
        is_short = 0 < len(title.content) <= 300 and "\n" not in title.content
        if token.type == "heading_open" and token.map and not token.level and is_short:
            yield int(token.tag[1]), title.content, token.map[0], token.map[1]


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
