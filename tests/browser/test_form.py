"""What the annotation form shows when it is saved is what the bank holds."""

import json
import os
import random

import pytest
from playwright.sync_api import expect

from oxynb import Bank
from tests.browser.test_once import BUSY, LOG
from tests.browser.test_workbench import wait_for_keys
from tests.support.bank_tour import SUPPORT_DESK

SEEDS = range(int(os.environ.get("OXYNB_FORM_SEEDS", 1)))
MANY = ", ".join(f"topic{n}" for n in range(12))
SETUP = f'''{SUPPORT_DESK}
def refund(order: int):
    """Refund an order."""
mas.add(Tool(refund), Agent("support", llm="scripted", uses=["order_status", "refund"]))
bank.define_template("all", """rating?: rating 1-5 | rating
fair?: yes-no | fair
team?: label cards, loans | team
faults?: labels rude, slow | faults
topic?: label {MANY} | topic
topics?: labels {MANY} | topics
route?: route | route
answer?: answer | answer
call?: call | call
note?: text | note""")
bank.define_template("pair", "better: a-or-b | better")
'''
QUEUE = """runs = [mas.run("support", f"Order {n}?") for n in range(1, 11)]
for run in runs[:8]: bank.samples.add(run, template="all")
for run in runs[8:]: bank.samples.add(run, template="pair", against=runs[0])"""
ON_SCREEN = """d => Object.fromEntries([...d.querySelectorAll(".oxy-question")].map((q) => [
    q.ariaLabel,
    [
        ...[...q.querySelectorAll("[aria-pressed=true]")].map((b) => b.firstChild.data),
        ...[...q.querySelectorAll("select, textarea, input")].map((field) => field.value),
    ],
]))"""


def as_shown(name, value):
    """What the form should have shown, for a value that the bank holds."""
    if name == "call":
        (call,) = value.tool_calls
        return [call.name, json.dumps(call.arguments)]
    if name == "topics":
        return [", ".join(value)]
    if isinstance(value, bool):
        return ["Yes" if value else "No"]
    return value if isinstance(value, list) else [str(value)]


def fiddle(widget, keys, rng):
    """One random act by mouse or by key, none of which saves."""
    act = rng.choice(["button", "button", "digit", "typing", "typing", "list", "call", "call"])
    if act == "button":
        question = widget.group(rng.choice(["rating", "fair", "team", "faults", "route"]))
        rng.choice(question.get_by_role("button").all()).click()
    elif act == "digit":
        widget.root.locator(".oxy-annotating").focus()
        keys.press(rng.choice("12345"))
    elif act == "typing":
        letter, name = rng.choice([("c", "answer"), ("t", "note")])
        if rng.random() < 0.5:
            widget.textbox(name).click()
        else:
            widget.root.locator(".oxy-annotating").focus()
            keys.press(letter)
        keys.type(rng.choice(["in a run 4", "u n i", "<b>é"]))
    elif act == "list":
        name = rng.choice(["topic", "topics"])
        widget.combobox(name).fill("topic3" + ", topic11" * (name == "topics"))
    elif not widget.combobox("Tool").count():
        widget.button("Correct the call").click()
        widget.combobox("Tool").select_option("refund")
    elif rng.random() < 0.2:
        widget.button("Remove the correction").click()
    else:
        widget.textbox("Arguments").fill(json.dumps({"order": rng.randrange(100, 999)}))
        widget.combobox("Tool").select_option(rng.choice(["refund", "order_status"]))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_clicks_and_keys_store_what_was_on_the_screen(notebook, seed):
    nb = notebook([LOG, BUSY, SETUP + QUEUE, "%oxy annotate"], height=2400)
    for index in (0, 2, 3):
        nb.run(index)
    widget, keys, rng = nb.widget(3), nb.page.keyboard, random.Random(seed)
    panel, flag, shown = widget.root.locator(".oxy-annotating"), nb.folder / "busy", {}
    for turn in range(10):
        wait_for_keys(widget)
        sample, is_pair = panel.get_attribute("data-sample"), widget.group("better").count()
        for _ in range(0 if is_pair else rng.randint(3, 9)):
            fiddle(widget, keys, rng)
        if not is_pair:
            widget.combobox("topics").fill("topic2, topic7")  # so that there is something to save
            rating = widget.group("rating").locator("[aria-pressed=true]").all_inner_texts()
            if rating in ([], ["5"]):  # a best score with a correction would be refused
                widget.button("3").click()
        before = panel.evaluate(ON_SCREEN)
        if turn == 2:  # a draft outlasts a look at another tab, and a reload
            widget.tab("Samples").click()
            nb.save()
            nb.page.reload()
            nb.wait_for_kernel()
            wait_for_keys(widget)
            assert panel.evaluate(ON_SCREEN) == before
        if is_busy := turn % 3 == 1:
            nb.run(1)
            while not flag.exists():
                nb.page.wait_for_timeout(20)
        if is_pair:
            widget.button(side := rng.choice(["A", "B", "equal"])).click()
            before = {"better": [side]}
        elif rng.random() < 0.5:
            widget.button("Save").click()
        else:
            widget.textbox("note").press("Enter")
        shown[sample] = before
        if is_busy:  # the save lands in the middle of a sentence
            keys.type("it is in ", delay=60)
            flag.unlink()
            keys.type("no unit 4 I ran in", delay=60)
        expect(panel).not_to_have_attribute("data-sample", sample)
        if turn == 3:  # an undo brings the form back as it was
            wait_for_keys(widget)
            keys.press("u")
            expect(panel).to_have_attribute("data-sample", sample)
            assert panel.evaluate(ON_SCREEN) == before
            widget.button("Save").click()
            expect(panel).not_to_have_attribute("data-sample", sample)

    expect(widget.root).to_contain_text("Nothing is left to annotate.")
    samples = Bank(nb.folder / ".oxybank").samples.list("approved")
    held = {
        s.id: {name: as_shown(name, v) for name, v in s.fields.items() if v != []} for s in samples
    }
    assert held == {
        sample: {
            name: [part.removesuffix(" (taken)") for part in parts]
            for name, parts in form.items()
            if any(parts)
        }
        for sample, form in shown.items()
    }


