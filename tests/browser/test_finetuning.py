import re

from playwright.sync_api import expect

from tests.support.bank_tour import ROUTING
from tests.support.tiny_model import tiny_model

PATIENCE = {"timeout": 180_000}
AGENT = "%%oxy agent router --choices cards loans\nRoute it."
LABEL = """for row in TICKETS:
    for end in ("", " now", " too"):
        mas.bank.annotate(mas.run("router", row["input"] + end), correction=row["expected"])"""


def test_a_model_is_trained_under_a_live_curve_accepted_and_kept_over_a_restart(notebook):
    cells = [ROUTING, AGENT, LABEL, f"%oxy finetune router --base {tiny_model()} --epochs 20"]
    cells += ["%oxy run router my mortgage", "%oxy prompts router:model"]
    cells += ['print("torch" in sys.modules)', "%oxy evolve router --data tickets"]
    nb = notebook(cells, height=3600)
    for index in range(4):
        nb.run(index)
    curve = nb.output(3).get_by_role("img", name=re.compile("^Training loss, from"))
    expect(nb.output(3)).to_contain_text(re.compile(r"of 220 · loss .* left"), **PATIENCE)
    expect(curve).to_be_visible()
    proposal, run = nb.widget(3), nb.widget(4)
    expect(proposal.root).to_contain_text("on held-out data", **PATIENCE)
    expect(curve).to_have_count(1)
    expect(proposal.group("Changes")).to_contain_text("router-sft@1")
    proposal.button("Accept").dblclick()
    expect(proposal.status).to_have_text("promoted")
    nb.run(6)
    expect(nb.output(6)).to_have_text("False")

    nb.restart()
    for index in (0, 1, 4, 5):
        nb.run(index)
    expect(nb.output(1)).to_contain_text("The promoted model runs", **PATIENCE)
    expect(run.answer).to_have_text("loans", **PATIENCE)
    expect(run.node("router.model")).to_be_visible()
    nb.widget(5).button("Roll back").click()
    expect(nb.widget(5).status).to_have_text("v1 runs, as its cell has it")
    nb.run(4)
    expect(run.answer).to_have_text("cards")

    nb.run(7)
    weighed = nb.widget(7)
    rows = weighed.group("Options").locator("tbody tr")
    expect(rows).to_contain_text(["As it is50%", "Examples", "classifier", "nearest"], **PATIENCE)
    weighed.button("A classifier in front").click()
    expect(weighed.group("Changes")).to_contain_text("router: classifier")
    weighed.button("Accept").click()
    expect(rows.nth(2)).to_contain_text("runs now")
    nb.run(4)
    expect(run.answer).to_have_text("loans")
    expect(run.node("router.classifier.guess")).to_be_visible()
