"""Telling the arguments that a small model read from those that it made up.

Asked to "add 2 and 3, then double that", it writes both calls at once, and guesses the second's
argument. Asked something that no tool covers, it calls one all the same, with invented values.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from oxynb.llms.signatures import Function, properties_of, required_by
from oxynb.records.messages import ToolCall

LONGEST_NAME = 5  # words
LONGEST_FIGURE = 200  # characters of a result; of a longer one, an answer may use any part

_WORD = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?|[^\W\d_]+")
_SPELT_NUMBER = re.compile(
    r"\b(?:zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|"
    r"(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million|dozen|half|double|"
    r"twice|first|second|third|last|next|this|today|tomorrow|yesterday|day|week|month|year)",
    re.IGNORECASE,
)
_ORDER = re.compile(r"\b(?:then|after that|afterwards)\b", re.IGNORECASE)
_REFERENCE = re.compile(
    r"\bthe (?:result|answer|total)\b"
    r"|\b(?:that|it)(?: (?:by|to|into|times|plus)\b|\s*(?:[.,?!]|$))",
    re.IGNORECASE,
)


def missing(call: ToolCall, function: Function) -> list[str]:
    return [name for name in required_by(function) if name not in call.arguments]


def is_made_up(call: ToolCall, function: Function, conversation: str, *, strictly: bool) -> bool:
    """Whether its tool requires a number where none was said, or, `strictly`, any unsaid name."""
    if isinstance(call.arguments, str):
        return False
    has_number = any(map(str.isdigit, conversation)) or _SPELT_NUMBER.search(conversation)
    for name in set(required_by(function)) & call.arguments.keys():
        if "enum" in (declared := properties_of(function).get(name, {})):
            continue
        values = list(_scalars(call.arguments[name]))
        texts = [value for value in values if isinstance(value, str)]
        if len(texts) < len(values) and not has_number:
            return True
        known = f"{conversation} {declared.get('description', '')}"
        if strictly and 2 * sum(_echoes(text, known) for text in texts) < len(texts):
            return True
    return False


def invented(call: ToolCall, function: Function, step: str, conversation: str) -> list[str]:
    """Its optional numbers that nobody gave, if no number in the step is left to stand for one."""
    if isinstance(call.arguments, str) or _SPELT_NUMBER.search(step):
        return []
    if _numbers(step) - _words_of(call).keys():
        return []
    optional = (pair for pair in call.arguments.items() if pair[0] not in required_by(function))
    numbers = ((name, value) for name, value in optional if type(value) in (int, float))
    return [name for name, value in numbers if _numbers(str(value)) - _numbers(conversation)]


def asked_for(
    calls: Sequence[ToolCall], earlier: Sequence[ToolCall], request: str
) -> list[ToolCall]:
    """Without those that it copied from an earlier turn, or wrote twice for no reason."""
    kept, said = list[ToolCall](), _words(request).keys()
    wanted = {call.name for call in calls if is_quoted(call, request)}
    for call in calls:
        words = _words_of(call).keys()
        is_copy = call.name in wanted and call in earlier and not words & said
        has_count = _SPELT_NUMBER.search(request) or _numbers(request) - words
        if not is_copy and (call not in kept or has_count or _ORDER.search(request)):
            kept.append(call)
    return kept


def overlooks(answer: str, result: str, request: str) -> bool:
    """Whether an answer gives numbers, but none of those that a short result has brought."""
    new, given = _numbers(result) - _numbers(request), _numbers(answer)
    if len(result) > LONGEST_FIGURE or not new or not given:
        return False
    places = {len(number.partition(".")[2]) for number in given}  # it may have rounded
    rounded = {f"{round(float(number), each):.15g}" for number in new for each in places}
    return not (new | rounded) & given


def _numbers(text: str) -> set[str]:
    return {word for word in _words(text) if word[0].isdigit()}


def _echoes(value: str, known: str) -> bool:
    """Whether a text may stand for something that was said."""
    words = _WORD.findall(value)
    is_name = 0 < len(words) <= LONGEST_NAME and all(map(str.isalpha, words))
    if not is_name or value.isupper():  # such as a date, a message, or USD for dollars
        return True
    starts = {word[:4] for word in _words(known)}
    initials = "".join(word[0] for word in words)
    return any(word[:4] in starts for word in _words(value) if word not in ("the", "of")) or (
        len(initials) > 1 and bool(re.search(rf"\b{initials}", known))
    )


def is_quoted(call: ToolCall, conversation: str) -> bool:
    """Whether it has arguments, and every word and number of them is in the conversation."""
    words = _words_of(call)
    return bool(words) and words.keys() <= _words(conversation).keys()


def independent(
    calls: Sequence[ToolCall], functions: Mapping[str, Function], request: str, conversation: str
) -> int:
    """How many calls, from the first on, need no result of another."""
    unused = _words(conversation) - _words_of(calls[0])
    refers, is_ordered = bool(_REFERENCE.search(request)), bool(_ORDER.search(request))
    for number, call in enumerate(calls[1:], 1):
        is_read = _words_of(call) <= unused
        if call.name == calls[number - 1].name:  # such calls often share values
            waits = refers and not is_read
        else:
            has_number = any(word[0].isdigit() for word in _words_of(call) - unused)
            waits = refers or is_ordered or has_number
        if waits or missing(call, functions[call.name]):
            return number
        unused -= _words_of(call)
    return len(calls)


def _scalars(value: Any) -> Iterator[str | float]:
    if isinstance(value, (Mapping, list)):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _scalars(item)
    elif value is not None and not isinstance(value, bool):
        yield value


def _words_of(call: ToolCall) -> Counter[str]:
    return _words(" ".join(map(str, _scalars(call.arguments))))


def _words(text: str) -> Counter[str]:
    """Spelt so that 1,200 is 1200.0, and Pens is pen."""
    found = _WORD.findall(text.lower())
    return Counter(
        f"{float(word.replace(',', '')):.15g}"
        if word[0].isdigit()
        else word.removesuffix("s") or word
        for word in found
    )
