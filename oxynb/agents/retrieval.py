"""An agent's searches for knowledge and for examples, and the citations in its answer."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from oxynb.base import threads
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue
from oxynb.records.answers import Schema, answer_text
from oxynb.records.retrieval import CITATION, PASSAGES, Retriever
from oxynb.records.values import as_text
from oxynb.retrieval.lookups import list_of
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Oxy

Consulted = Retriever | str  # or the name of a collection in the MAS's bank

# Not an index, as in items[1], nor a link.
_CITATION = re.compile(rf"(?<![A-Za-z0-9_`](?=\[)){CITATION}(?!\()")


class Lookup(Oxy):
    """A search as a call of its own, so that it is traced, can be edited, and is replayed."""

    kind = "tool"
    fatal = True
    repeatable = True

    def __init__(self, agent: str, source: Consulted, count: int) -> None:
        self.collection = source if isinstance(source, str) else source.name
        super().__init__(f"{agent}.{self.collection}", description=f"Searches {self.collection}.")
        self._consulted, self._count = source, count

    async def execute(self, ctx: Context, input: Any) -> list[dict[str, str]]:
        source, bank = self._consulted, ctx.bank
        if isinstance(source, str) and bank is None:
            raise InvalidValue(f"{source!r} is looked up in the MAS's bank, and it has none.")
        retriever = bank.knowledge(source) if isinstance(source, str) else source
        found = await threads.in_thread(lambda: retriever.search(str(input), self._count))
        if not found:
            ctx.note(f"Nothing in {self.collection!r} matches.")
            sources = getattr(retriever, "sources", None)
            if sources and not await threads.in_thread(sources):
                ctx.warn(f"The collection {self.collection!r} is empty. Is its name right?")
        return [{"source": passage.citation, "text": passage.text} for passage in found]

    def validate_output(self, output: Any) -> Any:
        return list_of(output, "source", "text")


def as_turns(examples: Iterable[Mapping[str, Any]], schema: Schema | None) -> list[dict[str, str]]:
    return [
        {"role": role, "content": text}
        for each in examples
        for role, text in (
            ("user", as_text(each["input"])),
            ("assistant", answer_text(each["output"], schema)),
        )
    ]


def lookups_for(agent: str, knowledge: Any, count: int) -> tuple[Lookup, ...]:
    is_several = isinstance(knowledge, Iterable) and not isinstance(knowledge, (str, Retriever))
    sources = list(knowledge) if is_several else [] if knowledge is None else [knowledge]
    if not all(isinstance(source, (str, Retriever)) for source in sources):
        raise InvalidValue(f"The knowledge of {agent!r} must be bank.knowledge(NAME), or its name.")
    whole_number(count, 1, f"passages of {agent!r}")
    return tuple({(made := Lookup(agent, each, count)).name: made for each in sources}.values())


def with_passages(prompt: str, passages: Sequence[Mapping[str, str]], *, cite: bool) -> str:
    if not passages:
        return prompt
    listed = (f"[{n}] {each['source']}\n{each['text']}" for n, each in enumerate(passages, 1))
    opening = PASSAGES + " Cite those that you use by their numbers, as in [1]." * cite
    return "\n\n".join(filter(None, [prompt, opening, *listed]))


def cited(answer: str, passages: Sequence[Mapping[str, str]]) -> str:
    """The answer, followed by the sources of the passages that it cites."""
    if not passages:
        return answer
    numbers = {int(n) for group in _CITATION.findall(answer) for n in re.findall(r"\d+", group)}
    used = [f"[{n}] {each['source']}" for n, each in enumerate(passages, 1) if n in numbers]
    return f"{answer}\n\nSources: {'; '.join(used)}" if used else answer
