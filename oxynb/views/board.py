"""What the board of a run's widget can ask. js/src/board/types.ts mirrors what it is given."""

from __future__ import annotations

from typing import Any

from oxynb.agents.steps.board import Board, BoardLane, BoardStep, hosts
from oxynb.base.errors import InvalidValue
from oxynb.records.values import excerpt
from oxynb.runtime.run import Run
from oxynb.views.requests import Json, request

MOST_LANES = 30
MOST_STEPS = 100  # begun, and queued, in each lane
MOST_BOARDS = 50
_EDITS = ("send", "insert", "edit", "move", "delete")


class BoardRequests:
    def _run(self, run_id: str) -> Run:
        raise NotImplementedError

    @request
    def board(self, run: str, number: int | None) -> Json:
        shown = self._run(run)
        board = Board(shown, number)
        lanes = board.lanes
        return {
            "number": board.node.number,
            "boards": [[node.number, node.name] for node in hosts(shown)[:MOST_BOARDS]],
            "live": board.is_live,
            "stages": [
                {key: stage[key] for key in ("id", "status", "retries")}
                | {"goal": excerpt(stage["goal"], 300)}
                for stage in board.stages
            ],
            "lanes": [_lane(name, lanes[name]) for name in list(lanes)[:MOST_LANES]],
            "moreLanes": max(0, len(lanes) - MOST_LANES),
        }

    @request
    def edit_board(self, run: str, number: int, what: str, details: Json) -> Any:
        if what not in _EDITS:
            raise InvalidValue(f"A board has no edit {what!r}. Reload the page.")
        return getattr(Board(self._run(run), number), what)(**details)


def _lane(name: str, lane: BoardLane) -> Json:
    shown = [*lane.steps[-MOST_STEPS:], *lane.queued[:MOST_STEPS]]
    return {
        "name": name,
        "manages": lane.manages,
        "steps": [*map(_step, shown)],
        "moreSteps": len(lane.steps) + len(lane.queued) - len(shown),
        "waitsFor": lane.waits_for,
        "notes": lane.notes,
        "executors": lane.executors,
    }


def _step(step: BoardStep) -> Json:
    # A queued step's text is whole, since it can be edited.
    intention = excerpt(step.intention, 200) if step.node else step.intention
    return {**vars(step), "intention": intention, "node": step.node and step.node.number}
