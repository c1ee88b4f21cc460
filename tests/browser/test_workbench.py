import json
import re

from playwright.sync_api import expect

from oxynb import Bank
from tests.support.bank_tour import SUPPORT_DESK

ORDERS = 'for n in range(1, {}): mas.run("support", f"Order {{n}}?")'


def wait_for_keys(widget):
    expect(widget.root.locator(".oxy-annotating[data-ready=true]")).to_be_visible()


def test_20_samples_are_labelled_by_keyboard_through_a_reload_then_reviewed_and_exported(notebook):
    template = "%%oxy template strict --review\nrating: rating 1-5\ncorrection?: answer"
    collect = f"%oxy collect support --template strict\n{ORDERS.format(21)}"
    nb = notebook([SUPPORT_DESK, template, collect, "%oxy annotate --author first"])
    nb.run_all()
    widget, keys, bank = nb.widget(3), nb.page.keyboard, Bank(nb.folder / ".oxybank")

    def at(order):
        expect(widget.group("Request")).to_have_text(f"RequestOrder {order}?")
        wait_for_keys(widget)

    def tab_to_the_form():
        widget.button("Refresh").focus()
        keys.press("Tab")
        expect(widget.group("Annotate by keyboard")).to_be_focused()

    ratings = {order: 1 + order % 5 for order in range(1, 21)}
    at(1)
    tab_to_the_form()
    for order, rating in ratings.items():
        at(order)
        if order == 3:  # a slip, taken back
            keys.type("5\n")
            at(4)
            keys.press("u")
            at(3)
            expect(widget.button("5")).to_have_attribute("aria-pressed", "true")
        if order == 9:
            widget.group("Request").click()
        if order == 11:
            nb.save()
            nb.page.reload()
            nb.wait_for_kernel()
            at(11)
            expect(widget.root.get_by_role("status").first).to_have_text("10 of 20 done")
            tab_to_the_form()
        keys.press(str(rating))
        if order == 5:  # its letters are shortcuts of the form's and of the notebook's
            keys.type("dd again, 2 units")
        keys.press("Enter")
    expect(widget.root).to_contain_text("Nothing is left to annotate.")
    said = {each.input: each.fields["rating"] for each in bank.samples.list("annotated")}
    assert said == {f"Order {order}?": rating for order, rating in ratings.items()}
    assert len(bank.annotations()) == 20

    widget.button("Review 20").press("Enter")
    widget.group("Review by keyboard").focus()
    for order in sorted(ratings, key=ratings.get):  # the low scores come first
        at(order)
        keys.press("r" if order == 4 else "a")
    widget.button("Export 19 approved").press("Enter")
    widget.button("Export").press("Enter")
    expect(widget.root).to_contain_text("Wrote 8 rows")
    rows = [
        json.loads(line)["messages"] for line in (nb.folder / "sft.jsonl").read_text().splitlines()
    ]
    answers = {messages[1]["content"]: messages[-1]["content"] for messages in rows}
    assert set(answers) == {f"Order {n}?" for n in (3, 5, 8, 9, 13, 14, 18, 19)}
    assert answers["Order 5?"] == "dd again, 2 units"
    expect(nb.page.locator(".jp-Notebook .jp-Cell")).to_have_count(4)


def test_runs_are_found_opened_queued_tagged_and_deleted(notebook):
    runs = ORDERS.format(15) + '\nmas.run("faq", "crash <img src=x onerror=alert(1)>");'
    nb = notebook([SUPPORT_DESK + runs, "%oxy bank"])
    nb.run_all()
    widget, bank = nb.widget(1), Bank(nb.folder / ".oxybank")
    rows = widget.root.locator("tbody tr")
    widget.button("Older").click()
    expect(widget.root).to_contain_text("13 to 15 of 15")
    widget.combobox("Status").select_option("failed")
    expect(rows).to_have_text([re.compile("<img src=x")])
    widget.combobox("Status").select_option("")
    widget.searchbox("Search the runs").press_sequentially("order 7")
    expect(rows).to_have_text([re.compile("Order 7")])
    rows.click()
    widget.node("order_status").click()
    widget.button("Queue").click()
    expect(widget.button("Queued")).to_be_visible()
    widget.textbox("Tags").fill("late, post")
    widget.button("All runs").click()
    expect(rows).to_contain_text("late post Order 7?")
    assert [(each.name, each.input) for each in bank.samples.list()] == [
        ("order_status", {"order": 7})
    ]
    rows.click()
    widget.button("Delete").click()
    widget.button("Delete for good").click()
    expect(widget.root).to_contain_text("No run matches.")
    assert (bank.count(), bank.samples.list()) == (14, [])

    bank.delete(bank.runs()[0])
    widget.searchbox("Search the runs").fill(bank.runs()[5].id[:8])
    expect(rows).to_have_text([re.compile(bank.runs()[5].id[:8])])
    widget.searchbox("Search the runs").fill("")
    widget.button("Older").click()
    expect(widget.root).to_contain_text("13 to 13 of 13")
    rows.click()
    widget.button("Delete").click()
    widget.button("Delete for good").click()
    expect(widget.root).to_contain_text("1 to 12 of 12")


def test_a_form_of_several_fields_and_a_corrected_call(notebook):
    template = (
        "%%oxy template triage\nfaults?: labels rude, slow\nteam: label cards, loans\ncall?: call"
    )
    collect = f"%oxy collect --template triage\n{ORDERS.format(3)}"
    nb = notebook([SUPPORT_DESK, template, collect, "%oxy annotate"])
    nb.run_all()
    widget, keys = nb.widget(3), nb.page.keyboard
    widget.group("Annotate by keyboard").focus()
    wait_for_keys(widget)
    keys.press("c")
    widget.textbox("Arguments").fill("{broken")
    for key in ("Escape", "2", "1", "Enter", "2", "Enter"):
        keys.press(key)
    expect(widget.alert).to_contain_text("not a JSON object")
    widget.textbox("Arguments").fill('{"order": 9}')
    keys.press("Enter")
    expect(widget.group("Request")).to_contain_text("Order 2?")
    wait_for_keys(widget)
    keys.press("n")
    expect(widget.root).to_contain_text("You skipped 1 sample")
    (sample,) = Bank(nb.folder / ".oxybank").samples.list("approved")
    assert (sample.fields["faults"], sample.label) == (["rude", "slow"], "loans")
    assert sample.correction.tool_calls[0].arguments == {"order": 9}
