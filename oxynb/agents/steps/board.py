"""A team's work as a person sees and edits it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from oxynb.agents.steps.scheduler import FINAL_STATE, Scheduler
from oxynb.agents.steps.state import TOOL_CALL
from oxynb.base import threads
from oxynb.base.errors import InvalidValue, NotFound, OxyError, did_you_mean, with_advice
from oxynb.records.node import JOINED, Node, Status
from oxynb.records.run import NodeRef
from oxynb.records.snapshots import snapshot
from oxynb.records.values import plain
from oxynb.runtime.run import Run

StepStatus = Status | Literal["queued"]


@dataclass(frozen=True)
class BoardStep:
    """`status` is "queued", or that of its node. A message has a `sender`, and a `source` step.

    `changed` is "added", "edited" or "moved" if a person did that to it in the queue.
    """

    id: str
    executor: str
    intention: str
    status: StepStatus
    stage: str
    node: Node | None = None
    tool: str = ""
    message: str = ""
    sender: str = ""
    source: str = ""
    changed: str = ""

    @property
    def result(self) -> Any:
        return self.node and self.node.output


@dataclass(frozen=True)
class BoardLane:
    """One agent: the steps that it has begun, those that it has `queued`, and its `notes`."""

    steps: list[BoardStep]
    queued: list[BoardStep]
    waits_for: list[str]
    notes: list[str]
    executors: list[str]
    manages: bool


class Board:
    """The stages, queues, messages and notes of a run, live or stored.

    `node` is the call of a team or a step agent. The default is the run's first such call.
    """

    def __init__(self, run: Run, node: NodeRef | None = None) -> None:
        if not isinstance(run, Run):
            raise InvalidValue(f"A Board shows a Run, not {run!r}.")
        found = hosts(run)
        chosen = next(iter(found), None) if node is None else run.node(node)
        if chosen is None or chosen not in found:
            what = f"Run {run.id} has no call" if chosen is None else f"{chosen!r} is not the call"
            raise NotFound(f"{what} of a team or a step agent that has begun its work.")
        self.run, self.node = run, chosen

    @property
    def stages(self) -> list[dict[str, Any]]:
        """The stages of the work.

        Each has its id (task.stage), goal, status, members, reports, failures and retries.
        """
        stages: list[dict[str, Any]] = self._state()["stages"]
        for stage in () if self.is_live else stages:
            if stage["status"] in ("running", "reported"):
                stage["status"] = "cancelled"
        return stages

    @property
    def lanes(self) -> dict[str, BoardLane]:
        """The current state of each agent, by name."""
        state, begun = self._state(), self._begun()
        lanes, changed = state["lanes"], state.get("changed", {})
        return {
            name: _lane(lanes.get(name, {}), begun.get(name, []), changed, self.is_live)
            for name in lanes | begun
        }

    def __getitem__(self, agent: str) -> BoardLane:
        if agent not in (lanes := self.lanes):
            raise NotFound(f"The board has no agent {agent!r}.{did_you_mean(agent, lanes)}")
        return lanes[agent]

    @property
    def is_live(self) -> bool:
        """Whether the team or agent is still working. Only a live board can be changed."""
        return self.node.id in Scheduler.live

    def send(self, agent: str, text: str) -> None:
        """Give `agent` the message `text`, whether or not the run is paused."""
        self._change("message", agent=agent, text=text)

    def insert(self, agent: str, executor: str, intention: str, index: int = 0) -> str:
        """Add a step to the queue of `agent` at `index`, and return the step's id.

        `executor` is the skill or tool that does the step, and `intention` is what it should do.
        """
        details = {"agent": agent, "executor": executor, "intention": intention, "index": index}
        return str(self._change("insert", **details))

    def edit(self, step: str, *, executor: str | None = None, intention: str | None = None) -> None:
        """At a pause, change the `executor` or the `intention` of the queued `step`, by its id."""
        self._change("edit", step=step, executor=executor, intention=intention)

    def move(self, step: str, index: int) -> None:
        """At a pause, move the queued `step` to `index` in its agent's queue."""
        self._change("move", step=step, index=index)

    def delete(self, step: str) -> None:
        """At a pause, take the queued `step` out."""
        self._change("delete", step=step)

    def _change(self, what: str, **details: Any) -> Any:
        def on_loop() -> Any:
            if (scheduler := Scheduler.live.get(self.node.id)) is None:
                raise with_advice(
                    OxyError,
                    f"{self.node.name!r} is no longer at work here.",
                    python="mas.fork(run, node) goes on from any of its steps.",
                    widget="To go on from one of its steps, select it and press Fork here.",
                )
            if what != "message" and not self.run.paused:
                raise with_advice(
                    OxyError,
                    "A queue is edited while the run is paused.",
                    python="Use run.pause() first.",
                    widget="Press Pause first.",
                )
            take = scheduler.interventions.take
            return scheduler.coordinator.run_inside(lambda: take(what, **details))

        return threads.call_on_loop(on_loop)

    def _state(self) -> Any:
        def on_loop() -> Any:
            if scheduler := Scheduler.live.get(self.node.id):
                return scheduler.coordinator.run_inside(lambda: snapshot(scheduler.state()))
            changes = reversed(self.node.changes)
            final = (c.value for c in changes if (c.scope, c.path) == ("node", (FINAL_STATE,)))
            return next(final, {"stages": [], "lanes": {}})  # its process died

        return plain(threads.call_on_loop(on_loop))

    def _begun(self) -> dict[str, list[BoardStep]]:
        begun: dict[str, list[BoardStep]] = {}
        nodes = list(self.run.nodes)
        for node in nodes[self.node.number :]:
            if node.kind == "step" and _host(node, nodes) is self.node:
                fields = {**node.given, "intention": node.input["intention"], "executor": node.name}
                step = _step(plain(fields), node.status, node)
                begun.setdefault(step.id.rpartition(".")[0], []).append(step)
        return begun

    def __repr__(self) -> str:
        return f"<Board of {self.node.name!r} in run {self.run.id}>"


def hosts(run: Run) -> list[Node]:
    """The calls that have a board."""
    nodes = list(run.nodes)
    found = {_host(node, nodes) for node in nodes if node.kind == "step"}
    return [node for node in nodes if node in found or node.id in Scheduler.live]


def _host(step: Node, nodes: list[Node]) -> Node | None:
    if step.parent_number is None or not (isinstance(step.given, dict) and "id" in step.given):
        return None  # a skill that was called by mistake
    caller = nodes[step.parent_number]
    return nodes[caller.parent_number or 0] if JOINED in caller.marks else caller


def _step(fields: Mapping[str, Any], status: StepStatus, node: Node | None = None) -> BoardStep:
    known = {key: value for key, value in fields.items() if key != "arguments"}
    if known["executor"] == TOOL_CALL:
        known["executor"] = known["tool"]
    return BoardStep(**known, status=status, node=node)


def _lane(
    state: Mapping[str, Any], begun: list[BoardStep], changed: Mapping[str, str], is_live: bool
) -> BoardLane:
    current, ids = state.get("current"), {step.id for step in begun}
    if is_live and current and current["id"] not in ids:  # its agent's call has yet to reach it
        begun = [*begun, _step(current, "running")]
    queued = [_step(step, "queued") for step in state.get("queue", ()) if step["id"] not in ids]
    return BoardLane(
        [replace(step, changed=changed.get(step.id, "")) for step in begun],
        [replace(step, changed=changed.get(step.id, "")) for step in queued],
        state.get("waits_for", []),
        state.get("notes", []),
        state.get("executors", []),
        state.get("manages", False),
    )
