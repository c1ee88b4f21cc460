import datetime
from typing import Literal

import pytest
from pydantic import BaseModel

from benchmarks import student_questions
from oxynb import MAS, Agent, Bank, Examples, Tool
from tests.support.parts import add, mul


class Size(BaseModel):
    width: float
    height: float


def weather(city: str, unit: Literal["celsius", "fahrenheit"] = "celsius"):
    """The current temperature somewhere."""


def book_room(hotel: str, nights: int, guests: int = 1, breakfast: bool = False):
    """Reserve a stay."""


def reverse(text: str):
    """Spell something backwards."""


def average(numbers: list[float]): ...
def weekday(day: datetime.date): ...
def area(size: Size): ...
def read_file(path: str): ...
def tip(bill: float, percent: float): ...
def current_time(): ...
def subtract(a: int, b: int): ...
def order(order_id: str): ...
def email(to: str, subject: str, body: str): ...


TOOLS = [
    add,
    mul,
    weather,
    book_room,
    reverse,
    average,
    weekday,
    area,
    read_file,
    tip,
    current_time,
    subtract,
    order,
    email,
]


def system():
    return MAS(*map(Tool, TOOLS), Agent("a", uses=[tool.__name__ for tool in TOOLS]))


def calls(run):
    return [(node.name, node.input) for node in run.nodes if node.kind == "tool"]


@pytest.mark.parametrize(
    ("question", "tool", "arguments"),
    [
        ("What is 17 + 25?", "add", {"a": 17, "b": 25}),
        ("sum of -4 and 1,200", "add", {"a": -4, "b": 1200}),
        ("I have 3 and 4. Please add them.", "add", {"a": 3, "b": 4}),
        ("six times seven", "mul", {"a": 6, "b": 7}),
        (
            "Forecast for New York, in Fahrenheit",
            "weather",
            {"city": "New York", "unit": "fahrenheit"},
        ),
        ("what's the temperature in oslo?", "weather", {"city": "oslo"}),
        (
            "Book the Grand for 2 guests, 3 nights, with breakfast",
            "book_room",
            {"hotel": "Grand", "nights": 3, "guests": 2, "breakfast": True},
        ),
        ('Reverse "add 1 and 2. Then stop"', "reverse", {"text": "add 1 and 2. Then stop"}),
        ("reverse hello to you", "reverse", {"text": "hello to you"}),
        ("the mean of 1, 2.5 and 6", "average", {"numbers": [1, 2.5, 6]}),
        ("Which weekday is 2030-01-02?", "weekday", {"day": "2030-01-02"}),
        ("area with height=2, width=3", "area", {"size": {"width": 3, "height": 2}}),
        ("Read notes/today.txt.", "read_file", {"path": "notes/today.txt"}),
        ("A 15% tip on 80", "tip", {"bill": 80, "percent": 15}),
        ("10-3", "subtract", {"a": 10, "b": 3}),
        ("Subtract 3 from 10", "subtract", {"a": 10, "b": 3}),
        ("Where is order A-1042?", "order", {"order_id": "A-1042"}),
        (
            'Email k@x.org with subject "Hi" and body "Yo"',
            "email",
            {"to": "k@x.org", "subject": "Hi", "body": "Yo"},
        ),
        ("What time is it?", "current_time", {}),
    ],
)
def test_it_picks_a_tool_and_fills_its_arguments(question, tool, arguments):
    assert calls(system().run("a", question)) == [(tool, arguments)]


def test_it_makes_separate_calls_at_once_and_dependent_ones_in_turn():
    at_once = system().run("a", "Add 1 and 2 and multiply 3 by 4")
    assert len(at_once.nodes[1].output.tool_calls) == 2
    in_turn = system().run("a", "Add 1 and 2, then multiply the result by 4")
    assert calls(in_turn)[1] == ("mul", {"a": 3, "b": 4})


def test_it_routes_to_agents_and_an_edited_result_changes_its_answer():
    mas = MAS(
        *map(Tool, [add, weather]),
        Agent("sky", uses=["weather"], prompt="You know the weather."),
        Agent("calc", uses=["add"], prompt="You do arithmetic."),
        Agent("master", uses=["sky", "calc"]),
    )
    run = mas.run("master", "What is 17 + 25?")
    assert ("**42**" in run.output, run.practice, "practice" in repr(run)) == (True, True, True)
    assert "**7**" in mas.fork(run, "add", output=7).wait(5).output


@pytest.mark.parametrize(
    ("question", "admission"),
    [
        ("Write a poem", "no tool for"),
        ("What is 9 / 3?", "no tool for"),
        ("Do not read the file notes.txt", "negation"),
        ("Add 5", "cannot find `b`"),
        ("1 + 2 + 3", "more numbers than"),
        ("2 + 3 * 4", "one operation at a time"),
        ("add " * 1000, "cannot read more than"),
    ],
    ids=lambda text: text[:20],
)
def test_it_says_what_it_cannot_do_and_how_to_connect_a_real_model(question, admission):
    run = system().run("a", question)
    assert calls(run) == []
    assert admission in run.output
    assert "%oxy llm default --local" in run.output


def test_it_says_what_it_left_out():
    assert "left out “London”" in system().run("a", "Weather in Paris and London").output


def test_it_quotes_a_passage_and_copies_the_nearest_example(tmp_path):
    bank = Bank(tmp_path)
    bank.knowledge("rules").add_text("# Rules\nWe open at nine. Dogs are welcome.", "rules.md")
    data = bank.import_dataset("d", [{"input": "my mortgage", "expected": "loans"}])
    router = Agent("router", output=Literal["cards", "loans"], examples=Examples(data))
    mas = MAS(Agent("faq", knowledge="rules"), router, bank=bank)
    assert mas.run("faq", "May I bring a dog?").output.startswith("“Dogs are welcome.” [1]")
    assert mas.run("router", "a new mortgage").output == "loans"


@pytest.mark.parametrize(
    "question",
    [
        "Convert 5 km to miles",
        "how much would 14 backpacks cost",
        "how far is 26.2 miles in km",
    ],
)
def test_where_two_readings_fit_it_declines_and_points_to_a_real_model(question):
    names = [tool.__name__ for tool in student_questions.TOOLS]
    run = MAS(*map(Tool, student_questions.TOOLS), Agent("a", uses=names)).run("a", question)
    assert calls(run) == [] and "--local" in run.output
