"""An agent of another framework, and a chat log, in the debugger."""

import re

from playwright.sync_api import expect

from tests.browser.test_access import AXE, LAYOUT_FAULTS, SERIOUS_FINDINGS
from tests.support.chat_log import chat, write_lines
from tests.support.needs import ROOT, missing
from tests.support.shop_server import ShopServer

MARKUP = "<img src=x onerror=alert(1)>"
SETUP = f"%load_ext oxynb\nimport sys; sys.path.append({str(ROOT)!r})\n"

GRAPH = """from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from tests.support.frameworks import PROMPT, Shop
shop, llm = Shop(), ChatOpenAI(model="mini", base_url="{url}", api_key="none")
agent = create_agent(llm, shop.tools, system_prompt=PROMPT, name="clerk")"""

LOG = """import oxynb
from tests.support.chat_log import Clerk
clerk, mas = Clerk(), oxynb.current()
mas.add(*clerk.mas)
mas.bank.load(mas.bank.import_traces("old.jsonl").added[0])"""


def test_a_watched_graph_is_paused_edited_and_forked(notebook):
    with ShopServer() as model:
        watch = '%%oxy watch --break order\nagent.invoke({"messages": [("user", "I want lamp")]})'
        nb = notebook([SETUP + GRAPH.format(url=model.url), watch, "print(shop.calls)"])
        nb.run(0)
        nb.run(1)
        widget = nb.widget(1)
        facts = widget.root.locator(".oxy-header .oxy-facts")
        widget.expect_pause("order")
        widget.textbox("count").fill("3")
        widget.button("Resume").click()
        expect(widget.answer.locator("p")).to_have_text("Done: ordered sku_lamp x3.")
        expect(facts).to_have_text(re.compile("· 348 tokens$"))

        widget.node("mini").last.click()
        expect(widget.inspector).to_contain_text("120 in, 7 tokens out")
        widget.button("Fork here").click()
        widget.textbox("Message 6").fill("ordered sku_lamp x9")
        widget.button("Start fork").click()
        expect(widget.answer.locator("p")).to_have_text("Done: ordered sku_lamp x9.")
        expect(facts).to_have_text(re.compile("· 127 tokens · 221 tokens saved$"))
        expect(widget.node(".*reused")).to_have_count(4)
        assert len(model.requests) == 4
    widget.tab("Branches").click()
    widget.button("Compare").click()
    expect(widget.root.locator(".oxy-divergence ins").first).to_have_text("x9")
    nb.run(2)
    expect(nb.output(2)).to_have_text("[('lookup', 'lamp'), ('order', 'sku_lamp', 3)]")


def test_a_sync_call_in_a_cell_that_awaits_is_resumed_or_stopped(notebook):
    pay = "import asyncio, oxynb\nfrom concurrent.futures import ThreadPoolExecutor, wait\n"
    pay += "pay = oxynb.watched(lambda euros: f'Paid {euros}', name='pay')"
    start = "%%oxy watch --break pay\nawait asyncio.sleep(0.2)\n"
    pooled = "job = ThreadPoolExecutor().submit(pay, 2)\n"
    ends = "pay(1)", pooled + "job.result()", pooled + "wait([job])"
    nb = notebook([SETUP + pay, *(start + end for end in ends), "print('Free')"])
    nb.run(0)
    for number, button in enumerate(("Resume", "Resume", "Stop"), 1):
        nb.run(number)
        nb.widget(number).expect_pause("pay")
        nb.widget(number).button(button).click()
        if button == "Resume":
            expect(nb.widget(number).answer).to_contain_text(f"Paid {number}")
    # Jupyter drops the cells that are queued behind one that fails.
    expect(nb.output(3)).to_contain_text("The run was stopped.")
    expect(nb.cell(3).locator(".jp-InputPrompt")).to_have_text("[4]:")
    nb.run(4)
    expect(nb.output(4)).to_have_text("Free")


def test_a_long_log_is_read_and_a_turn_of_it_is_tried_and_kept(notebook):
    if not AXE.exists():
        missing("axe-core")
    last = (
        "print(len(clerk.asked), clerk.ordered, mas.bank.dataset('turns')[0].expected.tool_calls)"
    )
    nb = notebook([SETUP + LOG, last], theme="dark", width=760)
    items = [MARKUP, *(f"item{n}" for n in range(13)), "desk"]
    write_lines(nb.folder / "old.jsonl", {"messages": chat(*items)})
    nb.page.add_script_tag(path=AXE)
    nb.page.add_style_tag(content="body { height: 100vh }")
    nb.run(0)
    widget, keys = nb.widget(0), nb.page.keyboard
    turns = widget.root.locator(".oxy-said")
    expect(turns).to_have_count(61)
    expect(widget.root).to_contain_text("46 calls · time unknown · tokens unknown")
    expect(turns.nth(1)).to_contain_text(MARKUP)
    expect(widget.root.locator("img")).to_have_count(0)
    folded = turns.first.bounding_box()["height"]
    turns.first.get_by_role("button", name="Show all").click()
    expect(turns.first.get_by_role("button", name="Show less")).to_be_visible()
    assert folded < 120 < 700 < turns.first.bounding_box()["height"]

    for key in ("Tab", "End", "ArrowUp", "ArrowUp"):
        keys.press(key)
    expect(turns.nth(58)).to_be_in_viewport()
    expect(widget.inspector.get_by_text('order({"item": "desk"')).to_be_in_viewport()
    expect(widget.button("Show 54 earlier messages")).to_be_visible()
    expect(widget.button("Try this turn with…")).to_be_visible()
    expect(widget.button("Fork here")).to_have_count(0)
    assert widget.root.evaluate(SERIOUS_FINDINGS) + widget.root.evaluate(LAYOUT_FAULTS) == []

    keys.press("t")
    expect(widget.combobox("Agent or model")).to_be_focused()
    widget.button("Try").dblclick()
    expect(widget.root).to_contain_text("Both call order, with different arguments.")
    expect(widget.root.locator("del, ins")).to_have_text(["1", "2"])
    assert widget.root.evaluate(SERIOUS_FINDINGS) + widget.root.evaluate(LAYOUT_FAULTS) == []
    widget.button("Open its run").click()
    expect(widget.node("order, tool, cancelled")).to_be_attached()
    widget.button("The recorded turn").click()

    nb.save()
    nb.page.reload()
    nb.wait_for_kernel()
    widget.button("Expect the live reply").click()
    expect(widget.root).to_contain_text("turns@1 has 1 item")
    widget.button("Back").click()
    expect(turns.nth(58).get_by_role("button")).to_be_focused()
    expect(turns.nth(58)).to_be_in_viewport()
    nb.run(1)
    expect(nb.output(1)).to_contain_text(re.compile(r"^1 \[\] .*'count': 2"))
