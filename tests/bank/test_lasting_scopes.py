import datetime

import pytest

from oxynb import MAS, Agent, Context, FunctionLLM, OxyWarning, Tool


def note(ctx: Context, text: str):
    ctx.session.setdefault("notes", []).append(text)
    ctx.app["calls"] = ctx.app.get("calls", 0) + 1
    return [list(ctx.session["notes"]), ctx.app["calls"]]


def system(bank):
    parrot = FunctionLLM(
        "default", lambda messages, tools: "|".join(m["content"] for m in messages)
    )
    return MAS(parrot, Agent("talk"), Tool(note), bank=bank)


def test_scopes_and_conversations_outlast_a_restart(open_bank):
    first = system(open_bank())
    first.app["limit"] = {"per day": (1, 2)}
    first.run("note", "a", session="s")
    first.run("talk", "hi", session="s")
    second = system(open_bank())
    assert second.app == {"limit": {"per day": (1, 2)}, "calls": 1}
    assert second.run("note", "b", session="s").output == [["a", "b"], 2]
    assert second.run("note", "c", session="other").output == [["c"], 3]
    assert second.run("talk", "again", session="s").output == "hi|hi|again"
    del second.app["limit"]
    second.run("talk", "x")
    assert system(open_bank()).app == {"calls": 3}


def test_a_fork_changes_nothing_that_lasts(open_bank):
    mas = system(open_bank())
    mas.fork(mas.run("note", "a", session="s"), 0, input={"text": "z"}).wait(20)
    assert system(open_bank()).run("note", "b", session="s").output == [["a", "b"], 2]


def test_forget_starts_afresh(open_bank):
    mas = system(open_bank())
    mas.run("note", "a", session="s")
    mas.forget("s")
    assert system(open_bank()).run("note", "b", session="s").output == [["b"], 2]
    mas.forget()
    assert mas.app == system(open_bank()).app == {}


def test_people_who_share_a_bank_share_no_scope(open_bank, monkeypatch):
    system(open_bank()).run("note", "a", session="s")
    monkeypatch.setenv("OXYBANK_AUTHOR", "someone else")
    assert system(open_bank()).run("note", "b", session="s").output == [["b"], 1]


def test_what_cannot_last_is_named_and_no_secret_is_kept(open_bank):
    first = system(open_bank())
    first.app.update(day=datetime.date(2027, 3, 1), api_key="sk-" + "a" * 30, plain=1)
    first.run("talk", "x")
    second = system(open_bank())
    assert second.app == {"plain": 1}
    second.app["api_key"] = "set again"
    with pytest.warns(OxyWarning, match="not plain data"):
        assert ["'day'" in each for each in second.run("talk", "x").warnings] == [True]


def test_a_run_that_is_carried_on_after_a_restart_joins_the_lasting_conversation(open_bank):
    mas = system(open_bank())
    mas.run("talk", "a", session="s")
    mas.add(FunctionLLM("default", lambda messages, tools: 1 / 0))
    failed = mas.run("talk", "b", session="s")
    system(bank := open_bank()).fork(bank.load(failed.id)).wait(20)
    assert system(open_bank()).run("talk", "c", session="s").output == "a|a|b|a|a|b|c"
