"""A team's board, as a run's widget draws it."""

from __future__ import annotations

from typing import Any, Literal

from oxynb.agents.steps.board import Board, BoardLane, BoardStep, StepStatus, hosts
from oxynb.records.values import excerpt
from oxynb.runtime.run import Run
from oxynb.views.requests import Payload

MOST_LANES = 30
MOST_STEPS = 100  # begun, and queued, in each lane
MOST_BOARDS = 50


class Step(Payload):
    def __init__(self, step: BoardStep) -> None:
        self.id: str = step.id
        self.executor: str = step.executor
        # A queued step's text is whole, since it can be edited.
        self.intention: str = excerpt(step.intention, 200) if step.node else step.intention
        self.status: StepStatus = step.status
        self.stage: str = step.stage
        self.node: int | None = step.node.number if step.node else None
        self.tool: str = step.tool
        self.message: str = step.message
        self.sender: str = step.sender
        self.source: str = step.source
        self.changed: str = step.changed


class Lane(Payload):
    def __init__(self, name: str, lane: BoardLane) -> None:
        shown = [*lane.steps[-MOST_STEPS:], *lane.queued[:MOST_STEPS]]
        self.name: str = name
        self.manages: bool = lane.manages
        self.steps: list[Step] = [*map(Step, shown)]
        self.more_steps: int = len(lane.steps) + len(lane.queued) - len(shown)
        self.waits_for: list[str] = lane.waits_for
        self.notes: list[str] = lane.notes
        self.executors: list[str] = lane.executors


class Stage(Payload):
    def __init__(self, stage: dict[str, Any]) -> None:
        self.id: str = stage["id"]
        self.goal: str = excerpt(stage["goal"], 300)
        self.status: StepStatus | Literal["reported"] = stage["status"]
        self.retries: int = stage["retries"]


class BoardData(Payload):
    def __init__(self, run: Run, number: int | None) -> None:
        board = Board(run, number)
        lanes = list(board.lanes.items())
        self.number: int = board.node.number
        self.boards: list[tuple[int, str]] = [(n.number, n.name) for n in hosts(run)[:MOST_BOARDS]]
        self.live: bool = board.is_live
        self.stages: list[Stage] = [*map(Stage, board.stages)]
        self.lanes: list[Lane] = [Lane(name, lane) for name, lane in lanes[:MOST_LANES]]
        self.more_lanes: int = len(lanes[MOST_LANES:])
