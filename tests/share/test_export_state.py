"""An exported module answers as its notebook does, or the export says why it may not."""

import json
import os
import subprocess
import sys

import pytest

from oxynb import MAS, Bank, Context, Tool
from tests.support.kernels import Kernel

LOOK = "%%oxy tool\ndef look():\n    return stock"
RESTOCK = "def restock(item, count):\n    stock[item] = stock.get(item, 0) + count"
SEND = (
    "def send_mail(to):\n    with open('sent.txt', 'a') as file:\n        file.write(to)\n"
    "    stock[to] = 1\n    return to"
)


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    """Not the package's, in which other tests have set up the process."""
    started = Kernel(tmp_path_factory.mktemp("notebook"))
    yield started
    started.stop()


@pytest.fixture
def cell(kernel):
    kernel.clear()
    kernel("mas.forget()")
    for name in ("app.py", "sent.txt"):
        (kernel.folder / name).unlink(missing_ok=True)
    return kernel


@pytest.fixture
def fresh(tmp_path):
    """Set-up outlasts %reset, so it needs a kernel of its own."""
    started = Kernel(tmp_path)
    yield started
    started.stop()


def in_notebook(cell):
    return json.loads(cell("import json; print(json.dumps(mas.run('look').output))"))


def in_module(cell, **env):
    code = "import app, json; print(json.dumps(app.mas.run('look').output))"
    done = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=cell.folder,
        env=os.environ | env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr + source(cell)
    return json.loads(done.stdout.splitlines()[-1])


def source(cell):
    return (cell.folder / "app.py").read_text()


FILLINGS = {
    "function": [RESTOCK, "restock('tea', 12)"],
    "cell run twice": [RESTOCK, "restock('tea', 6)", "restock('tea', 6)"],
    "printed": [RESTOCK, "print(restock('tea', 5)); stock['tea'] += 1", "restock('tea', 6)"],
    "loop": [RESTOCK, "for n in (5, 7):\n    restock('tea', n)\n    print(n)"],
    "through another": [RESTOCK, "def fill(): return restock('tea', 12)", "done = fill()"],
    "comprehension": [RESTOCK, "[restock('tea', n) for n in (5, 7)]"],
    "map": [RESTOCK, "list(map(restock, ['tea'], [12]))"],
    "partial": [RESTOCK, "import functools\ntea = functools.partial(restock, 'tea')", "tea(12)"],
    "earlier version": [RESTOCK, "restock('tea', 12)", "def restock(item, count): pass"],
    "argument": ["def put(shelf, count): shelf['tea'] = count", "put(stock, 12)"],
    "global": ["def reset():\n    global stock\n    stock = {'tea': 12}", "reset()"],
    "local alias": ["def put():\n    shelf = stock\n    shelf['tea'] = 12", "put()"],
    "alias": ["shelf = stock", "shelf['tea'] = 12"],
    "result used": ["stock.update(tea=12, jam=1)", "jam = stock.pop('jam')"],
    "method": [
        "class Shop:\n    def __init__(self, shelf): self.shelf = shelf\n"
        "    def buy(self, count): self.shelf['tea'] = count",
        "shop = Shop(stock)",
        "shop.buy(12)",
    ],
    "method with no self": [
        "class Shop:\n    def __init__(s, shelf): s.shelf = shelf\n"
        "    def buy(s, count): s.shelf['tea'] = count",
        "shop = Shop(stock)",
        "shop.buy(12)",
    ],
    "decorator": ["def offer(f): stock[f.__name__] = f()", "@offer\ndef tea(): return 12"],
    "file": [
        "with open('tea.txt', 'w') as file: file.write('12')",
        "def load(name):\n    with open(name) as file: stock['tea'] = int(file.read())",
        "load('tea.txt')",
    ],
}


@pytest.mark.parametrize("way", FILLINGS)
def test_what_fills_a_variable_is_carried(cell, way):
    cell("stock = {}", LOOK, *FILLINGS[way])
    remarks = cell("%oxy export app.py")
    assert in_module(cell) == in_notebook(cell) == {"tea": 12}
    assert remarks == "Wrote app.py.\n"


