import asyncio
import itertools
import json
import subprocess
import sys

import pytest

from oxynb import (
    MAS,
    Agent,
    Bank,
    Budget,
    Context,
    FunctionLLM,
    Oxy,
    OxyError,
    OxyWarning,
    Tool,
    compare,
    evaluate,
)
from oxynb.cli.main import main
from oxynb.views.evolution.services import DifferenceService
from tests.evolve.systems import TICKETS, router
from tests.support.needs import ROOT


def test_a_report_counts_failures_and_its_rows_open(bank):
    mas = router(bank)
    mas.add(Agent("router", output=mas["router"].output._annotation, prompt="{{ app.nope }}"))
    assert evaluate(mas, "router", TICKETS[:2]).score == 0
    data = bank.import_dataset("tickets", TICKETS)
    report = evaluate(router(bank, prompt="loan means loans"), "router", "tickets", repeats=2)
    assert (report.score, len(report.rows), report.tokens) == (24 / 36, 72, 720)
    assert report.interval == evaluate(router(prompt="loan means loans"), "router", data).interval
    assert report.confusion == {
        "cards": {"cards": 36, "loans": 0},
        "loans": {"cards": 24, "loans": 12},
    }
    assert report.cost is None and "66.7%" in str(report)
    assert report.run(report.rows[8]).input == data[4].input
    assert bank.count(tag="evaluation") == 74 and len(report.to_pandas()) == 72


def test_a_failed_run_scores_0_and_stays_in_the_report():
    mas = MAS(Tool(lambda n: 1 / int(n), name="invert"))
    report = evaluate(mas, "invert", [("1", 1), ("0", 1)])
    assert (report.score, [row.error[:12] for row in report.failures]) == (0.5, ["ZeroDivision"])
    assert report.run(1).status == "failed"


def test_items_run_at_once_up_to_the_concurrency():
    now, most = [], []

    async def wait(text):
        now.append(text)
        most.append(len(now))
        await asyncio.sleep(0.03)
        return now.pop(now.index(text))

    report = evaluate(MAS(Tool(wait)), "wait", [(str(n), str(n)) for n in range(20)], concurrency=5)
    assert (report.score, max(most)) == (1, 5)


@pytest.mark.parametrize(
    ("budget", "runs"), [(7, 7), (Budget(tokens=105), 10), (Budget(calls=9), 4)]
)
def test_a_budget_stops_it_and_the_same_call_carries_on(bank, budget, runs):
    with pytest.warns(OxyWarning, match=f"after {runs} of 36 runs"):
        report = evaluate(router(bank), "router", TICKETS, budget=budget)
    assert not report.complete and "Incomplete" in str(report)
    assert evaluate(router(bank), "router", TICKETS).complete
    assert bank.count() == 36


def test_it_starts_anew_after_a_change_and_scores_anew_for_another_scorer(bank):
    with pytest.warns(OxyWarning):
        evaluate(router(bank), "router", TICKETS, budget=30)
    assert evaluate(router(bank, prompt="loan means loans"), "router", TICKETS).score == 24 / 36
    assert bank.count() == 66
    assert evaluate(router(bank), "router", TICKETS, scorer=lambda output: 0.25).score == 0.25
    assert bank.count() == 72
    evaluate(router(bank), "router", TICKETS)
    assert bank.count() == 108  # a finished one is measured again


HELPED = """
import functools
RATE, calls, log = 2, 0, []
class Rule:
    more = 0
    def apply(self, n): return n * (RATE + self.more)
@functools.cache
def helper(n): return Rule().apply(n)
def work(n: int):
    global calls
    calls += 1
    log.append(n)
    return [helper(each) for each in [n]][0]
"""


@pytest.mark.parametrize(
    ("edit", "score", "carried"),
    [
        ("unrelated = 1", 0, True),
        ("def helper(n): return n * 3", 1, False),
        ("RATE = 3; helper.cache_clear()", 1, False),
        ("Rule.more = 1; helper.cache_clear()", 1, False),
        ("Rule.apply = lambda self, n: n * 3; helper.cache_clear()", 1, False),
    ],
)
def test_runs_are_carried_over_only_if_no_helper_was_edited(tmp_path, edit, score, carried):
    exec(HELPED, cell := {"__name__": "__main__"})
    mas, data = MAS(Tool(cell["work"]), bank=Bank(tmp_path)), [(n, n * 3) for n in range(1, 5)]
    with pytest.warns(OxyWarning):
        evaluate(mas, "work", data, budget=2)
    exec(edit, cell)
    report = evaluate(mas, "work", data)
    assert (report.score, "2 of the runs are from an attempt" in str(report)) == (score, carried)


