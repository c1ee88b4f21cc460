import nbformat
from playwright.sync_api import expect

from tests.course.lessons import as_new, complaints, each_lesson, tagged, verdicts

WIDGET = "application/vnd.jupyter.widget-view+json"


@each_lesson
def test_run_all_reaches_the_end_and_draws_every_widget_with_no_console_error(notebook, lesson):
    cells = as_new(lesson)
    code = [index for index, cell in enumerate(cells.cells) if cell.cell_type == "code"]
    nb, errors = notebook(cells), []
    nb.page.on("pageerror", lambda error: errors.append(error.stack))
    nb.page.on("console", lambda line: line.type == "error" and errors.append(line.text))
    nb.run_all()
    for index in code:
        source = cells.cells[index].source
        if source.startswith("%%oxy run") and "--break" in source and "--background" not in source:
            nb.widget(index).button("Resume").click()
    expect(nb.prompt(code[-1])).to_have_text(f"[{len(code)}]:", timeout=90_000)
    nb.save()

    ran = nbformat.read(nb.file, as_version=4).cells
    assert verdicts(ran) == ["Not yet"] * len(tagged(ran, "exercise"))
    assert complaints(ran) == []
    outputs = [(index, output) for index in code for output in ran[index].outputs]
    for index in {index for index, output in outputs if WIDGET in output.get("data", {})}:
        nb.cell(index).scroll_into_view_if_needed()
        expect(nb.widget(index).root.last).to_be_visible()
        expect(nb.output(index).locator(".oxy-static").last).to_be_hidden()
    assert errors == []
