from playwright.sync_api import expect

from tests.support.blame_tour import ASK, DESK, EVALUATE

SLOW = """import asyncio
async def slow(messages, tools):
    await asyncio.sleep(600)
mas.add(FunctionLLM("slow", slow))"""


def test_why_marks_the_call_and_its_correction_reaches_the_review_queue(notebook):
    cells = [DESK, ASK, "%oxy review", SLOW, EVALUATE, "%oxy blame report --llm strong"]
    nb = notebook(cells, height=3200)
    for index in (0, 1, 3):
        nb.run(index)
    run = nb.widget(1)
    expect(run.answer).to_have_text("You owe $120.")
    run.button("Why?").click()
    run.button("Find the cause").click()
    expect(run.alert).to_have_text("Type what you expected.")
    run.textbox("Expected").fill("$184,000")

    run.combobox("Mend a call by").select_option(label="asking slow")
    run.button("Find the cause").click()
    run.button("Stop the search").click()
    expect(run.root).to_contain_text("The search was stopped.")

    run.combobox("Mend a call by").select_option(label="asking strong")
    run.button("Find the cause").dblclick()
    expect(run.root).to_contain_text("The cause is node 1, a turn of router.")
    expect(run.root.locator(".oxy-was-blamed")).to_contain_text("→ cards")
    expect(run.group("What it gave")).to_contain_text("→ cards")
    expect(run.group("What works")).to_contain_text("→ loans")
    run.root.get_by_text("The evidence").click()
    run.root.get_by_role("button", name="proof: node 1, answered by strong").first.click()
    expect(run.answer).to_have_text("You owe $184,000.")
    run.button("The verdict").click()
    run.button("Save as a correction").dblclick()
    expect(run.root).to_contain_text("Saved as a correction for router.")

    nb.run(2)
    review = nb.widget(2)
    expect(review.root).to_contain_text("What do I owe on my house?")
    expect(review.root).to_contain_text("correction: → loans(")

    nb.run(4)
    report = nb.widget(4)
    report.button("Why?").first.click()
    expect(report.root).to_contain_text("by contains, expecting '$184,000' (from its row")
    report.button("Find the cause").click()
    expect(report.root).to_contain_text("The cause is node 1, a turn of router.")

    nb.run(5)
    ranking = nb.widget(5)
    expect(ranking.root).to_contain_text("router caused 4 of 4 failures.")
    ranking.root.locator("tbody tr").last.click()
    expect(ranking.group("What works")).to_contain_text("→ loans")

    nb.save()
    nb.page.wait_for_function("!jupyterapp.shell.currentWidget.context.model.dirty")
    assert "The cause is node 1, a turn of router." in nb.file.read_text()
    nb.page.reload()
    nb.wait_for_kernel()
    expect(nb.widget(1).root.locator(".oxy-was-blamed")).to_be_visible()
