import pytest

from oxynb import MAS, Bank, External, FunctionLLM, ToolCall, blame
from tests.support.frameworks import MAKERS, agent_of
from tests.support.shop_server import decide

ONE_OF_EACH = {name.partition("-")[0]: name for name in MAKERS}.values()


def reads_the_whole_order(messages, tools):
    """The shop's own model takes the first word that follows "I want" for the item."""
    turn, said = decide(str(messages))
    if turn == 0:
        return ToolCall("lookup", {"item": "lamp"})
    if isinstance(said, str) and "final_answer" in str(tools):
        return ToolCall("final_answer", {"answer": said})
    return said if isinstance(said, str) else [ToolCall(*call) for call in said]


@pytest.mark.parametrize("framework", ONE_OF_EACH)
def test_a_stored_run_of_another_framework_is_blamed(framework, server, shop, tmp_path):
    mas = MAS(
        External("shop", agent_of(framework, server.url, shop.tools), repeatable_tools=["lookup"]),
        FunctionLLM("strong", reads_the_whole_order),
        bank=Bank(tmp_path / "bank.db"),
    )
    run = mas.bank.load(mas.run("shop", "I want one lamp").id)
    settings = {"expected": "sku_lamp", "scorer": "contains", "llm": "strong"}

    held = blame(mas, run, **settings)

    assert held.node is None and "order was not run" in repr(held)
    assert [call for call in shop.calls if call[0] == "order"] == [("order", "sku_one", 1)]

    verdict = blame(mas, run, allow=["order"], **settings)

    assert verdict.node is next(node for node in run.nodes if node.kind == "llm")
    assert verdict.fork.output == "Done: ordered sku_lamp x1."
    assert verdict.save()[0].correction.tool_calls == (ToolCall("lookup", {"item": "lamp"}),)
