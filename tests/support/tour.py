"""Brings each view into a telling state. The accessibility test and the screenshots share it."""

from playwright.sync_api import expect

from tests.support.kernels import quickstart

_DEFINITIONS = ("%load_ext", "%%oxy tool", "%%oxy agent")
_QUESTION = "Which weekday is 2027-03-01? What is 17 + 25?"


FILE_ASSISTANT = """%load_ext oxynb
import pathlib; pathlib.Path("notes").mkdir(exist_ok=True)
%oxy tools files notes
%oxy tools time
%oxy tools maths
%oxy agent filer --uses files --description "Lists, reads, writes and deletes files."
%oxy agent clock --uses time --description "Tells the time and the date."
%oxy agent calculator --uses maths --description "Does arithmetic."
%oxy agent master --uses filer clock calculator"""


def cells():
    defining = [cell.source for cell in quickstart().cells if cell.source.startswith(_DEFINITIONS)]
    setup = "\n".join(f"get_ipython().run_cell({source!r})" for source in defining)
    return [
        f"%%capture\n{setup}",
        f"%%oxy run master --break add\n{_QUESTION}",
        "%oxy chat master",
        "%oxy graph",
        f"%%capture\n{FILE_ASSISTANT.replace('master', 'assistant')}",
        "%oxy run assistant Delete the file old.txt --background --no-bank",
        "%%capture\n%oxy llm person --human\n%oxy agent pupil --llm person --uses add",
        "%oxy run pupil What is 2 + 3? --background --no-bank",
    ]


def tour(nb):
    """Yields a name and a widget for each view."""
    nb.run_all()
    run, chat, topology = (nb.widget(index) for index in (1, 2, 3))
    run.expect_pause("add")
    expect(run.node("calendar, agent, done")).to_be_attached()
    run.textbox("b").fill("100")
    yield "paused", run
    run.button("Resume").click()
    expect(run.button("Good")).to_be_visible()
    run.tab("Timeline").click()
    yield "timeline", run
    run.tab("Conversation").click()
    expect(run.root.locator(".oxy-turn")).to_have_count(10)
    yield "conversation", run
    run.tab("Totals").click()
    expect(run.root.get_by_role("row")).to_have_count(7)
    yield "totals", run

    run.tab("Graph").click()
    run.node("default").first.click()
    run.button("Fork here").click()
    expect(run.textbox("Message 1")).to_be_visible()
    yield "messages", run
    run.radio("Supply output").click()
    yield "reply", run
    run.node("add").click()
    run.button("Fork here").click()
    run.radio("Supply output").click()
    run.textbox("Output").fill("7")
    run.button("Start fork").click()
    expect(run.answer).to_contain_text("gives 7")
    run.node("add").click()
    run.button("Breakpoints").click()
    expect(run.inspector).to_contain_text("Output7")
    yield "fork", run
    run.button("Breakpoints").click()
    run.tab("Branches").click()
    expect(run.button("Compare")).to_be_visible()
    yield "branches", run
    run.button("Compare").click()
    expect(run.root.get_by_text("First divergence")).to_be_visible()
    yield "compare", run

    chat.textbox("Message").fill("What is 6 times 7?")
    chat.button("Send").click()
    expect(chat.root).to_contain_text("gives 42")
    yield "chat", chat
    expect(topology.node("master")).to_be_visible()
    yield "topology", topology
    expect(nb.widget(5).textbox("path")).to_be_visible()
    expect(nb.widget(5).button("Approve")).to_be_enabled()
    yield "approval", nb.widget(5)
    expect(nb.widget(7).textbox("Answer")).to_be_visible()
    yield "human", nb.widget(7)
