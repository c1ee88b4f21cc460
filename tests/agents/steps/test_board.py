"""A person's edits to the queues, forks, and the board of a stored run."""

import dataclasses
import json

import pytest

from oxynb import Bank, HumanAgent, OxyError, Tool
from oxynb.agents.steps.board import Board
from tests.agents.steps.scripted import agent, asks, briefs, plan, stages, team
from tests.support.parts import until

THINKS = {"planning": plan("quick_think: first", "think: x", "think: y", "think: z")}


@pytest.fixture
def paused(tmp_path):
    members = agent("a", THINKS), agent("b", {"planning": plan("think: b")}), HumanAgent("me")
    mas = team(stages({"a": "go"}, {"b": "go"}), *members, bank=Bank(tmp_path))
    run = mas.start("desk", "go", breakpoints=["quick_think"])
    run.wait_for_pause(5)
    yield mas, run, Board(run)
    run.cancel()
    run.wait(5)


def first_report(run):
    return Board(run.wait(5)).stages[0]["reports"]["a"]


def test_edits_and_a_message_take_effect_and_every_later_fork_keeps_them(paused):
    mas, run, board = paused
    x, y, z, _ = board["a"].queued
    board.delete(x.id)
    board.move(z.id, 0)
    board.edit(y.id, intention="why")
    board.insert("a", "think", "new", index=1)
    board.send("a", "hurry")
    run.resume()
    assert first_report(run) == "first | z | new | why | hurry"

    branch = mas.fork(mas.bank.load(run.id), "b")
    assert first_report(branch) == first_report(run)
    assert all(step.node.reused for step in Board(branch)["a"].steps)
    again = mas.fork(branch, "quick_think", output="again")
    assert first_report(again) == "again | z | new | why | hurry"
    assert first_report(mas.fork(run, "planning#1")) == "first | x | y | z"


def test_the_team_waits_for_a_step_that_a_person_added_to_a_member_with_no_goal():
    run = team(stages({"a": "go"}), agent("a", THINKS), agent("b")).start(
        "desk", "go", breakpoints=["quick_think", "process_message"]
    )
    working = run.wait_for_pause(5)
    board = Board(run)
    board.send("b", "hello")
    until(lambda: len(run.paused) == 2)
    added = board.insert("b", "think", "mine")
    run.resume(node=working)
    until(lambda: board["boss"].steps[1:] and board["boss"].steps[-1].status == "done")
    run.resume()
    (step,) = [step for step in Board(run.wait(5))["b"].steps if step.id == added]
    assert (run.status, step.status, step.changed) == ("done", "done", "added")


def test_a_bad_edit_is_refused_with_the_reason_and_changes_nothing(paused):
    _, run, board = paused
    before = board.lanes
    first, x = before["a"].steps[-1].id, before["a"].queued[0].id
    for edit, said in [
        (lambda: board.insert("aa", "think", "x"), "Did you mean 'a'"),
        (lambda: board.insert("a", "thnk", "x"), "Did you mean 'think'"),
        (lambda: board.insert("a", "task_manager", "x"), "cannot take"),
        (lambda: board.insert("a", "instruction", "x"), "cannot take"),
        (lambda: board.insert("a", "think", " "), "needs some text"),
        (lambda: board.insert("a", "think", "x", index=9), "from 0 to 4"),
        (lambda: board.insert("b", "think", "x"), "no goal just now"),
        (lambda: board.insert("me", "think", "x"), "not a step agent"),
        (lambda: board.edit(x, executor="nothing", intention="new"), "cannot take"),
        (lambda: board.move(x, -1), "from 0 to 3"),
        (lambda: board.delete(first), "is queued"),
        (lambda: board.send("a", ""), "needs some text"),
    ]:
        with pytest.raises(OxyError, match=said):
            edit()
    assert board.lanes == before
    run.resume()
    assert first_report(run) == "first | x | y | z"
    with pytest.raises(OxyError, match="no longer at work"):
        board.send("a", "hello")


def test_an_agent_whose_queue_is_emptied_still_reports(paused):
    _, run, board = paused
    for step in board["a"].queued:
        board.delete(step.id)
    run.resume()
    assert first_report(run) == "first"


def test_a_step_that_is_added_behind_the_summary_is_not_lost(paused):
    _, run, board = paused
    run.breakpoints = ["summary"]
    run.resume()
    run.wait_for_pause(5)
    board.insert("a", "think", "last")
    run.breakpoints = []
    run.resume()
    assert first_report(run).endswith("z | last")


