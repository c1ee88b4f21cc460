import collections
import datetime

import pytest

from oxynb import MAS, Agent, Context, FunctionLLM, OxyWarning, Tool, Workflow
from tests.support.parts import add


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
    with pytest.warns(OxyWarning, match="will not outlast a restart"):
        told = first.run("talk", "x").warnings
    assert [each.split()[0] for each in told] == ["ctx.app['day']", "ctx.app['api_key']"]
    assert first.run("talk", "x").warnings == []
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


class Name(str):
    pass


def setting(bank, key, value):
    def put(ctx, input):
        ctx.session[key] = value

    return MAS(Workflow("put", put), bank=bank).run("put", session="s")


def session_in(bank):
    mas = MAS(Workflow("read", lambda ctx, input: dict(ctx.session)), bank=bank)
    return mas.run("read", session="s").output


@pytest.mark.parametrize("key", [Name("a"), (Name("a"), 1), None, 1.5, True])
def test_any_plain_key_lasts(open_bank, key):
    assert setting(open_bank(), key, [float("inf")]).warnings == []
    assert session_in(open_bank()) == {key: [float("inf")]}


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        (datetime.date(2027, 3, 1), 1, "is not saved"),
        ("sk-" + "a" * 30, 1, "is not saved"),
        ("k", [{"deep": object()}], "will not outlast"),
        ("k", collections.Counter("ab"), "will not outlast"),
    ],
)
def test_the_run_that_makes_what_cannot_last_warns_of_it(bank, key, value, message):
    with pytest.warns(OxyWarning, match=message):
        (told,) = setting(bank, key, value).warnings
    assert told.startswith("ctx.session[") and "aaaa" not in told


def test_the_warning_goes_to_the_run_that_made_the_value_and_not_to_one_that_ends_first(bank):
    async def keep(ctx, input):
        ctx.app["handle"] = object()
        await ctx.call("add", a=1, b=2)

    mas = MAS(Tool(add), Workflow("keep", keep, uses=["add"]), bank=bank)
    maker = mas.start("keep", breakpoints=["add"])
    maker.wait_for_pause(20)
    with pytest.warns(OxyWarning, match="handle"):
        assert mas.run("add", {"a": 1, "b": 1}).warnings == []
    maker.resume()
    assert len(maker.wait(20).warnings) == 1


def test_two_systems_take_turns_in_one_session(open_bank):
    first, second = system(open_bank()), system(open_bank())
    for mas, text in [(first, "a"), (second, "b"), (first, "c")]:
        said = mas.run("talk", text, session="s").output
    assert said == "a|a|b|a|a|b|c"
    second.forget("s")
    assert first.run("talk", "d", session="s").output == "d"


@pytest.mark.parametrize("earlier", [[], ["0"]])
def test_two_systems_whose_runs_overlap_keep_both_turns(open_bank, earlier):
    async def both(ctx, text):
        ctx.session.setdefault("state", {}).setdefault("log", []).append(text)
        ctx.session["state"][text] = True
        ctx.app.setdefault("seen", set()).add(text)
        return await ctx.call("talk", text)

    def another():
        asked = FunctionLLM(
            "default", lambda said, tools: " ".join(m["content"] for m in said[::2])
        )
        flow = Workflow("both", both, uses=["talk"])
        return MAS(asked, Agent("talk"), flow, bank=open_bank())

    first, second = another(), another()
    for text in earlier:
        first.run("both", text, session="s")
    slow = first.start("both", "a", session="s", breakpoints=["talk"])
    slow.wait_for_pause(20)
    second.run("both", "b", session="s")
    slow.resume()
    assert slow.wait(20).warnings == []
    texts = [*earlier, "b", "a", "c"]
    assert first.run("both", "c", session="s").output.split() == texts
    assert session_in(open_bank()) == {"state": {"log": texts, **dict.fromkeys(texts, True)}}
    assert another().app == {"seen": set(texts)}


def test_changes_that_cannot_both_be_kept_are_told_of(open_bank):
    first, second = system(open_bank()), system(open_bank())
    first.app["mode"], second.app["mode"] = "fast", "careful"
    first.run("talk", "x")
    with pytest.warns(OxyWarning, match=r"ctx.app\['mode'\] was changed by another"):
        second.run("talk", "x")
    assert system(open_bank()).app == {"mode": "careful"}


def test_opening_the_bank_again_does_not_repeat_the_conversation(open_bank):
    mas = system(open_bank())
    mas.run("talk", "a", session="s")
    mas.run("note", "a")
    mas.bank = open_bank()
    assert mas.run("note", "b").warnings == []
    mas.run("talk", "b", session="s")
    assert system(open_bank()).run("talk", "c", session="s").output == "a|a|b|a|a|b|c"


@pytest.mark.filterwarnings("ignore::oxynb.OxyWarning")
def test_a_live_object_is_not_lost_to_another_system_that_cannot_read_it(open_bank):
    handle = object()
    flow = Workflow("get", lambda ctx, input: ctx.session.setdefault("h", input) is handle)
    mas = MAS(flow, bank=open_bank())
    mas.run("get", handle, session="s")
    assert session_in(open_bank()) == {}
    assert mas.run("get", None, session="s").output is True
