"""The handle on a run: its result, and the controls for one that is still going."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, get_args

from oxynb.base import registry, threads
from oxynb.base.errors import Denied, InvalidValue, OxyError, RunError, with_advice
from oxynb.records.node import ACTIVE, Node
from oxynb.records.run import NodeRef, RunRecord
from oxynb.runtime.call_scopes import scopes_of
from oxynb.runtime.debug.breakpoints import Breakpoint
from oxynb.runtime.debug.debugger import UNSET, Debugger, Pause, StepKind
from oxynb.runtime.scopes import SCOPES

if TYPE_CHECKING:
    from oxynb.runtime.execution import Execution
    from oxynb.runtime.mas import MAS
    from oxynb.runtime.storage import Storage

T = TypeVar("T")


@dataclass(slots=True)
class Originals:
    """The real objects behind a record's snapshots. Only the process that made the run has them."""

    input: Any = UNSET
    output: Any = UNSET
    exception: BaseException | None = None
    request: Mapping[Any, Any] = field(default_factory=dict)  # that scope, as it was given


class Run(RunRecord, registry.HasView):
    """One call to a MAS, with all the calls that it led to. Display it to get the debugger."""

    mas: MAS | None = None  # unless it was read from a bank
    bank: Storage | None = None  # where it is stored
    execution: Execution | None = None  # until it has ended and is stored
    carried_on: Run | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.originals = Originals()

    @property
    def output(self) -> Any:
        """The result. Raises `RunError` unless the run is done."""
        if self.status == "done":
            real = self.originals.output
            return self.nodes[0].output if real is UNSET else real
        if self.error is not None:
            raise RunError(self.explain(self.error)) from self.originals.exception
        advice = {
            "running": "run.wait() waits for it.",
            "paused": "run.resume() lets it go on.",
        }.get(self.status, "mas.fork(run) carries it on.")
        raise RunError(f"The run of {self.name!r} is {self.status}, and has no output. {advice}")

    @property
    def paused(self) -> list[Node]:
        """The calls that are waiting for a person, the longest-waiting first."""
        execution = self.execution
        pauses = list(execution.debugger.pauses.values()) if execution else []
        return [pause.frame.node for pause in pauses]

    # Waiting.

    def wait(self, timeout: float | None = None) -> Run:
        """Block until the run has ended and is stored. After `timeout` seconds, raise instead."""
        self._wait_until("run.wait", lambda: self.execution is None, timeout)
        return self

    async def finished(self) -> Run:
        """`wait`, for async code on any event loop. Cancelling this cancels the run."""
        if execution := self.execution:
            try:
                await asyncio.wrap_future(execution.ended)
            except asyncio.CancelledError:
                self.cancel()
                raise
        return self

    def when_finished(self, act: Callable[[], object]) -> None:
        """Do something quick, on any thread, once the run has ended and is stored."""
        if execution := self.execution:
            execution.ended.add_done_callback(lambda _: act())
        else:
            act()

    def wait_for_pause(self, timeout: float | None = None) -> Node:
        """Block until a call is paused, and return its node. `timeout` is as for `wait`."""
        while not (paused := self.paused):
            if self.execution is None:
                cause = f" {self.explain(self.error)}" if self.error else ""
                raise RunError(f"The run is {self.status}, and will not pause.{cause}")
            self._wait_until(
                "run.wait_for_pause", lambda: not self.execution or bool(self.paused), timeout
            )
        return paused[0]

    def _wait_until(self, call: str, ready: Callable[[], bool], timeout: float | None) -> None:
        if not ready():
            threads.refuse_on_loop(call, "`await ctx.call(...)` or `await mas.arun(...)`")
            if not threads.wait_until(ready, timeout):
                raise TimeoutError(f"After {timeout} s the run is still {self.status}.")

    # Control.

    def pause(self) -> None:
        """Stop before the next call. Calls that are under way finish first."""
        if execution := self.execution:
            threads.call_on_loop(execution.debugger.request_pause)

    def resume(
        self,
        *,
        input: Any = UNSET,
        output: Any = UNSET,
        error: BaseException | str | None = None,
        node: NodeRef | None = None,
    ) -> None:
        """Continue a paused call: unchanged, with another `input`, with an `output` or an `error`.

        With no arguments, all the paused calls continue. If several are paused, `node` chooses one.
        """
        if input is UNSET and output is UNSET and error is None and node is None:
            execution = self._live()
            threads.call_on_loop(execution.debugger.resume_all)
        else:
            self._decide(node, input=input, output=output, error=error)

    def step(
        self,
        how: StepKind = "into",
        *,
        input: Any = UNSET,
        output: Any = UNSET,
        node: NodeRef | None = None,
    ) -> None:
        """Like `resume`, but pause again at the point that `how` names.

        "into" pauses at the next call, "over" at the next call outside this one, and "out" when the
        caller has its result.
        """
        if how not in get_args(StepKind):
            raise InvalidValue(f"A step is 'into', 'over' or 'out', not {how!r}.")
        self._decide(node, input=input, output=output, step=how)

    def retry(self, *, input: Any = UNSET, node: NodeRef | None = None) -> None:
        """Run the paused `node` again with its current definition. `input` changes its input."""
        self._decide(node, input=input, retry=True)

    def approve(self, *, input: Any = UNSET, node: NodeRef | None = None) -> None:
        """Approve the call `node`, so that it runs. Give `input` to change its input."""
        self._decide(node, input=input)

    def reject(self, reason: str = "", *, node: NodeRef | None = None) -> None:
        """Deny the paused `node`. Its caller is told the `reason`."""
        told = f"A person rejected this call{f': {reason}' if reason else '.'}"
        self._decide(node, error=Denied(told))

    def cancel(self) -> None:
        """Cancel the run, without waiting for it to stop. A run that has ended is not affected."""
        if execution := self.execution:
            threads.post(execution.loop, execution.cancel)

    @property
    def breakpoints(self) -> tuple[Breakpoint, ...]:
        """Where the run stops. Assign a new list to change that while it runs."""
        return execution.debugger.breakpoints if (execution := self.execution) else ()

    @breakpoints.setter
    def breakpoints(self, points: list[str | Breakpoint]) -> None:
        execution = self._live()
        execution.debugger.breakpoints = execution.namespace.definitions.breakpoints(
            self.name, points
        )

    def scopes(self, node: NodeRef | None = None) -> dict[str, dict[Any, Any]]:
        """A snapshot of the four scopes, as the paused `node` sees them."""

        def read(debugger: Debugger, pause: Pause) -> dict[str, dict[Any, Any]]:
            return {name: scopes_of(pause.frame).store(name).snapshot() for name in SCOPES}

        return self._at_pause(node, read)

    def set_scope(
        self, scope: str, values: Mapping[Any, Any], *, node: NodeRef | None = None
    ) -> None:
        """Make the `scope` of the paused `node` hold exactly these `values`."""
        self._at_pause(node, lambda debugger, pause: debugger.edit_scope(pause, scope, values))

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """One page, for any browser and no network, that holds the read-only debugger.

        With a `path`, it is written there too.
        """
        page: str = registry.find("run page")(self, path)
        return page

    def _decide(self, node: NodeRef | None, **decision: Any) -> None:
        self._at_pause(node, lambda debugger, pause: debugger.decide(pause, **decision))

    def _at_pause(self, node: NodeRef | None, act: Callable[[Debugger, Pause], T]) -> T:
        execution, chosen = self._live(), None if node is None else self.node(node)
        debugger, context = execution.debugger, execution.context.copy()
        return threads.call_on_loop(lambda: context.run(act, debugger, debugger.find(chosen)))

    def _live(self) -> Execution:
        execution = self.execution
        if execution is None or self.status not in ACTIVE:
            state = "going on in another process" if self.status in ACTIVE else self.status
            raise with_advice(
                OxyError,
                f"The run is {state}.",
                python="mas.fork(run, node) goes on from any node of it.",
                widget="To go on from a call, select it and press Fork here.",
            )
        return execution

    def __repr__(self) -> str:
        label = ", practice model" if self.practice else ""
        return f"<Run {self.id} of {self.name!r}: {self.status}{label}>"

    def _ipython_display_(self) -> None:
        registry.find("run view")(self)
