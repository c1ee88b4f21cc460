"""The quickstart, exported from a kernel and served by the command, before the official clients."""

import asyncio
import contextlib

import openai
import pytest

from oxynb import MAS, Bank, RemoteAgent
from tests.support.clients import ask_a2a, ask_mcp, served
from tests.support.kernels import quickstart
from tests.support.parts import until

SLOW = "How many days are there between 2027-03-01 and 2027-03-15?"


@pytest.fixture(scope="module")
def url(kernel):
    kernel.clear()
    sources = [cell.source for cell in quickstart().cells if cell.cell_type == "code"]
    kernel(*(s for s in sources if s.startswith(("%%oxy tool", "%%oxy agent"))))
    kernel("%oxy export quickstart.py")
    with served(kernel.folder, "quickstart.py") as url:
        yield url


@pytest.fixture
def bank(kernel):
    with contextlib.closing(Bank(kernel.folder / ".oxybank")) as bank:
        yield bank


def ask_openai(url, text, **options):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none")
    messages = [{"role": "user", "content": text}]
    return client.chat.completions.create(model="master", messages=messages, **options)


def test_each_client_is_answered_and_its_run_opens_in_the_notebook(url, kernel):
    whole = ask_openai(url, "What is 17 + 25?")
    assert "**42**" in whole.choices[0].message.content
    assert "practice model" in whole.system_fingerprint
    chunks = list(ask_openai(url, "What is 17 + 26?", stream=True))
    assert "**43**" in "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert chunks[-1].choices[0].finish_reason == "stop"
    tools, result = asyncio.run(ask_mcp(url, "master", "What is 17 + 27?"))
    assert tools == ["calc", "calendar", "master"]
    assert "**44**" in result.content[0].text and result.meta["oxynb"]["practice_model"]
    task = asyncio.run(ask_a2a(url, "master", "What is 17 + 28?"))[-1].task
    assert "**45**" in task.artifacts[0].parts[0].text

    ids = [each.id.removeprefix("chatcmpl-") for each in (whole, chunks[0])]
    ids += [result.meta["oxynb"]["run"], task.artifacts[0].metadata["oxynb"]["run"]]
    for answer, run in enumerate(ids, 42):
        kernel(f"%oxy bank {run}", f"%oxy fork {run} add -o again")
        assert f"**{answer}**" in kernel("print(again.output)")


def test_a_served_agent_is_a_remote_agent_to_another_system(url):
    mas = MAS(RemoteAgent("far", f"{url}/a2a/calc"))
    assert "**6**" in mas.run("far", "What is 2 times 3?").output


def test_a_hundred_requests_at_once_each_get_their_own_answer(url):
    async def ask(client, n):
        messages = [{"role": "user", "content": f"What is {n} + 1000?"}]
        reply = await client.chat.completions.create(
            model="master", messages=messages, stream=n % 2 == 1
        )
        if n % 2 == 0:
            return reply.choices[0].message.content
        return "".join([chunk.choices[0].delta.content or "" async for chunk in reply])

    async def ask_all():
        async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none") as client:
            return await asyncio.gather(*(ask(client, n) for n in range(100)))

    for n, answer in enumerate(asyncio.run(ask_all())):
        assert f"**{n + 1000}**" in answer


async def by_openai(url, text, stream):
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key="none") as client:
        messages = [{"role": "user", "content": text}]
        reply = await client.chat.completions.create(
            model="master", messages=messages, stream=stream
        )
        async for _ in reply:
            pass


@pytest.mark.parametrize(
    "ask",
    [
        pytest.param(lambda url: by_openai(url, SLOW, False), id="openai"),
        pytest.param(lambda url: by_openai(url, SLOW, True), id="openai stream"),
        pytest.param(lambda url: ask_mcp(url, "master", SLOW), id="mcp"),
        pytest.param(lambda url: ask_mcp(url, "master", SLOW, mode="legacy"), id="mcp legacy"),
        pytest.param(lambda url: ask_a2a(url, "master", SLOW), id="a2a"),
        pytest.param(lambda url: ask_a2a(url, "master", SLOW, streaming=True), id="a2a stream"),
    ],
)
def test_a_client_that_hangs_up_cancels_its_run(url, bank, ask):
    def going_on():
        return [run for run in bank.runs(1) if run.status == "running"]

    async def leave_early():
        asking = asyncio.create_task(ask(url))
        (run,) = await asyncio.to_thread(until, going_on)
        asking.cancel()
        await asyncio.wait([asking])
        return run

    run = asyncio.run(leave_early())
    until(lambda: not going_on())
    assert bank.load(run.id).status == "cancelled"
