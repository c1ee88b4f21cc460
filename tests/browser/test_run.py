"""Running, pausing and rating, while the cell blocks."""

import json

import nbformat
import pytest
from playwright.sync_api import expect

from oxynb import Bank
from tests.browser.cells import SETUP
from tests.support.kernels import quickstart
from tests.support.parts import until

PAUSING = "%%oxy run gated --break add -o run\nWhat is 17 + 25?"


def test_the_main_job_under_run_all(notebook):
    nb = notebook(
        [SETUP, PAUSING, "print('next cell:', run.output)", "%load_ext oxynb\n%oxy bank"],
        height=2200,
    )
    nb.run_all()
    widget = nb.widget(1)
    expect(widget.node("gate, tool, running")).to_be_visible()
    expect(widget.node("calc")).to_have_count(0)
    (nb.folder / "one").touch()
    expect(widget.node("add, tool, paused")).to_be_visible()
    expect(nb.prompt(1)).to_have_text("[*]:")
    expect(nb.output(1).locator("img")).to_be_hidden()

    widget.textbox("b").fill("many")
    widget.button("Resume").click()
    expect(widget.alert).to_contain_text("b: Input should be a valid integer")
    expect(widget.status).to_have_text("paused")
    widget.textbox("b").fill("100")
    widget.button("Resume").click()
    expect(widget.answer.locator("strong")).to_have_text("117")
    expect(widget.node("add, tool, done, edited")).to_be_visible()
    expect(widget.root.locator(".oxy-header")).to_contain_text("practice model")
    expect(nb.output(2)).to_contain_text("next cell: `add(a=17, b=100)` gives **117**")

    widget.textbox("Correction").press_sequentially("a dd 42")
    widget.button("Bad").click()
    expect(widget.root.get_by_text("Saved")).to_be_visible()
    expect(nb.page.locator(".jp-Notebook .jp-Cell")).to_have_count(4)
    nb.restart()
    nb.run(3)
    listing = nb.widget(3)
    expect(nb.prompt(3)).to_have_text("[1]:")
    listing.root.get_by_role("row").filter(has_text="corrected").click()
    expect(listing.textbox("Correction")).to_have_value("a dd 42")
    expect(listing.button("Bad")).to_have_attribute("aria-pressed", "true")
    (said,) = Bank(nb.folder / ".oxybank").annotations()
    assert (said.score, said.correction) == (0, "a dd 42")


def test_a_cell_waits_at_a_pause_that_is_slow_to_come(notebook):
    nb = notebook([SETUP, PAUSING, "print('next cell')"])
    nb.run_all()
    expect(nb.widget(1).node("gate, tool, running")).to_be_visible()
    nb.page.wait_for_timeout(9_000)  # as a real model takes, and longer than for a greeting
    (nb.folder / "one").touch()
    nb.widget(1).expect_pause("add")
    nb.widget(1).button("Resume").click()
    expect(nb.output(2)).to_contain_text("next cell")
    expect(nb.output(1)).not_to_contain_text("Paused at")


def test_the_quickstart_waits_at_its_breakpoint_and_brings_it_into_view(notebook):
    cells = quickstart()
    index = next(n for n, cell in enumerate(cells.cells) if "--break add -o" in cell.source)
    nb = notebook(cells, height=800)
    nb.run_all()
    nb.page.wait_for_timeout(15_000)  # longer than a cell waits for a greeting
    widget = nb.widget(index)
    expect(widget.button("Resume")).to_be_in_viewport()
    widget.textbox("b").fill("1")
    widget.textbox("b").press("Control+Enter")
    expect(widget.answer).to_contain_text("gives 18")


def test_a_pause_stays_in_view_though_jupyter_scrolls_late_until_the_person_scrolls(notebook):
    nb = notebook([SETUP, PAUSING, "\n" * 150], height=800)
    (nb.folder / "one").touch()
    nb.run_all()
    resume = nb.widget(1).button("Resume")
    expect(resume).to_be_in_viewport()
    nb.cell(2).evaluate("cell => cell.scrollIntoView({ block: 'end' })")
    expect(resume).to_be_in_viewport()
    nb.page.mouse.move(60, 400)
    nb.page.mouse.wheel(0, 2000)
    nb.page.wait_for_timeout(1_000)
    expect(resume).not_to_be_in_viewport()


@pytest.mark.parametrize("where", [{"app": "notebook"}, {"kernel": "ipykernel6"}], ids=str)
def test_pause_and_edit_elsewhere(notebook, where):
    version = "import ipykernel; print(run.output, 'on', ipykernel.__version__)"
    nb = notebook([SETUP, PAUSING, version], **where)
    (nb.folder / "one").touch()
    nb.run_all()
    widget = nb.widget(1)
    widget.textbox("a").fill("1")
    expect(nb.prompt(1)).to_have_text("[*]:")
    widget.button("Resume").click()
    expect(nb.output(2)).to_contain_text("**26**. on " + ("6." if "kernel" in where else ""))


def test_pause_and_edit_after_a_page_reload(notebook):
    nb = notebook([SETUP, PAUSING])
    nb.run_all()
    expect(nb.widget(1).node("gate, tool, running")).to_be_visible()
    nb.save()
    nb.page.reload()
    widget = nb.widget(1)
    expect(widget.node("gate, tool, running")).to_be_visible()
    (nb.folder / "one").touch()
    widget.textbox("a").fill("1")
    widget.button("Resume").click()
    expect(widget.answer).to_contain_text("gives 26")


