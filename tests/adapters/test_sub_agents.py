"""Each framework's own ways to put agents together."""

import operator
from typing import Annotated, TypedDict

import pytest

from oxynb import MAS, Agent, Bank, External, InvalidValue, ScriptedLLM, Tool, ToolCall
from tests.support.frameworks import agent_of
from tests.support.model_server import ModelServer, call, whole
from tests.support.protocols import body
from tests.support.shop_server import chat

LAMP = "I want lamp"
CLERK = ["gpt-4o-mini", "lookup", "gpt-4o-mini", "order", "gpt-4o-mini"]


def outline(run):
    return [f"{'.' * depth}{node.name}" for node, depth in run.walk()]


def under(depth, names):
    return ["." * depth + name for name in names]


def calling(name, arguments):
    return whole("tool_calls", tool_calls=[call(name, arguments, id="call_1", type="function")])


@pytest.fixture
def scripted():
    with ModelServer() as started:
        yield started


def test_parallel_subgraphs_are_nodes_and_only_the_chosen_one_runs_again(server, shop):
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        answers: Annotated[list, operator.add]

    clerk, graph = agent_of("langgraph-sync", server.url, shop.tools), StateGraph(State)
    for item in ("lamp", "rug"):
        graph.add_node(item, lambda _, item=item: {"answers": [clerk(f"I want {item}")]})
        graph.add_edge(START, item)
    mas = MAS(External("x", lambda _: graph.compile().invoke({"answers": []})["answers"]))
    run = mas.run("x")
    assert outline(run) == ["x", ".graph", *["..clerk", *under(3, CLERK)] * 2]

    chosen = next(node for node in run.nodes if node.input == {"item": "rug"})
    shop.calls.clear()
    branch = mas.fork(run, chosen, output="sku_mat").wait(60)
    assert branch.output == ["Done: ordered sku_lamp x1.", "Done: ordered sku_mat x1."]
    assert shop.calls == [("order", "sku_mat", 1)] and len(server.requests) == 8

    for edit in ("input", "output"):
        refused = mas.fork(run, "clerk#1", **{edit: "Mine."}).wait(60)
        assert "Edit one of its model or tool calls" in refused.error
    paused = mas.start("x", breakpoints=["graph"])
    paused.wait_for_pause(60)
    with pytest.raises(InvalidValue, match="its framework's own"):
        paused.resume(input={"answers": ["Mine."]})
    paused.cancel()


def test_a_graph_s_interrupt_is_no_failure_and_its_checkpointer_is_spoken_of():
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, StateGraph
    from langgraph.types import Command, interrupt

    inner = StateGraph(dict).add_node("ask", lambda _: {"ok": interrupt("Sure?")})
    outer = StateGraph(dict).add_node("approval", inner.add_edge(START, "ask").compile())
    graph = outer.add_edge(START, "approval").compile(InMemorySaver())

    def twice(_):
        config = {"configurable": {"thread_id": "1"}}
        assert graph.invoke({}, config)["__interrupt__"]
        return graph.invoke(Command(resume="yes"), config)

    mas = MAS(External("x", twice))
    run = mas.run("x")
    assert run.output == {"ok": "yes"} and {node.status for node in run.nodes} == {"done"}
    assert outline(run) == ["x", *[".graph", "..approval"] * 2]
    assert "does not rewind a graph's checkpointer" in mas.fork(run, "graph#1").wait(60).warnings[0]
    graph.checkpointer = InMemorySaver()
    assert mas.fork(run, "graph#1").wait(60).warnings == []


