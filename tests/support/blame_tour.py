"""Cells for a notebook in which a small model misroutes, for the tests and the screenshots."""

from playwright.sync_api import expect

DESK = '''%load_ext oxynb
import oxynb
from oxynb import Agent, FunctionLLM, Router, Tool, ToolCall

def balance(account: str) -> str:
    """What an account holds, or owes."""
    return {"card": "$120", "mortgage": "$184,000"}[account]

def model(knows):
    def script(messages, tools):
        asked, last = messages[1]["content"].lower(), messages[-1]
        is_loan = any(word in asked for word in knows)
        if last["role"] == "tool":
            return f"You owe {last['content']}."
        if len(tools) == 2:
            return ToolCall("loans" if is_loan else "cards", {"input": messages[1]["content"]})
        return ToolCall("balance", {"account": messages[0]["content"].split()[-1].rstrip("s.")})
    return script

mas = oxynb.current()
mas.add(
    FunctionLLM("default", model(["mortgage"])),
    FunctionLLM("strong", model(["mortgage", "house", "flat"])),
    Tool(balance, repeatable=True),
    Agent("cards", uses=["balance"], prompt="You answer questions about cards."),
    Agent("loans", uses=["balance"], prompt="You answer questions about mortgages."),
    Router("router", ["cards", "loans"]),
)
owed = {"card": "$120", "mortgage": "$184,000", "house": "$184,000", "flat": "$184,000"}
forms = ["What do I owe on my {}?", "How much is left on the {}?"]
questions = [(form.format(what), sum) for form in forms for what, sum in owed.items()]
'''
ASK = "%oxy run router -o run What do I owe on my house?"
EVALUATE = "%oxy eval router --data questions --scorer contains -o report"


def cells():
    return [DESK, ASK, EVALUATE, "%oxy blame report --llm strong", "%oxy review"]


def tour(nb):
    for index in range(4):
        nb.run(index)
    run, report, ranking = nb.widget(1), nb.widget(2), nb.widget(3)
    run.button("Why?").click()
    run.textbox("Expected").fill("$184,000")
    run.button("Find the cause").click()
    run.button("Save as a correction").click()
    expect(run.root).to_contain_text("Saved as a correction")
    yield "why", run
    run.root.get_by_text("The evidence").click()
    yield "why-evidence", run
    yield "why-report", report
    expect(ranking.root).to_contain_text("router caused")
    yield "ranking", ranking
    nb.run(4)
    expect(nb.widget(4).root).to_contain_text("my house")
    yield "why-review", nb.widget(4)
