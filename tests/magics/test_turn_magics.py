"""%oxy try, and %oxy dataset --turns."""

from tests.support.chat_log import chat, write_lines

SETUP = """import oxynb
mas = oxynb.current()
mas.add(oxynb.ScriptedLLM("small", ["Sold out."]))
log = mas.bank.load(mas.bank.import_traces("old.jsonl").added[0])"""


def test_a_turn_is_tried_and_kept(kernel):
    write_lines(kernel.folder / "old.jsonl", {"messages": chat("lamp", "desk")})
    kernel(SETUP, "%oxy agent clerk --llm small", "%oxy try log model#3 clerk --keep-prompt -o t")
    said = kernel("print(t)")
    assert "Live, clerk: Sold out." in said and "besides its own" in said
    assert "'clerk' has no tool order" in said
    assert "failed" in kernel("%oxy try log 1 clerk", fails=True)  # its script has run out
    assert "not a model's turn" in kernel("%oxy try log 2 clerk", fails=True)

    kernel("%oxy dataset turns --turns log", '%oxy dataset turns --turns log 4 --expected "No."')
    said = kernel("data = mas.bank.dataset('turns'); print(data, len(data), data[2].expected)")
    assert said == "turns@2 4 No.\n"
    kernel("logs = [log]", "%oxy dataset all --turns logs -o every", "assert len(every) == 4")
    assert "not defined" not in kernel("%oxy collect old --past")
    assert "Give one of" in kernel("%oxy dataset turns old.jsonl --turns log", fails=True)
