"""Items whose input is a conversation: a model's turn, or a line of a chat file."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from oxynb.base.errors import InvalidValue, warn_user
from oxynb.datasets.dataset import Item
from oxynb.llms.content import parse_arguments
from oxynb.records.answers import answer_text
from oxynb.records.conversations import is_chat, is_conversation, portable
from oxynb.records.messages import LLMRequest, Reply, ToolCall
from oxynb.records.node import Node
from oxynb.records.run import RunRecord
from oxynb.records.values import as_text, plain


def is_turn(input: Any, expected: Any) -> bool:
    """Whether an item expects a model's very next reply, and not an agent's last answer."""
    return isinstance(expected, Reply) and is_conversation(input)


def request_of(node: Node) -> LLMRequest:
    if not isinstance(node.input, LLMRequest):
        problem = "has no recorded messages" if node.kind == "llm" else "is not a model's turn"
        raise InvalidValue(
            f"Node {node.number} ({node.kind} {node.name!r}) {problem}. "
            "Choose a node of kind llm that shows its conversation."
        )
    return node.input


def turn_item(request: Any, reply: Any, extra: Mapping[str, Any], *, keep_prompt: bool) -> Item:
    if not isinstance(request, LLMRequest):
        raise InvalidValue("Its messages were not recorded.")
    parts = reply if isinstance(reply, (list, tuple)) and reply else [reply]
    if all(isinstance(part, ToolCall) for part in parts):
        reply = Reply("", parts)
    elif not isinstance(reply, Reply):
        reply = Reply(answer_text(reply, request.output_schema))
    # Without its ids, tokens and reasoning, which no other reply would share.
    bare = Reply(str(reply), [ToolCall(call.name, call.arguments) for call in reply.tool_calls])
    offered = {"tools": plain(request.tools)} if request.tools else {}
    return Item(portable(request.messages, keep_prompt=keep_prompt), bare, {**extra, **offered})


def items_of_turns(turns: Iterable[Any], expected: Any, *, keep_prompt: bool) -> list[Item]:
    nodes: list[Node] = []
    for each in turns:
        if isinstance(each, RunRecord):
            nodes += _model_nodes(each)
        elif isinstance(each, Node):
            request_of(each)
            nodes.append(each)
        else:
            raise InvalidValue(f"A turn is a model's node, as run.node(3) gives, not {each!r}.")
    if expected is not None and len(nodes) > 1:
        raise InvalidValue(f"One expected reply cannot fit {len(nodes)} turns. Name one node.")
    items, problems = [], []
    for node in nodes:
        try:
            if expected is None and node.status != "done":
                raise InvalidValue(f"It is {node.status}, so say which reply is expected.")
            reply = node.output if expected is None else expected
            origin = {"run": node.run_id, "node": node.number}
            items.append(turn_item(node.input, reply, origin, keep_prompt=keep_prompt))
        except InvalidValue as error:
            problems.append(f"Node {node.number} of run {node.run_id[:8]}: {error}")
    if not items:
        raise InvalidValue(next(iter(problems), "There is no turn of a model to add."))
    if problems:
        warn_user(f"{len(problems)} of the turns are left out. {problems[0]}")
    return items


def _model_nodes(run: RunRecord) -> list[Node]:
    """Without those that a model such as a Fallback hands its own turn to."""
    models = {node.number: node for node in run.nodes if node.kind == "llm"}
    return [node for node in models.values() if node.parent_number not in models]


def last_turn(messages: Any, expected: Any) -> tuple[Any, Any]:
    """A chat as an input and what is expected of it, which is its last reply if it ends in one."""
    if not is_chat(messages):
        raise InvalidValue(
            "Its messages must be a list of objects with a role and content, and one must be the "
            "user's. If another column holds the input, name it with input=."
        )
    if expected is None and messages[-1]["role"] == "assistant":
        *messages, last = messages
        expected = expected_of(last)
    elif not is_conversation(messages):
        return messages, expected  # a finished transcript, which is something to read
    portable(messages, keep_prompt=True)  # which refuses now what an agent would refuse later
    return messages, expected


def expected_of(message: Mapping[str, Any]) -> str:
    content = message.get("content") or ""
    try:
        text = content if isinstance(content, str) else "\n".join(part["text"] for part in content)
        functions = [call["function"] for call in message.get("tool_calls") or ()]
        calls = [ToolCall(f["name"], parse_arguments(as_text(f["arguments"]))) for f in functions]
    except (KeyError, TypeError):
        raise InvalidValue(
            "Its last message is not in OpenAI's form. bank.import_traces reads other forms, and "
            "bank.add_turns makes a dataset of the runs."
        ) from None
    return Reply(text, calls) if calls else text
