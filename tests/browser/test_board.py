"""The board, on the practice model. Set OXYNB_PICTURES to a folder, to get pictures of it."""

import os

import pytest
from playwright.sync_api import expect

from tests.browser.test_access import AXE, LAYOUT_FAULTS, SERIOUS_FINDINGS
from tests.support.needs import missing

TEAM = '''\
%load_ext oxynb
from oxynb import HumanAgent, StepAgent, Team, Tool, current

def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b

def multiply(a: int, b: int) -> int:
    """Multiply two numbers."""
    return a * b

current().add(
    Tool(add), Tool(multiply), HumanAgent("buyer"), StepAgent("lead"),
    StepAgent("clerk", uses=["add"], skills=["quick_think", "send_message", "reflection"]),
    StepAgent("analyst", uses=["multiply"]),
    Team("desk", manager="lead", members=["clerk", "analyst", "buyer"]),
)'''
RUN = """\
%%oxy run desk --break quick_think
Tell clerk to remember prices are in <euros>. Add 1 and 2. Add 10 and 20.
Tell clerk to ask buyer how many boxes. Then multiply that by 3."""


def step(widget, name):
    return widget.root.get_by_role("button", name=name)


@pytest.mark.parametrize(("theme", "width"), [("light", 1400), ("dark", 700)])
def test_a_person_edits_a_queue_and_answers_and_the_result_follows(notebook, theme, width):
    if not AXE.exists():
        missing("axe-core")
    nb = notebook([TEAM, RUN], theme=theme, width=width, height=2000)
    nb.page.add_script_tag(path=AXE)
    nb.page.add_style_tag(content="body { height: 100vh }")
    nb.run_all()
    widget, keys = nb.widget(1), nb.page.keyboard

    def look(name):
        root = widget.root
        if folder := os.environ.get("OXYNB_PICTURES"):
            nb.page.mouse.move(0, 0)
            root.screenshot(path=f"{folder}/board-{name}-{theme}-{width}.png")
        widget.group("The board").evaluate("board => board.scrollTo(0, 0)")
        # The board scrolls sideways in a narrow window, so its steps may lie beyond the frame.
        faults = [f for f in root.evaluate(LAYOUT_FAULTS) if width > 700 or "cut: " not in f]
        assert root.evaluate(SERIOUS_FINDINGS) + faults == []

    widget.expect_pause("quick_think")
    expect(step(widget, "paused quick_think")).to_contain_text("<euros>")
    step(widget, "queued add Add 1 and 2").press("Enter")
    expect(widget.textbox("Intention")).to_be_focused()
    look("edit")
    stops = "button:not([tabindex='-1']), input, select, textarea, summary, [tabindex='0']"
    first, *rest = widget.root.locator(stops).filter(visible=True).element_handles()
    first.focus()
    for control in rest:
        keys.press("Tab")
        assert control.evaluate("element => element === document.activeElement")
    widget.button("Delete").press("Enter")
    expect(step(widget, "queued add Add 1 and 2")).to_have_count(0)

    widget.button("Add step for clerk").click()
    widget.combobox("Skill or tool").select_option("add")
    widget.button("Add step").click()
    expect(widget.alert).to_contain_text("needs some text")
    widget.textbox("Intention").fill("Add 500 and 5")
    keys.press("Control+Enter")
    step(widget, "queued add Add 500 and 5").click()
    widget.button("Later").click()
    expect(step(widget, "queued").nth(1)).to_contain_text("500")
    widget.textbox("Intention").fill("Add 500 and 6")
    step(widget, "queued").first.click()
    expect(widget.alert).to_contain_text("Finish what you have written")
    widget.button("Resume").click()  # which saves what is still in the form
    expect(step(widget, "Add 500 and 6").first).to_contain_text("added")

    expect(widget.group("Inbox")).to_contain_text("how many boxes")
    expect(widget.root.get_by_role("rowheader", name="clerk")).to_contain_text("waits for buyer")
    expect(widget.root.locator(".oxy-arrows path")).not_to_have_attribute("d", "")
    widget.root.get_by_text("1 note").click()
    expect(widget.root.locator("details p")).to_have_text("prices are in <euros>")
    widget.button("Message analyst").click()
    keys.type("Multiply 5 by 5")
    keys.press("Control+Enter")
    expect(step(widget, "done summary Answer the message")).to_be_visible()
    expect(widget.button("Message analyst")).to_be_focused()
    widget.button("Message clerk").click()
    widget.button("Reply as buyer").click()
    expect(widget.textbox("Your reply")).to_be_focused()
    keys.type("14")
    look("inbox")
    widget.button("Send reply").click()

    for part in ("add gives 30. add gives 506. buyer says 14.", "analyst: multiply gives 42."):
        expect(widget.answer).to_contain_text(part)
    expect(widget.answer).not_to_contain_text("gives 3.")
    expect(step(widget, "done task_manager")).to_have_count(3)
