"""Every prompt that ran, as a version, and which of them are promoted."""

from __future__ import annotations

import functools
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import sqlalchemy as sa

from oxynb.base import registry
from oxynb.base.clock import timestamp
from oxynb.base.errors import OxyError, warn_user
from oxynb.base.secrets import redact
from oxynb.records.adapters import Adapter
from oxynb.records.messages import digest
from oxynb.runtime.definitions import Definitions
from oxynb.runtime.execution import Execution
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.revisions import Promoted, Target, own_text
from oxynb.runtime.run import Run
from oxynb.store import adapters, tables
from oxynb.store.database import BankError, Database
from oxynb.store.people import me, signed
from oxynb.store.sql import execute, insert_new

FRESH_SECONDS = 2.0  # how soon a promotion in another process is noticed
DEFINED = "its definition"

_prompts, _promotions, _used = tables.prompts, tables.promotions, tables.run_prompts


@dataclass(frozen=True)
class Version:
    """One text that a component's prompt, its description or its model has had."""

    id: str
    name: str
    part: str
    text: str
    number: int
    parent: str | None
    origin: str
    created: float

    def __str__(self) -> str:
        return f"{Target(self.name, self.part)} v{self.number}"


def version_id(target: Target, text: str) -> str:
    return digest(f"{target.name}\n{target.part}\n{redact(text)}")[:16]


def texts_of(definitions: Definitions, names: Collection[str]) -> Iterator[tuple[Target, str]]:
    """The prompts of these components, and whatever else of theirs has been revised."""
    for name in names:
        if name in definitions and (text := own_text(definitions[name], "prompt")) is not None:
            yield Target(name, "prompt"), text
    if definitions.revisions:
        called = [definitions[name] for name in names if name in definitions]
        offered = {used for oxy in called for used in definitions.permitted(oxy)}
        for target, text in definitions.revisions.items():
            if target.name in {"description": offered, "prompt": ()}.get(target.part, names):
                yield target, text


def register(
    connection: sa.Connection, target: Target, text: str, origin: str, parent: str | None = None
) -> str:
    """With no parent, a new version follows the last that came from a definition."""
    key = version_id(target, text)
    if not execute(connection, "SELECT id FROM prompts WHERE id = ?", [key]):
        own = _prompts.select().where(
            _prompts.c.name == target.name, _prompts.c.part == target.part
        )
        earlier = connection.execute(own.order_by(_prompts.c.number.desc())).all()
        parent = parent or next((row.id for row in earlier if row.origin == DEFINED), None)
        row = {"id": key, **target._asdict(), "text": redact(text), "parent": parent}
        number = earlier[0].number + 1 if earlier else 1
        row |= {"number": number, "origin": origin, "created": timestamp()}
        connection.execute(_prompts.insert(), row)
    return key