def test_without_the_kernels_private_attributes_the_cell_returns_and_the_buttons_work(notebook):
    hide = """
from oxynb.notebook import pump
class Unknown:
    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(get_ipython().kernel, name)
pump.kernel = Unknown"""
    nb = notebook([SETUP + hide, PAUSING, "print(run.status)"])
    (nb.folder / "one").touch()
    nb.run_all()
    expect(nb.output(1)).to_contain_text("Paused at 'add'")
    expect(nb.output(2)).to_have_text("paused")
    widget = nb.widget(1)
    widget.textbox("a").fill("1")
    widget.button("Resume").click()
    expect(widget.answer).to_contain_text("gives 26")


def test_pause_stop_and_interrupt_leave_the_kernel_usable(notebook):
    nb = notebook(
        [SETUP, "%oxy run gated 1 + 2 -o run", "print(run.status, mas.run('calc', '1 + 1').status)"]
    )
    nb.run_all()
    widget = nb.widget(1)
    expect(widget.node("gate, tool, running")).to_be_visible()
    nb.command("notebook:interrupt-kernel")
    expect(widget.node("gate, tool, cancelled")).to_be_visible()
    expect(nb.output(1)).to_contain_text("Interrupted.")
    nb.run(2)
    expect(nb.output(2)).to_have_text("cancelled done")

    nb.run(1)
    widget.button("Pause").click()
    expect(widget.status).to_have_text("pausing")
    (nb.folder / "one").touch()
    widget.expect_pause("calc")
    widget.button("Stop").click()
    expect(nb.output(1)).to_contain_text("The run was stopped.")
    widget.button("Carry on").click()
    expect(widget.answer).to_contain_text("gives 3")
    expect(widget.node("gate, tool, done, reused")).to_be_visible()


@pytest.mark.parametrize("pushes", [True, False], ids=["pushed", "polled"])
def test_text_streams_in_without_moving_the_graph(notebook, pushes):
    talker = f"""
class Talker(LLM):
    async def complete(self, ctx, request):
        await opened("one")
        ctx.stream("first words ")
        await opened("two")
        return "first words **and** the rest"
mas.add(Talker("default"))
if not {pushes}:
    from oxynb.notebook.widget import Widget
    tell = Widget._tell
    Widget._tell = lambda self, message: "update" in message or tell(self, message)"""
    nb = notebook([SETUP + talker, "%oxy run calc hello"])
    nb.run_all()
    widget = nb.widget(1)
    place = widget.node("default, llm, running").bounding_box()
    (nb.folder / "one").touch()
    expect(widget.answer).to_have_text("first words")
    expect(widget.node("default")).to_contain_text("first words")
    assert widget.node("default").bounding_box() == place
    (nb.folder / "two").touch()
    expect(widget.answer.locator("strong")).to_have_text("and")


def test_hostile_text_stays_text(notebook):
    text = "<img src=x onerror=document.title='owned'> [a](javascript:alert(1)) ![b](/c.png)"
    define = f"\ntext = {text!r}\nmas.add(Workflow(text, lambda ctx, input: input))"
    nb = notebook(
        [SETUP + define, "mas.run(text, text)", "%oxy ls", "%oxy bank", "%oxy graph"], height=2600
    )
    nb.run_all()
    for index in (1, 2, 3, 4):
        expect(nb.output(index)).to_contain_text("<img src=x onerror=")
    nb.widget(1).tab("Conversation").click()
    expect(nb.widget(1).root.locator(".oxy-turn")).to_have_count(2)
    expect(
        nb.page.locator(".oxy img, .jp-OutputArea img[src=x], .oxy a[href^=javascript]")
    ).to_have_count(0)


@pytest.mark.parametrize("trusted", [True, False])
def test_a_saved_notebook_shows_the_graph_and_the_answer_with_no_kernel(notebook, server, trusted):
    nb = notebook([SETUP, "%oxy run master 17 + 25"])
    nb.run_all()
    expect(nb.prompt(1)).to_have_text("[2]:")
    nb.save()
    server.end_kernels()
    assert "image/svg+xml" in json.dumps(nbformat.read(nb.file, 4).cells[1].outputs)
    if not trusted:
        nb.file.write_text(nb.file.read_text().replace("17 + 25", "17  + 25"))
    nb.page.reload()
    picture = nb.output(1).get_by_role("img", name="master · done · 7 calls · practice model")
    expect(picture).to_be_visible()
    assert picture.evaluate("image => image.naturalWidth") > 500
    expect(nb.output(1).locator("strong")).to_have_text("42")
    if trusted:
        expect(nb.output(1).locator(".jp-OutputArea-child:visible")).to_have_count(1)


def test_running_a_paused_cell_again_replaces_its_run(notebook):
    nb = notebook([SETUP, "%oxy run calc 1 + 2 --break add"])
    nb.run_all()
    nb.widget(1).expect_pause("add")
    nb.run(1)
    bank = Bank(nb.folder / ".oxybank")
    until(lambda: [run.status for run in bank.runs()] == ["paused", "cancelled"], timeout=15)
    nb.widget(1).button("Resume").click()
    expect(nb.widget(1).answer).to_contain_text("gives 3")
