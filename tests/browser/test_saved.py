"""A saved notebook shows what its author last saw, and no run goes on unseen."""

import re

import nbformat
from playwright.sync_api import expect

from tests.browser.cells import SETUP
from tests.browser.test_once import PAYING
from tests.support.kernels import text_of

AGENT = """%load_ext oxynb
import oxynb
def script(messages, tools):
    return "You said: " + ", ".join(m["content"] for m in messages if m["role"] == "user")
oxynb.current().add(oxynb.FunctionLLM("default", script))"""


def say(chat, text):
    chat.textbox("Message").fill(text)
    chat.button("Send").click()
    expect(chat.log("Conversation")).to_contain_text(re.compile(f"You said: .*{text}"))


def reopen_with_no_kernel(nb, server):
    nb.page.wait_for_timeout(500)
    nb.save()
    server.end_kernels()
    nb.page.reload()
    return [text_of(cell) for cell in nbformat.read(nb.file, as_version=4).cells]


def test_a_chat_goes_on_after_a_restart_and_is_saved_as_a_transcript(notebook, server):
    nb = notebook([AGENT, "%%oxy agent echo\nRepeat.", "%oxy chat echo --session s1"])
    nb.run_all()
    say(nb.widget(2), "<b>one")
    nb.restart()
    nb.run_all()
    chat = nb.widget(2)
    expect(nb.prompt(2)).to_have_text("[3]:")
    expect(chat.root).to_contain_text("session s1")
    expect(chat.log("Conversation")).to_contain_text("You said: <b>one")
    say(chat, "two")
    expect(chat.log("Conversation")).to_contain_text("You said: <b>one, two")

    assert "You said: <b>one, two" in reopen_with_no_kernel(nb, server)[2]
    transcript = re.compile("--session s1.*You said: <b>one.*You said: <b>one, two", re.DOTALL)
    expect(nb.output(2).locator(".oxy-static")).to_contain_text(transcript, use_inner_text=True)


def test_each_run_is_saved_in_its_final_state_after_a_reload(notebook, server):
    paused = "%%oxy run calc --break add --background\nWhat is 17 + 25?"
    nb = notebook([SETUP + PAYING, paused, "%oxy run order --background"], height=2400)
    (nb.folder / "one").touch()
    nb.run_all()
    nb.widget(1).expect_pause("add")
    expect(nb.widget(2).status).to_have_text("failed")
    (nb.folder / "mended").touch()
    nb.widget(2).button("Carry on").click()
    expect(nb.widget(2).status).to_have_text("done")
    nb.save()
    nb.page.reload()

    widget = nb.widget(1)
    expect(nb.widget(2).status).to_have_text("done")
    widget.button("Resume").click()
    expect(widget.answer).to_contain_text("42")
    widget.node("add").click()
    widget.button("Fork here").click()
    widget.textbox("b").fill("100")
    widget.button("Start fork").click()
    expect(widget.answer).to_contain_text("117")

    _, calc, order = reopen_with_no_kernel(nb, server)
    assert re.search(r"calc · done.*117.*original · \w+ · done · .*42", calc, re.DOTALL)
    assert re.search(r"order · done.*original · \w+ · failed", order, re.DOTALL)
    expect(nb.output(1).get_by_role("img", name="calc · done")).to_be_visible()
    expect(nb.output(2).get_by_role("img", name="order · done")).to_be_visible()


def test_a_background_run_is_listed_and_is_stopped_with_its_cell_or_by_an_interrupt(notebook):
    cells = ["%oxy run gated hi --background", "%oxy running", "%oxy stop all"]
    nb = notebook([SETUP, *cells])
    for index in (0, 1):
        nb.run(index)
    expect(nb.widget(1).node("gate, tool, running")).to_be_visible()
    for index in (1, 2):
        nb.run(index)
    expect(nb.output(1)).to_contain_text("which this cell began before")
    expect(nb.output(2)).to_contain_text(
        re.compile(r"^\w{8}\s+running\s+\d+ s\s+gated\s+hi\s+%oxy")
    )

    nb.wait_for_kernel()
    nb.command("notebook:interrupt-kernel")
    expect(nb.widget(1).status).to_have_text("cancelled")
    for index in (1, 3):
        nb.run(index)
    expect(nb.output(3)).to_contain_text(re.compile(r"^Run \w{8} of 'gated' is cancelled.\s*$"))


def test_a_stopped_thread_is_asked_about_and_text_needs_no_quotes(notebook):
    slow = """
import time
def send(to: str, subject: str = "Hello") -> str:
    while not pathlib.Path("sent").exists():
        time.sleep(0.02)
    return f"{to}: [{subject}]"
async def post(ctx, input):
    return await ctx.call("send", to="ada")
mas.add(Tool(send), Workflow("post", post, uses=["send"]))"""
    nb = notebook([SETUP + slow, "%oxy run post --break send --background"])
    nb.run_all()
    widget = nb.widget(1)
    widget.expect_pause("send")
    widget.tab("Timeline").click()
    expect(widget.node("post").locator(".oxy-paused")).to_be_attached()
    widget.tab("Graph").click()
    widget.textbox("subject").fill("x")
    widget.textbox("subject").fill("")
    widget.button("Resume").click()
    expect(widget.node("send, tool, running")).to_be_visible()
    widget.button("Stop").click()
    expect(widget.node("send")).to_contain_text("may have taken effect")

    widget.button("Carry on").click()
    widget.expect_pause("send", "may run twice")
    expect(widget.button("Run again")).to_be_visible()
    widget.radio("Supply output").click()
    widget.textbox("Output").fill("it went out")
    widget.button("Resume").click()
    expect(widget.answer).to_have_text("it went out")

    (nb.folder / "sent").touch()
    widget.tab("Branches").click()
    widget.button("Open").click()
    widget.node("send").click()
    expect(widget.inspector).to_contain_text(re.compile(r"took effect.*ada: \[\]"))