@pytest.mark.parametrize("framework", ["langgraph", "agents", "pydantic_ai"])
def test_a_fork_asks_about_a_tool_that_changed_its_context(scripted, framework):
    import agents
    import pydantic_ai
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime
    from langchain_openai import ChatOpenAI
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    class Cart:
        item = ""

    def add(runtime, item: str) -> str:
        """Put it in the cart."""
        (getattr(runtime, "deps", None) or runtime.context).item = item
        return "Added."

    async def ask(text):
        cart, client = Cart(), AsyncOpenAI(base_url=scripted.url, api_key="none")
        if framework == "langgraph":
            add.__annotations__["runtime"] = ToolRuntime[Cart]
            llm = ChatOpenAI(model="m", base_url=scripted.url, api_key="none")
            await create_agent(llm, [add]).ainvoke({"messages": [text]}, context=cart)
        elif framework == "agents":
            add.__annotations__["runtime"] = agents.RunContextWrapper
            llm, tool = agents.OpenAIChatCompletionsModel("m", client), agents.function_tool(add)
            await agents.Runner.run(agents.Agent("a", model=llm, tools=[tool]), text, context=cart)
        else:
            add.__annotations__["runtime"] = pydantic_ai.RunContext
            llm = OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client))
            await pydantic_ai.Agent(llm, tools=[add]).run(text, deps=cart)
        return cart.item

    agents.set_tracing_disabled(True)
    said = [chat(each, 1, 1)[0] for each in ([("add", {"item": "tea"})], "So.", "So.")]
    scripted.responses += map(body, said)
    mas = MAS(External("x", ask))
    branch = mas.fork(mas.run("x", "Hi"), "m#2")
    assert "changed its input in place" in branch.wait_for_pause(60).notes[0]
    branch.resume()
    assert branch.wait(60).output == "tea"


def test_a_langchain_tool_keeps_its_artifact_and_what_is_injected(scripted):
    from langchain.agents import create_agent
    from langchain.tools import ToolRuntime, tool
    from langchain_openai import ChatOpenAI

    @tool(response_format="content_and_artifact")
    def search(query: str, runtime: ToolRuntime):
        """Search."""
        return f"found {query}", {"seen": len(runtime.state["messages"])}

    agent = create_agent(ChatOpenAI(model="m", base_url=scripted.url, api_key="none"), [search])
    mas = MAS(External("x", lambda text: agent.invoke({"messages": [text]})["messages"][2]))
    scripted.responses += [calling("search", '{"query": "a"}'), *[whole(content="So.")] * 3]
    run = mas.run("x", "Hi")
    assert run.node("search").input == {"query": "a"}
    for branch, query in (
        (mas.fork(run, "search", input={"query": "b"}).wait(60), "b"),
        (mas.fork(run, "m#2").wait(60), "a"),
    ):
        assert (branch.output.content, branch.output.artifact) == (f"found {query}", {"seen": 2})


@pytest.mark.parametrize("way", ["handoff", "tool"])
def test_the_agents_sdk_s_handoffs_and_agents_as_tools(server, scripted, shop, way):
    import agents
    from openai import AsyncOpenAI

    def model(name, url):
        return agents.OpenAIChatCompletionsModel(name, AsyncOpenAI(base_url=url, api_key="none"))

    agents.set_tracing_disabled(True)
    tools = [*map(agents.function_tool, shop.tools)]
    clerk = agents.Agent("clerk", model=model("gpt-4o-mini", server.url), tools=tools)
    triage = agents.Agent("triage", model=model("m", scripted.url))
    if way == "handoff":
        triage.handoffs, tail = [clerk], [".clerk", *under(2, CLERK)]
        scripted.responses += [calling("transfer_to_clerk", "{}")]
    else:
        triage.tools = [clerk.as_tool("ask", "The clerk.")]
        tail = ["..ask", "...clerk", *under(4, CLERK), "..m"]
        scripted.responses += [
            calling("ask", f'{{"input": "{LAMP}"}}'),
            *[whole(content="So.")] * 2,
        ]

    async def ask(text):
        return (await agents.Runner.run(triage, text)).final_output

    mas = MAS(External("x", ask))
    run = mas.run("x", LAMP)
    assert outline(run) == ["x", ".triage", "..m", *tail]
    assert run.node("clerk").output == "Done: ordered sku_lamp x1."
    branch = mas.fork(run, "order", input={"sku": "sku_a", "count": 2}).wait(60)
    assert branch.node("clerk").output == "Done: ordered sku_a x2."
    assert shop.calls[2:] == [("order", "sku_a", 2)] and len(server.requests) == 4


