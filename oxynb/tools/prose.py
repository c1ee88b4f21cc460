"""A web page as the text that a reader sees."""

from __future__ import annotations

import re
from html.parser import HTMLParser

_UNSEEN = {"script", "style", "template", "svg"}
_CELLS = {"td", "th"}
_INLINE = {"a", "b", "i", "em", "strong", "span", "code", "sub", "sup", "small", "mark", "u"}


class _Prose(HTMLParser):
    def __init__(self, page: str, headings: bool) -> None:
        super().__init__()
        self._headings = headings
        self._pieces: list[str] = []
        self._hidden, self._verbatim = 0, False
        self.feed(page)
        self.close()

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._hidden += tag in _UNSEEN
        self._verbatim = self._verbatim or tag == "pre"
        self._pieces.append(" | " if tag in _CELLS else "" if tag in _INLINE else "\n")
        if self._headings and re.fullmatch("h[1-6]", tag):
            self._pieces.append("#" * int(tag[1]) + " ")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = max(0, self._hidden - (tag in _UNSEEN))
        self._verbatim = self._verbatim and tag != "pre"
        self._pieces.append("" if tag in _INLINE | _CELLS else "\n")

    def handle_data(self, data: str) -> None:
        # No-break spaces carry a code block's indentation past the trimming below.
        text = data.replace(" ", "\xa0") if self._verbatim else re.sub(r"\s+", " ", data)
        self._pieces.append("" if self._hidden else text)

    def __str__(self) -> str:
        lines = (line.strip(" ") for line in "".join(self._pieces).split("\n"))
        return "\n".join(filter(None, lines)).replace("\xa0", " ")


def prose(page: str, *, headings: bool = False) -> str:
    """With `headings`, those are marked as in Markdown."""
    return str(_Prose(page, headings))
