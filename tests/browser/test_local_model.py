"""The quickstart on a real model, once on each engine."""

import re

from playwright.sync_api import expect

from tests.course.lessons import LESSONS, REAL_MODEL, as_new


def quickstart(weights):
    """The lesson's own cells, from its start to its fork."""
    sources = [cell.source for cell in as_new(LESSONS[0]).cells if cell.cell_type == "code"]
    last = next(n for n, source in enumerate(sources) if source.startswith("%oxy fork"))
    line = f"%oxy llm default --local {weights} --threads 1 --max-tokens 40"
    return [source.replace(REAL_MODEL, line) for source in sources[: last + 1]]


def expect_an_answer_from(widget, result):
    """So small a model may answer anything, so this looks at what it read."""
    expect(widget.status).to_have_text("done")
    expect(widget.answer).not_to_contain_text("No answer yet")
    widget.node("default").last.click()
    widget.inspector.get_by_text("The exact prompt").click()
    prompt = widget.inspector.locator("details", has_text="The exact prompt")
    expect(prompt).to_contain_text(re.compile(rf"\b{result}\b.*<\|im_start\|>assistant", re.S))


def test_the_quickstart_is_paused_edited_resumed_and_forked(notebook, weights):
    cells = quickstart(weights)
    asking, pausing, forking = len(cells) - 4, len(cells) - 3, len(cells) - 1
    # A model that is small enough for the tests chooses no tool, so a person does that for it.
    cells[pausing] = cells[pausing].replace("master --break add", "calc --break add default")
    nb = notebook(cells, height=3000)
    nb.run_all()
    engine = "llama.cpp" if weights.is_file() else "transformers"
    expect(nb.output(1)).to_contain_text(engine, timeout=120_000)
    expect(nb.widget(asking).status).to_have_text("done", timeout=120_000)
    expect(nb.widget(asking).root).not_to_contain_text("practice")
    expect(nb.widget(asking).root.locator(".oxy-card-model").first).to_contain_text("135M")

    run = nb.widget(pausing)
    run.expect_pause("default")
    run.radio("Supply output").click()
    run.button("Call a tool").click()
    run.textbox("Arguments of call 1").fill('{"a": 17, "b": 25}')
    run.button("Resume").click()
    run.expect_pause("add")
    run.textbox("b").fill("100")
    run.button("Resume").click()
    run.expect_pause("default")
    run.button("Resume").click()
    expect_an_answer_from(run, "117")

    branch = nb.widget(forking)
    expect_an_answer_from(branch, "7")
    expect(branch.node("default.*reused")).to_be_visible()
    branch.node("add").hover()
    branch.node("add").locator(".oxy-fork").click()
    branch.radio("Supply output").click()
    branch.textbox("Output").fill("5309")
    branch.button("Start fork").click()
    expect(branch.root).to_contain_text("5309")
    expect_an_answer_from(branch, "5309")