def test_the_buttons_under_a_run_show_and_change_the_verdict_that_stands(notebook):
    earlier = "bank.annotate(mas.run('faq', 'Why?'), score=0, correction='So.', author='first');"
    nb = notebook([SUPPORT_DESK + earlier, "%oxy run faq Why?"])
    nb.run_all()
    widget, samples = nb.widget(1), Bank(nb.folder / ".oxybank").samples
    expect(widget.root).to_contain_text("first said this of an equal run.")
    expect(widget.textbox("Correction")).to_have_value("So.")
    widget.textbox("Correction").fill("Thus.")
    widget.button("Good").click()
    expect(widget.alert).to_contain_text("the best rating, and also a correction")
    widget.button("Bad").click()
    expect(widget.root.get_by_text("Saved")).to_be_visible()
    assert samples.list("approved")[0].expected == "Thus."
    widget.textbox("Correction").fill("")
    widget.button("Save").click()
    expect(widget.root.get_by_text("Saved")).to_be_visible()
    assert [(each.score, each.correction) for each in samples.list("approved")] == [(0, None)]


def test_two_people_on_one_sample_are_told_and_a_reviewer_decides(notebook):
    long = "mas.add(FunctionLLM('scripted', lambda m, t: 'We do not know, ' * 30 + 'sorry.'))"
    queue = f"{long}\nbank.samples.add(mas.run('faq', 'Why?'));"
    annotators = [f"%oxy annotate --author {name}" for name in ("first", "second")]
    nb = notebook([SUPPORT_DESK + queue, *annotators], height=2400)
    for index in (0, 1):
        nb.run(index)
    first, second, bank = nb.widget(1), nb.widget(2), Bank(nb.folder / ".oxybank")
    box = "What should the answer have been?"
    first.button("1").click()
    expect(first.textbox(box)).to_be_focused()
    first.button("Start from its answer").click()
    assert first.textbox(box).input_value().endswith("sorry.")
    assert first.textbox(box).bounding_box()["height"] > 60
    first.button("Save").click()
    expect(first.alert).to_contain_text("same as the original")

    nb.run(2)
    second.tab("Samples").click()
    second.button("faq").click()
    expect(second.root.get_by_role("note")).to_contain_text("first has this sample open")
    second.textbox(box).fill("Because.")
    second.button("Save").click()
    expect(second.root).to_contain_text("Nothing is left")
    first.textbox(box).fill("Nobody knows.")
    first.button("Save").click()
    expect(first.root.get_by_role("note")).to_contain_text("Both annotations are kept")

    second.tab("Review").click()
    expect(second.root).to_contain_text("These annotations differ")
    bank.samples.annotate(bank.samples.list()[0], {"correction": "Late."}, author="third", seen="")
    second.button("Approve").click()
    expect(second.alert).to_contain_text("has changed since you opened it")
    second.button("Use first’s").click()
    second.button("Approve").click()
    expect(second.root).to_contain_text("Nothing waits for review.")
    assert [each.expected for each in bank.samples.list("approved")] == ["Nobody knows."]

    bank.samples.review(bank.samples.add(bank.runs()[0], "scripted"), "ignored")
    second.tab("Samples").click()
    second.button("scripted").click()
    expect(second.button("Approve")).to_be_disabled()
    second.button("Requeue").click()
    expect(second.root).to_contain_text("Nothing waits for review.")
    assert bank.samples.counts()["pending"] == 1
