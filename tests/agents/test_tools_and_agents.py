import asyncio
import dataclasses
import functools
from typing import Annotated, Literal

import pandas as pd
import pytest
from pydantic import BaseModel, Field

from oxynb import MAS, Agent, Context, FunctionLLM, Tool, ToolCall, Workflow
from tests.support.parts import add, asks_for, calculator


class Address(BaseModel):
    city: str


@dataclasses.dataclass
class Point:
    x: int


def test_the_schema_comes_from_the_signature_and_the_docstring():
    def book(
        ctx: Context,
        to: Address,
        nights: Annotated[int, Field(gt=0)],
        room: Literal["single", "double"] = "single",
    ):
        """Book a room.

        Args:
            nights: How long to stay.
        """

    function = Tool(book).as_tool["function"]
    assert function["description"] == "Book a room."
    assert function["parameters"]["required"] == ["to", "nights"]
    assert function["parameters"]["properties"] == {
        "to": {"$ref": "#/$defs/Address"},
        "nights": {"type": "integer", "exclusiveMinimum": 0, "description": "How long to stay."},
        "room": {"type": "string", "enum": ["single", "double"], "default": "single"},
    }


def test_unusual_signatures_work():
    def every(p: Point, /, _x: int, model_config: int = Field(3), *, schema=None, **more):
        return p, _x, model_config, schema, more

    def rows(frame: pd.DataFrame):
        return len(frame)

    class Later:
        async def __call__(self, text: "str"):
            return text

    mas = MAS(Tool(every), Tool(rows), Tool(Later()), Tool(functools.partial(add, b=1)))
    assert mas.run("every", {"p": {"x": "1"}, "_x": 2, "z": 9}).output == (
        *(Point(1), 2, 3, None),
        {"z": 9},
    )
    assert mas.run("rows", pd.DataFrame({"a": [1, 2]})).output == 2
    assert mas["rows"].parameters["properties"] == {
        "frame": {"type": "array", "items": {"type": "object"}}
    }
    assert (mas.run("Later", "hi").output, mas.run("add", 1).output) == ("hi", 2)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"a": "1", "b": "2"}, "3"),
        ({"a": 1}, "'b' is missing"),
        ({"a": 1, "b": 2, "c": 3}, "there is no 'c'"),
        ({"a": "x", "b": 2}, "a: Input should be a valid integer"),
        ('{"a": 12', "not a JSON object"),
    ],
)
def test_a_models_arguments_are_validated(arguments, told):
    output = calculator(ToolCall("add", arguments)).run("calc", "?").output
    assert output == told or (output.startswith("Error: ") and told in output)


@pytest.mark.parametrize("name", ["unknown", "secret", "fake"])
def test_a_model_cannot_call_what_it_was_not_offered(name):
    ran = []
    mas = calculator(ToolCall(name, {"input": "x"}))
    mas.add(Tool(lambda input: ran.append(1), name="secret"))
    run = mas.run("calc", "?")
    assert (run.nodes[2].status, ran) == ("denied", [])
    assert "It may call: add, mul" in run.output


def test_parallel_calls_run_at_once_and_answer_in_order():
    barrier = asyncio.Barrier(2)

    async def meet(n: int):
        await barrier.wait()
        return n

    mas = calculator(ToolCall("meet", {"n": 1}), ToolCall("meet", {"n": 2}), tools=[meet])
    run = mas.start("calc", "?").wait(5)
    assert run.output == "1 | 2"
    _, _, asked, first, second = run.nodes[-1].input.messages
    ids = [call["id"] for call in asked["tool_calls"]]
    assert [first["tool_call_id"], second["tool_call_id"]] == ids
    assert len(set(ids)) == 2


def test_a_sub_agent_is_a_tool_with_one_argument():
    mas = calculator()
    mas.add(
        FunctionLLM("boss", asks_for(ToolCall("calc", {"input": "sum"}))),
        Agent("master", llm="boss", uses=["calc"]),
    )
    run = mas.run("master", "?")
    assert (run.output, run.node("calc").input) == ("5", "sum")
    offered = run.nodes[1].input.tools[0]["function"]
    assert list(offered["parameters"]["properties"]) == ["input"]
    assert offered["description"] == "Do sums. Can call: add, mul."


def test_an_agent_that_calls_itself_fails_naming_the_depth_limit():
    script = asks_for(ToolCall("me", {"input": "again"}))
    run = MAS(FunctionLLM("fake", script), Agent("me", llm="fake", uses=["me"])).run("me", "go")
    assert "depth limit of 32" in run.error
    assert len(run.nodes) < 100


def test_an_endless_model_fails_naming_the_turn_limit_and_gets_no_tools_on_its_last_turn():
    offered = []

    def script(messages, tools):
        offered.append(len(tools))
        return ToolCall("add", {"a": 1, "b": 1})

    agent = Agent("calc", llm="fake", uses=["add"], max_turns=3)
    run = MAS(FunctionLLM("fake", script), Tool(add), agent).run("calc", "?")
    assert "limit of 3 turns" in run.error
    assert offered == [1, 1, 0]


def test_a_sub_agents_broken_model_fails_the_run():
    mas = MAS(
        FunctionLLM("boss", asks_for(ToolCall("worker", {"input": "x"}))),
        FunctionLLM("broken", lambda messages, tools: None),
        Agent("worker", llm="broken"),
        Agent("master", llm="boss", uses=["worker"]),
    )
    assert "must give text, a ToolCall" in mas.run("master", "?").error


def test_a_session_shares_its_conversation_with_no_other():
    def recall(messages, tools):
        return "+".join(m["content"] for m in messages if m["role"] == "user")

    mas = MAS(FunctionLLM("fake", recall), Agent("chat", llm="fake"))
    said = [("a", "s"), ("b", "t"), ("c", "s"), ("d", None), ("e", None)]
    heard = [mas.run("chat", text, session=session).output for text, session in said]
    assert heard == ["a", "b", "a+c", "d", "e"]


def test_messages_are_shared_between_turns_and_cannot_be_changed():
    run = calculator().run("calc", " {12} $HOME\n")
    first, second = (node.input.messages for node in run.nodes if node.kind == "llm")
    assert first[1] is second[1]
    assert (len(first), first[1]["content"]) == (2, " {12} $HOME\n")
    with pytest.raises(TypeError):
        second[2]["tool_calls"].clear()


def test_a_script_with_a_third_parameter_gets_the_request():
    mas = MAS(FunctionLLM("fake", lambda messages, tools, request: type(request).__name__))
    assert mas.run("fake", "hi").output == "LLMRequest"


def test_a_prompt_fills_scope_placeholders_and_nothing_else():
    mas = MAS(
        FunctionLLM("fake", lambda messages, tools: messages[0]["content"]),
        Agent("a", llm="fake", prompt='{{ app.user }} {x} {{ y }} {"k": 1}'),
    )
    assert "holds no 'user'" in mas.run("a", "?").error
    mas.app["user"] = "{{ app.user }}!"
    assert mas.run("a", "?").output == '{{ app.user }}! {x} {{ y }} {"k": 1}'


def test_a_flows_input_annotation_is_validated():
    def where(ctx, input: Address):
        return input.city

    mas = MAS(Workflow("where", where))
    assert mas.run("where", {"city": "Oslo"}).output == "Oslo"
    assert "'city' is missing" in mas.run("where", {}).error
