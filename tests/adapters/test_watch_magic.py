"""%%oxy watch and %%oxy external, in a real kernel."""

import pytest

from tests.support.needs import ROOT

SET_UP = """
import sys; sys.path.insert(0, {root!r})
from tests.support.frameworks import Shop, agent_of
shop, url = Shop(), {url!r}
"""


@pytest.fixture
def cells(kernel, server):
    kernel.clear()
    kernel(SET_UP.format(root=str(ROOT), url=server.url))
    return kernel


def test_a_cell_that_imports_its_framework_is_paused_edited_and_forked(cells, server):
    printed = cells(
        "assert 'smolagents' not in sys.modules",
        "%%oxy watch --break order -o run\n"
        "ask = agent_of('smolagents-sync', url, shop.tools)\n"
        "answer = ask('I want lamp')\nanswer",
    )
    assert "Paused at 'order'" in printed
    cells(
        "run.resume(input={'sku': 'sku_lamp', 'count': 2})",
        "assert run.wait(60).output == answer == 'Done: ordered sku_lamp x2.'",
        "%%oxy watch\n'Another cell, under the same name.'",
        "%oxy fork run gpt-4o-mini#3 -o branch",
        "assert branch.output == run.output and len(shop.calls) == 2",
        "assert (run.usage.total_tokens, branch.usage.total_tokens) == (348, 127)",
        "ask('I want rug'); assert len(run.nodes) == 7",
    )
    assert len(server.requests) == 7


@pytest.mark.parametrize(
    ("flags", "agent", "call"),
    [
        ("", "openai_chat-async", "await ask('I want lamp')"),
        ("", "openai_agents-sync", "ask('I want lamp')"),  # which a bare cell cannot run
        ("", "openai_chat-sync", "import asyncio; await asyncio.sleep(0)\nask('I want lamp')"),
        ("--main-thread", "openai_chat-stream", "ask('I want lamp')"),
    ],
)
def test_a_cell_may_await_block_or_stay_on_its_thread(cells, flags, agent, call):
    cells(
        f"ask = agent_of({agent!r}, url, shop.tools)",
        f"%%oxy watch -o run {flags}\n{call}",
        "assert run.output == 'Done: ordered sku_lamp x1.' and run.usage.total_tokens == 348",
        "%oxy fork run order --output 'ordered all x9' -o branch",
        "assert branch.output == 'Done: ordered all x9.'",
    )


def test_an_async_external_shares_its_client_s_loop_with_the_cells(cells):
    cells(
        "import asyncio\nloops = [asyncio.get_running_loop()]",
        "%%oxy external\nasync def where(text):\n    loops.append(asyncio.get_running_loop())",
        "oxynb.evaluate(mas, 'where', [('a', 'b'), ('c', 'd')])",
        "%oxy run where a",
        "assert len(loops) == 4 and len(set(loops)) == 1",
    )


def test_what_a_cell_prints_and_how_it_fails(cells):
    assert cells("%%oxy watch\n%env SHOP=open\nprint('Hello')").endswith("Hello\n")
    told = cells("%%oxy watch\nx = 1\nx / 0", fails=True)
    assert "ZeroDivisionError" in told and "line 3" in told and "x / 0" in told
    assert "SyntaxError on line 2" in cells("%%oxy watch\ndef", fails=True)
    told = cells(
        "import sqlite3; db = sqlite3.connect(':memory:')",
        "%%oxy watch\ndb.execute('select 1')",
        fails=True,
    )
    assert "--main-thread" in told
    assert "matched no call" in cells("%%oxy watch --break serch\npass")
    assert "name of a defined llm" in cells("%%oxy watch default\npass", fails=True)


def test_a_watched_cell_runs_no_other_text(cells):
    told = cells("%%oxy watch\nran = 1", "%%oxy run cell\nran = 2", fails=True)
    assert "only a cell that this kernel has run" in told
    cells("assert ran == 1", "mas.aspects.append(oxynb.Redact('email'))")
    cells("%%oxy watch -o run\nto = 'ada@example.com'", "%oxy fork run cell")
    cells("assert to.startswith('ada@') and 'ada@' not in run.input")


def test_an_external_is_run_evaluated_and_exported(cells):
    printed = cells(
        "%%oxy watch\nask = agent_of('openai_chat-sync', url, shop.tools)",
        "%%oxy external --repeatable-tools lookup\ndef support(text):\n    return ask(text)",
        "%oxy run support I want lamp -o run",
        "assert run.usage.total_tokens == 348 and run.nodes[2].name == 'lookup'",
        "%oxy export app.py",
    )
    module = (cells.folder / "app.py").read_text()
    assert "Left out the cells under %%oxy watch" in printed
    assert 'External("support", support, repeatable_tools=["lookup"]' in module
    assert "ask = agent_of(" in module
