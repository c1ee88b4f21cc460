"""Tools in the prompt. The scripted replies are of the kinds that small models give."""

import json
from typing import Literal

import pytest

from oxynb import MAS, Agent, OpenAILLM, Tool
from oxynb.llms.families import turn_for
from oxynb.llms.guesses import overlooks
from oxynb.llms.parts import in_turn, parts_of
from oxynb.llms.repeats import NUDGE
from tests.support.model_server import ModelServer, call, delta, events, whole
from tests.support.parts import add, mul


def weather(city: str) -> str:
    """Give the weather in a city."""
    return {"Oslo": "snow", "Lima": "fog"}[city]


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


def as_json(*calls):
    return json.dumps([{"name": name, "arguments": arguments} for name, arguments in calls])


def tagged(*calls):
    return f"<tool_call>{as_json(*calls)}</tool_call>"


def ask(server, question, *replies, model="smollm2:1.7b", parts=(add, mul, weather)):
    server.responses += [whole(content=r) if isinstance(r, str) else r for r in replies]
    parts = [Tool(part) if callable(part) else part for part in parts]
    llm = OpenAILLM("default", model=model, base_url=server.url, tool_mode="schema", retries=0)
    run = MAS(llm, *parts, Agent("a", uses=[part.name for part in parts])).run("a", question)
    assert server.responses == [], run.error
    return run


def made(run):
    return [(node.name, node.input) for node in run.nodes if node.kind == "tool"]


def notes(run):
    return " ".join(note for node in run.nodes for note in node.notes)


@pytest.mark.parametrize("model", ["smollm2:1.7b", "other"])
def test_it_decides_freely_makes_several_calls_at_once_and_answers_plainly(server, model):
    calls = ("weather", {"city": "Oslo"}), ("weather", {"city": "Lima"})
    run = ask(server, "Weather in Oslo and Lima?", tagged(*calls), "Snow, and fog.", model=model)
    assert (made(run), run.output) == (list(calls), "Snow, and fog.")
    assert [("response_format" in sent, sent["max_tokens"]) for sent in server.requests] == [
        (False, 1024)
    ] * 2
    assert "snow" in server.requests[1]["messages"][-1]["content"]
    assert '"name": "weather"' in run.nodes[1].prompts[0]


@pytest.mark.parametrize("model", ["smollm2:1.7b", "other"])
@pytest.mark.parametrize(
    "broken",
    [
        tagged(("add", {"a": "17 apples", "b": 25})),
        '<tool_call>[{"name": "add", 17, 25}]</tool_call>',
    ],
)
def test_a_call_that_does_not_fit_is_written_again_under_a_grammar(server, model, broken):
    good = "add", {"a": 17, "b": 25}
    run = ask(server, "17 + 25", broken, as_json(good), "42", model=model)
    assert made(run) == [good] and "written again under a grammar" in notes(run)
    assert server.requests[1]["response_format"]["json_schema"]["schema"]["minItems"] == 1


def test_a_call_that_is_cut_off_never_runs(server):
    run = ask(server, "17 + 25", whole("length", content='<tool_call>[{"name": "add", "argu'))
    assert made(run) == [] and "cut off, so nothing ran" in run.error


def test_a_typed_answer_that_is_cut_off_names_the_limit_and_is_not_asked_again(server):
    server.responses.append(whole("length", content='{"value": "ro'))
    llm = OpenAILLM("default", model="m", base_url=server.url, tool_mode="schema")
    run = MAS(llm, Agent("a", output=Literal["roads", "parks"])).run("a", "A pothole")
    assert "--max-tokens" in run.error and len(server.requests) == 1


def test_the_words_before_a_call_stream_but_the_call_does_not(server):
    text = f"Let me see. {tagged(('add', {'a': 1, 'b': 2}))}"
    pieces = events(*(delta(content=letter) for letter in text), delta("stop"))
    server.responses += [pieces, whole(content="3")]
    model, heard = OpenAILLM("default", model="m", base_url=server.url, tool_mode="schema"), []
    mas = MAS(model, Tool(add), Agent("a", uses=["add"]))
    mas.subscribe(lambda event: event.type == "streamed" and heard.append(event.text))
    assert made(mas.run("a", "1 + 2")) == [("add", {"a": 1, "b": 2})]
    assert "".join(heard) == "Let me see. 3"


def test_a_call_that_needs_a_result_waits_for_it_and_the_guess_never_runs(server):
    plan = tagged(("add", {"a": 238, "b": 519}), ("mul", {"a": 747, "b": 13}))
    run = ask(server, "Add 238 and 519, then times 13", plan, '{"a": 757, "b": 13}', "9841")
    assert made(run) == [("add", {"a": 238, "b": 519}), ("mul", {"a": 757, "b": 13})]
    assert "add(a=238, b=519) returned: 757" in server.requests[1]["messages"][0]["content"]
    assert "it goes on to mul" in notes(run)