def test_the_agents_sdk_hears_of_a_failure_as_it_would_unwatched(scripted, shop):
    import agents

    async def by_hand(context, arguments):
        return f"got {arguments}"

    agents.set_tracing_disabled(True)
    tools = [agents.function_tool(shop.tools[1])]
    tools.append(agents.FunctionTool("echo", "Echo.", {"type": "object"}, by_hand, False))

    async def ask(text):
        from openai import AsyncOpenAI

        client = AsyncOpenAI(base_url=scripted.url, api_key="none")
        model = agents.OpenAIChatCompletionsModel("m", client)
        return (
            await agents.Runner.run(agents.Agent("a", model=model, tools=tools), text)
        ).final_output

    failing = calling("order", '{"sku": "ghost", "count": 1}')
    echo = whole("tool_calls", tool_calls=[call("echo", '{"a": 1}', id="call_2", type="function")])
    scripted.responses += [failing, echo, whole(content="Sorry.")]
    run = MAS(External("x", ask)).run("x", "Hi")
    assert (run.output, run.node("order").error.type) == ("Sorry.", "KeyError")
    assert run.node("echo").output == 'got {"a": 1}'


def test_pydantic_ai_s_retries_and_typed_output_survive_a_restart(tmp_path):
    import pydantic_ai
    from pydantic_ai.models.test import TestModel

    agent, tries = pydantic_ai.Agent(TestModel(), output_type=list[int]), []

    @agent.tool_plain
    def roll(sides: int) -> int:
        tries.append(sides)
        if len(tries) == 1:
            raise pydantic_ai.ModelRetry("Once more.")
        return 4

    mas = MAS(External("x", lambda text: agent.run_sync(text).output), bank=Bank(tmp_path / "b.db"))
    run = mas.bank.load(mas.run("x", "Roll.").id)
    assert [node.status for node in run.nodes if node.name == "roll"] == ["failed", "done"]
    answer = ToolCall("final_result", {"response": [6]})
    branch = mas.fork(run, run.nodes[-1], output=answer).wait(60)
    assert (branch.output, len(tries), branch.warnings) == ([6], 2, [])


def test_a_code_agent_s_tools_and_managed_agents(server, scripted, shop):
    import smolagents as smol

    def ask(text):
        quiet, tools = {"verbosity_level": -1}, [smol.tool(each) for each in shop.tools]
        model = smol.OpenAIModel("gpt-4o-mini", server.url, "none")
        clerk = smol.ToolCallingAgent(tools, model, name="clerk", description="Buys.", **quiet)
        model = smol.OpenAIModel("m", scripted.url, "none")
        return str(smol.CodeAgent(tools[:1], model, managed_agents=[clerk], **quiet).run(text))

    code = f"<code>\nsku = lookup('rug')\nclerk('{LAMP}')\nfinal_answer(sku)\n</code>"
    scripted.responses.append(whole(content=code))
    mas = MAS(External("x", ask))
    run = mas.run("x", "Go.")
    assert outline(run) == ["x", ".agent", "..m", "..lookup", "..clerk", *under(3, CLERK)]
    assert mas.fork(run, "lookup#1", input={"item": "mat"}).wait(60).output == "sku_mat"


def foreign_tools(function):
    import agents
    import pydantic_ai
    import smolagents
    from langchain_core.tools import tool

    return [
        make(function) for make in (tool, agents.function_tool, pydantic_ai.Tool, smolagents.tool)
    ]


@pytest.mark.parametrize("which", range(4))
def test_tool_takes_a_framework_s_tool(shop, which):
    tool = Tool(foreign_tools(shop.tools[1])[which])
    assert tool.name == "order" and tool.description.startswith("Order an item.")
    assert tool.parameters["properties"]["count"]["type"] == "integer"
    asked = [{"sku": "a", "count": 2}, {"sku": "a", "count": "many"}, {"sku": "ghost", "count": 1}]
    model = ScriptedLLM("default", [*(ToolCall("order", each) for each in asked), "So."])
    run = MAS(tool, model, Agent("a", uses=["order"])).run("a", "Go.")
    good, invalid, failed = (node for node in run.nodes if node.kind == "tool")
    assert (good.output, invalid.status, failed.error.type) == (
        "ordered a x2",
        "failed",
        "KeyError",
    )
    assert len(shop.calls) == 2


def test_a_tool_that_needs_its_framework_s_context_is_refused():
    import pydantic_ai

    def whoami(ctx: pydantic_ai.RunContext[str]) -> str:
        return ctx.deps

    with pytest.raises(InvalidValue, match="takes a RunContext"):
        Tool(pydantic_ai.Tool(whoami))
