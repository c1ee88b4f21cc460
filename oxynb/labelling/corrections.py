"""A correction is taught to models, so it is held to what the model was held to."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from oxynb.base.errors import InvalidValue, did_you_mean
from oxynb.labelling.records import is_same_answer
from oxynb.labelling.templates import as_call
from oxynb.records.answers import answer_text
from oxynb.records.messages import Reply, ToolCall
from oxynb.records.node import Node
from oxynb.records.snapshots import snapshot
from oxynb.records.trace import Trace
from oxynb.records.values import as_text, excerpt, plain


def checked_correction(correction: Any, trace: Trace, node: Node) -> Any:
    first = correction[0] if isinstance(correction, (list, tuple)) and correction else correction
    if isinstance(first, ToolCall) or (isinstance(first, Reply) and first.tool_calls):
        offered = {function["name"]: function for function in trace.offered(node)}
        reply = as_call(correction)
        for call in reply.tool_calls if offered else ():
            if call.name not in offered:
                had = f" It had {', '.join(list(offered)[:20])}."
                hint = did_you_mean(call.name, offered) or had
                raise InvalidValue(f"The model had no tool {call.name!r}.{hint}")
            arguments = plain(snapshot(call.arguments))
            _check(arguments, offered[call.name]["parameters"], f"call of {call.name!r}")
        return reply
    turns = trace.turns(node) if node.kind in ("agent", "llm") else []
    if correction is None or not turns or (schema := turns[-1].input.output_schema) is None:
        return correction
    for choice in trace.answers(node):
        if as_text(snapshot(correction)).strip().casefold() == choice.casefold():
            return choice if isinstance(correction, str) else correction
    _check(json.loads(answer_text(correction, schema)), schema, "answer")
    return correction


def changes_nothing(correction: Any, trace: Trace, node: Node) -> bool:
    if isinstance(correction, Reply) and correction.tool_calls:
        made = trace.first_call(node)
        own = [(call.name, plain(call.arguments)) for call in correction.tool_calls]
        return made is not None and own == [(made.name, plain(made.arguments))]
    return is_same_answer(correction, node.output)


def _check(value: Any, schema: Mapping[str, Any], what: str) -> None:
    import jsonschema
    import referencing

    # With a registry of its own, a schema's $ref can fetch nothing.
    validator = jsonschema.Draft202012Validator(plain(schema), registry=referencing.Registry())
    try:
        problem = jsonschema.exceptions.best_match(validator.iter_errors(value))
    except Exception:  # a server's schema may be no valid one, and then says nothing
        return
    if problem is not None:
        raise InvalidValue(f"That is not a valid {what}: {excerpt(problem.message, 300)}.")
