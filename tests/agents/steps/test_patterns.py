"""Runs the notebook of the Agent Design Pattern Catalogue, and checks each trace in its bank."""

import re

import nbformat
import pytest

from oxynb import Bank
from oxynb.agents.steps.board import Board
from oxynb.agents.steps.skills import BUILT_IN
from tests.support.kernels import execute
from tests.support.needs import ROOT


def goal(steps=""):
    return f"planning {steps} reflection summary"


def tool(name):
    return f"instruction {name} tool_decision"


def manager(stages):
    return "task_manager " * (stages + 1)


REVISES = goal("quick_think send_message process_message think")

# In the catalogue's order: the run's name, its answer, and the steps of each of its agents.
SHAPES = [
    ("passive", "Find a way to get to the airport", [goal("quick_think decision think")]),
    (
        "proactive",
        "Book a taxi for: Flight to Oslo at 18:00",
        [goal(f"{tool('calendar')} decision think")],
    ),
    ("optimiser", "The moon makes tides.", [goal("refine think polish")]),
    ("rag", "The handbook says: Refunds take 5 days.", [goal(f"{tool('search')} think")]),
    ("one-shot", "Steep the leaves.", ["planning think think summary"]),
    ("incremental", "Part 1, Part 2, Part 3", [goal("decision think " * 3 + "decision")]),
    ("single-path", "outline → draft → title", [goal("think think think")]),
    ("multi-path", "Book: plane, 2 h", [goal("quick_think " * 3 + "decision think")]),
    ("self-reflection", "A draft with a source", [goal("think reflection think")]),
    (
        "cross-reflection",
        "A draft, revised for: Too long.",
        [manager(1), REVISES, "process_message"],
    ),
    ("human-reflection", "A draft, revised for: Too formal.", [manager(1), REVISES, "hand_over"]),
    ("voting", "tea", [manager(1), *[goal("quick_think")] * 3]),
    ("roles", "tester had 2 reports", [manager(3), *[goal()] * 3]),
    ("debate", "Yes, by the data. I agree.", [manager(2), *[f"{goal()} {goal()}"] * 2]),
    ("guarded", "A dot.", [goal()]),
    (
        "registry",
        "Bonjour",
        [manager(1), goal("ask_info send_message process_message"), "process_message", ""],
    ),
    ("adapter", "42", [goal(f"instruction {tool('calculate')}")]),
    ("evaluator", "{'passed': True}", [goal(f"{tool('rag')} grade")]),
]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("patterns")
    execute(nbformat.read(ROOT / "notebooks/10_patterns.ipynb", as_version=4), folder)
    return Bank(folder / ".oxybank").runs()


def latest(runs, name):
    return next(run for run in runs if run.name == name)


@pytest.mark.parametrize(("name", "answer", "lanes"), SHAPES, ids=[shape[0] for shape in SHAPES])
def test_a_pattern_has_its_shape(runs, name, answer, lanes):
    run = latest(runs, name)
    taken = [[step.executor for step in lane.steps] for lane in Board(run).lanes.values()]
    assert (run.output, taken) == (answer, [lane.split() for lane in lanes])
    assert all(node.name.startswith("scripted-") for node in run.nodes if node.kind == "llm")


def test_the_guardrail_stops_text_and_pictures_before_any_step(runs):
    passed, picture, text = (run for run in runs if run.name == "guarded")
    assert ("only GIF" in picture.error, "password" in text.error) == (True, True)
    assert len(picture.nodes) == len(text.nodes) == 1
    assert "image_url" in passed.nodes[2].input.messages[1]["content"][1]


def test_the_table_says_which_patterns_needed_only_built_in_steps(runs):
    rows = re.findall(r"^\| (\d+) \|.*\| (.*) \|$", (ROOT / "docs/patterns.md").read_text(), re.M)
    for (_, needs), (name, *_) in zip(rows, SHAPES, strict=True):
        steps = {node.name for node in latest(runs, name).nodes if node.kind == "step"}
        only_built_in = steps <= BUILT_IN.keys() and name != "guarded"
        assert (needs == "Nothing") == only_built_in, name
