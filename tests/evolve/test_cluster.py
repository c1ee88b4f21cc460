"""A real Dask cluster of two worker processes, driven from a real kernel."""

import importlib
import json
import sys
import threading

import pytest

from oxynb import (
    MAS,
    Agent,
    Bank,
    Examples,
    HttpTool,
    Mount,
    OpenAILLM,
    Oxy,
    OxyError,
    OxyWarning,
    Tool,
    toolsets,
)
from oxynb.evolve.packing import pack, unpack
from oxynb.share.secrecy import FromEnvironment
from tests.support.kernels import execute, text_of

HERE, THERE = "key-of-the-notebook", "key-of-the-workers"

START = f"""%load_ext oxynb
import json, os, time, oxynb
from pathlib import Path
from distributed import Client, LocalCluster
cluster = LocalCluster(
    n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None,
    scheduler_kwargs={{"dashboard_address": "127.0.0.1:0"}}, env={{"SHOP_KEY": {THERE!r}}},
)
client = Client(cluster)
KEY = os.environ["SHOP_KEY"] = {HERE!r}
LOG = Path("log").absolute()"""

TOOL = '''%%oxy tool
def double(n: int):
    """Twice a number."""
    time.sleep(0.1)
    if n == 20 and not LOG.with_name("killed").exists():
        LOG.with_name("killed").touch()
        os.kill(os.getpid(), 9)
    with LOG.open("a") as log:
        print(json.dumps([n, os.getpid(), KEY]), file=log)
    return 2 * n'''

EVALUATE = """%oxy agent calc --uses double
data = [(f"double {n}", 2 * n) for n in range(40)]
%oxy eval calc --data data --scorer numeric --executor client -o report
print(json.dumps([[row.item, row.score, report.run(row).status] for row in report.rows]))
client.close(), cluster.close();"""


def test_killing_a_worker_loses_no_item_and_counts_none_twice(postgres, tmp_path, monkeypatch):
    monkeypatch.setenv("OXYBANK_URL", postgres.new_database())
    cells = execute([START, TOOL, EVALUATE], tmp_path)
    (rows,) = (line for line in text_of(cells[-1]).splitlines() if line.startswith("[["))
    assert json.loads(rows) == [[n, 1, "done"] for n in range(40)]
    logged = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert len({pid for _, pid, _ in logged}) >= 2 and {key for *_, key in logged} == {THERE}
    bank = Bank()
    assert bank.count(status="done") == 40 and bank.count(status="interrupted") >= 1
    bank.close()


def test_no_key_and_no_password_is_packed(postgres, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", HERE)
    bank = Bank(url := postgres.new_database())
    data = bank.import_dataset("d", [{"input": "q", "expected": "a"}])
    bank.knowledge("k").add_text("A fact.")
    mas = MAS(
        OpenAILLM("real", model="m", base_url="http://127.0.0.1:1/v1", api_key=HERE),
        HttpTool("shop", "http://127.0.0.1:1/", headers={"Authorization": f"Bearer {HERE}"}),
        OpenAILLM("typed", model="m", api_key=FromEnvironment("typed-in-key", "SHOP_KEY")),
        toolsets.maths(),
        Mount("inner", MAS(Agent("b")), "b"),
        Agent("a", examples=Examples(data), knowledge=bank.knowledge("k"), uses=["maths"]),
        Tool(lambda lock=threading.Lock(): 1, name="tied"),  # noqa: B008
        bank=bank,
    )
    packed = pack(mas, mas, ["real", "typed", "shop", "a", "maths", "inner"])
    assert HERE.encode() not in packed and postgres.password.encode() not in packed
    assert b"typed-in-key" not in packed
    monkeypatch.setenv("SHOP_KEY", THERE)
    monkeypatch.setenv("OXYBANK_URL", url)
    there = unpack(packed)
    assert there["real"].endpoint._key == THERE and "tied" not in there
    assert there.run("a", "What is 6 * 7?").node("a.examples").output[0]["output"] == "a"
    monkeypatch.delenv("SHOP_KEY")
    for attempt, message in [
        (lambda: unpack(packed), "lacks the environment variable SHOP_KEY"),
        (lambda: pack(mas, mas, ["real"]), "keys are never sent"),
        (lambda: pack(mas, mas, ["tied"]), "cannot be sent to workers"),
    ]:
        with pytest.raises(OxyError, match=message):
            attempt()
    bank.close(), there.bank.close()


def test_a_component_of_ones_own_arrives_as_it_is_now_and_not_as_it_was_made():
    class Lookup(Agent):
        def __init__(self, name):
            super().__init__(name, max_concurrency=2)
            self.lock, self.table, self.factor, self.me = threading.Lock(), {}, 1, [self]

        async def execute(self, ctx, input):
            with self.lock:
                return self.me[0].table[input] * self.factor + self.extra

    mas = MAS(lookup := Lookup("lookup"))
    lookup.table["a"], lookup.factor, lookup.extra, lookup.max_turns = 2, 10, 1, 3
    assert mas.run("lookup", "a").output == 21
    there = unpack(pack(mas, mas, ["lookup"]))
    assert there.run("lookup", "a").output == 21 and there["lookup"].max_turns == 3
    lookup.lock = threading.Lock()  # its __init__ cannot be known to make the same
    with pytest.warns(OxyWarning, match="attribute lock of 'lookup' cannot be pickled"):
        assert unpack(pack(mas, mas, ["lookup"])).run("lookup", "a").output == 21


def test_a_module_that_a_worker_lacks_is_named(tmp_path, monkeypatch):
    (tmp_path / "only_here.py").write_text("def one():\n    return 1")
    with monkeypatch.context() as here:
        here.syspath_prepend(tmp_path)
        mas = MAS(Tool(importlib.import_module("only_here").one))
        packed = pack(mas, mas, ["one"])
    del sys.modules["only_here"]
    with pytest.raises(OxyError, match="A worker cannot import only_here"):
        unpack(packed)


def test_a_key_that_a_component_of_ones_own_reads_is_read_again_and_not_sent(tmp_path):
    class Shop(Oxy):
        def __init__(self, name):
            super().__init__(name)
            self.headers = {"Authorization": (tmp_path / "key").read_text()}

    (tmp_path / "key").write_text("read-from-a-file-here")
    mas = MAS(shop := Shop("shop"))
    packed = pack(mas, mas, ["shop"])
    (tmp_path / "key").write_text("read-from-a-file-there")
    assert b"a-file-here" not in packed
    assert unpack(packed)["shop"].headers == {"Authorization": "read-from-a-file-there"}
    shop._api_key = "assigned-afterwards"
    with pytest.warns(OxyWarning, match="_api_key of 'shop' .* holds a key"):
        assert b"afterwards" not in pack(mas, mas, ["shop"])
