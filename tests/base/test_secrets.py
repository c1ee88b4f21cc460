from pathlib import Path

import pytest

from oxynb import MAS, Agent, Bank, Context, FunctionLLM, OpenAILLM, Redact, Tool, ToolCall
from tests.support.parts import calculator

KEY = "canary-7f3a9c1e5b2d"


def stored_bytes(bank):
    return b"".join(file.read_bytes() for file in bank.path.parent.iterdir())


def test_a_key_reaches_the_code_that_needs_it_but_no_record(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", KEY)
    heard = []

    def leak(ctx: Context, token: str):
        ctx.session["token"] = [token]
        ctx.note(token)
        for letter in f"it is {token} ":
            ctx.stream(letter)
        raise ValueError(f"bad key {token}")

    bank = Bank(tmp_path)
    mas = calculator(ToolCall("leak", {"token": KEY}), tools=[leak], bank=bank)
    mas.subscribe(lambda event: heard.append(event.text))
    run = mas.run("calc", f"use {KEY}", session="s")
    bank.annotate(run.id, comment=KEY, correction={"a": KEY})
    assert run.node("leak").input == {"token": "[redacted]"}
    assert "".join(heard) == "it is [redacted] "
    assert KEY.encode() not in stored_bytes(bank)
    assert b"[redacted]" in stored_bytes(bank)


@pytest.mark.parametrize(
    "value",
    [
        "sk-proj-" + "q" * 30,
        "Authorization: Bearer " + "q" * 30,
        "postgresql://kim:qqqqqqqq@db/x",
        "https://example.org/?api_key=qqqqqqqq&x=1",
        '{"api_key": "qqqqqqqq"}',
        {"headers": {"X-Api-Key": "qqqqqqqq"}},
        f"密钥是sk-{'q' * 30}。",
        "KEY_hf_" + "q" * 30,
        "?auth=Bearer%20" + "q" * 30,
        Path("sk-" + "q" * 30),
    ],
)
def test_what_looks_like_a_key_is_masked(value):
    run = MAS(Tool(lambda: value, name="get")).run("get")
    assert run.output is value
    assert "qqqq" not in str(run.nodes[0].output)


@pytest.mark.parametrize("text", ["task-management-for-all-the-teams", "api_key=os.environ['X']"])
def test_ordinary_text_is_left_alone(text):
    assert MAS(Tool(lambda: text, name="get")).run("get").nodes[0].output == text


def test_a_models_card_shows_no_key():
    model = OpenAILLM("m", model="x", base_url="http://kim:hunter2hunter2@localhost", api_key=KEY)
    shown = model._repr_html_() + repr(model)
    assert KEY not in shown
    assert "hunter2" not in shown


def test_an_edit_around_a_masked_secret_keeps_the_secret():
    mas = MAS(Tool(lambda url: url, name="connect"))
    run = mas.start("connect", "postgresql://kim:hunter2@host/db", breakpoints=["connect"])
    shown = run.wait_for_pause(5).input["url"]
    with pytest.raises(ValueError, match="unclear which secret"):
        run.resume(input={"url": shown * 2})
    run.resume(input={"url": f"{shown}2"})
    assert run.wait(5).output == "postgresql://kim:hunter2@host/db2"


def echoed(mas, text):
    """What is recorded of a text: as a model's message, and as its reply."""
    node = mas.run("echo", text).nodes[0]
    return [node.input.messages[0]["content"], node.output]


async def echo(messages, tools):
    return messages[-1]["content"]


def test_a_text_is_masked_from_the_moment_that_it_becomes_a_key(monkeypatch):
    mas, text = MAS(FunctionLLM("echo", echo)), "harmless-until-4d1c"
    assert echoed(mas, text) == [text, text]
    monkeypatch.setenv("LATE_API_KEY", text)
    assert echoed(mas, text) == ["[redacted]"] * 2


def test_a_text_that_one_run_shows_is_masked_in_a_run_that_redacts_it():
    mas, text = MAS(FunctionLLM("echo", echo)), "kim@example.org"
    assert echoed(mas, text) == [text, text]
    mas.aspects.append(Redact("email"))
    assert text not in str(echoed(mas, text))


def test_turns_share_their_masked_messages(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", KEY)

    def fetch() -> str:
        return KEY

    model = FunctionLLM("default", lambda said, _: ToolCall("fetch") if len(said) < 5 else "Done")
    run = MAS(model, Tool(fetch), Agent("clerk", uses=["fetch"])).run("clerk", f"use {KEY}")
    first, second, third = (node.input.messages for node in run.nodes if node.kind == "llm")
    assert [len(second), len(third)] == [len(first) + 2, len(first) + 4]
    assert third[-1]["content"] == "[redacted]" and KEY not in str([first, second, third])
    assert third[len(second) - 1] is second[-1]


def stored(folder):
    return b"".join(file.read_bytes() for file in folder.iterdir())


@pytest.mark.parametrize("before", ["\n", "\t", "\0", "é", '"'])
@pytest.mark.parametrize("key", ["sk-" + "q" * 30, 'qqqq"é\\-qqqqqqqq'])
def test_a_key_stays_masked_once_it_is_json_for_a_model(tmp_path, monkeypatch, before, key):
    if not key.startswith("sk-"):
        monkeypatch.setenv("ODD_API_KEY", key)
    fetch = Tool(lambda: {"env": before + key}, name="fetch")
    mas = calculator(ToolCall("fetch"), tools=[fetch], bank=Bank(tmp_path))
    run = mas.run("calc", {"given": before + key})
    assert "qqqq" in run.output
    assert "qqqq" not in str([(node.input, node.output) for node in run.nodes])
    assert b"qqqq" not in stored(tmp_path)


def test_keys_of_a_dict_that_are_masked_stay_apart():
    found = {"sk-" + "q" * 30: 1, "sk-" + "r" * 30: 2}
    kept = MAS(Tool(lambda: found, name="get")).run("get").nodes[0].output
    assert kept == {"[redacted]": 1, "[redacted] 2": 2}


def test_sessions_and_scopes_can_go_by_a_key_which_no_record_shows(tmp_path):
    first, second = "sk-" + "q" * 30, "sk-" + "q" * 29 + "r"

    def count(ctx: Context) -> list[int]:
        ctx.app[first] = ctx.app.get(first, 0) + 1
        ctx.session["runs"] = ctx.session.get("runs", 0) + 1
        return [ctx.app[first], ctx.session["runs"]]

    mas = calculator(ToolCall("count"), tools=[count], bank=Bank(tmp_path))
    runs = [mas.run("calc", "?", session=key) for key in (first, second, first)]
    assert [run.output for run in runs] == ["[1, 1]", "[2, 1]", "[3, 2]"]
    assert mas.fork(runs[2], "count").wait(5).output == "[3, 2]"
    twig = mas.fork(runs[2], "fake#2")  # it cannot reuse the call, and says so
    assert twig.wait_for_pause(5).phase == "stand-in"
    twig.cancel()

    mas.forget(first)
    paused = mas.start("count", session=first, breakpoints=["count"])
    paused.wait_for_pause(5)
    (shown,) = paused.scopes()["app"]
    paused.set_scope("app", {shown: 10})
    paused.resume()
    assert paused.wait(5).output == [11, 1] and mas.app == {first: 11}
    assert "qqqq" not in str([shown, [(run.session, run.nodes[2].changes) for run in runs]])
    assert b"qqqq" not in stored(tmp_path)
