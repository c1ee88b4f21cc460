"""Filling a tool's arguments from the words of a request, by their schema."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from oxynb.llms.practice.words import DATE, FILLER, QUOTED, WORD, root, roots

_SPELT = (
    *("zero", "one", "two", "three", "four", "five", "six"),
    *("seven", "eight", "nine", "ten", "eleven", "twelve"),
)
NUMBER = re.compile(r"(?:(?<![\w)])-)?(?<![A-Za-z\d.])(?:\d{1,3}(?:,\d{3})+\b|\d{1,30})(?:\.\d+)?")
_SPELT_NUMBER = re.compile(rf"\b(?:{'|'.join(_SPELT)})\b", re.IGNORECASE)
_NAME = re.compile(r"(?<=\s)[A-ZÀ-Þ][\w'’-]+(?: [A-ZÀ-Þ][\w'’-]+)*")
_ADDRESS = re.compile(r"\S+@\S+\w|\w+://\S+\w|[\w/~-]+\.[A-Za-z]\w{0,4}\b|\b[A-Z]+-?\d+\b")
_EXPRESSION = re.compile(r"[-(]*\d[\d\s.+*/()^%-]*[\d)]")
_MINUS = re.compile(rf"({DATE.pattern}|{_ADDRESS.pattern}|\"[^\"]*\")|(?<=\d)-(?=\d)")
_FROM = re.compile(r"\b(subtract|take) (-?[\d.,]+) from (-?[\d.,]*\d)", re.IGNORECASE)
_WHOLE_REQUEST = frozenset({"input", "request", "question", "task", "prompt"})
_MISSING: Any = object()


class Missing(Exception):
    """The request does not hold a required argument. The message is its name."""


def names_in(text: str) -> list[str]:
    return _NAME.findall(QUOTED.sub(" ", text))


def fill(request: str, function: Mapping[str, Any]) -> dict[str, Any]:
    schema = function.get("parameters", {})
    return _Filler(request, function, schema.get("$defs", {})).record(schema, 0)


class _Filler:
    """Takes values out of the request one by one, so that none is used twice."""

    def __init__(self, request: str, function: Mapping[str, Any], shared: Any) -> None:
        self.request = request
        self.left = _FROM.sub(r"\1 \3 \2", _MINUS.sub(lambda m: m[1] or " - ", request))
        self.shared = shared
        self.own_words = roots(function["name"])
        self.topic_words = self.own_words | roots(function.get("description", ""))
        self.quoted = [next(filter(None, match.groups())) for match in QUOTED.finditer(request)]

    def record(self, schema: Mapping[str, Any], depth: int) -> dict[str, Any]:
        fields = {key: self.resolve(part) for key, part in schema.get("properties", {}).items()}
        required = schema.get("required", ())
        found = {key: self.labelled(key, part) for key, part in fields.items()}
        self.left = QUOTED.sub(" ", self.left)
        # Text comes last, since it takes whatever is left.
        for key in sorted(fields, key=lambda key: _is_free_text(fields[key])):
            if found[key] is _MISSING:
                found[key] = self.unlabelled(key, fields[key], key in required, depth)
            if found[key] is _MISSING and key in required:
                raise Missing(key)
        return {key: value for key, value in found.items() if value is not _MISSING}

    def resolve(self, schema: Mapping[str, Any]) -> Mapping[str, Any]:
        if "anyOf" in schema:
            return self.resolve(schema["anyOf"][0])
        return self.shared.get(schema.get("$ref", "").rpartition("/")[2], schema)  # type: ignore[no-any-return]

    def take(self, match: re.Match[str] | None, group: int = 0) -> Any:
        if match is None:
            return _MISSING
        self.left = f"{self.left[: match.start()]} ; {self.left[match.end() :]}"
        return match[group]

    def labelled(self, key: str, schema: Mapping[str, Any]) -> Any:
        """A value with its name beside it: `nights=3`, `city: Oslo`, `3 nights`."""
        if key in _WHOLE_REQUEST and schema.get("type") == "string":
            return self.request
        label = re.escape(key).replace("_", "[ _]")
        if schema.get("type") in ("integer", "number"):
            forms = [rf"\b{label}\s*[=:]\s*({NUMBER.pattern})"]
            if len(key) > 2:
                forms.append(rf"({NUMBER.pattern})\s*{label.removesuffix('s')}s?\b")
                forms.append(rf"\b{label}\s+(?:of |is )?({NUMBER.pattern})")
                if "percent" in key:
                    forms.append(rf"({NUMBER.pattern})\s*%")
            matches = (re.search(form, self.left, re.IGNORECASE) for form in forms)
            return _number(self.take(next(filter(None, matches), None), 1))
        if schema.get("type") == "string":
            form = rf"""\b{label}(?:\s*[=:]\s*|\s+(?=["']))("[^"]*"|'[^']*'|[^\s,;?]+)"""
            value = self.take(re.search(form, self.left, re.IGNORECASE), 1)
            if value is not _MISSING and (value := value.strip("\"'.")) in self.quoted:
                self.quoted.remove(value)
            return value
        return _MISSING

    def unlabelled(self, key: str, schema: Mapping[str, Any], required: bool, depth: int) -> Any:
        kind = schema.get("type")
        if "enum" in schema:
            return self.choice(schema["enum"])
        if kind == "boolean":
            if roots(key) & roots(self.request):
                negated = rf"\b(?:no|not|without)\s+(?:\w+\s+)?{re.escape(key.split('_')[-1])}"
                return not re.search(negated, self.request, re.IGNORECASE)
            return False if required else _MISSING
        if kind in ("integer", "number"):
            return self.number(spelt=required)
        if kind == "array":
            return self.items(self.resolve(schema.get("items", {})))
        if kind == "object":
            return self.record(schema, depth + 1) if required and depth < 4 else _MISSING
        if kind is None and (number := self.number(spelt=False)) is not _MISSING:
            return number
        if schema.get("format", "").startswith("date") or roots(key) & {"dat", "day"}:
            date = self.take(DATE.search(self.left))
            if date is not _MISSING or "format" in schema:
                return date
        return self.text(key, required)

    def choice(self, options: list[Any]) -> Any:
        named = [
            (match, option)
            for option in options
            if (
                match := re.search(
                    rf"\b{re.escape(str(option).removesuffix('s'))}s?\b", self.left, re.IGNORECASE
                )
            )
        ]
        if not named:
            return _MISSING
        match, option = min(named, key=lambda pair: pair[0].start())
        self.take(match)
        return option

    def number(self, *, spelt: bool) -> Any:
        undated = DATE.sub(lambda date: " " * len(date[0]), self.left)
        match = NUMBER.search(undated) or (_SPELT_NUMBER.search(undated) if spelt else None)
        return _number(self.take(match))

    def items(self, schema: Mapping[str, Any]) -> Any:
        if schema.get("type") in ("integer", "number", None) and NUMBER.search(self.left):
            return list(iter(lambda: self.number(spelt=False), _MISSING))
        taken, self.quoted = self.quoted, []
        return taken or _NAME.findall(self.left) or self.leftover().split() or _MISSING

    def text(self, key: str, required: bool) -> Any:
        if self.quoted:
            return self.quoted.pop(0)
        if roots(key) & {"expression", "expr", "formula"}:
            return self.take(_EXPRESSION.search(self.left))
        if root(key) in ("text", "query", "sentenc", "messag"):
            after_colon = self.left.partition(": ")[2].strip()
            return after_colon or self.leftover(verbatim=True) or _MISSING
        names = (m for m in _NAME.finditer(self.left) if roots(m[0]) - self.own_words)
        match = _ADDRESS.search(self.left) or DATE.search(self.left) or next(names, None)
        if match is not None or not required:
            return self.take(match)
        self.topic_words |= roots(key)
        value, self.left = self.leftover(), ""
        # Words from here and there, or a count with its noun, are not one value.
        is_guess = value not in self.request or re.match(r"\d+ \D", value)
        return _MISSING if is_guess or not value else value

    def leftover(self, *, verbatim: bool = False) -> str:
        """What the request says besides asking for this tool."""
        words = [word for word in self.left.split() if word != ";"]

        def asks(word: str) -> bool:
            known = self.own_words if verbatim else self.topic_words
            parts = WORD.findall(word)
            return bool(parts) and all(p.lower() in FILLER or root(p) in known for p in parts)

        if verbatim:
            while words and asks(words[0]):
                del words[0]
        else:
            words = [word for word in words if not asks(word)]
        return " ".join(words).strip(" ?!.,")


def _is_free_text(schema: Mapping[str, Any]) -> bool:
    return schema.get("type") == "string" and "enum" not in schema and "format" not in schema


def _number(text: Any) -> Any:
    if text is _MISSING:
        return text
    if text.lower() in _SPELT:
        return _SPELT.index(text.lower())
    return float(text.replace(",", "")) if "." in text else int(text.replace(",", ""))
