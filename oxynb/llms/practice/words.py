"""Comparing the words of a request with those that describe a tool."""

from __future__ import annotations

import re

from oxynb.base.words import split_camel_case, stem
from oxynb.llms.signatures import Function, properties_of

WORD = re.compile(r"[^\W\d_]+")
QUOTED = re.compile(r"""\"([^"]+)"|“([^”]+)”|`([^`]+)`|(?<!\w)'([^']+)'(?!\w)""")
DATE = re.compile(r"\b\d{4}-\d\d-\d\d\b")
_NEGATION = re.compile(r"\b(?:do not|don['’]t|never|must not|should not)\b", re.IGNORECASE)

FILLER = frozenset(
    re.findall(
        r"\w+",
        """a about an and any are as at be by call can could did do does for from get give given has
        have how i if in into is it its like many me much my no not now of on one or our please
        return returns s should so some tell that the their them then there these this to tool tools
        two us use using want was we what when where which who will with would you your""",
    )
)

# Everyday English for the same thing. The first word of each row stands for the row.
_SYNONYMS = """
add plus sum total addition
subtract minus difference subtraction
multiply times product multiplication
divide quotient division
power exponent
average mean
arithmetic math maths mathematics calculate calculator calculation calc compute
search find look lookup
weather forecast
price cost
convert conversion
uppercase upper capitals
"""
_ARITHMETIC = ("add", "subtract", "multiply", "divide", "power", "average")
_OPERATORS = {
    "add": re.compile(r"[\d)]\s*\+\s*[-\d(]"),
    "subtract": re.compile(r"[\d)]\s*[-−]\s+[-\d(]|\d-\d"),
    "multiply": re.compile(r"[\d)]\s*[*×x]\s*[-\d(]"),
    "divide": re.compile(r"[\d)]\s*[/÷]\s*[-\d(]"),
    "power": re.compile(r"[\d)]\s*(?:\^|\*\*)\s*[-\d(]"),
}


_CANONICAL = {stem(word): row[0] for row in map(str.split, _SYNONYMS.split("\n")) for word in row}


def root(word: str) -> str:
    word = word.lower()
    if word == "time":  # not "times"
        return word
    return _CANONICAL.get(stem(word), stem(word))


def roots(text: str) -> set[str]:
    words = WORD.findall(split_camel_case(text))
    return {root(word) for word in words if word.lower() not in FILLER}


def operations(text: str) -> set[str]:
    """The arithmetic that the text spells with signs."""
    text = DATE.sub(" ", QUOTED.sub(" ", text))
    return {name for name, pattern in _OPERATORS.items() if pattern.search(text)}


def is_negated(text: str) -> bool:
    return _NEGATION.search(QUOTED.sub(" ", text)) is not None


def asked_for(request: str) -> set[str]:
    words = roots(QUOTED.sub(" ", request)) | operations(request)
    return words | {"arithmetic"} if words.intersection(_ARITHMETIC) else words


def relevance(request: str, function: Function) -> int:
    """How well a tool fits: a word of its name counts most, then one of its description."""
    words = asked_for(request)
    properties = properties_of(function)
    name, description = roots(function["name"]), roots(function.get("description", ""))
    arguments = roots(" ".join(key for key in properties if len(key) > 2 and key != "input"))
    own, wanted = name.intersection(_ARITHMETIC), words.intersection(_ARITHMETIC)
    if own and wanted and not own & wanted:
        return 0  # adding is no answer to a multiplication, whatever else they share
    return 4 * len(words & name) + 2 * len(words & description) + len(words & arguments)
