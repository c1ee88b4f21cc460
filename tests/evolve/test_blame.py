import asyncio
import json
import math
import random
import threading
from typing import Literal

import pytest

from oxynb import (
    MAS,
    Agent,
    Bank,
    Context,
    Examples,
    FunctionLLM,
    HumanAgent,
    InvalidValue,
    Map,
    ModelError,
    Mount,
    OxyError,
    Router,
    Sequence,
    Tool,
    ToolCall,
    Workflow,
    blame,
    evaluate,
    optimize,
    scorers,
)
from oxynb.evolve.blame.blaming import prepare
from tests.support.five_agents import JOBS, NUMBERS, five_agents
from tests.support.planted import SHAPES, System


def calculator(*, slip=1, repeatable=True, bank=None, **options):
    """Its small model passes `add` a wrong number. `ran` lists the tool's real calls."""
    ran = []

    def add(a: int, b: int) -> int:
        ran.append((a, b))
        return a + b

    def model(error):
        def script(messages, tools):
            if messages[-1]["role"] == "tool":
                return f"It is {messages[-1]['content']}."
            return ToolCall("add", {"a": 17, "b": 25 + error})

        return script

    mas = MAS(
        FunctionLLM("default", model(slip)),
        FunctionLLM("strong", model(0)),
        Tool(add, repeatable=repeatable, **options),
        Agent("calc", uses=["add"]),
        bank=bank,
    )
    return mas, ran


def why(mas, run, **settings):
    return blame(mas, run, **{"expected": 42, "scorer": "contains", "llm": "strong"} | settings)


def line(*steps):
    """A flow of one-turn agents. Each step is a function of a number, or two: small and strong."""
    pairs = [step if isinstance(step, tuple) else (step, step) for step in steps]

    def model(which):
        return lambda messages, tools: str(
            pairs[int(messages[0]["content"])][which](int(messages[-1]["content"]))
        )

    agents = [Agent(f"step{n}", prompt=str(n)) for n in range(len(steps))]
    models = FunctionLLM("default", model(0)), FunctionLLM("strong", model(1))
    return MAS(*models, *agents, Sequence("line", [agent.name for agent in agents]))


def plus_one(n):
    return n + 1


def wrong(n):
    return n + 100


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fault", ["against", "llm", "tool", "once"])
def test_it_names_the_planted_call_among_decoys_and_repeats_no_effect(shape, fault):
    system = System(3, shape, 45)
    passing = system.run()
    run, planted = system.plant(passing, "tool" if fault == "tool" else "llm")
    system.fault, effects = None if fault == "once" else system.fault, system.effects.total()
    given = {"llm": {"llm": "strong"}, "once": {}}.get(fault, {"against": passing})

    verdict = blame(system.mas, run, expected=passing.output, **given)

    assert (verdict.outcome, verdict.node) == ("found", planted)
    assert (verdict.fork.output, verdict.fork.forked_at) == (passing.output, planted.id)
    assert len(verdict.trials) <= 2 * math.log2(len(run.nodes)) + 6
    assert system.effects.total() == effects


def test_the_first_wrong_call_is_blamed_and_its_fork_changes_that_alone():
    mas, _ = calculator()
    run = mas.run("calc", "17 + 25?")

    verdict = why(mas, run)

    assert (verdict.node, verdict.components) == (run.nodes[1], ["calc"])
    assert verdict.fork.output == "It is 42."
    assert [node for node in verdict.fork.nodes if node.edited] == verdict.mended
    assert verdict.mended[0].output.tool_calls == (ToolCall("add", {"a": 17, "b": 25}),)
    assert (verdict.changed, verdict.controls) == ((3, 3), (0, 3))
    assert "With that call answered by strong, 3 of 3 forks passed." in repr(verdict)


def test_a_better_model_that_could_recover_later_still_points_to_the_root():
    mas = line(plus_one, (wrong, plus_one), plus_one, (plus_one, lambda n: 4))

    assert why(mas, mas.run("line", "0"), expected=4).components == ["step1"]


