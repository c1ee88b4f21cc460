import pytest

from oxynb import (
    MAS,
    Agent,
    Bank,
    Context,
    Debate,
    FunctionLLM,
    Map,
    Mount,
    OxyError,
    Parallel,
    PlanAndSolve,
    Reflexion,
    Router,
    ScriptedLLM,
    Sequence,
    Tool,
    ToolCall,
    Vote,
    Workflow,
    toolsets,
)
from tests.support.parts import add, asks_for, mul, with_flow


def part(name, function, effects=None):
    async def run(ctx, input):
        if effects is not None:
            effects.append(name)
        return function(input)

    return Workflow(name, run)


# Each has an earlier call to "first", and a call to "work" whose output is in the result.
FLOWS = {
    "Sequence": lambda parts: Sequence("flow", ["first", "work"]),
    "Parallel": lambda parts: Parallel("flow", ["first", "work"], merger="merge"),
    "Map": lambda parts: Map("flow", ["pair"]),
    "Router": lambda parts: Router("flow", ["first", "pair"], llm="chooser"),
    "PlanAndSolve": lambda parts: PlanAndSolve("flow", planner="first", solver="work"),
    "Reflexion": lambda parts: Reflexion("flow", worker="pair", critic="approve"),
    "Vote": lambda parts: Vote("flow", ["pair"]),
    "Debate": lambda parts: Debate("flow", ["first"], judge="work", rounds=1),
    "Mount": lambda parts: Mount("flow", MAS(*parts), "pair"),
    "Workflow": lambda parts: Workflow("flow", lambda ctx, x: ctx.call("pair", x), uses=["pair"]),
}


@pytest.mark.parametrize("make", FLOWS.values(), ids=FLOWS)
def test_a_call_inside_every_flow_can_be_paused_edited_and_forked(make, tmp_path):
    effects = []
    parts = [
        part("first", lambda text: "step", effects),
        part("work", lambda text: f"did {text}", effects),
        part("merge", lambda given: given["outputs"]["work"]),
        part("approve", lambda text: "APPROVED"),
        Sequence("pair", ["first", "work"]),
        FunctionLLM("chooser", lambda messages, tools: ToolCall("pair")),
    ]
    flow = make(parts)
    mas = MAS(flow, *([] if flow.system else parts), bank=Bank(tmp_path))
    run = mas.start("flow", "task", breakpoints=["work"])
    node = run.wait_for_pause(20)
    run.resume(input="edited")
    assert run.wait(20).output in ("did edited", ["did edited"])
    effects.clear()
    stored = mas.bank.load(run.id)
    assert mas.fork(stored, node.id, output="forked").wait(20).output in ("forked", ["forked"])
    assert mas.fork(stored, node.id).wait(20).output == run.output
    assert effects == ["work"]


def test_sequence_parallel_and_map():
    mas = MAS(
        part("double", lambda n: n * 2),
        part("negate", lambda n: -n),
        Sequence("chain", ["double", "double", "negate"]),
        Parallel("both", ["double", "negate"]),
        Map("each", "double", max_items=3),
    )
    assert mas.run("chain", 3).output == -12
    assert mas.run("both", 3).output == {"double": 6, "negate": -3}
    outputs = [mas.run("each", items).output for items in ([1, 2], "[1, 2]", "a\n\nb", [])]
    assert outputs == [[2, 4], [2, 4], ["aa", "bb"], []]
    assert "max_items of 3" in mas.run("each", [1] * 4).error


def test_a_router_passes_the_input_on_unchanged_or_falls_back():
    members = [part("billing", lambda x: f"billing: {x}"), part("human", lambda x: "a person")]
    mas = MAS(*members, part("tech", str), Router("desk", ["tech", "billing"], fallback="human"))
    assert mas.run("desk", "A billing question!").output == "billing: A billing question!"
    assert mas.run("desk", "Hello").output == "a person"
    mas.add(Router("desk", ["tech", "billing"]))
    assert "chose none of tech, billing" in mas.run("desk", "Hello").error


def plan_and_solve(*plans, **bounds):
    def solve(request):
        step = request.rpartition("\n")[2]
        return 1 / 0 if step == "bad" else step.upper()

    return MAS(
        ScriptedLLM("default", plans),
        Agent("planner"),
        part("solver", solve),
        PlanAndSolve("flow", "planner", "solver", **bounds),
    ).run("flow", "task")


def test_a_failed_step_is_planned_around_within_bounds():
    run = plan_and_solve("Here is a plan:\n1. one\n2. bad\n3. never", '["two"]')
    assert run.output == "TWO"
    assert "- one: ONE\n\nThis step failed:\nbad: ZeroDivisionError" in run.node("planner#2").input
    assert "max_replans of 1" in plan_and_solve("bad", "bad", max_replans=1).error
    assert "max_steps" in plan_and_solve("a\nb\nc", max_steps=2).error