def test_a_random_number_is_the_same_after_the_same_seed(fresh):
    draws = ["import random\nrandom.seed(1)", "random.random()", "stock = random.randint(0, 999)"]
    fresh.clear()
    fresh(*draws, LOOK, "%oxy export app.py")
    assert in_module(fresh) == in_notebook(fresh)


def test_an_object_has_the_later_changes_to_what_it_holds_but_not_the_looks_at_it(cell):
    cell(
        "import heapq\nclass Shop:\n    def __init__(self, items): self.items = items\n"
        "    def count(self): return len(self.items)\nitems = []\nshop = Shop(items)",
        "%%oxy tool\ndef look(): return shop.items",
        "items.append(5)",
        "heapq.heappush(items, 2)",
        "shop.count(); look(); print(items); items.index(5)",
    )
    assert cell("%oxy export app.py") == "Wrote app.py.\n"
    assert in_module(cell) == [2, 5]
    assert not [word for word in ("shop.count", "print", "index") if word in source(cell)]


TRIALS = {
    "timed": ["%time send_mail('bob')"],
    "by hand": ["send_mail('bob')"],
    "loop": ["for to in ['bob']:\n    send_mail(to)\n    stock['done'] = 1"],
    "result stored": ["stock['to'] = send_mail('bob')"],
    "result stored later": ["to = send_mail('bob')", "to = to.upper()", "stock.update(to=to)"],
    "through another": ["def both(): send_mail('bob')", "both()"],
    "through a table": ["ways = {}", "ways['mail'] = send_mail", "stock[1] = ways['mail']('bob')"],
    "redefined since": ["send_mail('bob')", "def send_mail(to): stock[to] = 1"],
    "run": ["mas.add(oxynb.Tool(send_mail))", "stock['r'] = mas.run('send_mail', {'to': 'b'}).id"],
    "library": ["import os", "stock['code'] = os.system('echo bob > sent.txt')"],
    "import inside": [
        "def tell():\n    from subprocess import run\n    run(['touch', 'sent.txt'])\n"
        "    stock['told'] = 1",
        "tell()",
    ],
    "path": ["import pathlib", "stock['size'] = pathlib.Path('sent.txt').write_text('bob')"],
    "same cell": [
        "class Mail(dict):\n    def send(self): send_mail('bob')\nstock = Mail()\nstock.send()"
    ],
}


@pytest.mark.parametrize("way", TRIALS)
def test_an_outside_effect_that_was_only_tried_is_named_and_not_repeated(cell, way):
    cell("stock = {}", LOOK, SEND, *TRIALS[way])
    (sent := cell.folder / "sent.txt").unlink()
    assert "If that sets stock up, add it." in cell("%oxy export app.py")
    assert in_module(cell) == {} and not sent.exists()


def test_storing_what_could_act_outside_is_carried(cell):
    cell("stock = []", SEND, "stock.append(send_mail)", "import httpx\nweb = httpx.Client()")
    cell("web.headers.update({'shop': 'tea'})", "stock.append(web)")
    cell("%%oxy tool\ndef look(): return [stock[0].__name__, stock[1].headers['shop']]")
    assert "Left out" not in cell("%oxy export app.py")
    assert in_module(cell) == ["send_mail", "tea"]


def test_a_method_of_the_notebooks_is_not_taken_for_a_librarys_of_the_same_name(cell):
    cell("class Step:\n    def execute(self): return 1", "import sqlite3")
    cell("stock = sqlite3.connect(':memory:')", "stock.execute('create table t (x)')", LOOK)
    assert "Left out `stock.execute(" in cell("%oxy export app.py")


def test_a_definition_that_may_act_outside_is_carried_and_named(cell):
    cell("import os\nstock = {'code': os.system('true')}", RESTOCK, "restock('tea', 12)", LOOK)
    assert "Each time that it loads, it runs `stock = {'code'" in cell("%oxy export app.py")
    assert in_module(cell) == {"code": 0, "tea": 12}


