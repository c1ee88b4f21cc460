"""The views of the bank and of evolution, each in a telling state."""

from playwright.sync_api import expect

from tests.support.needs import ROOT

# Scripted models, so that the pictures show no claim about a real one.
SUPPORT_DESK = '''%load_ext oxynb
import oxynb, sqlalchemy
from typing import Literal
from oxynb import *
mas = oxynb.current(); bank = mas.bank

def order_status(order: int):
    """Look up an order."""
    return {"order": order, "shipped": "2027-02-26", "carrier": "post"}

def script(messages, tools):
    text = messages[-1]["content"]
    if "crash" in text:
        raise ConnectionError("The order system is down.")
    usage = Usage(180 + len(text), 24)
    if messages[-1]["role"] == "tool":
        return Reply("It left us on **26 February**, by post.", usage=usage)
    number = "".join(filter(str.isdigit, text))
    if number and tools:
        return Reply("", [ToolCall("order_status", {"order": int(number)})], usage)
    return Reply("I am not sure. Please write to us.", usage=usage)

mas.add(FunctionLLM("scripted", script), Tool(order_status))
mas.add(Agent("support", llm="scripted", uses=["order_status"], prompt="You answer customers."))
mas.add(Agent("faq", llm="scripted"))
'''

ROUTING = f"""%load_ext oxynb
import sys; sys.path.insert(0, {str(ROOT)!r})
import oxynb
from oxynb import *
from tests.evolve.systems import TICKETS, follows, tutor
mas = oxynb.current()
mas.add(FunctionLLM("default", follows), FunctionLLM("tutor", tutor))
mas.bank.import_dataset("tickets", TICKETS);
"""

_HISTORY = """
import os, random
os.environ["OXYBANK_AUTHOR"] = "teacher"
chance = random.Random(3)
bank.samples.collect("support")
for n in range(60):
    question = chance.choice(["Can I pay by invoice?", "Do you ship to Norway?", "crash"])
    run = mas.run("faq", question)
    if chance.random() < 0.5:
        bank.annotate(run, score=chance.random() < 0.3 + n / 80, author="first")
    if chance.random() < 0.2:
        bank.annotate(run, score=chance.random() < 0.6, author="second")
    shift = int((60 - n + chance.random() * 6) * 14000)
    with bank.database.writing() as connection:
        connection.exec_driver_sql(
            f"UPDATE runs SET started = started - {shift}, ended = ended - {shift} "
            f"+ {chance.random()}, place = place - {shift * 10**6 << 12}, "
            f"name = '{chance.choice(['faq', 'support'])}' WHERE id = '{run.id}'"
        )
with bank.tagging("trial"):
    asked = (f"Where is my order {n}? It should be here by now." for n in range(4710, 4716))
    runs = [mas.run("support", question) for question in asked]
bank.samples.add(runs[0], "order_status", template="tool-calls")
bank.samples.add(runs[0], against=mas.run("faq", runs[0].input))
verdict = '{"rating": 4, "comment": "No date of arrival."}'
mas.add(FunctionLLM("judge", lambda messages, tools: verdict))
bank.samples.annotate_with(mas, "judge", limit=2)
bank.import_dataset("tickets", [{"input": f"Question {n}"} for n in range(120)])
bank.knowledge("handbook").add_text("Parcels are shipped on weekdays.")
"""


CHANGED = """prompt = "mortgage means loans. interest means loans. pin means loans."
mas.add(Agent("router", output=Literal["cards", "loans"], prompt=prompt))
before.compare(evaluate(mas, "router", "tickets", progress=False))"""


def cells():
    return [
        f"%%capture\n{SUPPORT_DESK}{_HISTORY}",
        "%oxy bank",
        f"%%capture\n{ROUTING}",
        "%%oxy agent router --choices cards loans\nSend each ticket to its team. loan means loans.",
        "%oxy eval router --data tickets -o before",
        "%oxy optimize router --data tickets --llm tutor --budget 120",
        "%oxy prompts router",
        CHANGED,
    ]


def tour(nb):
    """Yields a name and a widget for each view."""
    nb.run(0)
    nb.run(1)
    bank = nb.widget(1)
    expect(bank.root.get_by_role("row")).to_have_count(13)
    yield "bank", bank
    bank.tab("Overview").click()
    expect(bank.img("Errors over time")).to_be_visible()
    yield "overview", bank
    bank.tab("Annotate").click()
    bank.group("Annotate by keyboard").focus()
    yield "annotate", bank
    bank.tab("Review").click()
    expect(bank.root).to_contain_text("model-labelled")
    yield "review", bank
    for name, row, sign in (
        ("call", "order_status", "Is the call right"),
        ("pair", "support", "Answer B"),
    ):
        bank.tab("Samples").click()
        bank.root.get_by_role("button", name="pending").click()
        expect(bank.root.get_by_role("textbox")).to_have_count(6)
        bank.button(row).last.click()
        expect(bank.root).to_contain_text(sign)
        yield name, bank
    bank.tab("Samples").click()
    expect(bank.table("Agreement between authors")).to_be_visible()
    expect(bank.root.get_by_role("textbox")).to_have_count(11)
    yield "samples", bank
    bank.tab("Data").click()
    bank.button("Export").click()
    expect(bank.root).to_contain_text("Wrote")
    yield "data", bank

    for index in range(2, 7):
        nb.run(index)
    report, proposal, versions = (nb.widget(index) for index in (4, 5, 6))
    expect(report.root.locator(".oxy-results tbody tr")).to_have_count(10)
    yield "report", report
    expect(proposal.root.locator(".oxy-results")).to_be_visible()
    yield "proposal", proposal
    versions.root.get_by_role("button", name="from the optimiser").first.click()
    expect(versions.root.locator("ins")).to_be_visible()
    yield "versions", versions
    nb.run(7)
    difference = nb.widget(7)
    difference.button("12 broke").click()
    expect(difference.root.locator(".oxy-results tbody tr").first).to_contain_text("my pin")
    yield "difference", difference