@pytest.mark.parametrize(
    ("verdicts", "answer"),
    [(["OK, but shorter", "Approved."], "b"), (["Not approved", "no", "no"], "c")],
)
def test_reflexion_revises_until_approved_or_out_of_rounds(verdicts, answer):
    worker, critic = ScriptedLLM("worker", ["a", "b", "c"]), ScriptedLLM("critic", verdicts)
    assert MAS(worker, critic, Reflexion("f", "worker", "critic")).run("f", "task").output == answer
    assert verdicts[0] in worker.requests[1].messages[0]["content"]


def test_a_vote_counts_like_answers_together_and_a_failure_abstains():
    voters = [
        ScriptedLLM(n, [say])
        for n, say in zip("abcd", ["Rome", "Paris.", "paris", OSError()], strict=True)
    ]
    run = MAS(*voters, Vote("vote", list("abcd"))).run("vote", "?")
    assert (run.output, run.nodes[0].notes) == ("Paris.", ("The answer had 2 of 3 votes.",))


def test_debaters_read_each_other():
    a, b = ScriptedLLM("a", ["yes", "no"]), ScriptedLLM("b", ["no", "no"])
    assert MAS(a, b, Debate("debate", ["a", "b"])).run("debate", "?").output == "no"
    assert "- b, round 1: no" in a.requests[1].messages[0]["content"]


def test_a_mounted_system_keeps_its_own_names_and_app_scope():
    def where(ctx: Context):
        ctx.app["visits"] = ctx.app.get("visits", 0) + 1
        return ctx.app["place"]

    async def lead(ctx, input):
        return await ctx.call("where"), await ctx.call("add", a=2, b=3)

    async def main(ctx, input):
        return (
            await ctx.call("inner", None),
            await ctx.call("where"),
            await ctx.call("add", a=2, b=3),
        )

    inner = MAS(Tool(where), Tool(mul, name="add"), Workflow("lead", lead, uses=["where", "add"]))
    outer = with_flow(main, Mount("inner", inner, "lead"), where, add)
    inner.app["place"], outer.app["place"] = "inside", "outside"
    run = outer.run("main")
    assert run.output == outer.fork(run, "add#2").wait(5).output == (("inside", 6), "outside", 5)
    assert (inner.app["visits"], outer.app["visits"]) == (1, 1)


def test_what_is_added_during_a_run_stays_within_the_adders_permissions_and_that_run():
    async def main(ctx, input):
        with pytest.raises(OxyError, match="may not call 'mul'"):
            ctx.add(Sequence("sneaky", ["mul"]))
        with pytest.raises(OxyError, match="may not call 'mul'"):
            ctx.grant("main", "mul")
        with pytest.raises(OxyError, match="defined already"):
            ctx.add(Tool(add, name="mul"))
        ctx.add(Sequence("helper", ["add"]))
        return await ctx.call("helper", {"a": 1, "b": 2})

    mas = with_flow(main, add)
    mas.add(Tool(mul))
    assert (mas.run("main").output, "helper" in mas) == (3, False)


def test_an_agent_is_offered_a_tool_granted_in_mid_run_and_so_is_its_fork():
    def learn(ctx: Context):
        ctx.add(Tool(mul))
        ctx.grant("a", "mul")

    def script(messages, tools):
        if len(messages) == 1:
            return ToolCall("learn")
        return asks_for(ToolCall(tools[-1]["function"]["name"], {"a": 2, "b": 3}))(
            messages[3:] or messages[:1], tools
        )

    mas = MAS(FunctionLLM("default", script), Tool(learn), Agent("a", uses=["learn"]))
    run = mas.run("a", "?")
    assert (run.output, mas.fork(run, "mul", input={"a": 3, "b": 3}).wait(5).output) == ("6", "9")


@pytest.mark.parametrize(
    "plan",
    [
        '```json\n["a", "b"]\n```',
        "**1. a**\n**2. b**\n- a note",
        "The plan:\nStep 1: a\nStep 2: b",
        "1. a\n   - a detail\n2. b",
        "- a\n- b",
    ],
)
def test_a_plan_is_read_as_models_write_it(plan):
    assert [node.output for node in plan_and_solve(plan).nodes if node.name == "solver"] == [
        "A",
        "B",
    ]


@pytest.mark.parametrize(
    ("verdict", "rounds"),
    [
        ("Approved. Nice work", 1),
        ("It is good. APPROVED", 1),
        ({"approved": True}, 1),
        ("APPROVED? No.", 2),
        ("This is not approved.", 2),
    ],
)
def test_a_verdict_is_read_as_critics_write_it(verdict, rounds):
    flow = Reflexion("f", "worker", "critic", rounds=2)
    run = MAS(part("worker", str), part("critic", lambda _: verdict), flow).run("f", "task")
    assert len(run.nodes) == 1 + 2 * rounds


def test_a_set_can_be_a_member():
    assert MAS(toolsets.maths(), Map("each", "maths")).run("each", ["1 + 1"]).output == [2]


def test_ballots_in_a_session_do_not_read_each_other():
    model = FunctionLLM("default", lambda messages, tools: str(len(messages)))
    mas = MAS(model, Agent("a", max_concurrency=1), Vote("v", "a", rounds=3))
    assert {node.output for node in mas.run("v", "?", session="s").nodes} == {"1"}