def test_a_plan_that_is_written_again_under_a_grammar_still_waits_for_its_results(server):
    broken = '<tool_call>[{"name": "mul", "arguments": {"a": 2 + 3, "b": 4}}]</tool_call>'
    plan = as_json(("add", {"a": 2, "b": 3}), ("mul", {"a": 6, "b": 4}))
    run = ask(server, "Add 2 and 3, then times 4", broken, plan, '{"a": 5, "b": 4}', "20")
    assert made(run) == [("add", {"a": 2, "b": 3}), ("mul", {"a": 5, "b": 4})]


def test_where_its_plan_is_no_good_it_is_asked_about_each_step_alone(server):
    steps = ("weather", {"city": "Oslo"}), ("add", {"a": 1, "b": 2})
    replies = tagged(("forecast", {})), *map(tagged, steps), '{"a": 1, "b": 2}', "Snow, and 3."
    run = ask(server, "Weather in Oslo, then add 1 and 2", *replies)
    assert made(run) == list(steps)
    asked = [sent["messages"][-1]["content"] for sent in server.requests[1:3]]
    assert asked == ["Weather in Oslo", "add 1 and 2"]


@pytest.mark.parametrize(
    ("step", "rate", "kept"),
    [("bill that", 150, False), ("bill that at 60", 60, True), ("bill that at 5%", 0.05, True)],
)
def test_an_optional_number_that_nobody_gave_is_left_to_its_default(server, step, rate, kept):
    def bill(nights: int, rate: float = 80) -> float:
        return nights * rate

    plan = tagged(("add", {"a": 1, "b": 3}), ("bill", {"nights": 2}))
    replies = plan, json.dumps({"nights": 4, "rate": rate}), "Billed."
    run = ask(server, f"Add 1 and 3, then {step}", *replies, parts=(add, bill))
    assert run.node("bill").output == 4 * (rate if kept else 80)
    assert ("made up a value for rate" in notes(run)) is not kept


@pytest.mark.parametrize(
    ("result", "written", "answer"),
    [
        (7, "17 + 25 is 42.", "add returned: 7"),
        (1170, "It is 1,170.", "It is 1,170."),
        (7, "It is seven.", "It is seven."),
    ],
)
def test_an_answer_cannot_overrule_a_result(server, result, written, answer):
    run = ask(server, "What is 17 + 25?", tagged(("add", {"a": 17, "b": 25})), "It is 42.")
    server.responses.append(whole(content=written))
    branch = run.mas.fork(run, "add", output=result).wait()
    assert branch.output == answer and (written in notes(branch)) is (written != answer)


@pytest.mark.parametrize(
    ("question", "written", "wanted"),
    [
        ("And in Lima?", ["Oslo", "Lima", "Lima"], ["Lima"]),
        ("Lima, and Oslo again?", ["Lima", "Oslo"], ["Lima", "Oslo"]),
        ("Look there again.", ["Oslo"], ["Oslo"]),
        ("Look at Lima twice.", ["Lima", "Lima"], ["Lima", "Lima"]),
    ],
)
def test_a_call_that_it_only_copies_or_doubles_does_not_run(server, question, written, wanted):
    for cities in (["Oslo"], written):
        calls = (("weather", {"city": city}) for city in cities)
        server.responses += [whole(content=tagged(*calls)), whole(content="Cold.")]
    llm = OpenAILLM("default", model="smollm2", base_url=server.url, tool_mode="schema")
    mas = MAS(llm, Tool(weather), Agent("a", uses=["weather"]))
    _, run = (mas.run("a", text, session="s") for text in ("Weather in Oslo?", question))
    assert [given["city"] for _, given in made(run)] == wanted
    assert ("only repeated" in notes(run)) is (written != wanted)


def test_an_answer_may_round_a_result():
    assert [overlooks(f"About {n}.", "7.149", "") for n in (7, 7.1, 7.2)] == [False, False, True]


def test_a_fork_keeps_the_plan_and_fills_it_from_the_new_result(server):
    plan = tagged(("add", {"a": 2, "b": 3}), ("mul", {"a": 5, "b": 4}))
    run = ask(server, "Add 2 and 3, then times 4", plan, '{"a": 5, "b": 4}', "20")
    server.responses += [whole(content='{"a": 7, "b": 4}'), whole(content="28")]
    assert made(run.mas.fork(run, "add", output=7).wait())[-1] == ("mul", {"a": 7, "b": 4})
    assert "returned: 7" in server.requests[-2]["messages"][0]["content"]


