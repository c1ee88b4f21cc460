"""From a file of unlabelled tickets to an exported classifier, in a real kernel."""

import sys

from oxynb.cli.app import load_app
from tests.support.tickets import WORDS, texts

LABEL = f"""
words = {WORDS!r}
for sample in bank.samples.list("pending", name="router"):
    team = next(team for team in words if sample.input.split()[0] in words[team].split())
    bank.samples.annotate(sample, {{"label": team}})
"""


def test_tickets_are_chosen_labelled_learnt_evaluated_and_exported(kernel, monkeypatch):
    (kernel.folder / "tickets.csv").write_text("\n".join(["input", *texts(240)]))
    (kernel.folder / "tree.txt").write_text("A > cards\nA > loans")
    kernel(
        "import oxynb\nmas = oxynb.current()\nbank = mas.bank", "%oxy dataset tickets tickets.csv"
    )
    assert "Did you mean 'tickets'" in kernel("%oxy select ticket 5", fails=True)
    assert "--for NAME" in kernel("%oxy select tickets 5")
    assert "--labels" in kernel("%oxy select tickets 5 --for router", fails=True)
    first = "%oxy select tickets 6 --for router --labels cards loans travel"
    assert "Chose 6 from 240 items. 6 of them were in the queue already." in kernel(first, first)
    kernel('%oxy classifier commas --labels "billing, refunds" login, other')
    assert kernel("print(mas.run('commas', 'refunds').output)") == "billing, refunds\n"
    kernel("%oxy classifier router --pool tickets")
    assert "has no labels" in kernel("print(mas.run('router', 'pin').error)")
    kernel(
        LABEL, "%oxy select tickets 6 --for router -o more", LABEL, "%oxy annotate router --useful"
    )
    assert kernel("print(bank.samples)") == "<Samples: 12 approved>\n"
    kernel("%oxy dataset done --approved router", "%oxy eval router --data done -o report")
    assert kernel("print(report.score)") == "1.0\n"

    assert "Chose 2 from" in kernel("%oxy run router pin chip", "%oxy select runs 2")
    kernel(
        "pairs = [('pin', 'A > cards'), ('mortgage', 'A > loans')]",
        "%oxy classifier paths --examples pairs --pool samples --threshold 0.6",
        "%oxy hierarchy tree tree.txt --chooser paths",
        *(f"%%oxy flow\ndef {team}(ctx, input):\n    return '{team} desk'" for team in WORDS),
        "%oxy flow desk --pattern router --uses cards loans travel --chooser router",
        "%oxy export app.py",
    )
    monkeypatch.chdir(kernel.folder)
    monkeypatch.setattr(sys, "path", list(sys.path))
    mas = load_app("app.py")
    assert mas.run("desk", "hotel airport").output == "travel desk"
    assert mas.run("tree", "mortgage").output == "A > loans"
