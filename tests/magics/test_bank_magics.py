"""The magics of the bank and of evolution, in the order in which one would meet them."""

import pytest

from tests.support.bank_tour import ROUTING
from tests.support.kernels import execute, text_of

STEPS = [
    ("%%oxy agent router --choices cards loans\nRoute it.", "agent router"),
    ("%oxy collect", "Samples pending: 0."),
    ("%oxy collect router --when \"'loan' in node.input\" --template routing", "meet a condition"),
    ("%oxy collect --when 'a b'", "is not a Python expression"),
    ("%oxy collect --template routin", "Did you mean 'routing'"),
    ("%oxy run router my loan -o first", "cards"),
    ("%oxy run router my pin -o second", "cards"),
    ("%oxy collect --run first --against second", "Samples pending: 2."),
    (
        "%%oxy template own\nfrom pydantic import BaseModel\nclass Own(BaseModel):\n    fair: bool",
        "own: fair (yes-no)",
    ),
    ("%%oxy tool\ndef sorter(input: str):\n    return 'loans'", "tool sorter"),
    ("%oxy annotate --with sorter --template routing --approve-if 'sample.score == 0'", "rule: 1"),
    ("%oxy dataset fixed --approved router", "fixed@1: 1 items"),
    ("%oxy bank export out.jsonl --format dpo", "Wrote 1 row"),
    ("open('own.csv', 'w').write('input\\nhi')\n%oxy bank export own.csv", "give --force"),
    ("%oxy cache export own.csv", "give --force"),
    ("%oxy dataset t2 own.csv -o t2", "t2@1"),
    ("%oxy bank export own.csv --force", "Wrote 1 row"),
    ("%oxy cache export own.csv --force", "Wrote 0 replies"),
    ("open('own.dot', 'w').write('mine')\n%oxy graph --save own.dot", "give --force"),
    ("%oxy graph --save own.dot --force", "Wrote own.dot"),
    ("%oxy bank tag first keep", ""),
    ("%oxy bank --tag keep", "router: my loan"),
    ("%oxy bank export", "export FILE; merge"),
    ("%oxy eval router --data ticket", "Did you mean 'tickets'"),
    ("%oxy eval router --data tickets --tokens 50", "Incomplete"),
    (
        "def brief(output): return len(output) < 6\n%oxy reward router --scorer brief --past",
        "2 calls",
    ),
    ("new = [{'input': 'my pin', 'expected': 'card'}]\n%oxy dataset t2 new", "t2@2"),
    ("%oxy eval router --data t2", "router on t2@2"),
    ("%oxy eval router --data t2 --scorer exact --scorer brief", "By brief: 100.0%"),
    ("%oxy evolve router --scorer exact --scorer brief", "give one --scorer"),
    ("%oxy evolve router --data tickets", "of which 1 are new"),
    ("%oxy optimize router --data tickets --llm tutor -o found\nfound.accept()", "held-out"),
    ("%oxy prompts router --diff 1", "+Route it."),
    ("%oxy run router my mortgage --no-bank", "loans"),
    ("%%oxy agent router --choices cards loans\nRoute it well.", "wins over the promoted one"),
    ("%oxy prompts router --roll-back", "nothing to roll back"),
    ("%%oxy agent router --choices cards loans\nRoute it.", "agent router"),
    ("%oxy run router my mortgage --no-bank", "cards"),
    ("print(found.accepted, repr(found))", "accepted for router no longer runs"),
    ("%oxy knowledge memory --memory", "remember, recall"),
    ("%%oxy knowledge faq\nWe open at nine.", "Passages in 'faq': 1"),
    ("%%oxy knowledge faq\nWe open at ten.", "This replaces"),
    ("%oxy knowledge faq --search open", "at ten"),
    ("%oxy embedder", "by words alone"),
    ("open('tree.txt', 'w').write('A > B')\n%oxy hierarchy shop tree.txt", "shop"),
    ("%oxy rm shop\nprint([oxy.name for oxy in mas if 'shop' in oxy.name])", "[]"),
    ("%oxy forget s1", "starts afresh"),
    ("%oxy bank delete second", "Deleted 1"),
]


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    sources = [ROUTING, *(source for source, _ in STEPS)]
    return execute(sources, tmp_path_factory.mktemp("magics"), allow_errors=True)[1:]


def test_each_says_what_it_did_and_none_shows_a_traceback(shown):
    texts = [text_of(cell) for cell in shown]
    wrong = [(step, text) for step, text in zip(STEPS, texts, strict=True) if step[1] not in text]
    assert wrong == [] and "Traceback" not in "".join(texts)


def test_an_agent_that_a_cell_defines_keeps_its_conversation_over_a_restart(tmp_path):
    parrot = (
        "FunctionLLM('default', lambda said, tools: '+'.join(m['content'] for m in said[1::2]))"
    )
    start = ["%load_ext oxynb", f"from oxynb import *\ncurrent().add({parrot})"]
    start.append("%%oxy agent talk\nBe brief.")
    execute([*start, "%oxy run talk one --session s"], tmp_path)
    cells = execute([*start, "%oxy run talk two --session s -o run", "run.output"], tmp_path)
    assert text_of(cells[-1]) == "'one+two'"