def test_two_calls_that_must_both_change_are_named_together():
    mas = line(plus_one, (wrong, plus_one), plus_one, (wrong, plus_one), plus_one)

    verdict = why(mas, mas.run("line", "0"), expected=5)

    assert (verdict.outcome, verdict.node, verdict.fork.output) == ("several", None, "5")
    assert verdict.components == ["step1", "step3"]
    assert verdict.headline.startswith("2 calls must change together")


def test_a_run_that_passes_is_not_forked():
    mas, _ = calculator(slip=0)

    verdict = why(mas, mas.run("calc", "17 + 25?"))

    assert (verdict.outcome, verdict.node, verdict.trials) == ("passes", None, [])


def test_a_fault_in_a_flows_own_code_is_put_on_no_call():
    mas, flips = line(plus_one, plus_one), iter([1, 1, 0, 1, 0, 0] * 20)

    async def flaky(ctx, input):
        return int(await ctx.call("line", input)) + next(flips)

    mas.add(Workflow("flaky", flaky, uses=["line"]))
    verdict = why(mas, mas.run("flaky", "0"), expected=2)

    assert (verdict.outcome, verdict.node, verdict.fork) == ("flaky", None, None)


def test_when_nothing_helps_it_says_what_to_give():
    mas, _ = calculator()
    run = mas.run("calc", "17 + 25?")

    alone, too_strict = why(mas, run, llm=None), why(mas, run, scorer=None)

    assert (alone.outcome, alone.node, len(alone.trials)) == ("nothing", None, 7)
    assert "a better model to ask" in alone.reasons
    assert too_strict.node is None and "Try the scorer contains" in too_strict.notes[-1]


def test_a_random_model_gets_counts_and_intervals():
    dice = random.Random(1)
    mas = line(plus_one, lambda n: n + dice.choice([1, 1, 100]), plus_one)
    run = next(run for _ in range(50) if (run := mas.run("line", "0")).output != "3")

    verdict = why(mas, run, expected=3, llm=None, concurrency=1)

    assert verdict.is_random and verdict.components == ["step1"]
    assert verdict.controls.passed == 0 < verdict.changed.passed
    assert verdict.reasons.count("95% interval") == 2


def test_a_decoy_that_only_has_the_faulty_call_made_again_is_not_blamed():
    replies = {"word": lambda: "five ", "count": lambda: "6"}
    mas = MAS(
        FunctionLLM("default", lambda messages, tools: replies[messages[0]["content"]]()),
        Agent("word", prompt="word"),
        Agent("count", prompt="count"),
        Sequence("line", ["word", "count"]),
    )
    passing = mas.run("line", "go")
    replies |= {"word": lambda: "Five ", "count": iter(["100", *["6"] * 99]).__next__}

    verdict = blame(mas, mas.run("line", "go"), expected="6", against=passing)

    assert verdict.components == ["count"]


def test_a_tool_with_effects_is_simulated_until_it_is_allowed():
    mas, ran = calculator(repeatable=False)
    run = mas.run("calc", "17 + 25?")

    held = why(mas, run)

    assert (held.outcome, ran) == ("nothing", [(17, 26)])
    simulated = [n for trial in held.trials for n in trial.nodes if "simulated" in n.labels]
    assert {(n.input["b"], n.output) for n in simulated} == {(25, 43)}
    assert "add was not run" in held.notes[0]
    assert why(mas, run, allow="add").node is run.nodes[1] and ran == [(17, 26), (17, 25)]
    with pytest.raises(OxyError, match="Did you mean 'add'"):
        why(mas, run, allow=["ad"])


def test_a_tool_that_the_run_never_called_is_denied():
    sent = []
    mas, _ = calculator()
    mas.add(
        Tool(lambda: sent.append(1), name="send"),
        Agent("calc", uses=["add", "send"]),
        FunctionLLM("strong", lambda m, tools: ToolCall("send") if len(m) == 1 else "No idea."),
    )

    verdict = why(mas, mas.run("calc", "17 + 25?"))

    assert not sent and "send was not run. In some forks it failed" in repr(verdict)


