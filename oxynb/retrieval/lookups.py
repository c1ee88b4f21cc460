"""The search for examples as a call of its own, so that it is traced, edited and replayed."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from oxynb.base import threads
from oxynb.base.errors import InvalidValue
from oxynb.records.retrieval import EXAMPLES, ExampleSource, held_out, input_key
from oxynb.records.values import to_json
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Oxy


class ExampleLookup(Oxy):
    """`root` is the agent that it serves."""

    kind = "tool"
    fatal = True
    repeatable = True

    def __init__(self, agent: str, source: ExampleSource) -> None:
        if not isinstance(source, ExampleSource):
            raise InvalidValue(f"The examples of {agent!r} are given as Examples(source, k=4).")
        super().__init__(agent + EXAMPLES, description=f"Finds {source}.")
        self.source, self.root = source, agent

    async def execute(self, ctx: Context, input: Any) -> list[dict[str, Any]]:
        if hidden := held_out.get():  # its caller may have put the item in other words
            hidden |= {input_key(input)}
        asked = (self.root, ctx.bank, input, hidden)
        return await threads.in_thread(lambda: self.source.nearest(*asked))

    def validate_output(self, output: Any) -> Any:
        return list_of(output, "input", "output")


def list_of(output: Any, *keys: str) -> Any:
    if not isinstance(output, list) or not all(
        isinstance(each, Mapping) and each.keys() >= {*keys} for each in output
    ):
        raise InvalidValue(f"It gives a list, as in {to_json([dict.fromkeys(keys, '…')])}.")
    return output
