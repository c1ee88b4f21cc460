"""A double click on any button that changes something has one effect, with the kernel busy too."""

import json
import re

import pytest
from playwright.sync_api import expect

from oxynb import Bank
from tests.browser.cells import SETUP
from tests.browser.test_board import RUN, TEAM
from tests.browser.test_evolution import AGENT
from tests.support.bank_tour import ROUTING, SUPPORT_DESK

# Logs each request that reaches the code behind a button.
LOG = """%load_ext oxynb
import json, pathlib, time
from oxynb.notebook.widget import Widget
answer = Widget._answer
def logged(self, message):
    if message.get("changes"):
        with open("changes", "a") as file:
            print(json.dumps(message["request"]), file=file)
    return answer(self, message)
Widget._answer = logged"""
BUSY = """pathlib.Path("busy").touch()
while pathlib.Path("busy").exists():
    time.sleep(0.01)"""
PAYING = '''
def pay(sum: int) -> str:
    """Pay."""
    with open("paid", "a") as file:
        print(sum, file=file)
    return "paid"

def check():
    assert pathlib.Path("mended").exists()

async def order(ctx, input):
    await ctx.call("check")
    await ctx.call("gate", "one")
    for sum in (1, 2, 3, 4):
        await ctx.call("pay", sum=sum)

mas.add(Tool(pay), Tool(check), Workflow("order", order, uses=["check", "gate", "pay"]))
'''


class Clicker:
    def __init__(self, nb, is_busy):
        self.nb, self.is_busy, self.expected = nb, is_busy, []

    def twice(self, button, *requests):
        """Double-click. While the kernel is busy, click once more, as someone impatient does."""
        expect(button).to_be_enabled()
        flag, page = self.nb.folder / "busy", self.nb.page
        if self.is_busy:
            self.nb.run(1)
            while not flag.exists():
                page.wait_for_timeout(20)
        button.dblclick(delay=40)
        self.expected += requests
        if self.is_busy:
            expect(page.locator(".oxy [aria-busy=true].oxy-button")).to_have_count(1)
            button.click(force=True)
            flag.unlink()
        while len(self.made()) < len(self.expected):
            page.wait_for_timeout(20)
        expect(page.locator(".oxy [aria-busy=true].oxy-button")).to_have_count(0)
        assert self.made() == self.expected
        expect(page.locator(".oxy .oxy-problem")).to_have_count(0)

    def made(self):
        log = self.nb.folder / "changes"
        return [*map(json.loads, log.read_text().splitlines())] if log.exists() else []


@pytest.fixture(params=["idle", "busy"])
def clicker(request, notebook):
    opened = []

    def start(*cells):
        nb = notebook([LOG, BUSY, *cells], height=4000)
        for index in (0, *range(2, len(cells) + 2)):
            nb.run(index)
        opened.append(Clicker(nb, request.param == "busy"))
        return nb, opened[0].twice

    yield start
    assert opened[0].made() == opened[0].expected


def test_the_debugger(clicker):
    nb, twice = clicker(SETUP + PAYING, "%oxy run order --background")
    widget, bank = nb.widget(3), Bank(nb.folder / ".oxybank")

    def paid():
        return (nb.folder / "paid").read_text().split()

    expect(widget.status).to_have_text("failed")
    (nb.folder / "mended").touch()
    twice(widget.button("Carry on"), "fork")
    expect(widget.node("gate, tool, running")).to_be_visible()
    widget.button("Breakpoints").click()
    for spec in ("check", '"pay if sum > 0"'):
        widget.textbox("New breakpoint").fill(spec)
        twice(widget.button("Add"), "set_breakpoint")
    twice(widget.button("Remove breakpoint check"), "set_breakpoint")
    twice(widget.button("Pause"), "pause")
    (nb.folder / "one").touch()
    for sum, label in enumerate(["Resume", "Step into", "Step over"], 1):
        expect(widget.textbox("sum")).to_have_value(str(sum))
        twice(widget.button(label), "resume")
    expect(widget.textbox("sum")).to_have_value("4")
    twice(widget.button("Stop"), "cancel")
    expect(widget.status).to_have_text("cancelled")
    assert (paid(), bank.count()) == (["1", "2", "3"], 2)

    widget.node("pay").nth(1).click()
    widget.button("Fork here").dblclick()
    expect(widget.root.get_by_role("note")).to_contain_text(re.compile(r"again.*:pay\(sum=3\)$"))
    twice(widget.button("Start fork"), "fork")
    expect(widget.status).to_have_text("done")
    assert (paid(), bank.count()) == (["1", "2", "3", "2", "3", "4"], 3)

    twice(widget.button("Good"), "annotate")
    twice(widget.button("Bad"), "annotate")
    widget.textbox("Correction").fill("better")
    twice(widget.button("Save"), "annotate")
    twice(widget.button("Queue"), "enqueue")
    widget.tab("Branches").click()
    widget.button("Compare").first.click()
    twice(widget.button("This one is better").last, "prefer")
    widget.button("Branches").click()
    expect(widget.root.get_by_role("listitem").last).to_contain_text("preferred")
    assert (len(bank.annotations()), len(bank.preferences()), bank.count()) == (3, 1, 3)


