"""What a model reads when a tool returns what notebooks are full of."""

import collections
import datetime
import fractions
import io
import itertools
import json
import sqlite3

import numpy as np
import pandas as pd
import PIL.Image
import polars as pl
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

from oxynb import MAS, Agent, Bank, ScriptedLLM, Tool, ToolCall, Workflow
from tests.support.kernels import execute, text_of

LIMIT = 20_000


def read_by_model(make):
    model = ScriptedLLM("default", [ToolCall("t"), "done"])
    assert MAS(model, Tool(make, name="t"), Agent("a", uses=["t"])).run("a", "?").output == "done"
    return model.requests[1].messages[-1]["content"]


def table(rows):
    cells = {f"c{n}": [1e8 + n + row / 8 for row in range(rows)] for n in range(5)}
    return {**cells, "note": [f'a "long", ünusual\ntext {row}' for row in range(rows)]}


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_a_table_arrives_with_every_cell_or_in_whole_rows_with_a_count(library):
    text = read_by_model(lambda: library.DataFrame(table(200)))
    assert pd.read_csv(io.StringIO(text)).to_dict("list") == table(200)

    text, _, note = read_by_model(lambda: library.DataFrame(table(50_000))).rpartition("\n")
    shown = pd.read_csv(io.StringIO(text))
    assert shown.to_dict("list") == table(len(shown)) and LIMIT - 400 < len(text) < LIMIT
    assert note.endswith(f"the first {len(shown)} rows, of 50,000 rows and 6 columns]")


class Page:
    def __str__(self):
        return "text " * 1_000 + "end"


class Broken:
    def __str__(self):
        raise KeyError


class Stock:
    def __iter__(self):
        return iter(["tea", "rice"])


def rows_of_sqlite():
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    return connection.execute("select 1 as a union select 2")


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: pd.Series([1, 2], ["x", "y"], name="n"), ",n\nx,1\ny,2"),
        (lambda: pd.DataFrame({"a": []}), "a\n[The table has no rows.]"),
        (lambda: {"rows": pl.DataFrame({"a": [[1, 2]]}).lazy()}, '{"rows": "a\\n\\"[1, 2]\\""}'),
        (lambda: pd.Index(range(500)), json.dumps([*range(500)])),
        (lambda: pd.Series(["a", "b", "a"]).unique(), '["a", "b"]'),
        (
            lambda: np.arange(1_500).reshape(2, -1),
            json.dumps([[*range(750)], [*range(750, 1_500)]]),
        ),
        (lambda: np.array([0.1], "float32"), "[0.1]"),
        (
            lambda: [np.float32(0.1), np.bool_(True), np.int8(3), np.str_("a")],
            '[0.1, true, 3, "a"]',
        ),
        (lambda: np.array(["2026-01-02"], "datetime64[D]"), '["2026-01-02"]'),
        (lambda: {"big": map(str, range(2))}, '{"big": ["0", "1"]}'),
        (lambda: collections.deque(range(900)), json.dumps([*range(900)])),
        (lambda: dict.fromkeys(range(900), 1).values(), json.dumps([1] * 900)),
        (lambda: fractions.Fraction(1, 3), "1/3"),
        (
            lambda: [{"at": pd.NaT}, pd.DataFrame({"a": [1 / 3]})],
            f'[{{"at": "NaT"}}, "a\\n{1 / 3}"]',
        ),
        (
            lambda: {datetime.date(2024, 1, 2): 1, pd.Period("2024-01"): 2},
            '{"2024-01-02": 1, "2024-01": 2}',
        ),
        (lambda: [Broken(), 1], '["[a Broken that could not be read: KeyError]", 1]'),
        (rows_of_sqlite, '[{"a": 1}, {"a": 2}]'),
        (Page, str(Page())),
        (Stock, '["tea", "rice"]'),
    ],
)
def test_other_values_arrive_complete(make, text):
    assert read_by_model(make) == text


