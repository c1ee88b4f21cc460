"""Colours a notebook's cell, which is Python with magics in it."""

from typing import Any, ClassVar

from pygments.lexer import bygroups, inherit
from pygments.lexers.python import PythonLexer
from pygments.token import Keyword, Text

TAKE_PYTHON = "tool|flow|aspect|llm|watch|external"


class CellLexer(PythonLexer):
    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            # Any other cell magic's body is prose, in which an apostrophe starts no string.
            (rf"(?s)\A(%%oxy (?!(?:{TAKE_PYTHON})\b)\w+)(.*)", bygroups(Keyword, Text)),
            (r"^( *)(%%?\w+(?: \w+)?)(.*)", bygroups(Text, Keyword, Text)),
            inherit,
        ]
    }