@pytest.mark.parametrize(("factor", "score", "carried"), [(2, 0, True), (3, 1, False)])
def test_runs_are_carried_over_only_for_the_same_arguments(tmp_path, factor, score, carried):
    class Scale(Oxy):
        def __init__(self, name, factor, **options):
            super().__init__(name, **options)
            self.factor = factor

        async def execute(self, ctx, input):
            return input * self.factor

    mas, data = MAS(Scale("scale", factor=2), bank=Bank(tmp_path)), [(n, n * 3) for n in (1, 2, 3)]
    with pytest.warns(OxyWarning):
        evaluate(mas, "scale", data, budget=2)
    mas.add(Scale("scale", factor=factor, retries=1))
    report = evaluate(mas, "scale", data)
    assert (report.score, "2 of the runs are from an attempt" in str(report)) == (score, carried)


def test_a_comparison_s_figures_agree_with_repeated_and_unshared_items():
    data = [("my loan", "loans")] * 3 + [("my card", "cards")]
    before = evaluate(router(), "router", data)
    better = router(prompt="loan means loans")
    gain = before.compare(evaluate(better, "router", data))
    assert (gain.items, gain.change) == (4, gain.after.score - before.score)
    shown = DifferenceService(before.compare(evaluate(better, "router", data[2:]))).difference()
    assert (shown.before.score, shown.after.score) == (0.5, 1)
    assert "+50.0 points" in shown.verdict and "2 of the items" in shown.verdict


def test_a_report_keeps_every_scorer_the_other_columns_and_what_tools_raised(bank):
    async def careful(ctx: Context, n: str):
        try:
            return await ctx.call("invert", n)
        except Exception:
            return "about 1"

    mas = MAS(Tool(lambda n: 1 / int(n), name="invert"), Tool(careful, uses=["invert"]), bank=bank)
    data = [{"input": n, "expected": "1", "score": kind} for n, kind in ["0a", "1a", "2b"]]
    with pytest.warns(OxyWarning):
        evaluate(mas, "careful", data, scorer=["exact", "numeric"], budget=1)
    report = evaluate(mas, "careful", data, scorer=["exact", "numeric"])
    assert report.scores == {"exact": 1 / 3, "numeric": 2 / 3} and report.score == 1 / 3
    assert {value: part.score for value, part in report.by("Score").items()} == {"a": 0.5, "b": 0}
    frame = report.to_pandas()
    assert frame.groupby("data_score").score_numeric.mean().to_dict() == {"a": 1, "b": 0}
    assert frame.tool_error.notna().tolist() == [True, False, False]
    assert "A tool raised in 1 of the runs. The first: invert: ZeroDivisionError" in str(report)


KILLED = """
import os, sys
from oxynb import *

def work(n: int):
    with open(sys.argv[2], "a") as log:
        print(n, file=log)
    return n

def check(output):
    if output == 20 and sys.argv[3] == "die":  # after its run is stored, and before its result is
        os.kill(os.getpid(), 9)
    return output % 2

mas = MAS(Tool(work), bank=Bank(sys.argv[1]))
report = evaluate(mas, "work", range(40), scorer=check, concurrency=4)
print(report.score, len(report.rows))
"""


def test_an_evaluation_killed_halfway_carries_on_with_no_finished_item_run_again(
    bank, place, tmp_path
):
    def attempt(how):
        command = [sys.executable, "-c", KILLED, place, tmp_path / how, how]
        done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
        return done.stdout, {int(n) for n in (tmp_path / how).read_text().split()}

    assert attempt("die")[0] == ""
    finished = {run.output for run in bank.runs(status="done")}
    assert 20 in finished and 17 < len(finished) < 30
    assert attempt("live") == ("0.5 40\n", set(range(40)) - finished)


