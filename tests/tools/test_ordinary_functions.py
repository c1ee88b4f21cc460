"""Functions as people write them, used as tools."""

import dataclasses
import functools
import typing
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Literal, NamedTuple, NewType, NotRequired, Protocol, TypedDict

import numpy as np
import numpy.typing as npt
import pandas as pd
import pytest

from oxynb import MAS, Agent, ScriptedLLM, Tool, ToolCall
from tests.support.kernels import execute, text_of
from tests.support.needs import TOOLS


def told(tool, arguments):
    model = ScriptedLLM("default", [ToolCall(tool.name, arguments), "done"])
    assert MAS(model, tool, Agent("a", uses=[tool.name])).run("a", "?").output == "done"
    return model.requests[1].messages[-1]["content"]


def orders(month: str, customer: str, **filters):
    """List orders."""
    return f"{customer}/{month}"


def logged(function):
    return functools.wraps(function)(lambda **arguments: function(**arguments))


@pytest.mark.parametrize("wrap", [lambda function: function, logged, functools.partial])
def test_what_a_partial_binds_is_hidden_and_fixed(wrap):
    tool = Tool(wrap(functools.partial(orders, customer="alice")))
    assert (tool.name, tool.description) == ("orders", "List orders.")
    assert "alice" not in str(tool.as_tool) and "customer" not in str(tool.as_tool)
    assert told(tool, {"month": "May"}) == "alice/May"
    assert "there is no 'customer'" in told(tool, {"month": "May", "customer": "bob"})


class Place(TypedDict):
    city: str
    near: NotRequired[list["Place"]]


@dataclasses.dataclass
class Trip:
    to: "Place"


class Point(NamedTuple):
    x: int


class Named(Protocol):
    name: str


OSLO = {"city": "Oslo"}


@pytest.mark.parametrize(
    ("annotation", "given", "got"),
    [
        (Place, {**OSLO, "near": [OSLO]}, {**OSLO, "near": [OSLO]}),
        (list["Point"], [[1]], [Point(1)]),
        ("Trip | None", {"to": OSLO}, Trip(OSLO)),
        (NewType("Id", int), "3", 3),
        (typing.TypeVar("T"), 3, 3),
        (Annotated[int, "How many."], "3", 3),
        (Literal["a"] | None, None, None),
        (Sequence[int], ["1"], [1]),
        (typing.LiteralString, "a", "a"),
        (Callable[[int], int] | None, None, None),
        (Named | None, None, None),
        (npt.NDArray[np.float64] | None, [1.5], np.array([1.5])),
        (pd.DataFrame | None, [{"a": 1}], pd.DataFrame({"a": [1]})),
        (np.float64, 1.5, np.float64(1.5)),
        (pd.Timestamp, "2024-01-02", pd.Timestamp(2024, 1, 2)),
    ],
)
def test_any_annotation_that_python_resolves_works(annotation, given, got):
    def check(value):
        return repr(value) == repr(got)

    check.__annotations__ = {"value": annotation, "return": Iterable[annotation]}
    assert told(Tool(check), {"value": given}) == "true"


def test_a_partial_is_exported(tmp_path):
    cells = [
        "%load_ext oxynb\nimport functools, oxynb\ndef scale(x: int, k: int):\n    return x * k",
        "oxynb.current().add(oxynb.Tool(functools.partial(scale, k=3)))\n%oxy export p.py",
        "import p\np.mas.run('scale', 2).output",
    ]
    assert text_of(execute(cells, tmp_path)[-1]) == "6"


def test_a_typeddict_is_an_answers_type_too():
    model = ScriptedLLM("default", ['{"town": "Oslo"}', '{"city": "Oslo"}'])
    assert MAS(model, Agent("a", output=Place)).run("a", "?").output == OSLO


ASYNC_CELLS = [
    """import asyncio, oxynb, sqlite3
async def echo(reader, writer):
    while line := await reader.readline():
        writer.write(line)
server = await asyncio.start_server(echo, "127.0.0.1", 0)
reader, writer = await asyncio.open_connection(*server.sockets[0].getsockname())
database = sqlite3.connect(":memory:")
%load_ext oxynb""",
    """%%oxy tool --uses count
async def ask(text: str, ctx: oxynb.Context):
    writer.write(f"{text} {await ctx.call('count')}\\n".encode())
    return (await reader.readline()).decode()""",
    """%%oxy tool --main-thread
async def count():
    return database.execute("select 7").fetchone()[0]""",
    "%oxy run ask hello",
    "(await oxynb.current().arun('ask', 'again')).output",
    "oxynb.MAS(oxynb.Tool(lambda: database.cursor(), name='t')).run('t').error",
]


@pytest.mark.parametrize("older_kernel", [False, True], ids=["ipykernel 7", "ipykernel 6"])
def test_connections_made_in_a_cell_work_or_the_error_names_the_option(
    tmp_path, monkeypatch, older_kernel
):
    if older_kernel:
        monkeypatch.setenv("PYTHONPATH", str(TOOLS / "ipykernel6"))
    *_, waited, awaited, refused = map(text_of, execute(ASYNC_CELLS, tmp_path))
    assert ("hello 7" in waited, awaited) == (True, "'again 7\\n'")
    assert "ProgrammingError" in refused and "--main-thread" in refused
