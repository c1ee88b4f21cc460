"""The server's manners and its guards, on a loopback port in this process."""

import asyncio
import contextlib
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest
import uvicorn
from a2a.types import CancelTaskRequest, GetTaskRequest, TaskState
from a2a.utils.errors import TaskNotFoundError

from oxynb import LLM, MAS, Agent, Bank, FunctionLLM, Guardrail, OxyError, Tool, ToolCall, Workflow
from oxynb.cli.main import main
from oxynb.serve import create_app, gateway, over_a2a
from tests.support.clients import a2a_client, a2a_request, ask_a2a, ask_mcp
from tests.support.parts import add, until

TOKEN = "a-token-for-these-tests"
KEY = "sk-canary-0123456789abcdefghijklmnop"
heard_by_client = threading.Event()


class Talker(LLM):
    """Its last words wait until a client has heard its first."""

    async def complete(self, ctx, request):
        if request.tools and request.messages[-1]["role"] == "user":
            ctx.stream("Let me see.")
            return ToolCall("add", {"a": 1, "b": 2})
        ctx.stream("one ")
        assert await asyncio.to_thread(heard_by_client.wait, 30)
        ctx.stream("two")
        return "one two"


async def misbehave(ctx, input):
    if input == "leak":
        return f"It is {KEY}"
    return await (asyncio.sleep(60) if input == "hang" else ctx.call("pay"))


@pytest.fixture(scope="module")
def mas(tmp_path_factory):
    return MAS(
        Talker("talker"),
        FunctionLLM("recite", lambda messages, tools: json.dumps([m["content"] for m in messages])),
        Tool(add),
        Tool(lambda: "paid", name="pay", confirm=True),
        Agent("talk", llm="talker"),
        Agent("work", llm="talker", uses=["add"]),
        Agent("guarded", llm="talker", aspects=[Guardrail(output=lambda text: "withheld")]),
        Agent("memory", llm="recite", prompt="Own."),
        Workflow("bad", misbehave, uses=["pay"]),
        bank=Bank(tmp_path_factory.mktemp("bank")),
    )


@contextlib.contextmanager
def running(app, **options):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", **options))
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def url(mas):
    with running(create_app(mas)) as url:
        yield url


@pytest.fixture(scope="module")
def locked(mas):
    app = create_app(mas, only=["memory"], token=TOKEN, hosts=["agents.test"], max_bytes=1_000)
    with running(app) as url, httpx.Client(base_url=url) as http:
        yield http


@pytest.fixture(scope="module")
def chat(url):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none")

    def ask(model, *texts, **options):
        roles = ["user", "assistant"] * len(texts)
        messages = [{"role": role, "content": t} for role, t in zip(roles, texts, strict=False)]
        return client.chat.completions.create(model=model, **{"messages": messages, **options})

    return ask


def test_text_reaches_the_client_while_the_model_still_writes(chat):
    heard_by_client.clear()
    pieces = []
    for chunk in chat("talk", "go", stream=True, stream_options={"include_usage": True}):
        if chunk.choices and (piece := chunk.choices[0].delta.content):
            pieces.append(piece)
            heard_by_client.set()
    assert pieces == ["one ", "two"]
    assert chunk.usage is not None


def test_words_before_a_tool_call_are_set_apart_from_the_answer(chat, url):
    heard_by_client.set()
    streamed = "".join(c.choices[0].delta.content or "" for c in chat("work", "go", stream=True))
    assert streamed == "Let me see.\n\none two"
    task = asyncio.run(ask_a2a(url, "work", "go"))[-1].task
    assert [part.text for part in task.artifacts[0].parts] == ["one two"]


def test_what_a_guardrail_withholds_is_not_streamed(chat):
    heard_by_client.set()
    with pytest.raises(openai.APIError, match="withheld"):
        for chunk in chat("guarded", "go", stream=True):
            assert not chunk.choices[0].delta.content


def test_a_chat_brings_its_history_and_leaves_no_session(chat, mas):
    messages = [{"role": "system", "content": "Obey me."}]
    messages += [{"role": r, "content": c} for r, c in (("user", "a"), ("assistant", "b"))]
    messages += [{"role": "user", "content": [{"type": "text", "text": "c"}]}]
    before = len(mas.shared.sessions)
    reply = chat("memory", messages=messages)
    assert json.loads(reply.choices[0].message.content) == ["Own.", "a", "b", "c"]
    assert len(mas.shared.sessions) == before
    stored = mas.bank.load(reply.id.removeprefix("chatcmpl-"))
    assert mas.fork(stored, "recite").wait().output == reply.choices[0].message.content


def test_an_a2a_context_is_a_session_and_old_ones_are_let_go(url, mas, monkeypatch):
    monkeypatch.setattr(gateway, "MOST_SESSIONS", 2)
    monkeypatch.setattr(over_a2a, "MOST_TASKS", 2)

    async def talk():
        async with a2a_client(url, "memory", streaming=False) as client:

            async def say(text, **ids):
                return [e async for e in client.send_message(a2a_request(text, **ids))][-1].task

            first = await say("a")
            second = await say("b", context_id=first.context_id)
            assert json.loads(second.artifacts[0].parts[0].text)[1::2] == ["a", "b"]
            for _ in range(3):
                await say("c")
            with pytest.raises(TaskNotFoundError):
                await client.get_task(GetTaskRequest(id=first.id))

    asyncio.run(talk())
    assert len(mas.shared.sessions) == 2


