"""Each test defines components in a real kernel, exports them, and runs the module."""

import ast
import os
import subprocess
import sys

import pytest

from oxynb import OxyError
from oxynb.cli.app import load_app
from oxynb.share.formatting import quoted

KEY = "sk-canary-0123456789abcdefghijklmnop"


@pytest.fixture
def cell(kernel, monkeypatch):
    kernel.clear()
    (kernel.folder / "app.py").unlink(missing_ok=True)
    monkeypatch.chdir(kernel.folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return kernel


def exported(cell):
    cell("%oxy export app.py")
    return load_app("app.py"), (cell.folder / "app.py").read_text()


def test_a_tool_comes_with_what_it_needs_and_nothing_else(cell):
    cell(
        "import math, json\nimport os.path\nfrom pydantic import BaseModel\nunrelated = 1/3",
        "RATE = 2\ndef _scaled(x): return 'the first draft'",
        "class Point(BaseModel):\n    x: float\n    y: float  # in metres",
        '%%oxy tool --timeout 5\ndef length(p: "Point") -> float:\n    """How far."""\n'
        "    return _scaled(math.hypot(p.x, p.y))",
        "def _scaled(x):\n    return x * RATE",
        "RATE = 10",
    )
    cell("RATE = 1 / 0", fails=True)
    mas, source = exported(cell)
    assert mas.run("length", {"p": {"x": 3, "y": 4}}).output == 50
    assert "Tool(length, timeout=5.0)" in source and "# in metres" in source
    assert not [word for word in ("json", "unrelated", "draft", "RATE = 2") if word in source]


def test_every_kind_of_component_is_carried_in_a_clean_typed_module(cell):
    (cell.folder / "notes").mkdir(exist_ok=True)
    cell(
        "from typing import Any\nfrom oxynb import *\nfrom collections.abc import Sequence",
        "%oxy tools files notes --no-confirm",
        "%oxy tools maths --confirm",
        "%%oxy llm parrot\ndef parrot(messages: Sequence[Any], tools: Any) -> Any:\n"
        "    return messages[-1]['content']",
        "%%oxy agent sorter --llm parrot --choices cards loans\nSort it.",
        "%%oxy agent echo --llm parrot\nEcho.",
        "%oxy flow chain --pattern sequence --uses echo sorter",
        "%oxy http stock http://127.0.0.1:1/{id} --params limit:int? tag",
        "inner = MAS(Tool(lambda x: x * 2, name='a'), Tool(lambda x: x * 3, name='b'))",
        "%oxy mount triple inner b",
        "%%oxy aspect\nBudget(calls=50)",
        "%%oxy aspect polite --on echo\nGuardrail(input=lambda text: not text.isupper())",
        "mas.aspects.append(Redact('email')); mas.app['tone'] = 'dry'",
        "mas['echo'].prompt = 'Echo, {{ app.tone }}.'",
        "class Loud(Oxy):\n    async def execute(self, ctx: Context, input: Any) -> Any:\n"
        "        return input.upper()\nmas.add(Loud('loud', retries=1))",
    )
    mas, source = exported(cell)
    assert mas.run("chain", "loans").output == "loans"
    assert mas.run("triple", {"x": 5}).output == 15
    assert (mas.run("loud", "hi").output, mas["loud"].retries) == ("HI", 1)
    assert mas.run("echo", "HEY").nodes[0].status == "denied"
    echoed = mas.run("echo", "ann@example.org")
    assert "example" not in echoed.output
    assert echoed.nodes[1].input.messages[0]["content"] == "Echo, dry."
    assert (mas["calculate"].confirm, mas["write_file"].confirm) == (True, False)
    assert mas["stock"].parameters["required"] == ["id", "tag"]
    lint = [sys.executable, "-m", "ruff", "check", "--isolated", "--select=E,F,I", "app.py"]
    done = subprocess.run([*lint, "--line-length=100"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + source


def test_a_variable_is_carried_by_the_statements_that_set_it_up(cell):
    cell(
        "PRICES = {'tea': 1}\nn = 1\nm = n + 1\nn = 5",
        "PRICES['jam'] = 2\nsquares = [n * n for n in range(3)]",
        "PRICES.update(tea=3)",
        "for step in (1, 2):\n    m += step",
        "try:\n    import math as fast\nexcept ImportError as error:\n    fast = error",
        "import sqlite3\ndb = sqlite3.connect(':memory:', check_same_thread=False)\n"
        "db.execute('create table t (x)')",
        "db.execute('insert into t values (1)')",
        "%%oxy tool\ndef look() -> list:\n"
        "    return [PRICES, n, fast.floor(m), db.execute('select count(*) from t').fetchone()[0]]",
    )
    assert "Left out `db.execute('insert" in cell("%oxy export app.py")
    assert load_app("app.py").run("look").output == [{"tea": 3, "jam": 2}, 5, 5, 0]


def test_an_object_stays_shared_and_state_from_runs_is_named(cell):
    cell(
        "from dataclasses import dataclass\n@dataclass\nclass Till:\n    sum: int = 0\n"
        "    def pay(self): self.sum += 1; SEEN.append(1)\ntill = Till()\nSEEN = []",
        "mas.add(oxynb.Tool(till.pay), oxynb.Tool(lambda: till.sum, name='total'))",
        "mas.run('pay')",
    )
    assert "not as they are now: SEEN" in cell("%oxy export app.py")
    mas = load_app("app.py")
    assert [mas.run(name).output for name in ("total", "pay", "total")] == [0, None, 1]


def test_two_tools_from_functions_of_one_name_stay_apart(cell):
    cell("%%oxy tool one\ndef f(): return 1", "%%oxy tool two\ndef f(): return 2")
    mas, _ = exported(cell)
    assert [mas.run(name).output for name in ("one", "two")] == [1, 2]


def test_an_object_may_say_how_it_is_written(cell):
    cell(
        "class Shelf:\n    def _source(self, spell):\n"
        "        return f'(type({spell(mas.bank)}).__name__, {spell([1])})'\nshelf = Shelf()",
        "%%oxy tool\ndef look(): return shelf",
    )
    assert exported(cell)[0].run("look").output == ("Bank", [1])


def test_names_are_imported_from_their_public_module(cell):
    cell(
        "from oxynb.base.errors import Denied as No\nfrom oxynb.core.oxy import Call",
        "%%oxy tool\ndef names(): return [No.__name__, Call.__name__]",
        "mas.add(oxynb.Tool(oxynb.scorers.exact))",
    )
    mas, source = exported(cell)
    assert mas.run("names").output == ["Denied", "Call"] and "from oxynb." not in source


def test_secrets_are_read_from_the_environment(cell, monkeypatch):
    cell(
        "import os\nos.environ['SHOP_PASS'] = 'a plain header'",
        "%oxy http shop http://127.0.0.1:1/ --header-env X-Shop=SHOP_PASS",
        f"mas.add(oxynb.OpenAILLM('real', model='m', api_key='{KEY}'))",
        f"SETTINGS = {{'é': 1, 'password': 'hunter2'}}\nMAIL_TOKEN = '{KEY[3:]}x'",
        "%%oxy tool\ndef size() -> int:\n    return len(SETTINGS['password'] + MAIL_TOKEN)",
    )
    assert "API_KEY, MAIL_TOKEN, PASSWORD, SHOP_PASS" in cell("%oxy export app.py")
    source = (cell.folder / "app.py").read_text()
    assert not [word for word in ("canary", "hunter2", "plain header") if word in source]
    with pytest.raises(OxyError, match="KeyError: 'PASSWORD'"):
        load_app("app.py")
    monkeypatch.setattr(
        os, "environ", dict.fromkeys(("API_KEY", "MAIL_TOKEN", "PASSWORD", "SHOP_PASS"), "ab")
    )
    assert load_app("app.py").run("size").output == 4


def test_what_cannot_be_carried_is_named_and_the_module_refuses_to_load(cell):
    cell(
        "def make(n):\n    def times(x): return x * n\n    return times",
        "mas.add(oxynb.Tool(make(2)))",
        "import asyncio, threading\nlock = await asyncio.sleep(0, threading.Lock())",
        "%%oxy tool\ndef locked(): return lock.locked()\ndef lost(): return nowhere\n"
        "def meta(): return len(list(oxynb.current()))\n"
        f"def leaky():\n    return 1  # {KEY}",
    )
    error = cell("%oxy export app.py", fails=True)
    assert "'times' needs make.<locals>.times, which was made inside another function" in error
    assert "'locked' needs `lock = await" in error
    assert "oxynb.current()))`, which works only in a notebook" in error
    assert "'lost' needs nowhere, which is not defined" in error
    assert "The secret in `return 1 # [redacted]`" in error
    assert KEY not in error + (cell.folder / "app.py").read_text()
    with pytest.raises(OxyError, match="NotImplementedError"):
        load_app("app.py")


def test_only_an_unedited_export_is_replaced_unasked(cell):
    file = cell.folder / "app.py"
    assert "nothing to export" in cell("%oxy export app.py", fails=True)
    cell("%%oxy agent a\nOne.", "%oxy export app.py", "%%oxy agent a\nTwo.")
    assert "practice model" in cell("%oxy export app.py")
    file.write_text(edited := file.read_text().replace("Two.", "Mine."))
    assert "--force" in cell("%oxy export app.py", fails=True)
    assert file.read_text() == edited
    cell("%oxy export app.py --force")
    assert "Two." in file.read_text()
    assert "must end in .py" in cell("%oxy export notes.ipynb --force", fails=True)


@pytest.mark.parametrize("times", [1, 40])
@pytest.mark.parametrize("text", ['"""', 'it\'s "x"\\', "'\n\n  a\r\x00\ud800\u2028{x}", "word "])
def test_any_text_stays_text_in_generated_code(text, times):
    assert ast.literal_eval(quoted(text * times)) == text * times
