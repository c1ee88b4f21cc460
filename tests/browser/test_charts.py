"""An agent that answers from a table, with a chart."""

import nbformat
import pytest
from playwright.sync_api import expect

CELLS = [
    """%load_ext oxynb
import io, time, pandas as pd
from oxynb import ToolCall
table = pd.DataFrame({"day": range(1, 201), "cups": [40 + day * 7 % 31 for day in range(200)]})""",
    '''%%oxy tool
def sales():
    """The cups sold on each day."""
    return table

def chart():
    """Draw the sales."""
    axes = table.plot(x="day", y="cups", figsize=(6, 2.5))
    time.sleep(1.5)  # in which the widget speaks to the kernel
    return axes''',
    """%%oxy llm default
def analyst(messages, tools):
    if messages[-1]["role"] == "user":
        return [ToolCall("sales"), ToolCall("chart")]
    read = pd.read_csv(io.StringIO(messages[-2]["content"]))
    return f"We sold **{read.cups.sum()}** cups in {len(read)} days." """,
    "%oxy agent shop --uses sales chart",
    "%oxy run shop How were sales?",
    "%oxy chat shop",
]
ANSWER = f"We sold {sum(40 + day * 7 % 31 for day in range(200))} cups in 200 days."


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_chart_is_in_the_cell_the_chat_and_the_saved_notebook(notebook, theme, tmp_path):
    nb = notebook(CELLS, theme=theme, height=2600)
    nb.run_all()
    expect(nb.widget(4).answer).to_contain_text(ANSWER, timeout=90_000)
    chat = nb.widget(5)
    chat.root.get_by_role("textbox").fill("And now?")
    chat.root.get_by_role("textbox").press("Enter")
    for index in (4, 5):
        shown = nb.output(index).locator("img:visible")
        expect(shown).to_have_count(1)
        assert shown.evaluate("image => image.decode().then(() => image.naturalWidth)") > 400
    nb.page.screenshot(path=tmp_path / "live.png")

    nb.save()
    saved = nbformat.read(nb.file, as_version=4).cells[4].outputs
    assert 'src="data:image/png' in saved[-1].data["text/html"]
    reopened = notebook(nbformat.read(nb.file, as_version=4), theme=theme, height=2600)
    expect(reopened.output(4).get_by_alt_text("A picture that the run made")).to_be_visible()
