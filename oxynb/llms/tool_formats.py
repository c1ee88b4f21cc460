"""Tools, calls and results as text, in the forms that small models were trained on."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from oxynb.llms.content import parse_arguments
from oxynb.records.messages import ToolCall, images_of, text_of
from oxynb.records.values import to_json

Message = Mapping[str, Any]

OPEN, CLOSE = "<tool_call>", "</tool_call>"

# The wording that SmolLM2 was trained on, from its model card. It does worse with any other.
SMOLLM2_PROMPT = """\
You are an expert in composing functions. You are given a question and a set of possible \
functions. \nBased on the question, you will need to make one or more function/tool calls to \
achieve the purpose. \nIf none of the functions can be used, point it out and refuse to answer. \
\nIf the given question lacks the parameters required by the function, also point it out.

You have access to the following tools:
<tools>TOOLS</tools>

The output MUST strictly adhere to the following format, and NO other text MUST be included.
The example format is as follows. Please make sure the parameter type is correct. If no function \
call is needed, please make the tool calls an empty list '[]'.
<tool_call>[
{"name": "func_name1", "arguments": {"argument1": "value1", "argument2": "value2"}},
... (more tool calls as required)
]</tool_call>"""

# The tags are those of Hermes, which Qwen, SmolLM3 and many others have taken up.
TAGGED_PROMPT = f"""\
You can call these tools:
<tools>
TOOLS
</tools>

When a tool would help, call it like this, once for each call:
{OPEN}
{{"name": "the tool's name", "arguments": {{"an argument": "its value"}}}}
{CLOSE}
Each result will come in <tool_response> tags. When you have what you need, or no tool fits, \
answer in plain words."""


class Result(NamedTuple):
    call: ToolCall
    text: str
    pictures: list[Message]

    @property
    def is_error(self) -> bool:
        return self.text.startswith("Error: ")


class Turn(NamedTuple):
    """A message, with the results of any calls that it made."""

    message: Message
    results: list[Result]


def turns_of(messages: Sequence[Message]) -> list[Turn]:
    turns: list[Turn] = []
    calls: dict[str, ToolCall] = {}
    for message in messages:
        for made in message.get("tool_calls") or ():
            function = made["function"]
            calls[made["id"]] = ToolCall(function["name"], parse_arguments(function["arguments"]))
        if message["role"] == "tool" and turns:
            call = calls.get(message.get("tool_call_id", ""), ToolCall("the tool"))
            turns[-1].results.append(Result(call, text_of(message), images_of(message)))
        else:
            turns.append(Turn(message, []))
    return turns


def tagged_reply(text: str, calls: Sequence[ToolCall]) -> str:
    tagged = (f"{OPEN}\n{to_json(_as_data(call))}\n{CLOSE}" for call in calls)
    return "\n".join([text, *tagged]).strip("\n")


def tagged_dialogue(turns: Sequence[Turn], *, by_template: bool) -> list[Message]:
    """A chat template that knows tools has its own form for their results."""
    dialogue: list[Message] = []
    for message, results in turns:
        said = tagged_reply(text_of(message), [result.call for result in results])
        _add(dialogue, message["role"], said, images_of(message))
        for result in results:
            if by_template:
                dialogue.append({"role": "tool", "content": result.text})
            else:
                text = f"<tool_response>\n{result.text}\n</tool_response>"
                _add(dialogue, "user", text, result.pictures)
    return dialogue


def smollm2_dialogue(turns: Sequence[Turn], tools: Sequence[Message]) -> list[Message]:
    """For choosing calls. Answers that came of calls are left out, or it would imitate them."""
    dialogue: list[Message] = []
    _add(dialogue, "system", SMOLLM2_PROMPT.replace("TOOLS", to_json([*map(_brief, tools)])))
    follows_results = False
    for message, results in turns:
        if results:
            calls = to_json([_as_data(result.call) for result in results])
            _add(dialogue, "assistant", f"{OPEN}{calls}{CLOSE}")
            _add(dialogue, "user", "\n".join(f"{r.call.name} returned: {r.text}" for r in results))
        elif not (follows_results and message["role"] == "assistant"):
            _add(dialogue, message["role"], text_of(message))
        follows_results = bool(results)
    return dialogue


def answering_dialogue(turns: Sequence[Turn]) -> list[Message]:
    """With no call in it to imitate. Only the latest request keeps its results, as facts."""
    dialogue: list[Message] = []
    for message, results in turns[: _latest_request(turns) + 1]:
        if not results:
            _add(dialogue, message["role"], text_of(message), images_of(message))
    if results := latest_results(turns):
        pictures = [picture for result in results for picture in result.pictures]
        ask = _ADMIT if any(result.is_error for result in turns[-1].results) else _ANSWER
        _add(dialogue, "user", f"{_FACTS}\n{so_far(turns)[1]}\n\n{ask}", pictures)
    return dialogue


_FACTS = "Tools have already been used for this request:"
_ANSWER = "Reply to the request in one or two sentences that state these results exactly."
_ADMIT = "In one or two sentences, tell the user what was done, and what was not done and why."


def so_far(turns: Sequence[Turn]) -> tuple[str, str]:
    """The latest request, and its results as a list."""
    current = turns[_latest_request(turns) :]
    facts = (
        f"- {_as_python(result.call)} {'failed' if result.is_error else 'returned'}: {result.text}"
        for turn in current
        for result in turn.results
    )
    return text_of(current[0].message), "\n".join(facts)


def latest_results(turns: Sequence[Turn]) -> list[Result]:
    return [result for turn in turns[_latest_request(turns) :] for result in turn.results]


def _latest_request(turns: Sequence[Turn]) -> int:
    return max((n for n, turn in enumerate(turns) if turn.message["role"] == "user"), default=0)


def _add(dialogue: list[Message], role: str, text: str, pictures: Sequence[Message] = ()) -> None:
    """Some chat templates insist that roles alternate, so a repeated role's texts are joined."""
    if dialogue and dialogue[-1]["role"] == role:
        last = dialogue.pop()
        text, pictures = f"{text_of(last)}\n\n{text}", [*images_of(last), *pictures]
    text = text.strip("\n")
    parts = [{"type": "text", "text": text}, *pictures]
    dialogue.append({"role": role, "content": parts if pictures else text})