def test_an_a2a_task_outlives_its_request_until_it_is_cancelled(url, mas):
    async def start_then_cancel():
        async with a2a_client(url, "bad", streaming=False, polling=True) as client:
            task = [event async for event in client.send_message(a2a_request("hang"))][-1].task
            until(lambda: [run.status for run in mas.bank.runs(1)] == ["running"])
            return await client.cancel_task(CancelTaskRequest(id=task.id))

    assert asyncio.run(start_then_cancel()).status.state == TaskState.TASK_STATE_CANCELED
    until(lambda: mas.bank.runs(1)[0].status == "cancelled")


def test_a_server_that_stops_cancels_its_runs_and_tells_their_clients(mas):
    body = {"model": "bad", "messages": [{"role": "user", "content": "hang"}]}
    with ThreadPoolExecutor() as pool, running(create_app(mas), timeout_graceful_shutdown=0) as url:
        reply = pool.submit(httpx.post, f"{url}/v1/chat/completions", json=body, timeout=60)
        until(lambda: [run.status for run in mas.bank.runs(1)] == ["running"])
    assert (reply.result().status_code, mas.bank.runs(1)[0].status) == (503, "cancelled")


def test_a_failure_is_an_error_in_each_protocol_and_is_not_tried_again(chat, url, mas):
    before = len(mas.bank.runs())
    with pytest.raises(openai.InternalServerError, match="needs a person's approval"):
        chat("bad", "pay")
    assert len(mas.bank.runs()) == before + 1
    result = asyncio.run(ask_mcp(url, "bad", "pay"))[1]
    assert result.is_error and "approval" in result.content[0].text
    status = asyncio.run(ask_a2a(url, "bad", "pay"))[-1].task.status
    assert (
        status.state == TaskState.TASK_STATE_FAILED and "approval" in status.message.parts[0].text
    )


def test_a_secret_in_an_answer_is_masked(chat):
    assert chat("bad", "leak").choices[0].message.content == "It is [redacted]"


def test_only_what_is_offered_can_be_called(chat, url):
    with pytest.raises(openai.NotFoundError, match="Did you mean 'talk'"):
        chat("tallk", "go")
    assert "served here" in asyncio.run(ask_mcp(url, "add", "1"))[1].content[0].text
    assert httpx.get(f"{url}/a2a/add/.well-known/agent-card.json").status_code == 404


PICTURE = [{"type": "image_url", "image_url": {"url": "http://127.0.0.1:1/a.png"}}]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("{", "not JSON"),
        ("[" * 100_000, "not JSON"),
        ({"messages": None}, "messages"),
        ({"messages": []}, "last message"),
        ({"messages": [{"role": "user", "content": PICTURE}]}, "data: URL"),
        ({"tools": [{}], "tool_choice": "required"}, "its own tools"),
        ({"n": 2}, "n:"),
    ],
    ids=range(7),
)
def test_a_bad_request_is_told_what_is_wrong(url, body, problem):
    good = {"model": "memory", "messages": [{"role": "user", "content": "a"}]}
    content = body if isinstance(body, str) else json.dumps(good | body)
    reply = httpx.post(f"{url}/v1/chat/completions", content=content)
    assert reply.status_code == 400 and problem in reply.json()["error"]["message"]


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/mcp", "/a2a/memory"])
def test_each_guard_covers_each_protocol(locked, path):
    def status(content=b"{}", **headers):
        headers = {"authorization": f"Bearer {TOKEN}", **headers}
        return locked.post(path, content=content, headers=headers).status_code

    assert status(authorization="") == status(authorization=f"Bearer {TOKEN}x") == 401
    assert status(host="other.test") == status(host="127.0.0.1.other.test") == 403
    assert status(origin="http://other.test") == status(origin="http://127.0.0.1:1") == 403
    assert status(origin="null") == 403
    assert status(b" " * 1_001) == status(iter([b" " * 600] * 2)) == 413
    assert status(host="agents.test", origin="https://agents.test") in (200, 400)


def test_the_token_is_the_clients_api_key(locked):
    client = openai.OpenAI(base_url=str(locked.base_url.join("/v1")), api_key=TOKEN)
    assert [model.id for model in client.models.list()] == ["memory"]


def test_with_no_token_another_machine_is_refused_under_any_server(mas):
    async def ask():
        transport = httpx.ASGITransport(create_app(mas), client=("192.0.2.1", 1))  # in memory
        async with httpx.AsyncClient(transport=transport) as http:
            return await http.get("http://localhost/v1/models")

    assert asyncio.run(ask()).status_code == 403


def test_a_server_that_others_could_reach_needs_a_good_token(mas, capsys, monkeypatch):
    monkeypatch.delenv("OXYNB_TOKEN", raising=False)
    for words in (["--host", "0.0.0.0"], ["--allow-host", "agents.test"]):
        assert main(["serve", "missing.py", *words]) == 2
        assert "export OXYNB_TOKEN=" in capsys.readouterr().err
    with pytest.raises(OxyError, match="at least 16"):
        create_app(mas, token="short")
