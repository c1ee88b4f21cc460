import nbformat
import pytest
from playwright.sync_api import expect

from tests.course.lessons import as_new, complaints, each_lesson, quick, tagged, verdicts
from tests.support.lab import Notebook

WIDGET = "application/vnd.jupyter.widget-view+json"


@pytest.fixture(scope="module")
def lab(server, browser):
    """One page and one folder for all the lessons, as a learner has."""
    nb = Notebook(server, browser, [""], height=900)
    nb.page.on("console", lambda line: line.type == "error" and nb.errors.append(line.text))
    yield nb
    nb.context.close()
    server.end_kernels()


@each_lesson
def test_run_all_reaches_the_end_and_draws_every_widget_with_no_console_error(lab, lesson):
    notebook = quick(as_new(lesson))
    code = {n: cell.source for n, cell in enumerate(notebook.cells) if cell.cell_type == "code"}
    lab.close()
    lab.open(lesson.name, notebook)
    lab.run_all()
    for index, source in code.items():
        if source.startswith("%%oxy run") and "--break" in source and "--background" not in source:
            lab.widget(index).button("Resume").click()
    expect(lab.prompt(max(code))).to_have_text(f"[{len(code)}]:", timeout=90_000)
    lab.save()

    ran = nbformat.read(lab.file, as_version=4).cells
    assert verdicts(ran) == ["Not yet"] * len(tagged(ran, "exercise"))
    assert complaints(ran) == []
    views = [n for n in code if any(WIDGET in each.get("data", {}) for each in ran[n].outputs)]
    assert len(views) >= 3
    for index in views:
        lab.cell(index).evaluate("cell => cell.scrollIntoView()")
        expect(lab.widget(index).root.last).to_be_visible()
    # Each kind of view brings its own styles, which must not displace another's.
    cards = lab.page.locator(".jp-Notebook .oxy-card")
    assert "static" not in cards.evaluate_all("all => all.map(c => getComputedStyle(c).position)")
    assert lab.errors == []
