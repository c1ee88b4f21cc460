"""The bank under real processes, real kills and real file permissions."""

import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from oxynb import Bank
from tests.support.needs import ROOT
from tests.support.parts import calculator

PRELUDE = """
import os, signal, sys
from oxynb import *
from tests.support.parts import *
folder = sys.argv[1]
bank = Bank(folder)
"""


def start(code, folder, *args):
    command = [sys.executable, "-c", PRELUDE + code, str(folder), *args]
    return subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def test_kill_9_just_after_a_run_loses_nothing(place, bank):
    process = start("calculator(bank=bank).run('calc', '?'); os.kill(os.getpid(), 9)", place)
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    (run,) = bank.runs()
    assert (run.output, [node.status for node in run.nodes]) == ("5", ["done"] * 4)


SEEN_TO_END = """
import time, sqlalchemy
bank.runs()
sqlalchemy.event.listen(sqlalchemy.Engine, "commit", lambda connection: time.sleep(0.3))
mas = calculator(bank=bank)
mas.start("calc", "paused", breakpoints=["add"]).wait_for_pause()
run = mas.start("calc", "?", session="s")
while run.status != "done":  # as a widget sees it
    time.sleep(0.001)
"""


def test_a_run_that_is_seen_to_end_is_saved_though_its_process_ends_at_once(place, bank):
    assert start(SEEN_TO_END, place).communicate() == ("", "")
    assert {run.input: run.status for run in bank.runs()} == {"?": "done", "paused": "interrupted"}
    later = calculator(bank=bank).run("calc", "again", session="s")
    assert "?" in [message["content"] for message in later.nodes[1].input.messages]


def test_four_processes_write_50_runs_each_to_one_new_bank(place, bank):
    code = "mas = calculator(bank=bank)\nfor n in range(50): mas.run('calc', f'{os.getpid()} {n}')"
    processes = [start(code, place) for _ in range(4)]
    assert [process.communicate() for process in processes] == [("", "")] * 4
    runs = bank.runs()
    assert len({run.input for run in runs}) == len(runs) == 200
    assert {(run.status, len(run.nodes)) for run in runs} == {("done", 4)}


CARRY_ON = """
def log(line):
    with open(sys.argv[3], "a") as file:
        print(line, file=file)

def script(messages, tools):
    done = sum(message["role"] == "tool" for message in messages)
    log(f"model {done}")
    results = "+".join(message["content"] for message in messages[2::2])
    return ToolCall("work", {"n": done}) if done < 4 else results

def work(n: int):
    if n == 2 and sys.argv[2] == "die":
        os.kill(os.getpid(), 9)
    log(f"work {n}")
    return n

mas = MAS(FunctionLLM("default", script), Tool(work), Agent("a", uses=["work"]), bank=bank)
if sys.argv[2] == "die":
    bank.runs()
    mas.run("a", "go")
print(mas.fork(bank.runs()[0]).wait(30).output)
"""


def test_a_run_killed_halfway_is_carried_on_in_a_new_process_with_nothing_done_twice(
    place, bank, tmp_path
):
    start(CARRY_ON, place, "die", tmp_path / "log").communicate()
    (killed,) = bank.runs()
    assert killed.status == killed.nodes[0].status == "interrupted"
    assert [node.status for node in killed.nodes[1:6]] == ["done"] * 5
    assert start(CARRY_ON, place, "live", tmp_path / "log").communicate() == ("0+1+2+3\n", "")
    expected = [f"{what} {n}" for n in range(5) for what in ("model", "work")][:-1]
    assert (tmp_path / "log").read_text().splitlines() == expected


# Children are forked, so that each kill costs no start of Python, and the first hit the migration.
KILLS = """
import random, time
import alembic.command, oxynb.bank.upgrade, sqlalchemy.dialects.sqlite, psycopg
chance = random.Random(0)
for kill in range(50):
    heard, told = os.pipe()
    if (child := os.fork()) == 0:
        mas = calculator(bank=Bank(folder))
        while True:
            run = mas.run("calc", os.urandom(600).hex(), session="s")
            os.write(1, f"{run.id} {len(run.warnings)}\\n".encode())
            os.write(told, b".")
    os.close(told)
    if kill >= 5:
        os.read(heard, 1)  # it is writing by now, however slow the machine is
    time.sleep(chance.uniform(0, 0.05 if kill >= 5 else 0.3))
    os.kill(child, 9), os.waitpid(child, 0), os.close(heard)
    if kill >= 5:
        bank.check(), bank.close()
"""


def test_after_50_kills_at_random_moments_the_bank_holds_every_run_that_returned(place, bank):
    process = start(KILLS, place)
    out, err = process.communicate()
    assert (process.returncode, err) == (0, "")
    returned = dict(line.split() for line in out.splitlines())
    assert len(returned) >= 45 and set(returned.values()) == {"0"}
    stored = {run.id: run for run in bank.runs()}
    assert {(stored[key].status, len(stored[key].nodes)) for key in returned} == {("done", 4)}
    assert {run.status for run in stored.values()} <= {"done", "interrupted"}


LABELLER = """
import time
bank.samples.next(author=sys.argv[2])
while len(bank.tags(bank.runs(1)[0])) < 3:  # until all are here
    bank.tag(bank.runs(1)[0], sys.argv[2]), time.sleep(0.05)
while sample := bank.samples.next(author=sys.argv[2]):
    bank.samples.annotate(sample, {"rating": 5}, author=sys.argv[2])
"""


def test_people_who_label_at_once_never_get_the_same_sample(place, bank):
    bank.samples.collect()
    mas = calculator(bank=bank)
    for n in range(90):
        mas.run("calc", str(n))
    processes = [start(LABELLER, place, f"author{n}") for n in range(3)]
    assert [process.communicate() for process in processes] == [("", "")] * 3
    said = bank.annotations()
    assert len(said) == len({each.sample_id for each in said}) == 90
    assert len({each.author for each in said}) == 3


FULL_DISK = """
import resource
mas = calculator(bank=bank)
mas.run("calc", "first")
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
print(mas.run("calc", "x" * 1_000_000).output)
"""

READ_ONLY = """
mas = calculator(bank=bank)
mas.run("calc", "first")
bank.close()
os.chmod(bank.path, 0o444), os.chmod(folder, 0o555)
if os.geteuid() == 0:
    os.setuid(65534)  # permissions do not bind root
print(mas.run("calc", "second").output)
assert len(bank.runs()) == 1
"""


@pytest.mark.parametrize(
    ("code", "advice"),
    [(FULL_DISK, "disk space"), (READ_ONLY, "can write to")],
    ids=["full", "read-only"],
)
def test_a_bank_that_takes_no_writes_warns_and_the_run_still_returns(code, advice):
    folder = Path(tempfile.mkdtemp())  # unlike tmp_path, another user can reach it
    try:
        process = start(code, folder)
        out, err = process.communicate()
        assert (process.returncode, out) == (0, "5\n"), err
        assert "Saving to the bank failed" in err
        assert advice in err
        folder.chmod(0o755)
        assert Bank(folder).runs()[-1].input == "first"
    finally:
        folder.chmod(0o755)
        shutil.rmtree(folder)
