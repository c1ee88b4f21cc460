"""The scopes that a fork starts from, and what a run that is carried on gives back."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Mapping
from typing import Any, Literal

from oxynb.core.errors import OxyError
from oxynb.core.events import warn
from oxynb.core.node import ACTIVE, Change
from oxynb.core.run import Run
from oxynb.core.scopes import CONVERSATION, Store
from oxynb.core.secrets import is_alias
from oxynb.core.values import NotKept, revive


def latest_attempt(run: Run, bank: Any) -> Run:
    """The last run that carried this one on. Going on from there repeats nothing that it did."""
    stored: list[Run] = []
    if run.status != "done" and hasattr(bank, "branches"):
        with contextlib.suppress(OxyError):  # the run's own warning tells of a broken bank
            stored = bank.branches(run)
    while run.status != "done":
        known = (*stored, *list(Run._going_on.values()), *filter(None, [run._carried_on]))
        later = [each for each in known if each.forked_from == run.id and not each.forked_at]
        if not later:
            break
        # Of a run and its stored copy, the run itself is the last here, and holds more.
        run = max(reversed(later), key=lambda each: each.started)
        if run.status in ACTIVE:
            raise OxyError._advising(
                f"Run {run.id[:8]} carries that one on already, and is {run.status}.",
                python="Wait for it, or stop it first.",
                widget="Open it under Branches.",
            )
    return run


def private_stores(original: Run, branch: Run, today: Mapping[str, Store]) -> dict[str, Store]:
    """Copies of the scopes as the original found them."""
    written = {(c.scope, c.path[0]) for node in original.nodes for c in node.changes}
    stores = {}
    for name, store in today.items():
        kept = dict(original._starting_scopes.get(name, {}))
        if branch.forked_at is None and name != CONVERSATION:
            # What was missing, and has been set since, may be just what the run failed for.
            kept = {k: v for k, v in store.snapshot().items() if (name, k) not in written} | kept
        values = {}
        for key, value in store.by_real_keys(kept).items():
            with contextlib.suppress(KeyError):
                values[key] = _revived(value, store, key, branch)
        stores[name] = Store(store.name, values)
    return stores


def _revived(kept: Any, today: Store, key: Any, branch: Run) -> Any:
    if not is_alias(key):
        with contextlib.suppress(NotKept):
            return revive(kept)
    from oxynb.core.typed import Declared

    place = f"ctx.{today.name}[{key!r}]"
    if key not in today.values:
        warn(branch, f"{place} could not be recorded whole, so this fork starts without it.")
    value = today.values[key]
    with contextlib.suppress(OxyError):
        return Declared(type(value)).revive(kept)
    try:
        copied = copy.deepcopy(value)
    except Exception:  # such as a connection, which is there to be shared
        return value
    warn(branch, f"{place} could not be recorded whole, so this fork has a copy of today's.")
    return copied


def rejoin(branch: Run, session: Mapping[str, Store], *, scopes: bool) -> None:
    """Add the turns that a run finished, once carried on, to its session's conversation.

    After a restart, `scopes` hands on what it left in the session scope too.
    """
    for node in branch.nodes:
        for change in () if node.reused else node.changes:
            if change.scope == CONVERSATION:
                session[CONVERSATION].apply(change, change.value)
    if scopes and (execution := branch._execution):
        own, shared = execution.stores["session"].values, session["session"]
        for key in {c.path[0] for n in branch.nodes for c in n.changes if c.scope == "session"}:
            action: Literal["set", "delete"] = "set" if key in own else "delete"
            shared.apply(Change(0, "session", action, (key,), None), own.get(key))
