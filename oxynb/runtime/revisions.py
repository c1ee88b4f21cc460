"""Texts that stand in for a component's own: promoted in a bank, or on trial."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from oxynb.base.secrets import redact
from oxynb.runtime.definitions import Definitions
from oxynb.runtime.oxy import Oxy


class Target(NamedTuple):
    """One text of one component: its "prompt" or its "description".

    For an agent, a text may also say which "examples" it has, which "model", or which
    "classifier" in front.
    """

    name: str
    part: str

    def __str__(self) -> str:
        return self.name if self.part == "prompt" else f"{self.name}:{self.part}"


# The parts that are other components, each with the setting in which an agent names it.
STAND_INS = {"model": "llm", "classifier": "front"}

# For each target, and each text that a definition may give it, the text that was promoted.
Promoted = Mapping[Target, Mapping[str, str]]


class PromptSource(Protocol):
    def promoted(self) -> Promoted: ...
    def edited(self, target: Target, old: str, new: str) -> None: ...
    def value_of(self, oxy: Oxy, part: str, text: str) -> Any: ...


def own_text(oxy: Oxy, part: str) -> str | None:
    """None if it has no such part."""
    if part == "examples":
        return "" if hasattr(oxy, "examples") else None
    if part in STAND_INS and not hasattr(oxy, "front"):  # which only an Agent has
        return None
    text = getattr(oxy, STAND_INS.get(part, part), None)
    return redact(text) if isinstance(text, str) else None


def edits(old: Oxy, new: Oxy) -> Iterator[tuple[Target, str, str]]:
    """The texts that a definition changes, each as it was and as it is."""
    now = {oxy.name: oxy for oxy in (new, *new.members)}
    for oxy in (each for each in (old, *old.members) if each.name in now):
        for part in ("prompt", "description", "model"):
            before, after = own_text(oxy, part), own_text(now[oxy.name], part)
            if before is not None and before != after:
                yield Target(oxy.name, part), before, after or ""


def revised(
    defined: Definitions,
    promoted: Promoted,
    on_trial: Mapping[Target, str],
    source: PromptSource | None,
) -> Definitions:
    """A promotion holds for as long as the definition has the text that it was promoted over."""
    texts = {}
    for target, over in promoted.items():
        own = own_text(defined[target.name], target.part) if target.name in defined else None
        if own is not None and own in over:
            texts[target] = over[own]
    texts |= {target: text for target, text in on_trial.items() if target.name in defined}
    if not texts:
        return defined
    made = Definitions(())
    made.update(defined)
    made.revisions = texts
    # A model comes last, since it is told which prompt it will be given.
    for (name, part), text in sorted(texts.items(), key=lambda each: each[0].part == "model"):
        value = source.value_of(made[name], part, text) if source else text
        if isinstance(value, Oxy):  # under a name of its own, so no other agent changes
            if (own := own_text(defined[name], part) or "") in made:
                value.aspects = made[own].aspects  # the old one's guards hold for the new
            made.update(Definitions([value]))
            value = value.name
        part = STAND_INS.get(part, part)
        made[name] = oxy = _copy_with(made[name], part, value)
        made.update({member.name: member for member in oxy.members if part == "examples"})
    return made


def _copy_with(oxy: Oxy, part: str, value: Any) -> Oxy:
    made = copy.copy(oxy)
    setattr(made, part, value)
    for derived in ("as_tool", "permitted"):  # a subclass may have cached the second
        vars(made).pop(derived, None)
    return made
