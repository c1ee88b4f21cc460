"""A 135M model is too small to be right, so this tests the protocol and not its wit."""

from oxynb import MAS, External


def test_a_langgraph_graph_on_a_local_model(real_model):
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from pydantic import BaseModel

    class Sum(BaseModel):
        a: int
        b: int

    added, counted = [], []

    @tool
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        added.append((a, b))
        return a + b

    llm = ChatOpenAI(**real_model, api_key="none", stream_usage=True)

    def work_out(state):
        read = llm.with_structured_output(Sum, include_raw=True).invoke(state["messages"])
        counted.append(read["raw"].usage_metadata["total_tokens"])
        return {"messages": [("user", f"Say that it is {add.invoke(dict(read['parsed']))}.")]}

    def answer(state):
        counted.append((said := llm.invoke(state["messages"])).usage_metadata["total_tokens"])
        return {"messages": [said]}

    graph = StateGraph(MessagesState).add_sequence([work_out, answer]).add_edge(START, "work_out")
    agent = graph.compile()
    mas = MAS(
        External("calc", lambda text: agent.invoke({"messages": [text]})["messages"][-1].text)
    )

    run = mas.start("calc", "What is 17 + 25?", breakpoints=["add"])
    assert run.wait_for_pause(100).input.keys() == {"a", "b"}
    run.resume(input={"a": 600, "b": 54})
    last = run.wait(100).node("smol#2")
    assert last.input.messages[-1]["content"] == "Say that it is 654." and run.output == last.output
    assert run.usage.total_tokens == sum(counted) > 20

    branch = mas.fork(run, last).wait(100)
    assert branch.output.strip() and added == [(600, 54)]
    assert (branch.saved.total_tokens, branch.usage.total_tokens) == (counted[0], counted[-1])
