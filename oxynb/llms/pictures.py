"""A request for a model that reads only text."""

from __future__ import annotations

import dataclasses

from oxynb.records.messages import LLMRequest, Messages, images_of, text_of
from oxynb.runtime.context import Context

UNSEEN = "[A picture. The user can see it, but you cannot.]"
_REMARK = "This model reads only text, so it was told that there is a picture it cannot see."


def without_pictures(ctx: Context, request: LLMRequest) -> LLMRequest:
    if not any(map(images_of, request.messages)):
        return request
    if _REMARK not in ctx.record.notes:
        ctx.note(_REMARK)
    messages = (
        {**m, "content": f"{text_of(m)}\n{UNSEEN}".lstrip()} if images_of(m) else m
        for m in request.messages
    )
    return dataclasses.replace(request, messages=Messages(messages))