def _brief(tool: Message) -> Message:
    """Without what SmolLM2 never saw in a schema."""
    function = tool["function"]
    given = function.get("parameters") or {}
    kept = {key: given[key] for key in ("properties", "required", "$defs") if key in given}
    return {**tool, "function": {**function, "parameters": {"type": "object", **kept}}}


def _as_data(call: ToolCall) -> dict[str, Any]:
    return {"name": call.name, "arguments": call.arguments}


def _as_python(call: ToolCall) -> str:
    if isinstance(call.arguments, str) or list(call.arguments) == ["input"]:
        return call.name
    return f"{call.name}({', '.join(f'{k}={to_json(v)}' for k, v in call.arguments.items())})"


def read_calls(text: str) -> list[ToolCall] | None:
    """The calls in tags, or in a text that is all JSON. None if they are broken."""
    try:
        values = list(_values(text))
    except (ValueError, RecursionError):
        return None
    if not all(isinstance(each, dict) and isinstance(each.get("name"), str) for each in values):
        return None
    arguments = (each.get("arguments", each.get("parameters")) for each in values)
    return [
        ToolCall(each["name"], parse_arguments(json.dumps(given)))
        for each, given in zip(values, arguments, strict=True)
    ]


def _values(text: str) -> Iterator[Any]:
    # The JSON is read to its own end, since a string in it may hold a tag.
    decode = json.JSONDecoder(strict=False).raw_decode
    rest = text if text.lstrip().startswith(("[", "{")) else text.partition(OPEN)[2]
    while True:
        value, end = decode(rest := rest.lstrip())
        yield from value if isinstance(value, list) else [value]
        _, tag, rest = rest[end:].partition(OPEN)
        if not tag:
            return