def test_trials_ask_no_person_and_an_approver_only_of_what_is_allowed():
    asked = []
    mas, ran = calculator(confirm=True)
    mas.approver = lambda node: asked.append(node) or True
    mas.add(HumanAgent("boss"), Sequence("both", ["boss", "calc"]))
    run = mas.start("both", "17 + 25?")
    run.wait_for_pause(10)
    run.resume(output="Go on.")

    assert why(mas, run.wait()).outcome == "nothing" and len(ran) == len(asked) == 1
    assert why(mas, run, allow=["add"]).components == ["calc"] and len(ran) == 2
    mas.approver = lambda node: False
    assert why(mas, run, allow=["add"]).node is None and len(ran) == 2


def test_a_call_that_a_person_rejected_stays_rejected_even_if_its_tool_is_allowed():
    mas, ran = calculator(confirm=True)
    run = mas.start("calc", "17 + 25?")
    run.wait_for_pause(10)
    run.reject("Never that.")

    assert why(mas, run.wait(), allow=["add"]).node is run.nodes[1] and ran == [(17, 25)]


def test_an_agent_that_nobody_approved_does_not_run():
    entered, mas = [], line((wrong, plus_one))
    mas.add(
        Workflow("risky", lambda ctx, input: entered.append(input) or input, confirm=True),
        Sequence("both", ["line", "risky"]),
    )

    assert why(mas, mas.run("both", "0"), expected=1).node is None and not entered


def test_a_simulated_result_that_may_hide_an_earlier_cause_is_pointed_out(tmp_path):
    mas, _ = calculator(repeatable=False, bank=Bank(tmp_path / "bank.db"))
    first = mas["strong"].script
    mas.add(FunctionLLM("strong", lambda m, tools: "42" if len(m) > 1 else first(m, tools)))

    verdict = why(mas, mas.run("calc", "17 + 25?"))

    assert verdict.node.number == 3 and "may hide an earlier cause" in verdict.save()[0].comment


def test_a_simulated_result_stays_out_of_training_files(tmp_path):
    mas, _ = calculator(repeatable=False, bank=(bank := Bank(tmp_path / "bank.db")))
    asks_right = {"expected": None, "scorer": lambda run: run.node("add").input["b"] == 25}
    (pair,) = why(mas, mas.run("calc", "17 + 25?"), **asks_right).save("preference")
    bank.samples.review(pair, "approved")

    written = bank.export(tmp_path / "pairs.jsonl", "dpo")

    assert written.count == 0 and "simulated tool result" in str(written)


def test_among_random_turns_only_the_one_that_decides_is_named():
    named = []
    for seed in range(12):
        dice = random.Random(seed)
        mas = line(lambda n, d=dice: d.randrange(999), lambda n, d=dice: d.choice([1, 9]), int)
        run = next(run for _ in range(50) if (run := mas.run("line", "0")).output != "1")
        named.append(blame(mas, run, expected=1, concurrency=1).components)

    assert named.count(["step1"]) >= 11 and named.count(["step1"]) + named.count([]) == 12


def test_a_replayed_tool_makes_its_changes_to_the_scopes_in_the_trial_alone():
    def remember(ctx: Context) -> None:
        ctx.session["base"] = ctx.app["visits"] = ctx.app.get("visits", 0) + 10

    async def flow(ctx, input):
        await ctx.call("remember")
        return int(await ctx.call("line", input)) + ctx.session["base"]

    mas = line(plus_one, (wrong, plus_one))
    mas.add(Tool(remember), Workflow("flow", flow, uses=["remember", "line"]))

    verdict = why(mas, mas.run("flow", "0", session="s"), expected=12)

    assert verdict.components == ["step1"] and mas.app == {"visits": 10}


def test_a_changed_lookup_reaches_the_prompt_of_the_turn_after_it():
    facts = ["Paris", "Lyon"]

    async def flow(ctx, input):
        system = {"role": "system", "content": await ctx.call("fact")}
        return str(await ctx.call("default", [system, {"role": "user", "content": input}]))

    mas = MAS(
        FunctionLLM("default", lambda messages, tools: messages[0]["content"]),
        Tool(lambda: facts.pop(0), name="fact"),
        Workflow("flow", flow, uses=["fact", "default"]),
    )
    passing, run = mas.run("flow", "Capital?"), mas.run("flow", "Capital?")

    assert blame(mas, run, expected="Paris", against=passing).node.name == "fact"


