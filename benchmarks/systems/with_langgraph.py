"""LangGraph, with no checkpointer: a graph of a model's node and a `ToolNode`."""

import uuid

from langchain_core.messages import AIMessage
from langchain_core.tools import BaseTool, StructuredTool, tool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from benchmarks.systems.script import NO_LIMIT, ROOT, Ask, Script, branches, duty, subtract


def build(script: Script, tools: list[BaseTool], saver: BaseCheckpointSaver | None = None) -> Ask:
    names = [each.name for each in tools]

    # A plain node, which spares LangGraph the cost of LangChain's chat model class.
    async def model(state: MessagesState) -> MessagesState:
        move = await script.reply(state["messages"][-1].content, names)
        if isinstance(move, str):
            return {"messages": [AIMessage(move)]}
        call = {"id": move.id, "name": move.name, "args": move.arguments}
        return {"messages": [AIMessage("", tool_calls=[call])]}

    builder = StateGraph(MessagesState).add_node("model", model).add_edge(START, "model")
    if tools:
        builder.add_node("tools", ToolNode(tools)).add_edge("tools", "model")
        builder.add_conditional_edges("model", tools_condition)
    graph = builder.compile(saver)

    async def ask(input: str) -> str:
        config = {"recursion_limit": NO_LIMIT}
        if saver is not None:
            config["configurable"] = {"thread_id": uuid.uuid4().hex}
        return (await graph.ainvoke({"messages": [("user", input)]}, config))["messages"][
            -1
        ].content

    return ask


async def agent(script: Script) -> Ask:
    return build(script, [tool(subtract)])


async def tree(script: Script) -> Ask:
    made: dict[str, Ask] = {}
    for name, children in branches():
        tools = [
            StructuredTool.from_function(coroutine=made[child], name=child, description=duty(child))
            for child in children
        ]
        made[name] = build(script, tools)
    return made[ROOT]
