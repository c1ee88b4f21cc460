"""The views of the bank and of evolution, each in a telling state."""

from playwright.sync_api import expect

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

_HISTORY = """
import random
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
    with bank._database.writing() as connection:
        connection.exec_driver_sql(
            f"UPDATE runs SET started = started - {shift}, ended = ended - {shift} "
            f"+ {chance.random()}, place = place - {shift * 10**6 << 12}, "
            f"name = '{chance.choice(['faq', 'support'])}' WHERE id = '{run.id}'"
        )
with bank.tagging("trial"):
    runs = [mas.run("support", f"Where is my order {n}? It should be here by now.") for n in range(4710, 4716)]
bank.samples.add(runs[0], "order_status", template="tool-calls")
bank.samples.add(runs[0], against=mas.run("faq", runs[0].input))
mas.add(FunctionLLM("judge", lambda messages, tools: '{"rating": 4, "comment": "No date of arrival."}'))
bank.samples.annotate_with(mas, "judge", limit=2)
bank.import_dataset("tickets", [{"input": f"Question {n}"} for n in range(120)])
bank.knowledge("handbook").add_text("Parcels are shipped on weekdays.")
"""


def cells():
    return [f"%%capture\n{SUPPORT_DESK}{_HISTORY}", "%oxy bank"]


def tour(nb):
    """Yields a name and a widget for each view."""
    nb.run_all()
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
    expect(bank.root.get_by_role("textbox")).to_have_count(10)
    yield "samples", bank
    bank.tab("Data").click()
    bank.button("Export").click()
    expect(bank.root).to_contain_text("Wrote")
    yield "data", bank