def test_a_run_that_failed_only_has_to_end_well():
    errors = [KeyError("busy")]

    def fetch(input: str) -> str:
        if errors:
            raise errors.pop()
        return input

    mas = line(plus_one)
    mas.add(Tool(fetch, repeatable=True), Sequence("both", ["line", "fetch"]))

    verdict = blame(mas, mas.run("both", "0"))

    assert verdict.node.name == "fetch" and "made again" in verdict.reasons


def test_it_goes_into_a_mounted_system():
    inner = line(plus_one, wrong)
    mas = MAS(FunctionLLM("better", lambda m, tools: str(int(m[-1]["content"]) + 1)))
    mas.add(Mount("inner", inner, "line"))

    assert why(mas, mas.run("inner", "0"), expected=2, llm="better").components == ["step1"]


def test_a_judge_says_what_passes():
    def grade(messages, tools):
        return json.dumps({"grade": "meets" if "42" in messages[-1]["content"] else "fails"})

    mas, _ = calculator()
    mas.add(FunctionLLM("grader", grade))
    run = mas.run("calc", "17 + 25?")

    verdict = why(mas, run, expected=None, scorer=scorers.judge("It is right.", llm="grader"))

    assert verdict.node is run.nodes[1]


@pytest.mark.parametrize("budget", [1, 2, 4, 7])
def test_a_small_budget_is_kept_and_names_nothing_unproved(budget):
    mas = line(*[plus_one] * 5, (wrong, plus_one), *[(plus_one, lambda n: f" {n + 1}")] * 5)

    verdict = why(mas, mas.run("line", "0"), expected=11, budget=budget)

    assert len(verdict.trials) == budget and verdict.node is None
    assert "budget ran out" in verdict.reasons


def test_the_proofs_forks_run_at_once_up_to_the_limit():
    under_way, most = set(), []

    async def count(call, proceed):
        under_way.add(call.ctx.run)
        await asyncio.sleep(0.01)
        most.append(len(under_way))
        under_way.discard(call.ctx.run)
        return await proceed()

    mas = line((wrong, plus_one), plus_one)
    run = mas.run("line", "0")
    mas.aspects.append(count)

    assert why(mas, run, expected=2, concurrency=3).components == ["step0"] and max(most) == 3


def test_stopping_cancels_every_trial():
    began, mas = threading.Event(), line((wrong, plus_one))

    async def slow(messages, tools):
        began.set()
        await asyncio.sleep(60)

    mas.add(FunctionLLM("strong", slow))
    job = prepare(mas, mas.run("line", "0"), "1", None, llm="strong").start()
    assert began.wait(10)

    job.stop()

    job.ended.result(10)
    assert job.result.outcome == "stopped"
    assert job.result.trials[-1].wait(10).status == "cancelled"


def test_bad_settings_are_refused_with_their_cause():
    def down(messages, tools):
        raise ModelError("Nobody answers at that address.")

    mas, _ = calculator()
    mas.add(FunctionLLM("down", down))
    run = mas.run("calc", "17 + 25?")
    for settings, said in [
        ({"llm": "down"}, "'down' gave no reply.*Nobody answers"),
        ({"llm": "add"}, "not a language model"),
        ({"llm": "strnog"}, "Did you mean 'strong'"),
        ({"against": run}, "does not pass either"),
        ({"against": mas.run("add", {"a": 1, "b": 1})}, "takes a run of 'calc'"),
        ({"expected": None}, "needs to know what a right answer is"),
        ({"scorer": lambda output: 1 / 0}, "The scorer failed: ZeroDivisionError"),
        ({"budget": 0}, "budget"),
    ]:
        with pytest.raises(OxyError, match=said):
            why(mas, run, **settings)
    with pytest.raises(OxyError, match="first run the cells"):
        why(MAS(), run)
    paused = mas.start("calc", "17 + 25?", breakpoints=["add"])
    paused.wait_for_pause(10)
    with pytest.raises(InvalidValue, match="is paused"):
        why(mas, paused)
    paused.cancel()