def test_what_runs_did_to_a_filled_variable_is_named(cell):
    cell("stock = {}", LOOK, f"%%oxy tool\n{RESTOCK}", "restock('tea', 12)")
    cell("mas.run('restock', {'item': 'tea', 'count': 1})")
    assert "without what runs did to them: stock" in cell("%oxy export app.py")
    assert in_module(cell) == {"tea": 12}


def test_only_the_app_values_that_this_notebook_set_are_written(tmp_path):
    def note(ctx: Context):
        ctx.app.update(diary="of another notebook", tone="dry", size=1)

    MAS(Tool(note), bank=(bank := Bank(tmp_path / ".oxybank"))).run("note")
    bank.close()
    cell = Kernel(tmp_path)
    try:
        cell(
            "import oxynb\nmas = oxynb.current()\nprint(mas.app['diary'])",
            "mas.app['tone'] = 'dry'\nsettings = {'size': 2}\nmas.app.update(settings)",
            "%%oxy tool\ndef look(ctx: oxynb.Context): return dict(ctx.app)",
            "mas.run('look')",
        )
        assert "from the bank, since no cell set them: 'diary'." in cell("%oxy export app.py")
    finally:
        cell.stop()
    assert in_module(cell, OXYBANK_URL=str(tmp_path / "other")) == {"tone": "dry", "size": 2}


def test_set_up_is_carried_once_and_before_the_imports_that_need_it(fresh):
    (fresh.folder / "lib").mkdir()
    (fresh.folder / "lib/shop.py").write_text(
        "import os\nMODE, RATE = os.environ['MODE'], 1\ndef hello(): return 'hi'\n"
        "def configure(): pass"
    )
    (fresh.folder / "lib/dotenv.py").write_text(
        "import os\ndef load_dotenv(): os.environ['LOADED'] = 'yes'"
    )
    top = "import logging, os, random, sys\nsys.path.insert(0, 'lib')\nos.environ['MODE'] = 'fast'"
    fresh(
        top,
        top,
        "from dotenv import load_dotenv\nload_dotenv()",
        "import shop, oxynb\nmas = oxynb.current()\nmas.add(oxynb.Tool(shop.hello))",
        "def prepare(): logging.basicConfig(level=30 + 1)\nprepare()\nrandom.seed(7)",
        "shop.RATE = 3\nshop.configure()",
        "%%oxy tool\ndef look():\n    level = logging.getLogger().level\n"
        "    return [shop.MODE, shop.RATE, os.getenv('LOADED'), level, random.random()]",
        "%env SHIFT=late\nos.chdir('.')",
    )
    remarks = fresh("%oxy export app.py")
    assert in_module(fresh) == in_notebook(fresh)
    assert source(fresh).count("sys.path.insert") == 1
    left_out = [line.split("`")[1] for line in remarks.splitlines()[1:]]
    assert left_out == ["%env SHIFT=late", "os.chdir('.')", "shop.configure()"]


def test_set_up_that_holds_a_secret_is_named_and_not_written(fresh):
    key = "Zq7x" + os.urandom(14).hex()
    fresh(
        f"import os\nos.environ['SHOP'] = '{key}'\nos.environ['SHOP'] = 'none'",
        f"os.environ.update(DB_PASS='hunter2')\nos.environ.setdefault('MAIL', '{key[::-1]}')",
        "%env FEED_KEY=swordfish",
        "%%oxy tool\ndef look(): return os.environ['DB_PASS']",
    )
    remarks = fresh("%oxy export app.py")
    assert "where it runs: DB_PASS, FEED_KEY, MAIL, SHOP." in remarks
    secrets = (key, key[::-1], "hunter2", "swordfish")
    assert not [each for each in secrets if each in remarks + source(fresh)]
    assert in_module(fresh, DB_PASS="its own") == "its own"