def test_after_a_failure_it_may_mend_its_call_once_and_does_not_go_on(server):
    first = tagged(("weather", {"city": "Bergen"}), ("add", {"a": 1, "b": 2}))
    again = tagged(("weather", {"city": "Voss"}))
    run = ask(server, "Weather in Bergen, then add 1 and 2", first, again, "I could not.")
    assert [name for name, _ in made(run)] == ["weather", "weather"]
    assert "does not go on to add" in notes(run)
    assert "what was not done" in server.requests[-1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("question", "reply", "note"),
    [
        ("Who wrote Hamlet?", tagged(("add", {"a": 1, "b": 2})), "made up the values"),
        ("Who wrote Hamlet?", tagged(("search", {"q": "Hamlet"})), "no such tool"),
        ("Is it raining?", tagged(("weather", {})), "no value for city"),
        ("Who wrote Hamlet?", "<tool_call>[]</tool_call>", ""),
        ("Who wrote Hamlet?", "The query cannot be answered with the provided tools.", ""),
    ],
)
def test_where_no_tool_fits_it_is_asked_again_with_no_tools(server, question, reply, note):
    run = ask(server, question, reply, "Plain words.")
    assert (made(run), run.output, note in notes(run)) == ([], "Plain words.", True)
    assert server.requests[1]["messages"] == [{"role": "user", "content": question}]


def test_agents_are_told_the_users_own_words_and_the_results_so_far(server):
    echoes = [Tool(lambda input: f"did {len(input)}", name=name) for name in ("filer", "stock")]
    plan = tagged(("filer", {"input": "order.txt"}), ("filer", {"input": "stock"}))
    replies = plan, tagged(("stock", {"input": "it"})), "Done."
    run = ask(server, "Read order.txt. Then check its stock.", *replies, parts=echoes)
    assert [name for name, _ in made(run)] == ["filer", "stock"]
    assert [given["input"] for _, given in made(run)] == [
        "Read order.txt.",
        "check its stock.\n\nBackground:\n- filer returned: did 15",
    ]


@pytest.mark.parametrize(
    ("text", "count", "parts"),
    [
        ("Read a.txt. Add 2.5 and 3, then stop", 3, ["Read a.txt.", "Add 2.5 and 3", "then stop"]),
        ("One. Two.", 1, ["One. Two."]),
        ("One. Two.", 3, None),
        ("A. B.\n\nBackground:\nC. D.", 2, [f"{x}.\n\nBackground:\nC. D." for x in "AB"]),
    ],
)
def test_a_request_is_split_only_where_the_parts_match_the_steps(text, count, parts):
    assert parts_of(text, count) == parts


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("Read it, and then count it. Then, stop.", ["Read it", "count it.", "stop."]),
        ("What happened then?", ["What happened then?"]),
        ("Then what", ["what"]),
    ],
)
def test_steps_begin_at_then(text, steps):
    assert in_turn(text) == steps


def test_a_repeated_call_gets_a_note_and_a_nudge_and_then_no_tools(server):
    same = tagged(("add", {"a": 1, "b": 2}))
    run = ask(server, "1 + 2", same, same, same, "3", model="other")
    lasts = [sent["messages"][-1]["content"] for sent in server.requests]
    assert [NUDGE in text for text in lasts[:3]] == [False, False, True]
    assert "<tools>" not in str(server.requests[-1]) and run.output == "3"
    assert notes(run).count("repeated add") == 1 and "offered no tools" in notes(run)


@pytest.mark.parametrize(("results", "nudged"), [([1, 1], True), ([1, 2], False)])
def test_a_native_model_is_nudged_too_unless_the_result_has_changed(server, results, nudged):
    polls = [whole(tool_calls=[call("poll", "{}", id=f"c{n}")]) for n in range(2)]
    server.responses += [*polls, whole(content="ok")]
    model = OpenAILLM("default", model="m", base_url=server.url)
    MAS(model, Tool(lambda: results.pop(0), name="poll"), Agent("a", uses=["poll"])).run("a", "?")
    assert (NUDGE in server.requests[-1]["messages"][-1]["content"]) is nudged


def test_the_format_follows_the_models_family_or_its_template():
    hermes = "{% for tool in tools %}...<tool_call>{json}</tool_call>"
    models = [("SmolLM2-360M", ""), ("qwen", hermes), ("coder", f"{hermes}<function=f>"), ("x", "")]
    found = [turn_for(*each).__name__ for each in models]
    assert found == ["PlannedTurn", "TemplateTurn", "PromptedTurn", "PromptedTurn"]