class PromptStore:
    """Each person has their own promotions, as they have their own scopes."""

    _changes: ClassVar[int] = 0  # by this process, through any Bank object

    def __init__(self, database: Database, pin: Callable[[Any, str], Any]) -> None:
        """`pin(examples, dataset)` gives an agent's examples as a version of them has them."""
        self._database, self._pin = database, pin
        self._promoted: Promoted = {}
        self._read_at, self._stale_at = -1, 0.0

    def follow(self, connection: sa.Connection, ended: Mapping[Run, Execution]) -> None:
        """Record which versions these runs used."""
        keys, rows = dict[tuple[Target, str], str](), list[tuple[str, str]]()
        for run, execution in ended.items():
            names = {node.name for node in run.nodes}
            for used in texts_of(execution.namespace.definitions, names):
                if used not in keys:
                    keys[used] = register(connection, *used, DEFINED)
                rows.append((run.id, keys[used]))
        insert_new(connection, _used, rows)

    def add(
        self, target: Target, text: str, origin: str = DEFINED, parent: str | None = None
    ) -> str:
        with self._database.writing() as connection:
            return register(connection, target, text, origin, parent)

    def versions(self, *where: sa.ColumnElement[bool]) -> list[Version]:
        query = _prompts.select().where(*where).order_by(_prompts.c.number)
        return [Version(*row) for row in self._database.fetch(query)]

    def used_by(self, run_id: str) -> list[Version]:
        own = sa.select(_used.c.prompt).where(_used.c.run_id == run_id)
        return self.versions(_prompts.c.id.in_(own))

    def promote(self, version: str, over: str) -> str:
        for each in self.versions(_prompts.c.id == version, _prompts.c.part == "model"):
            if adapter := Adapter.read(each.text):
                adapters.check_stored(self._database, adapter)
        row = {**signed(None), "prompt": version, "over": over}
        self._database.execute(_promotions.insert().values(row))
        PromptStore._changes += 1
        return str(row["id"])

    def withdraw(self, over: str, only: str | None = None) -> bool:
        """End the latest promotion over that version, or `only` that one. False if none stands."""
        query = sa.select(_promotions.c.id).where(*_standing(), _promotions.c.over == over)
        query = query.where(_promotions.c.id == only) if only else query
        with self._database.writing() as connection:
            latest = connection.scalar(query.order_by(_promotions.c.created.desc()).limit(1))
            ended = _promotions.update().where(_promotions.c.id == latest)
            connection.execute(ended.values(withdrawn=timestamp()))
        PromptStore._changes += 1
        return latest is not None

    def edited(self, target: Target, old: str, new: str) -> None:
        """An edit ends a promotion for good, so that undoing the edit does not bring it back."""
        if target not in self.promoted():
            return
        was, now = version_id(target, old), version_id(target, new)
        # The edit that is being undone may date from before a restart.
        first_ran = sa.select(_prompts.c.created).where(_prompts.c.id == was).scalar_subquery()
        undone = sa.and_(_promotions.c.over == now, _promotions.c.created < first_ran)
        ended = _promotions.update().where(*_standing(), (_promotions.c.over == was) | undone)
        self._database.execute(ended.values(withdrawn=timestamp()))
        PromptStore._changes += 1

    def read_again(self) -> None:
        PromptStore._changes += 1

    def promoted(self) -> Promoted:
        if self._read_at != PromptStore._changes or time.monotonic() > self._stale_at:
            self._read_at, wait = PromptStore._changes, FRESH_SECONDS
            try:
                found = self._read_promoted() if self._database.exists else {}
                self._promoted = self._promoted if found == self._promoted else found
            except BankError as error:
                wait *= 30  # a server that is down takes long to say so
                if self._database.file is None:
                    warn_user(f"Promoted prompts cannot be looked up. {error}")
            self._stale_at = time.monotonic() + wait
        return self._promoted

    def _read_promoted(self) -> Promoted:
        base, found = _prompts.alias(), dict[Target, dict[str, str]]()
        query = sa.select(_prompts.c.name, _prompts.c.part, base.c.text, _prompts.c.text)
        query = query.where(_promotions.c.prompt == _prompts.c.id, _promotions.c.over == base.c.id)
        query = query.where(*_standing()).order_by(_promotions.c.created)
        for name, part, over, text in self._database.fetch(query):
            found.setdefault(Target(name, part), {})[over] = text
        return found

    def value_of(self, oxy: Oxy, part: str, text: str) -> Any:
        if part == "model" and (adapter := Adapter.read(text)):
            unpack = functools.partial(adapters.unpack, self._database, adapter)
            prompt = version_id(Target(oxy.name, "prompt"), own_text(oxy, "prompt") or "")
            return registry.find("tuned model")(oxy.name, adapter, unpack, prompt)
        if part == "classifier" and text:
            return _classifier(oxy.name, *text.split("\n"))
        return self._pin(getattr(oxy, part), text) if part == "examples" else text


def _classifier(agent: str, examples: str, pool: str | None = None) -> Any:
    try:
        return registry.find("classifier")(f"{agent}.classifier", examples=examples, pool=pool)
    except OxyError as error:  # the agent can do without it
        warn_user(f"{agent!r} runs without its classifier. {error}")
        return ""


def _standing() -> list[sa.ColumnElement[bool]]:
    return [_promotions.c.withdrawn.is_(None), _promotions.c.author == me()]