def test_two_reports_compare_as_pairs():
    before = evaluate(router(), "router", TICKETS)
    after = evaluate(
        router(prompt="loan means loans, mortgage means loans"), "router", TICKETS[::-1]
    )
    gain = compare(before, after)
    assert (len(gain.fixed), len(gain.broke), gain.change, gain.significant) == (
        12,
        0,
        12 / 36,
        True,
    )
    assert {(old.output, new.output, old.input == new.input) for old, new in gain.fixed} == {
        ("cards", "loans", True)
    }
    mixed = before.compare(
        evaluate(router(prompt="loan means loans, pin means loans"), "router", TICKETS)
    )
    assert (len(mixed.fixed), len(mixed.broke), mixed.p_value) == (6, 6, 1)
    assert "may be noise" in str(mixed)
    with pytest.raises(OxyError, match="share items"):
        before.compare(evaluate(router(), "router", [("other", "cards")]))


def test_the_practice_model_is_named_in_a_report():
    assert "says nothing about a real model" in str(evaluate(MAS(Agent("a")), "a", TICKETS[:1]))


def test_gaia_imports_with_its_attachments(bank, tmp_path):
    tasks = [("Sum?", "3", "n.csv"), ("Picture?", "image_url", "p.png"), ("Plain?", "Plain?", "")]
    rows = [
        {"task_id": q, "Question": q, "Level": 1, "Final answer": a, "file_name": f}
        for q, a, f in tasks
    ]
    (tmp_path / "metadata.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "n.csv").write_text("1,2")
    (tmp_path / "p.png").write_bytes(b"\x89PNG....")
    data = bank.import_dataset("gaia", tmp_path / "metadata.jsonl")
    (tmp_path / "n.csv").unlink()

    def script(messages, tools):
        if isinstance(content := messages[-1]["content"], list):
            return content[1]["type"]
        return f"FINAL ANSWER: {3 if content.endswith('n.csv' + chr(10) + '1,2') else content}"

    assert (
        evaluate(MAS(FunctionLLM("default", script), Agent("a")), "a", data, scorer="gaia").score
        == 1
    )
    assert data[0].extra == {"task_id": "Sum?", "level": "1"}
    (tmp_path / "metadata.jsonl").write_text(json.dumps({**rows[0], "file_name": "../x"}))
    with pytest.raises(OxyError, match="outside the table's own folder"):
        bank.import_dataset("gaia", tmp_path / "metadata.jsonl")


def test_the_command_line_fails_below_the_least_score(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "app.py").write_text(
        "from tests.evolve.systems import router\nmas = router()\ndef half(output): return 0.5"
    )
    (tmp_path / "t.csv").write_text("text,team\nmy card,cards\nmy loan,loans\n")
    words = ["eval", "app.py", "router", "--data", "t.csv", "--input", "text", "--expected", "team"]
    assert main([*words, "--min-score", "0.5"]) == 0
    assert main([*words, "--min-score", "0.6"]) == 1
    assert "my loan → cards (expected loans)" in capsys.readouterr().out
    assert main([*words, "--scorer", "half", "--min-score", "0.5"]) == 0
    both = ["--scorer", "half", "--scorer", "tool_path"]
    assert main([*words, *both, "--min-score", "0.5"]) == 1
    assert "By tool_path: 0.0%" in capsys.readouterr().out
    assert main([*words, "--min-score", "80"]) == 2


def test_a_broken_bank_does_not_stop_an_evaluation(tmp_path):
    (tmp_path / "bank.sqlite").write_text("junk" * 500)
    with pytest.warns(OxyWarning):
        assert evaluate(router(Bank(tmp_path)), "router", TICKETS).score == 0.5


def test_items_change_no_real_scope_and_repeats_are_not_cached(bank):
    def spend(ctx: Context, amount: int):
        ctx.app["spent"].append(amount)
        return len(ctx.app["spent"])

    answers = itertools.cycle("ab")
    mas = MAS(Tool(spend), FunctionLLM("m", lambda m, t: next(answers)), bank=bank, cache=True)
    mas.app["spent"] = []
    assert evaluate(mas, "spend", [(1, 1), (2, 1)]).score == 1
    assert mas.app == {"spent": []}
    assert evaluate(mas, "m", [("?", "a")], repeats=6, concurrency=1).score == 0.5