def test_deleting_an_awaited_question_frees_its_sender():
    mas = team(stages({"me": "x", "a": "y"}), agent("a", asks("me")), HumanAgent("me"))
    run = mas.start("desk", "go")
    run.wait_for_pause(5)
    (question,) = until(lambda: Board(run)["me"].queued)
    Board(run).delete(question.id)
    run.resume(output="fine")
    assert "A person took it off the queue" in first_report(run)


def test_a_running_agent_alone_takes_a_message_but_no_edit():
    def poke() -> None:
        Board(run).send("a", "hello")
        Board(run).insert("a", "think", "x")

    script = {"planning": plan("poke"), "instruction": {}}
    mas = team({}, agent("a", script, uses=["poke"]), parts=[Tool(poke)])
    run = mas.start("a", "go", breakpoints=["planning"])
    run.wait_for_pause(5)
    run.resume()
    assert run.wait(5).output.endswith("Use run.pause() first. | hello")
    assert briefs(run, "process_message")[0]["message"] == {"kind": "note", "sender": "a person"}


@pytest.mark.parametrize("stored", [False, True])
def test_a_fork_in_the_second_stage_repeats_no_call_of_the_first(tmp_path, stored):
    made = []

    def mail(to: str) -> str:
        made.append("mail")
        return f"sent to {to}"

    a = {**asks("b", "me", timeout=0.01), "instruction": {"arguments": {"to": "kim"}}}
    a["planning"] = {**plan("mail", "send_message"), "remember": ["kim"]}
    members = agent("a", a, uses=["mail"]), agent("b"), agent("c", THINKS), HumanAgent("me")
    goals = stages({"a": "x", "b": "y"}, {"c": "z"})
    mas = team(goals, *members, parts=[Tool(mail)], bank=Bank(tmp_path))
    run = mas.start("desk", "go").wait(10)
    assert "timed out" in first_report(run)

    branch = mas.fork(mas.bank.load(run.id) if stored else run, "think#2", output="other").wait(10)
    assert json.loads(branch.output) == {"c": "first | x | other | z"}
    first = [n for n in branch.nodes if n.opened < branch.node("c").opened and n.kind != "agent"]
    live = {n.name for n in first if not n.reused}
    assert (made, len(first) > 30, live) == (["mail"], True, {"desk", "hand_over"})
    assert [node.status for node in branch.nodes if node.name == "me"] == ["cancelled"]
    assert Board(branch)["a"].notes == ["kim"]


def test_a_failed_team_is_carried_on_from_where_it_stopped():
    def gives_up(brief):
        if any(stage["failures"] for stage in brief["stages"]):
            return {"action": "fail_task", "result": "It broke."}
        return stages({"a": "x"}, {"b": "y"})(brief)

    mas = team(gives_up, agent("a", THINKS), agent("b", {"planning": "eh"}))
    run = mas.run("desk", "go")
    mas.add(*agent("b", {"planning": plan("think: mended")}))
    branch = mas.fork(run, "planning#2").wait(5)
    assert (run.status, branch.output) == ("failed", '{"b": "mended"}')

    mas.add(*agent("boss", {"task_manager": lambda b: 1 / 0 if b["stages"] else gives_up(b)}))
    run = mas.run("desk", "go")
    mas.add(*agent("boss", {"task_manager": gives_up}))
    carried = mas.fork(run).wait(5)
    assert (run.status, carried.output) == ("failed", '{"b": "mended"}')
    assert all(step.node.reused for step in Board(carried)["a"].steps)


def test_a_stored_runs_board_is_the_same_and_an_interrupted_one_has_its_steps(paused):
    mas, run, board = paused
    run.cancel()
    stored = mas.bank.load(run.wait(5).id)

    def shown(board):
        return {
            name: [dataclasses.replace(step, node=None) for step in lane.steps + lane.queued]
            for name, lane in board.lanes.items()
        }

    assert (shown(Board(stored)), Board(stored).stages) == (shown(board), board.stages)
    assert [step.intention for step in Board(stored)["a"].queued[:3]] == ["x", "y", "z"]
    assert [stage["status"] for stage in board.stages] == ["cancelled", "queued"]
    stored.nodes[0].changes.clear()  # as if its process had died
    assert [step.executor for step in Board(stored)["a"].steps] == ["planning", "quick_think"]
