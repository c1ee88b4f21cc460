"""A run: its record, and the controls for one that is still going."""

from __future__ import annotations

import atexit
import operator
import os
import random
import time
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, get_args

from oxynb.core import threads
from oxynb.core.breakpoints import Breakpoint
from oxynb.core.conversations import is_conversation, last_request
from oxynb.core.debugger import UNSET, Debugger, Pause, StepKind
from oxynb.core.errors import (
    Denied,
    Failure,
    InvalidValue,
    NotFound,
    OxyError,
    RunError,
    did_you_mean,
)
from oxynb.core.messages import LLMRequest, Usage, text_of
from oxynb.core.node import ACTIVE, Node, Status
from oxynb.core.scopes import SCOPES
from oxynb.core.values import as_text, excerpt

if TYPE_CHECKING:
    from oxynb.core.events import Feed
    from oxynb.core.execution import Execution
    from oxynb.core.frame import Frame
    from oxynb.core.mas import MAS, Recorder

T = TypeVar("T")
NodeRef = Node | str | int

EXIT_PATIENCE_SECONDS = 5.0


# Asking the system for each id would hand the GIL to another thread at the start of every run.
_ids = random.Random()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_ids.seed)


def new_run_id() -> str:
    return _ids.randbytes(8).hex()


class Run:
    """One call to a MAS, with all the calls that it led to. Display it to get the debugger."""

    _going_on: ClassVar[dict[str, Run]] = {}  # in this process, by id

    def __init__(self, id: str, name: str, session: str | None = None) -> None:
        self.id, self.name, self.session = id, name, session
        self.status: Status = "running"
        self.started = time.time()
        self.ended: float | None = None
        self.forked_from: str | None = None  # a run's id
        self.forked_at: str | None = None  # a node's id in that run
        self.warnings: list[str] = []
        self._family = id  # the run at the root of its tree of forks
        self._fork_reason = ""
        self._carried_on: Run | None = None
        self._nodes: list[Node] = []
        self._starting_scopes: dict[str, Mapping[Any, Any]] = {}
        self._request_values: Mapping[Any, Any] = {}  # as given, for what cannot be recorded
        self._execution: Execution | None = None
        self._mas: MAS | None = None
        self._bank: Recorder | None = None
        self._input: Any = UNSET
        self._output: Any = UNSET
        self._exception: BaseException | None = None

    @property
    def nodes(self) -> list[Node]:
        """Every call so far, in starting order."""
        return self._nodes

    @property
    def input(self) -> Any:
        return self.nodes[0].input if self.nodes else None

    @property
    def output(self) -> Any:
        """The result. Raises `RunError` unless the run is done."""
        if self.status == "done":
            return self.nodes[0].output if self._output is UNSET else self._output
        if self.error is not None:
            raise RunError(self._explain(self.error)) from self._exception
        advice = {
            "running": "run.wait() waits for it.",
            "paused": "run.resume() lets it go on.",
        }.get(self.status, "mas.fork(run) carries it on.")
        raise RunError(f"The run of {self.name!r} is {self.status}, and has no output. {advice}")

    def _explain(self, failure: Failure) -> str:
        inside = f" in {failure.component!r}" if failure.component not in ("", self.name) else ""
        where = f"\n  {failure.where}" if failure.where else ""
        return f"{self.name!r} failed{inside}: {failure}{where}"

    @property
    def error(self) -> Failure | None:
        return self.nodes[0].error if self.status == "failed" and self.nodes else None

    @property
    def usage(self) -> Usage:
        """The tokens that this run spent."""
        return Usage.of_all([n.usage for n in self.nodes if not (n.reused or n.cached)])

    @property
    def saved(self) -> Usage:
        """The tokens that it did not spend, thanks to a fork or the cache."""
        return Usage.of_all([n.usage for n in self.nodes if n.reused or n.cached])

    @property
    def practice(self) -> bool:
        """Whether the practice model, which is no language model, took part."""
        return any(map(operator.attrgetter("practice"), self.nodes))

    @property
    def paused(self) -> list[Node]:
        """The calls that wait for a person, the longest wait first."""
        execution = self._execution
        pauses = list(execution.debugger.pauses.values()) if execution else []
        return [pause.frame.node for pause in pauses]

    def node(self, which: NodeRef) -> Node:
        """A node by its id, its number, its name, or `name#2` for the second with that name."""
        nodes = self.nodes
        text = which.id if isinstance(which, Node) else str(which)
        number = text.removeprefix(f"{self.id}-")
        if number.isdecimal() and int(number) < len(nodes):
            return nodes[int(number)]
        name, _, nth = text.rpartition("#")
        if not nth.isdecimal() or not name:
            name, nth = text, ""
        named = [node for node in nodes if node.name == name]
        if len(named) > 1 and not nth:
            raise NotFound(
                f"{name!r} was called {len(named)} times. "
                f"Choose one, from '{name}#1' to '{name}#{len(named)}'."
            )
        if not 0 < int(nth or 1) <= len(named):
            hint = did_you_mean(text, {node.name for node in nodes})
            raise NotFound(f"Run {self.id} has no node {text!r}.{hint}")
        return named[int(nth or 1) - 1]

    # Waiting.

    def wait(self, timeout: float | None = None) -> Run:
        """Block until the run has ended and is stored. Raises `TimeoutError`."""
        self._wait_until("run.wait", lambda: self._execution is None, timeout)
        return self

    def wait_for_pause(self, timeout: float | None = None) -> Node:
        """Block until a call is paused, and return its node."""
        while not (paused := self.paused):
            if self._execution is None:
                cause = f" {self._explain(self.error)}" if self.error else ""
                raise RunError(f"The run is {self.status}, and will not pause.{cause}")
            self._wait_until(
                "run.wait_for_pause", lambda: not self._execution or bool(self.paused), timeout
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
        if execution := self._execution:
            threads.call_on_loop(execution.debugger.request_pause)

    def resume(
        self,
        *,
        input: Any = UNSET,
        output: Any = UNSET,
        error: BaseException | str | None = None,
        node: NodeRef | None = None,
    ) -> None:
        """Go on: as it is, with another `input`, with this `output`, or failing with `error`.

        With no arguments, all the paused calls go on.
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
        """Go on, and stop at the next call ("into"), the next outside this one ("over"), or when
        the caller has its result ("out")."""
        if how not in get_args(StepKind):
            raise InvalidValue(f"A step is 'into', 'over' or 'out', not {how!r}.")
        self._decide(node, input=input, output=output, step=how)

    def retry(self, *, input: Any = UNSET, node: NodeRef | None = None) -> None:
        """Run a paused call again, with its component as it is defined now."""
        self._decide(node, input=input, retry=True)

    def approve(self, *, input: Any = UNSET, node: NodeRef | None = None) -> None:
        """Let a call that waits for approval run, as it is or with another input."""
        self._decide(node, input=input)

    def reject(self, reason: str = "", *, node: NodeRef | None = None) -> None:
        """Deny a paused call. Its caller is told the reason."""
        told = f"A person rejected this call{f': {reason}' if reason else '.'}"
        self._decide(node, error=Denied(told))

    def cancel(self) -> None:
        if execution := self._execution:
            threads.post(execution.loop, execution.cancel)

    @property
    def breakpoints(self) -> tuple[Breakpoint, ...]:
        """Where the run stops. Assign a new list to change that while it runs."""
        return execution.debugger.breakpoints if (execution := self._execution) else ()

    @breakpoints.setter
    def breakpoints(self, points: list[str | Breakpoint]) -> None:
        execution = self._live()
        execution.debugger.breakpoints = Breakpoint.read_all(
            points, execution.namespace.definitions.every_name
        )

    def scopes(self, node: NodeRef | None = None) -> dict[str, dict[Any, Any]]:
        """A snapshot of the four scopes, as a paused call sees them."""

        def read(debugger: Debugger, pause: Pause) -> dict[str, dict[Any, Any]]:
            return {name: pause.frame.store(name).snapshot() for name in SCOPES}

        return self._at_pause(node, read)

    def set_scope(
        self, scope: str, values: Mapping[Any, Any], *, node: NodeRef | None = None
    ) -> None:
        """At a pause, make a scope hold exactly these values."""
        self._at_pause(node, lambda debugger, pause: debugger.edit_scope(pause, scope, values))

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """One page, for any browser and no network, that holds the read-only debugger."""
        from oxynb.share.page import write_page

        return write_page(self, path)

    def _decide(self, node: NodeRef | None, **decision: Any) -> None:
        self._at_pause(node, lambda debugger, pause: debugger.decide(pause, **decision))

    def _at_pause(self, node: NodeRef | None, act: Callable[[Debugger, Pause], T]) -> T:
        execution, chosen = self._live(), None if node is None else self.node(node)
        debugger, context = execution.debugger, execution.context.copy()
        return threads.call_on_loop(lambda: context.run(act, debugger, debugger.find(chosen)))

    def _live(self) -> Execution:
        execution = self._execution
        if execution is None or self.status not in ACTIVE:
            state = "going on in another process" if self.status in ACTIVE else self.status
            raise OxyError._advising(
                f"The run is {state}.",
                python="mas.fork(run, node) goes on from any node of it.",
                widget="To go on from a call, select it and press Fork here.",
            )
        return execution

    def _conclude(self, status: Status, root: Frame) -> None:
        self._output, self._exception = root.output, root.exception
        self.ended, self.status = time.time(), status

    def _summary(self) -> dict[str, Any]:
        """What a list of runs shows. The bank keeps it, to list runs without their nodes."""
        root = nodes[0] if (nodes := self.nodes) else None
        result = root and (root.error or (as_text(root.output) if root.status == "done" else ""))
        asked = root and root.input
        if isinstance(asked, LLMRequest):
            asked = "".join(map(text_of, asked.messages[-1:]))
        elif type(asked) is list and is_conversation(asked):
            asked = last_request(asked).get("content")
        return {
            "input": "" if asked is None else excerpt(as_text(asked), 200),
            "output": excerpt(result or "", 200),
            "calls": len(nodes),
            "tokens": self.usage.total_tokens,
            "practice": self.practice,
            "fork": self._fork_reason,
        }

    def _subscribe(self, feed: Feed) -> None:
        if execution := self._execution:
            execution.feeds += (feed,)

    def _unsubscribe(self, feed: Feed) -> None:
        if execution := self._execution:
            execution.feeds = tuple(each for each in execution.feeds if each is not feed)

    def _walk(self) -> Iterator[tuple[Node, int]]:
        """The nodes with their depths, each directly followed by its own calls."""
        children: dict[int | None, list[Node]] = {}
        for node in list(self.nodes):
            children.setdefault(node.parent_number, []).append(node)
        stack = [(node, 0) for node in children.get(None, [])]
        while stack:
            node, depth = stack.pop()
            yield node, depth
            stack += [(child, depth + 1) for child in reversed(children.get(node.number, []))]

    def __repr__(self) -> str:
        label = ", practice model" if self.practice else ""
        return f"<Run {self.id} of {self.name!r}: {self.status}{label}>"

    def _ipython_display_(self) -> None:
        from oxynb.views.display import show_run

        show_run(self)


@atexit.register
def _let_ended_runs_be_stored() -> None:
    """A widget shows an answer just before it is committed, and a restart may come in between."""
    ended = [run for run in list(Run._going_on.values()) if run.status not in ACTIVE]
    deadline = time.monotonic() + EXIT_PATIENCE_SECONDS
    while any(run.id in Run._going_on for run in ended) and time.monotonic() < deadline:
        time.sleep(0.01)