@pytest.mark.parametrize(
    ("make", "note"),
    [
        (itertools.count, "items, and more follow"),
        (lambda: np.zeros((3_000, 3_000), "int8"), "of 9,000,000 values, row by row"),
        (lambda: pd.DataFrame({"a": ["x" * 10**6]}), "of the header and the first row"),
    ],
)
def test_past_the_limit_a_line_says_what_is_left_out(make, note):
    text = read_by_model(make)
    assert len(text) <= LIMIT and note in text[-150:]


def test_code_that_calls_a_tool_gets_the_real_object():
    numbers, figure = itertools.count(), Figure()
    output = MAS(Tool(lambda: (numbers, figure), name="t")).run("t").output
    assert (next(output[0]), output[1]) == (0, figure)


@pytest.mark.parametrize(
    "make",
    [
        Figure,
        lambda: pd.Series([1, 2]).plot(),
        lambda: pyplot.subplots(1, 2)[1],
        lambda: pyplot.plot([1, 2]),
        lambda: PIL.Image.new("CMYK", (2, 2)),
        lambda: {"mean": 2, "chart": Figure()},
    ],
)
def test_a_figure_is_a_picture(make):
    pyplot.switch_backend("agg")
    *texts, picture = read_by_model(make)
    assert picture["image_url"]["url"].startswith("data:image/png;base64,")
    assert [each["text"] for each in texts] in ([], ['{"mean": 2, "chart": "(a picture)"}'])
    assert pyplot.get_fignums() == []


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, lambda cells: np.array(cells["n"])])
def test_a_fork_reuses_a_table_as_it_was_returned(make, tmp_path):
    loads = []

    async def flow(ctx, input):
        loaded = (await ctx.call("load"))["table"]
        total = int(np.asarray(loaded).sum())
        if not isinstance(loaded, pl.DataFrame):
            loaded *= 0
        return await ctx.call("show", total)

    load = Tool(lambda: loads.append(1) or {"table": make({"n": [*range(200)]})}, name="load")
    show = Tool(lambda total: total, name="show")
    mas = MAS(load, show, Workflow("f", flow, uses=["load", "show"]), bank=Bank(tmp_path))
    run = mas.run("f")
    assert (mas.fork(mas.fork(run, "show").wait(9), "show").wait(9).output, loads) == (19_900, [1])
    stored = mas.fork(mas.bank.load(run.id), "show")
    assert stored.wait_for_pause(9).phase == "stand-in"
    stored.cancel()


def test_a_fork_reuses_other_pandas_values_and_a_stored_chart(tmp_path):
    frame = pd.DataFrame({"city": ["Oslo", None], "day": pd.to_datetime(["2024-01-02", None])})
    parts = [frame.city.unique(), frame.columns, frame.dtypes.to_dict(), frame.to_dict("records")]
    parts += [pd.NA, frame.groupby("day").size().to_dict()]
    for result, is_stored in ((parts, False), (Figure(), True)):
        model = ScriptedLLM("default", [ToolCall("t"), "one", "two"])
        tool = Tool(lambda result=result: result, name="t")
        mas = MAS(model, tool, Agent("a", uses=["t"]), bank=Bank(tmp_path))
        run = mas.run("a", "?")
        fork = mas.fork(mas.bank.load(run.id) if is_stored else run, "default#2").wait(20)
        assert (fork.output, fork.node("t").reused) == ("two", True)


def test_a_person_supplies_a_table_as_json():
    def load() -> pd.DataFrame:
        return pd.DataFrame({"a": [1]})

    mas = MAS(Tool(load))
    run = mas.run("load")
    assert mas.fork(run, 0, output='[{"a": 5}]').wait().output.a.sum() == 5
    with pytest.raises(ValueError, match="give JSON"):
        mas.fork(run, 0, output=str(load()))


def test_the_last_run_of_a_notebook_is_forked_from_memory(tmp_path):
    cells = [
        "%load_ext oxynb\nimport pandas",
        "%%oxy tool\ndef load():\n    return pandas.DataFrame({'n': [4, 5]})\n"
        "def show(total):\n    return total",
        "%%oxy flow f --uses load show\nasync def f(ctx, input):\n"
        "    return await ctx.call('show', (await ctx.call('load')).n.sum())",
        "%oxy run f",
        "%oxy fork last show",
    ]
    assert text_of(execute(cells, tmp_path)[-1]).endswith("\n\n9")
