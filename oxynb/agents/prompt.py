"""A prompt's one kind of placeholder: `{{ scope.key }}`."""

from __future__ import annotations

import re

from oxynb.base.errors import NotFound, did_you_mean
from oxynb.records.for_model import text_for_model
from oxynb.records.values import excerpt
from oxynb.runtime.context import Context
from oxynb.runtime.scopes import SCOPES

_PLACEHOLDER = re.compile(rf"\{{\{{\s*({'|'.join(SCOPES)})\.(\w+)\s*\}}\}}")


def fill(prompt: str, ctx: Context) -> str:
    def value(match: re.Match[str]) -> str:
        scope, key = getattr(ctx, match[1]), match[2]
        if key not in scope:
            raise NotFound(
                f"The prompt has {match[0]}, but the {match[1]} scope holds no {key!r}."
                f"{did_you_mean(key, map(str, scope))} Set it before the agent is called."
            )
        return text_for_model(scope[key])

    return _PLACEHOLDER.sub(value, prompt)


def placeholders(prompt: str) -> set[str]:
    return {f"{{{{ {scope}.{key} }}}}" for scope, key in _PLACEHOLDER.findall(prompt)}


def describe_agent(prompt: str, uses: tuple[str, ...]) -> str:
    """What a caller is told of an agent that has no description."""
    opening = excerpt(prompt.strip().partition("\n\n")[0], 300)
    return f"{opening} Can call: {', '.join(uses[:20])}.".strip() if uses else opening