def test_a_run_past_the_limit_is_refused():
    mas = line(plus_one)
    mas.add(Map("each", ["line"], max_items=2_000))

    with pytest.raises(InvalidValue, match="up to 1,000 calls"):
        why(mas, mas.run("each", ["0"] * 1_001))


# With a bank.


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path / "bank.db")


def test_trials_bypass_the_cache_and_stay_out_of_the_bank(bank):
    answers = iter([100, *[1] * 50])
    mas, heard = line(lambda n: n + next(answers)), []
    mas.bank = bank
    mas.cache = True
    bank.samples.collect()
    run = mas.run("line", "0")
    mas.subscribe(heard.append)

    assert blame(mas, run, expected=1).components == ["step0"]
    assert (bank.count(), len(bank.samples.list()), bank.cache.count(), heard) == (1, 1, 1, [])


def test_a_stored_run_is_blamed_by_its_annotation_after_a_restart(bank):
    run = calculator(bank=bank)[0].run("calc", "17 + 25?")
    bank.annotate(run, correction="It is 42.")
    mas, _ = calculator(bank=Bank(bank.path))

    verdict = blame(mas, mas.bank.load(run.id), llm="strong")

    assert verdict.node.number == 1 and "from its annotation" in repr(verdict)


def test_a_stored_run_is_blamed_by_its_dataset_row(bank):
    mas, _ = calculator(bank=bank)
    rows = [{"input": f"17 + 25, take {n}", "expected": "42"} for n in range(4)]
    part = bank.import_dataset("sums.small", rows).sample(2)
    run_id = evaluate(mas, "calc", part, scorer="contains").rows[0].run_id

    verdict = blame(mas, bank.load(run_id), llm="strong")

    assert verdict.node.number == 1
    assert "by contains, expecting '42' (from the dataset sums.small@1" in repr(verdict)


def test_its_own_correction_is_not_shown_to_a_trial_as_an_example(bank):
    def copies(messages, tools):
        return next((m["content"] for m in messages if m["role"] == "assistant"), "No idea.")

    mas = MAS(FunctionLLM("default", copies), Agent("a", examples=Examples("approved")), bank=bank)
    bank.embedder = False
    bank.annotate(run := mas.run("a", "What is the capital of France?"), correction="Paris")

    assert blame(mas, run).outcome == "nothing"


def test_a_run_whose_prompt_was_mended_since_is_outdated(bank):
    mas = MAS(FunctionLLM("default", lambda m, tools: m[0]["content"]), bank=bank)
    mas.add(Agent("a", prompt="wrong"))
    run = mas.run("a", "hi")
    mas.add(Agent("a", prompt="right"))

    verdict = blame(mas, bank.load(run.id), expected="right")

    assert verdict.outcome == "outdated" and "of a have changed since" in verdict.reasons


def test_a_saved_correction_waits_for_review_and_then_trains_the_right_agent(bank, tmp_path):
    mas, _ = calculator(bank=bank)
    mas.add(Sequence("desk", ["calc"]))
    verdict = why(mas, mas.run("desk", "17 + 25?"))

    (sample,), (again,) = verdict.save(), verdict.save()

    assert (sample.name, sample.status, sample.model_labelled) == ("calc", "annotated", True)
    assert bank.samples.list("annotated") == [again] and len(bank.samples.annotations(again)) == 1
    bank.samples.review(again, "approved")
    assert bank.export(tmp_path / "calc.jsonl", "dpo", name="calc").count == 1
    assert '"b":25' in (tmp_path / "calc.jsonl").read_text().replace("\\", "")
    assert verdict.save()[0].status == "approved"


