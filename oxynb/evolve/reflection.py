"""Asking a model for a better text, given what went wrong with the present one."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Container, Sequence

from oxynb.agents.prompt import placeholders
from oxynb.bank.bank import Bank
from oxynb.datasets.dataset import Item
from oxynb.evolve.report import Row
from oxynb.records.conversations import is_conversation, latest_of
from oxynb.records.messages import LLMRequest, Messages, freeze
from oxynb.records.retrieval import input_key
from oxynb.records.values import as_text, excerpt, json_in
from oxynb.runtime.revisions import Target
from oxynb.runtime.run import Run

MOST_CALLS = 12
MOST_COMMENTS = 8
LONGEST_PART = 4_000
_FENCED = re.compile(r"(`{3,})(?:[\w-]*[ \t]*\n)?(.*)\1", re.DOTALL)
_AS_JSON = freeze(
    {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
)
_WHAT = {
    "prompt": "the system prompt of the agent {name}",
    "description": "the description of {name}, from which a model decides when and how to call it",
}


def account(item: Item, row: Row, run: Run) -> str:
    """One run, as the reflecting model reads it."""
    calls = [node for node in run.nodes[1:] if node.kind != "llm"][:MOST_CALLS]
    parts = {
        "Input": latest_of(row.input, LONGEST_PART) if is_conversation(row.input) else row.input,
        "Calls": "".join(
            f"\n  {node.name}({excerpt(as_text(node.input), 300)}) gave "
            + excerpt(node.error or as_text(node.output), 300)
            for node in calls
        ),
        "Failed with" if row.error else "Output": row.error or row.output,
        "Expected": row.expected,
        "Score": f"{row.score:g} of 1. {row.reason}".strip(),
        "A person's comment": item.extra.get("comment"),
    }
    texts = {title: as_text(part) for title, part in parts.items() if part is not None}
    return "\n".join(f"{title}: {text[:LONGEST_PART]}" for title, text in texts.items() if text)


def comments_on(bank: Bank, names: Container[str], hidden: Container[str]) -> list[str]:
    """What people wrote of these components' calls, except on the inputs that are held out."""
    found = []
    for sample in bank.samples.list("approved"):
        if sample.name in names and sample.comment and not sample.model_labelled:
            asked = [sample.input, bank.load(sample.run_id).input]
            if not any(input_key(each) in hidden for each in asked):
                found.append(f"On {excerpt(as_text(sample.input), 200)!r}: {sample.comment[:500]}")
                if len(found) == MOST_COMMENTS:
                    break
    return found


def request_for(
    target: Target, text: str, accounts: Sequence[str], comments: Sequence[str], *, as_json: bool
) -> LLMRequest:
    what = _WHAT[target.part].format(name=repr(target.name))
    kept = ", ".join(sorted(placeholders(text)))
    parts = [
        f"Improve {what}. It is now:\n```\n{text}\n```",
        "These are runs of the system that it is part of.",
        *accounts,
        *(["People have said:\n" + "\n".join(comments)] if comments else []),
        "Work out what it should say so that runs like these go right. Keep what works. State "
        "general rules and facts, not the answers to these cases."
        + f" Keep these placeholders as they are: {kept}."
        * bool(kept),
        'Reply with JSON: {"text": "the whole new text"}.'
        if as_json
        else "Reply with the whole new text between lines of three backticks.",
    ]
    messages = Messages([{"role": "user", "content": "\n\n".join(parts)}])
    return LLMRequest(messages, (), _AS_JSON if as_json else None)


def text_in(reply: str, before: str) -> str | None:
    """The new text, if the reply marks it off. A reply's own chatter is never taken for one."""
    text = fenced[2] if (fenced := _FENCED.search(reply)) else None
    with contextlib.suppress(ValueError, TypeError, KeyError):
        text = json_in(reply)["text"]
    if not isinstance(text, str) or not text.strip() or placeholders(text) != placeholders(before):
        return None
    return text.strip()
