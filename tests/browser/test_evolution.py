from playwright.sync_api import expect

from tests.support.bank_tour import ROUTING

AGENT = "%%oxy agent router --choices cards loans{}\nRoute it."


def test_a_correction_is_retrieved_for_the_next_similar_question(notebook):
    cells = [ROUTING, AGENT.format(" --examples approved"), "%oxy run router Is my mortgage paid?"]
    nb = notebook([*cells, "%oxy run router How big is my mortgage?"])
    for index in range(3):
        nb.run(index)
    wrong, right = nb.widget(2), nb.widget(3)
    expect(wrong.answer).to_have_text("cards")
    wrong.textbox("Correction").fill("loans")
    wrong.button("Bad").click()
    expect(wrong.root).to_contain_text("Saved")
    nb.run(3)
    expect(right.answer).to_have_text("loans")
    right.node("router.examples").click()
    expect(right.inspector).to_contain_text("Is my mortgage paid?")
    expect(right.inspector).to_contain_text("a correction")


def test_a_proposal_is_watched_accepted_and_rolled_back(notebook):
    held = """import pathlib, time
def slow(messages, tools):
    while not pathlib.Path("go").exists():
        time.sleep(0.02)
    return tutor(messages, tools)
mas.add(FunctionLLM("tutor", slow))"""
    cells = [ROUTING + held, AGENT.format(""), "%oxy optimize router --data tickets --llm tutor"]
    cells += ["%oxy run router my mortgage", "%oxy prompts router", AGENT.format("") + " Edited."]
    nb = notebook(cells, height=2600)
    for index in range(3):
        nb.run(index)
    proposal, run = nb.widget(2), nb.widget(3)
    expect(proposal.root.get_by_role("button", name="At the start")).to_be_visible()
    expect(proposal.status).to_have_text("optimising")
    expect(proposal.button("Accept")).to_be_disabled()
    (nb.folder / "go").touch()
    expect(proposal.root).to_contain_text("on held-out data")
    expect(proposal.group("Changes").locator("ins")).to_contain_text("mortgage means loans")
    proposal.root.locator("tbody tr").first.click()
    expect(proposal.answer).to_have_text("loans")
    proposal.button("Before").click()
    expect(proposal.answer).to_have_text("cards")

    proposal.button("All results").click()
    proposal.button("Accept").click()
    expect(proposal.status).to_have_text("promoted")
    proposal.button("As a cell").click()
    expect(proposal.group("Changes")).to_contain_text("%%oxy agent router --choices cards loans")
    for index in (1, 3, 4):
        nb.run(index)
    expect(nb.output(1)).to_contain_text("The promoted prompt runs, not this cell's.")
    expect(run.answer).to_have_text("loans")
    expect(nb.widget(4).status).to_contain_text("in place of its cell’s v1")
    proposal.button("Roll back").click()
    expect(proposal.button("Accept")).to_be_enabled()
    expect(nb.widget(4).status).to_have_text("v1 runs, as its cell has it")
    nb.run(3)
    expect(run.answer).to_have_text("cards")

    proposal.button("Accept").click()
    expect(nb.widget(4).status).to_contain_text("in place of its cell’s v1")
    nb.run(5)
    expect(proposal.root).to_contain_text("accepted for router no longer runs")
    expect(proposal.status).to_have_text("")
    expect(nb.widget(4).status).to_contain_text("runs, as its cell has it")


def test_widgets_of_different_kinds_keep_their_styles_on_one_page(notebook):
    last = ["%oxy run router hi", "%oxy annotate", "%oxy eval router --data tickets"]
    nb = notebook([ROUTING, AGENT.format(""), *last], height=2600)
    nb.run_all()
    expect(nb.widget(4).root.locator(".oxy-figures")).to_have_css("display", "flex")
    expect(nb.widget(3).root.locator(".oxy-finished")).to_have_css("height", "340px")
    expect(nb.widget(2).node("router")).to_have_css("position", "absolute")
    nb.widget(4).root.locator("tbody tr", has_text="my loan").click()
    expect(nb.widget(4).node("router")).to_have_css("position", "absolute")


SHOP = """def price(item: str):
    return {"tea": "2,50", "cake": "4"}[item]
def clerk(messages, tools):
    text = messages[-1]["content"]
    return text if messages[-1]["role"] == "tool" else ToolCall("price", {"item": text})
mas.add(Tool(price), FunctionLLM("clerk", clerk), Agent("shop", llm="clerk", uses=["price"]))
rows = [("tea", "2.5", "drinks"), ("milk", "1", "drinks"), ("cake", "4", "food")]
menu = [dict(zip(["input", "expected", "shelf"], row)) for row in rows]"""


def test_a_report_shows_each_scorer_is_sliced_and_marks_a_tool_that_raised(notebook):
    nb = notebook([ROUTING + SHOP, "%oxy eval shop --data menu --scorer numeric --scorer exact"])
    nb.run_all()
    report = nb.widget(1)
    rows = report.root.locator(".oxy-results tbody tr")
    expect(report.root.locator(".oxy-figures")).to_contain_text("By exact33.3%")
    report.button("A tool raised").click()
    expect(rows).to_contain_text(["tool raised price: KeyError"])
    report.button("All").click()
    report.root.get_by_role("combobox", name="Slice by").select_option("shelf")
    expect(report.group("Slices").locator("tbody tr")).to_contain_text(["drinks250%", "food1100%"])
    report.button("food").click()
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("cake")
