"""Tool calls that a model spells out in its text, because its server did not know their form."""

from __future__ import annotations

import ast
import contextlib
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from oxynb.llms.content import parse_arguments
from oxynb.llms.signatures import Function, properties_of
from oxynb.records.messages import ToolCall

Functions = Mapping[str, Function]
Found = Iterator[tuple[int, int, ToolCall]]  # with its start and its end in the text

_NAME = r"([\w.-]{1,64})"
_OBJECT = re.compile(r'\{\s*"(?:name|type|id|function|tool|arguments|parameters)"\s*:')
# A name, and then its arguments in JSON: Mistral, Llama, DeepSeek, gpt-oss, Kimi, ReAct.
_NAME_THEN_JSON = re.compile(
    rf"(?:\[TOOL_CALLS\]|<function=|▁begin｜>|▁sep｜>|\bfunctions\.|Action: ){_NAME}"
    r"(?:\[ARGS\]|>|:\d+|<[|｜][\w▁]+[|｜]>|```|json|Action Input:|\s){0,12}(?=\{)"
)
# Qwen3-Coder, Claude and MiniMax, GLM.
_TAG = re.compile(rf'<function={_NAME}>|<invoke name="{_NAME}">|<tool_call>{_NAME}(?=\s*<)')
_PARAMETER = re.compile(
    r'\s*(?:<parameter(?:=| name=")([^">]{1,200})"?>|<arg_key>([^<]+)</arg_key>\s*<arg_value>)'
    r"\n?(.*?)\n?</(?:parameter|arg_value)>",
    re.DOTALL,
)
_END_TAG = re.compile(r"\s*</(?:function|invoke|tool_call)>")
_WRAPPING = re.compile(
    r"```\w*|\[TOOL_CALLS\]|</?(?:tool_call|function|function_calls)>|<[|｜][\w▁]+[|｜]>"
)
_decode = json.JSONDecoder(strict=False).raw_decode


def written_calls(text: str, offered: Functions) -> tuple[str, list[ToolCall]]:
    """What else the text says, and its calls, if all of them are to tools that were offered."""
    for form in (_in_tags, _after_a_name, _as_objects, _as_python):
        found = list(form(text, offered))
        if found and all(call.name in offered for _, _, call in found):
            starts, ends, calls = zip(*found, strict=True)
            gaps = (text[a:b] for a, b in zip((0, *ends), (*starts, len(text)), strict=True))
            said = _WRAPPING.sub("", " ".join(gaps)).strip("[], \n")
            return said, list(calls)
    return text, []


def _as_objects(text: str, offered: Functions) -> Found:
    end = 0
    while match := _OBJECT.search(text, end):
        try:
            value, end = _decode(text, match.start())
        except (ValueError, RecursionError):
            return
        function = value["function"] if isinstance(value.get("function"), dict) else value
        name = function.get("name", function.get("tool"))
        given = [function[key] for key in ("arguments", "parameters", "args") if key in function]
        if isinstance(name, str) and given and "description" not in function:  # nor its definition
            yield match.start(), end, ToolCall(name, parse_arguments(json.dumps(given[0])))


def _after_a_name(text: str, offered: Functions) -> Found:
    end = 0
    while match := _NAME_THEN_JSON.search(text, end):
        try:
            arguments, end = _decode(text, match.end())
        except (ValueError, RecursionError):
            arguments, end = text[match.end() :], len(text)
        yield match.start(), end, ToolCall(match[1], arguments)


def _in_tags(text: str, offered: Functions) -> Found:
    end = 0
    while tag := _TAG.search(text, end):
        name, end, arguments = tag[tag.lastindex or 1], tag.end(), {}
        declared = properties_of(offered.get(name, {}))
        while parameter := _PARAMETER.match(text, end):
            key, value, end = parameter[1] or parameter[2], parameter[3], parameter.end()
            if '"string"' not in json.dumps(_kinds(declared.get(key, {}))):  # tags hold only text
                with contextlib.suppress(ValueError):
                    value = json.loads(value)
            arguments[key] = value
        if closing := _END_TAG.match(text, end):
            yield tag.start(), closing.end(), ToolCall(name, arguments)
        elif not text[end : end + 20].lstrip().startswith("{"):
            yield tag.start(), len(text), ToolCall(name, text[tag.end() :])  # it is broken
            return


def _kinds(schema: Mapping[str, Any]) -> list[Any]:
    return [each.get("type") for each in (schema, *schema.get("anyOf", ()))]


def _as_python(text: str, offered: Functions) -> Found:
    """Llama's `[tide(port="Bergen")]`, which must be all of the text."""
    source = _WRAPPING.sub("", text).strip()
    if source.removeprefix("[").partition("(")[0].strip() not in offered:
        return
    with contextlib.suppress(SyntaxError, ValueError, RecursionError):
        body = ast.parse(source, mode="eval").body
        calls = []
        for call in body.elts if isinstance(body, (ast.List, ast.Tuple)) else [body]:
            if not isinstance(call, ast.Call) or call.args:
                return
            arguments = {each.arg or "": ast.literal_eval(each.value) for each in call.keywords}
            calls.append(ToolCall(ast.unparse(call.func), arguments))
        yield from ((0, len(text), call) for call in calls)
