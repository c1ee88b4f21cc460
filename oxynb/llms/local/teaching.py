"""A request and its right reply, as the text that a tuned model will read and should write."""

from __future__ import annotations

import json
from pathlib import Path

from oxynb.base.secrets import redact
from oxynb.llms import tool_formats
from oxynb.llms.families import turn_for
from oxynb.llms.local.model import as_plain_messages, defused
from oxynb.llms.local.worker import Json
from oxynb.llms.repeats import with_nudge
from oxynb.records.messages import LLMRequest, Reply
from oxynb.records.values import plain


def chat_template(folder: Path) -> str:
    """As transformers finds it, which the kernel does not import."""
    if (file := folder / "chat_template.jinja").is_file():
        return file.read_text("utf-8")
    if (file := folder / "tokenizer_config.json").is_file():
        return str(json.loads(file.read_bytes()).get("chat_template") or "")
    return ""


def lesson(template: str, request: LLMRequest, chosen: Reply, rejected: Reply | None) -> Json:
    prompt = turn_for("", template, is_tuned=True).first_prompt(*with_nudge(request))
    return {
        "messages": as_plain_messages(prompt.messages),
        "tools": plain(prompt.tools),
        "chosen": _written(chosen),
        "rejected": None if rejected is None else _written(rejected),
    }


def _written(reply: Reply) -> str:
    # Weights would remember a secret, and they go into files.
    return defused(redact(tool_formats.tagged_reply(str(reply), reply.tool_calls)))