def test_a_wrong_answer_is_saved_as_its_agents_own(bank):
    teams = {"default": "cards", "strong": "loans"}
    models = [FunctionLLM(name, lambda m, t, said=said: said) for name, said in teams.items()]
    mas = MAS(*models, Agent("sorter", output=Literal["cards", "loans"]), bank=bank)
    verdict = blame(mas, mas.run("sorter", "my mortgage"), expected="loans", llm="strong")

    (sample,) = verdict.save()

    assert (sample.name, sample.correction) == ("sorter", "loans")


def test_a_saved_preference_pairs_the_run_with_its_fork(bank, tmp_path):
    mas, _ = calculator(bank=bank)
    verdict = why(mas, mas.run("calc", "17 + 25?"))

    (pair,) = verdict.save("preference")

    assert (pair.against, pair.label, pair.status) == (verdict.fork.id, "B", "annotated")
    bank.samples.review(pair, "approved")
    assert bank.export(tmp_path / "pairs.jsonl", "dpo").count == 1
    assert mas.fork(bank.load(verdict.fork.id), 3).wait(10).output == "It is 42."
    with pytest.raises(InvalidValue, match="names no call"):
        why(mas, verdict.run, llm=None).save()


# A whole report, and the optimiser.


def test_a_report_ranks_the_components():
    def model(is_small):
        def script(messages, tools):
            asked = messages[-1]["content"]
            if tools:
                return ToolCall("cards" if is_small or "card" in asked else "loans")
            return "?" if is_small and "lost" in asked else messages[0]["content"]

        return script

    mas = MAS(
        FunctionLLM("default", model(True)),
        FunctionLLM("strong", model(False)),
        *(Agent(team, prompt=team) for team in ("cards", "loans")),
        Router("router", ["cards", "loans"]),
    )
    data = [(f"loan {n}", "loans") for n in range(3)]
    data += [("my card", "cards"), ("lost card", "cards"), ("odd card", "nobody knows")]

    ranking = blame(mas, evaluate(mas, "router", data), llm="strong")

    assert ranking.components == {"router": 3, "cards": 1}
    assert repr(ranking).startswith("router caused 3 of 5 failures. cards caused 1.\nWith no cause")


def test_one_row_that_cannot_be_scored_does_not_cost_the_others():
    def picky(output, expected):
        return 1 / (int(output) - 2) and output == expected

    mas = line((wrong, plus_one))
    report = evaluate(mas, "line", [("0", "1"), ("1", "2")], scorer=picky)

    ranking = blame(mas, report, llm="strong")

    assert [verdict.outcome for verdict in ranking.verdicts] == ["found", "stopped"]
    assert "In 1 of the rows: The scorer failed: ZeroDivisionError" in repr(ranking)


def test_with_blame_the_optimiser_rewrites_only_the_prompt_at_fault():
    mas, asked = five_agents("squarer", spoils=1.0), []
    mas.subscribe(lambda event: event.type == "ended" and asked.append(event.run))
    settings = {"components": JOBS, "llm": "strong"}

    blind = optimize(five_agents("squarer", spoils=1.0), "line", NUMBERS, **settings)
    told = optimize(mas, "line", NUMBERS, blame=True, **settings)

    assert told.after.score == blind.after.score == 1 and told.best.spent < blind.best.spent
    (request,) = (run.input.messages[0]["content"] for run in asked if run.name == "strong")
    assert "An experiment proved that this reply of squarer" in request
    assert "squarer caused 1" in told.notes[-1]


def test_the_optimiser_takes_a_ranking_without_its_held_out_rows():
    mas, asked = five_agents("adder"), []
    ranking = blame(mas, evaluate(mas, "line", NUMBERS[:12]), llm="strong")
    mas.subscribe(lambda event: event.type == "ended" and asked.append(event.run))
    parts = {"validation": NUMBERS[4:8], "test": NUMBERS[8:12]}

    found = optimize(
        mas, "line", NUMBERS[:4], components=JOBS, llm="strong", blame=ranking, **parts
    )

    assert found.after.score == 1 and "adder caused 4" in found.notes[-1]
    assert found.best.spent == 4 + 4 + 1 + 4 + 4  # two passes over each part, and one rewrite
