"""The versions of one component's prompt: to compare, to promote and to roll back."""

from __future__ import annotations

import difflib
import json
from collections.abc import Iterator, Sequence
from typing import Any, overload

import sqlalchemy as sa

from oxynb.base import registry
from oxynb.base.errors import InvalidValue, NotFound
from oxynb.evolve.cases import bank_of
from oxynb.records.adapters import Adapter
from oxynb.runtime.mas import MAS
from oxynb.runtime.revisions import STAND_INS, Target, own_text
from oxynb.store import tables
from oxynb.store.prompts import Version, version_id

PARTS = ("prompt", "description", "examples")


def target_of(mas: MAS, text: str, parts: Sequence[str] = PARTS) -> Target:
    """A name means its prompt, or its description if it has none. `NAME:description` says so."""
    name, _, part = (text, "", "") if text in mas else text.rpartition(":")
    if part not in parts:
        name, part = text, "prompt" if own_text(mas[text], "prompt") is not None else "description"
    if own_text(mas[name], part) is None or mas[name].kind in ("llm", "toolset"):
        raise InvalidValue(f"{name!r} has no {part} to improve. Name an agent or a tool.")
    return Target(name, part)


def text_in_force(mas: MAS, target: Target) -> str:
    revised = mas.definitions().revisions.get(target)
    return revised or own_text(mas[target.name], target.part) or ""


def facts_of(target: Target, text: str) -> list[tuple[str, str]]:
    """What a person needs to know of a tuned model or a classifier. None for any other text."""
    if target.part == "classifier" and text:
        data = zip(("Learns from", "Unlabelled pool"), text.split("\n"), strict=False)
        return [*data, ("When unsure", f"{target.name} asks its model, as it does now")]
    if target.part != "model" or (adapter := Adapter.read(text)) is None:
        return []
    settings = (f"{key.replace('_', ' ')} {value}" for key, value in adapter.settings.items())
    return [("Base", adapter.base), ("Data", adapter.data), ("Settings", ", ".join(settings))]


def in_words(target: Target, text: str) -> str:
    return "\n".join(f"{what}: {fact}" for what, fact in facts_of(target, text)) or text


def line_diff(before: str, after: str, names: tuple[str, str]) -> str:
    return "\n".join(
        difflib.unified_diff(before.splitlines(), after.splitlines(), *names, lineterm="")
    )


def prompts(mas: MAS, name: str) -> Versions:
    """The stored versions of the prompt of the agent `name`.

    For a tool, or for `NAME:description`, they are versions of the description. `NAME:model` gives
    an agent's fine-tuned models. `NAME:examples` and `NAME:classifier` give the examples and
    classifiers that its rounds proposed.
    """
    return Versions(mas, target_of(mas, name, (*PARTS, *STAND_INS)))


class Versions(Sequence[Version], registry.HasView):
    """The versions of a prompt, oldest first.

    A promoted version stays in use until you edit the text in the component's own definition.
    """

    def __init__(self, mas: MAS, target: Target) -> None:
        self.target, self.mas = target, mas
        self._bank = bank_of(mas, "Keeping versions of a prompt")
        self._store = self._bank.prompt_store
        self._defined_id()

    def _defined_id(self) -> str:
        name, part = self.target
        return self._store.add(self.target, own_text(self.mas.defined()[name], part) or "")

    def _all(self) -> list[Version]:
        own = (tables.prompts.c[key] == value for key, value in self.target._asdict().items())
        return self._store.versions(*own)

    def version(self, which: Version | int | str) -> Version:
        """The version that `which` names: a number such as 3 or "v3", or an id."""
        key = which.id if isinstance(which, Version) else str(which).removeprefix("v")
        for each in (every := self._all()):
            if key in (str(each.number), each.id):
                return each
        raise NotFound(f"{self.target} has the versions 1 to {len(every)}, not {which}.")

    @property
    def defined(self) -> Version:
        """The version in the component's definition: its cell or its constructor."""
        return self.version(self._defined_id())

    @property
    def active(self) -> Version:
        """The version that is in use."""
        self._defined_id()
        return self.version(version_id(self.target, text_in_force(self.mas, self.target)))

    def scores(self) -> dict[int, dict[str, Any]]:
        """By version: its number of runs, their mean score, and its latest score per dataset."""
        runs, used, evaluations = tables.runs, tables.run_prompts, tables.evaluations
        numbers = {each.id: each.number for each in self._all()}
        results: dict[int, dict[str, Any]] = {
            number: {"runs": 0, "score": None, "evaluations": {}} for number in numbers.values()
        }
        totals = sa.select(used.c.prompt, sa.func.count(), sa.func.avg(runs.c.score))
        totals = totals.join(runs, runs.c.id == used.c.run_id).where(used.c.prompt.in_(numbers))
        finished = evaluations.select().where(evaluations.c.score.is_not(None))
        with self._bank.database.reading() as connection:
            for key, count, mean in connection.execute(totals.group_by(used.c.prompt)):
                results[numbers[key]] |= {"runs": count, "score": mean}
            for row in connection.execute(finished.order_by(evaluations.c.created)):
                about = json.loads(row.body)
                label = (
                    f"{about['data']}, by {about['scorer']}"
                    + ", practice model" * about["practice"]
                )
                for key in numbers.keys() & about["prompts"]:
                    results[numbers[key]]["evaluations"][label] = row.score
        return results

    def diff(self, old: Version | int, new: Version | int | None = None) -> str:
        """A unified diff from the version `old` to `new`, by default the version in use."""
        before, after = self.version(old), self.active if new is None else self.version(new)
        return line_diff(
            in_words(self.target, before.text),
            in_words(self.target, after.text),
            (str(before), str(after)),
        )

    def promote(self, which: Version | int) -> Version:
        """Put `which`, a version or its number, in use. It stays in use after a restart."""
        if (chosen := self.version(which)) != self.active:
            self._store.promote(chosen.id, self._defined_id())
        return chosen

    def roll_back(self) -> Version:
        """Undo the latest promotion. Returns the version that runs now."""
        if not self._store.withdraw(self._defined_id()):
            name, part = self.target
            others = [each for each in self.mas.definitions().revisions if each.name == name]
            hint = "".join(f" For its {each.part}, name {name}:{each.part}." for each in others)
            raise NotFound(
                f"The {part} of {name!r} is as it is defined, so there is nothing to roll back."
                + hint
            )
        return self.active

    @overload
    def __getitem__(self, index: int) -> Version: ...
    @overload
    def __getitem__(self, index: slice) -> list[Version]: ...
    def __getitem__(self, index: int | slice) -> Version | list[Version]:
        return self._all()[index]

    def __iter__(self) -> Iterator[Version]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def __repr__(self) -> str:
        active = self.active
        return "\n".join(
            f"{each}, from {each.origin}{' (runs now)' * (each == active)}" for each in self
        )

    def _ipython_display_(self) -> None:
        registry.find("versions view")(self)
