"""Setting up a fork: the run and scopes that it starts from, and what it gives back."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from oxynb.base.errors import InvalidValue, NotFound, OxyError, with_advice
from oxynb.base.secrets import is_alias, register_environment
from oxynb.records.node import ACTIVE, CONVERSATION, Change
from oxynb.records.run import NodeRef, new_run_id
from oxynb.records.typed import Declared
from oxynb.records.values import NotKept, revive
from oxynb.runtime.events import warn
from oxynb.runtime.execution import Execution
from oxynb.runtime.fork.point import ForkPoint
from oxynb.runtime.fork.replay import Replay
from oxynb.runtime.live import LIVE_RUNS
from oxynb.runtime.options import NOT_FOR_FORKS, RunOptions
from oxynb.runtime.run import Run
from oxynb.runtime.scopes import Store
from oxynb.runtime.shared_scopes import new_session
from oxynb.runtime.storage import Storage

if TYPE_CHECKING:
    from oxynb.runtime.mas import MAS


def prepare_fork(
    mas: MAS,
    asked: Run,
    node: NodeRef | None,
    input: Any,
    output: Any,
    options: RunOptions,
    *,
    attended: bool,
) -> Execution:
    """A branch of a run, ready to launch. With no node, it carries that run on."""
    if not isinstance(asked, Run):
        raise InvalidValue(f"fork takes a Run, not {asked!r}. bank.load(id) gives a stored one.")
    for name in (name for name in NOT_FOR_FORKS if getattr(options, name) is not None):
        raise InvalidValue(
            f"A fork takes no {name}=, since it goes on from its original. To change a scope, "
            "give it a breakpoint and use run.set_scope."
        )
    register_environment()
    definitions = mas.definitions()
    if asked.name not in definitions:
        raise NotFound(f"To fork a run of {asked.name!r}, first run the cells that define it.")
    definitions.check(asked.name)
    chosen = None if node is None else asked.node(node)
    run = asked if chosen else latest_attempt(asked, mas.bank)
    point = ForkPoint(run, chosen, input, output, definitions)

    branch = Run(new_run_id(), run.name, run.session, family=run.family)
    branch.forked_from, branch.fork_reason = run.id, str(point)
    branch.forked_at, branch.originals.input = chosen.id if chosen else None, point.root_input()
    execution = Execution(mas, branch, definitions, options, attended=attended)
    execution.replay = Replay(point)

    is_restart = run.session not in mas.shared.sessions
    if run.session is None or (is_restart and chosen):
        session = new_session()
    else:
        session = mas.shared.of_session(mas.bank, run.session)
    today = mas.shared.of_app(mas.bank, definitions) | session
    if "request" in run.starting_scopes:
        today["request"] = Store("request", dict(run.originals.request))
    execution.take_scopes(lambda: private_stores(run, branch, today))

    if chosen is None:
        run.carried_on = branch
        if run.session is not None and not options.isolated:
            execution.on_recorded = lambda: rejoin(branch, session, scopes=is_restart)
    if run is not asked and run.status == "done":
        warn(
            branch,
            f"That run was carried on to its end before, as run {run.id[:8]}, so nothing ran "
            "again. To run a part again, fork at one of its calls.",
        )
    return execution


def latest_attempt(run: Run, bank: Storage | None) -> Run:
    """The last run that carried this one on. Going on from there repeats nothing that it did."""
    stored: list[Run] = []
    if run.status != "done" and bank is not None:
        with contextlib.suppress(OxyError):  # the run's own warning tells of a broken bank
            stored = bank.branches(run)
    while run.status != "done":
        known = (*stored, *list(LIVE_RUNS.values()), *filter(None, [run.carried_on]))
        later = [each for each in known if each.forked_from == run.id and not each.forked_at]
        if not later:
            break
        # Of a run and its stored copy, the run itself is the last here, and holds more.
        run = max(reversed(later), key=lambda each: each.started)
        if run.status in ACTIVE:
            raise with_advice(
                OxyError,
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
        kept = dict(original.starting_scopes.get(name, {}))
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
    if scopes and (execution := branch.execution):
        own, shared = execution.stores["session"].values, session["session"]
        for key in {c.path[0] for n in branch.nodes for c in n.changes if c.scope == "session"}:
            action: Literal["set", "delete"] = "set" if key in own else "delete"
            shared.apply(Change(0, "session", action, (key,), None), own.get(key))
    if branch.bank is not None:
        with contextlib.suppress(OxyError):  # the run's own warning tells of a broken bank
            branch.bank.scope_store.save(session.values())
