"""Which way of putting tools into a prompt suits a model."""

from __future__ import annotations

from oxynb.llms.planned import PlannedTurn
from oxynb.llms.prompted import PromptedTurn, TemplateTurn
from oxynb.llms.tool_formats import OPEN


def is_smollm2(model: str, template: str = "") -> bool:
    return "smollm2" in model.lower() or "named SmolLM, trained by Hugging Face<" in template


def turn_for(model: str, template: str = "", *, is_tuned: bool = False) -> type[PromptedTurn]:
    """SmolLM2 needs a plan since it never saw a result. Once oxynb has tuned it, it has."""
    if is_smollm2(model, template) and not is_tuned:
        return PlannedTurn
    writes_json = OPEN in template and "<function=" not in template
    return TemplateTurn if writes_json and "tools" in template else PromptedTurn