def test_approvals_retries_and_the_chat(clicker):
    asks = "mas['pay'].confirm = True"
    run = "%oxy run order --background --break check:error"
    nb, twice = clicker(SETUP + PAYING + asks, run, "%oxy chat calc --break add")
    widget, chat, bank = nb.widget(3), nb.widget(4), Bank(nb.folder / ".oxybank")
    widget.expect_pause("check", "paused on error")
    for name in ("mended", "one"):
        (nb.folder / name).touch()
    twice(widget.button("Retry"), "resume")
    twice(widget.button("Approve"), "resume")
    expect(widget.textbox("sum")).to_have_value("2")
    twice(widget.button("Reject"), "resume")
    expect(widget.status).to_have_text("failed")
    assert (nb.folder / "paid").read_text().split() == ["1"]

    chat.textbox("Message").fill("What is 1 + 2?")
    twice(chat.button("Send"), "say")
    twice(chat.root.locator(".oxy-composer").get_by_role("button", name="Stop"), "cancel")
    expect(chat.log("Conversation")).to_contain_text("The run was cancelled.")
    assert bank.count(name="calc") == 1


def test_questions_and_several_pauses(clicker):
    flow = """
import uuid
async def asking(ctx, input):
    await ctx.gather(ctx.call("add", a=1, b=n) for n in (1, 2))
    await ctx.call("pay", sum=uuid.uuid4().int)
    return await ctx.call("person", "Is it right?")
mas.add(HumanLLM("person"), Workflow("asking", asking, uses=["add", "pay", "person"]))"""
    nb, twice = clicker(SETUP + PAYING + flow, "%oxy run asking --background --break add pay")
    widget = nb.widget(3)
    twice(widget.button("Resume all"), "resume", "resume")
    widget.expect_pause("pay")
    twice(widget.button("Step out"), "resume")
    widget.textbox("Answer").fill("Yes")
    twice(widget.button("Send"), "resume")
    expect(widget.answer).to_have_text("Yes")
    widget.node("person").click()
    widget.button("Fork here").click()
    twice(widget.button("Start fork"), "fork")
    twice(widget.button("Run again"), "resume")
    expect(widget.node("person, llm, paused")).to_be_visible()
    assert len((nb.folder / "paid").read_text().split()) == 2


def test_the_board(clicker):
    nb, twice = clicker(TEAM, RUN.replace("desk", "desk --background", 1))
    widget = nb.widget(3)
    widget.expect_pause("quick_think")
    widget.button("Add step for clerk").click()
    widget.textbox("Intention").fill("Once only")
    twice(widget.button("Add step"), "edit_board")
    step = widget.root.get_by_role("button", name=re.compile("queued .* Once only"))
    step.click()
    twice(widget.button("Later"), "edit_board")
    twice(widget.button("Earlier"), "edit_board")
    widget.textbox("Intention").fill("Once only, please")
    twice(widget.button("Save"), "edit_board")
    step.click()
    twice(widget.button("Delete"), "edit_board")
    expect(step).to_have_count(0)
    widget.button("Message analyst").click()
    widget.textbox("Message").fill("Hello there")
    twice(widget.button("Send message"), "edit_board")
    expect(widget.root.get_by_role("button", name="Hello there")).to_have_count(1)


def test_the_workbench(clicker):
    template = "%%oxy template strict --review\nrating: rating 1-5"
    orders = 'for n in range(6): mas.run("support", f"Order {n}?")'
    nb, twice = clicker(
        SUPPORT_DESK, template, f"%oxy collect support --template strict\n{orders}", "%oxy annotate"
    )
    widget, bank = nb.widget(5), Bank(nb.folder / ".oxybank")
    for _ in range(3):
        twice(widget.root.get_by_role("button", name="5"), "decide")
    twice(widget.button("Undo"), "undo")
    twice(widget.button("Next"), "decide")
    twice(widget.button("Ignore"), "decide")
    widget.tab("Review").click()
    twice(widget.button("Approve"), "decide")
    twice(widget.button("Reject"), "decide")
    counts = {"pending": 3, "annotated": 0, "approved": 1, "rejected": 1, "ignored": 1}
    assert bank.samples.counts() == counts

    widget.tab("Data").click()
    twice(widget.button("Export"), "export")
    widget.textbox("Dataset’s name").fill("good")
    twice(widget.button("Freeze the approved"), "make_dataset")
    twice(widget.button("Stop"), "stop_rule")
    assert bank.dataset("good").version == 1
    widget.tab("Runs").click()
    widget.root.get_by_role("row").nth(1).click()
    widget.button("Delete").dblclick()
    twice(widget.button("Delete for good"), "delete")
    assert bank.count() == 5


def test_proposals_and_versions(clicker):
    optimise = "%oxy optimize router --data tickets --llm tutor"
    nb, twice = clicker(ROUTING, AGENT.format(""), optimise, "%oxy prompts router")
    proposal, versions = nb.widget(4), nb.widget(5)
    expect(proposal.root).to_contain_text("on held-out data")
    twice(proposal.button("Accept"), "accept")
    expect(proposal.status).to_have_text("promoted")
    twice(proposal.button("Roll back"), "roll_back")
    versions.root.get_by_role("button", name=re.compile("^v2")).click()
    twice(versions.button("Promote v2"), "promote")
    expect(versions.status).to_contain_text("v2 runs in place")
    twice(versions.button("Roll back"), "roll_back")
    expect(versions.status).to_contain_text("v1 runs")
