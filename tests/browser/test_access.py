"""Every view, for the keyboard, for a screen reader, and in a narrow window."""

import pytest
from playwright.sync_api import expect

from tests.browser.cells import SETUP
from tests.support import bank_tour, tour
from tests.support.needs import ROOT, missing

AXE = ROOT / "js/node_modules/axe-core/axe.min.js"

SERIOUS_FINDINGS = """async root => {
    const { violations, passes } = await axe.run(root);
    const measured = passes.find(rule => rule.id === "color-contrast")?.nodes.length ?? 0;
    return violations
        .filter(v => ["serious", "critical"].includes(v.impact))
        .map(v => `${v.id}: ${v.nodes[0].html} ${v.nodes[0].failureSummary}`)
        .concat(measured < 5 ? ["axe saw too little text to judge"] : []);
}"""

LAYOUT_FAULTS = """root => {
    const frame = root.getBoundingClientRect();
    const controls = [...root.querySelectorAll("button, input, select, textarea, .oxy-mark, th")]
        .filter(element => element.checkVisibility());
    const faults = [];
    for (const a of controls) {
        const box = a.getBoundingClientRect();
        if (box.left < frame.left || box.right > frame.right) faults.push(`cut: ${a.outerHTML}`);
        for (const b of a.parentElement.children) {
            const other = b.getBoundingClientRect();
            const across = Math.min(box.right, other.right) - Math.max(box.left, other.left);
            const down = Math.min(box.bottom, other.bottom) - Math.max(box.top, other.top);
            if (a !== b && across > 1 && down > 1) faults.push(`overlaps: ${a.outerHTML}`);
        }
    }
    for (const pane of root.querySelectorAll(".oxy-pane, .oxy-inspector-body, .oxy-bar")) {
        if (pane.scrollWidth > pane.clientWidth) faults.push(`too wide: ${pane.className}`);
    }
    return faults;
}"""


IN_A_DATE_BEFORE = "e => document.activeElement.type == 'date' && document.activeElement != e"
TOURS = pytest.mark.parametrize("views", [tour, bank_tour], ids=["debugger", "bank"])


@TOURS
@pytest.mark.parametrize(("theme", "width"), [("light", 700), ("dark", 1400)])
def test_no_view_has_a_serious_finding_or_a_clipped_or_unreachable_control(
    notebook, views, theme, width
):
    if not AXE.exists():
        missing("axe-core")
    nb = notebook(views.cells(), theme=theme, width=width, height=5000)
    nb.page.add_script_tag(path=AXE)
    # JupyterLab's body has no height, from which axe would conclude that all text is hidden.
    nb.page.add_style_tag(content="body { height: 100vh }")
    faults = []
    for name, widget in views.tour(nb):
        found = widget.root.evaluate(SERIOUS_FINDINGS) + widget.root.evaluate(LAYOUT_FAULTS)
        faults += [f"{name}: {fault}" for fault in found]
        if width == 1400:
            tab_through(nb, widget, name)
    assert not faults, "\n".join(faults)


def tab_through(nb, widget, name):
    stops = "button:not([tabindex='-1']), input, select, textarea, summary, [tabindex='0']"
    controls = widget.root.locator(stops).filter(visible=True).all()
    controls[0].focus()
    for control in controls[1:]:
        nb.page.keyboard.press("Tab")
        for _ in range(4):  # a date has a stop for each of its parts
            if not control.evaluate(IN_A_DATE_BEFORE):
                break
            nb.page.keyboard.press("Tab")
        expect(control, name).to_be_focused(timeout=2000)


def test_a_run_is_debugged_forked_and_rated_by_keyboard_alone(notebook):
    nb = notebook([SETUP, "%oxy run calc 1 + 2 --break add"])
    nb.run_all()
    widget, keys = nb.widget(1), nb.page.keyboard

    def tab_to(control):
        expect(control).to_be_visible()
        here = "element => element === document.activeElement"
        before = "e => !!(e.compareDocumentPosition(document.activeElement) & 4)"
        for _ in range(30):
            if control.evaluate(here):
                return
            keys.press("Shift+Tab" if control.evaluate(before) else "Tab")
        pytest.fail("Tab never got there")

    widget.expect_pause("add")
    widget.button("Resume").focus()
    tab_to(widget.textbox("b"))
    keys.press("Control+a")
    keys.type("5")
    tab_to(widget.button("Step into"))
    keys.press("Enter")
    widget.expect_pause("default")
    tab_to(widget.button("Resume"))
    keys.press("Space")
    expect(widget.answer).to_contain_text("gives 6")

    tab_to(widget.tree("Call graph"))
    keys.press("ArrowUp")
    keys.press("f")
    expect(widget.radio("Edit input")).to_be_focused()
    keys.press("ArrowRight")
    tab_to(widget.textbox("Output"))
    keys.press("Control+a")
    keys.type("9")
    keys.press("Control+Enter")
    expect(widget.answer).to_contain_text("gives 9")
    expect(widget.tree("Call graph")).to_be_focused()
    tab_to(widget.button("Good"))
    keys.press("Enter")
    expect(widget.button("Good")).to_have_attribute("aria-pressed", "true")
    tab_to(widget.tab("Graph"))
    keys.press("ArrowLeft")
    tab_to(widget.button("Compare"))
    keys.press("Enter")
    expect(widget.button("Branches")).to_be_focused()
    expect(nb.page.locator(".jp-Notebook .jp-Cell")).to_have_count(2)
