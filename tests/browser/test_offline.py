"""`run.to_html()`, opened from a file in a browser with no network."""

import pytest
from playwright.sync_api import expect

from oxynb import MAS, Agent, Bank, FunctionLLM, OxyError, Tool, ToolCall
from tests.support.parts import add, calculator

MARKUP = "</script><!--<img src=x onerror=alert(1)>"
KEY = "sk-canary-0123456789abcdefghijklmnop"


def test_the_page_is_a_read_only_debugger_that_needs_nothing_else(browser, tmp_path):
    def echo(text: str) -> str:
        return f"{text} {KEY}"

    calls = ToolCall("add", {"a": 2, "b": 3}), ToolCall("echo", {"text": MARKUP})
    mas = calculator(*calls, tools=[add, echo], bank=Bank(tmp_path))
    file = tmp_path / "run.html"
    assert KEY not in mas.bank.load(mas.run("calc", MARKUP).id).to_html(file)

    with browser.new_context(offline=True) as context:
        page, problems, fetched = context.new_page(), [], []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(file.as_uri())
        expect(page.get_by_role("group", name="The answer")).to_contain_text(MARKUP)
        page.get_by_role("treeitem").nth(2).click()
        page.get_by_role("tree").press("b")
        page.get_by_role("tree").press("f")
        page.get_by_role("tree").press("ArrowDown")
        expect(page.get_by_role("group", name="Selected call")).to_contain_text(MARKUP)
        for tab in page.get_by_role("tab").all():
            tab.click()
            expect(page.get_by_role("tabpanel")).to_contain_text(
                "echo" if tab.inner_text() != "Branches" else "original"
            )
            shown = page.locator("body").inner_text()
            assert not [w for w in ("Fork here", "Breakpoints", "is read-only") if w in shown]
        assert (problems, fetched) == ([], [file.as_uri()])


def test_a_page_holds_each_message_once():
    def script(messages, tools):
        return ToolCall("page", {"n": len(messages)}) if len(messages) < 40 else "done"

    page = Tool(lambda n: f"<{n}>" + "word " * 200, name="page")
    mas = MAS(FunctionLLM("default", script), page, Agent("a", uses=["page"], max_turns=30))
    assert mas.run("a", "go").to_html().count("u003c3>" + "word " * 200) == 1


def test_a_page_replaces_only_a_page_and_waits_for_the_end(tmp_path):
    mas, file = calculator(), tmp_path / "run.html"
    run = mas.start("calc", "?", breakpoints=["add"])
    run.wait_for_pause(30)
    with pytest.raises(OxyError, match="still paused"):
        run.to_html(file)
    run.resume()
    run.wait().to_html(file)
    page = run.to_html(file)
    assert file.read_text().startswith(page) and len(repr(page)) < 40
    file.write_text("mine")
    with pytest.raises(OxyError, match="Choose another name"):
        run.to_html(file)
    assert file.read_text() == "mine"
