"""What holds for watched code, whichever framework it uses."""

import asyncio
import datetime
import json
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from oxynb import MAS, Agent, Bank, External, InvalidValue, ScriptedLLM, ToolCall, evaluate, watched
from oxynb.adapters import patches
from oxynb.records.prices import cost
from tests.support.frameworks import agent_of
from tests.support.parts import until

LAMP = "I want lamp"


def names(run):
    return [node.name for node in run.nodes]


def asker(server):
    api = openai.OpenAI(base_url=server.url, api_key="none", max_retries=0).chat.completions

    def ask(*texts, **options):
        messages = [{"role": "user", "content": text} for text in texts]
        return api.create(model="m", messages=messages, **options)

    return ask


@pytest.mark.parametrize("framework", ["langgraph-sync", "openai_agents-sync", "openai_chat-sync"])
def test_two_watched_runs_and_an_unwatched_thread_do_not_mix(server, shop, framework):
    lookup, order = shop.tools
    together = threading.Barrier(3, timeout=60)

    def meet(item: str) -> str:
        """Find an item's SKU."""
        together.wait()
        return lookup(item)

    meet.__name__ = "lookup"
    agent = agent_of(framework, server.url, [meet, order])
    mas = MAS(External("shop", agent))
    runs = {item: mas.start("shop", f"I want {item}", breakpoints=["order"]) for item in "ab"}
    with ThreadPoolExecutor() as pool:  # it ends while both are paused
        assert pool.submit(agent, "I want c").result(60) == "Done: ordered sku_c x1."
    for item, run in runs.items():
        run.wait_for_pause(60)
        run.resume()
        assert run.wait(60).output == f"Done: ordered sku_{item} x1."
        tools = [node.input for node in run.nodes if node.kind == "tool"]
        assert tools == [{"item": item}, {"sku": f"sku_{item}", "count": 1}]
        assert run.usage.input_tokens == 330


def test_nothing_stays_wrapped_after_a_run(server, shop):
    def wrapped():
        return openai._base_client.SyncAPIClient.request, ThreadPoolExecutor.submit

    until(lambda: not patches._watchers)
    before = wrapped()
    assert MAS(External("x", lambda _: wrapped())).run("x").output != before
    assert wrapped() == before


def test_what_is_not_seen_is_unknown(server):
    def in_a_bare_thread(text):
        thread = threading.Thread(target=asker(server), args=[text])
        thread.start()
        thread.join()

    run = MAS(External("x", in_a_bare_thread)).start("x", LAMP, breakpoints=["serch"]).wait(60)
    assert cost(run.nodes[0]) is None and "tokens are unknown" in run.nodes[0].notes[0]
    assert "The breakpoint serch matched no call" in run.warnings[0]


def test_a_model_s_name_may_have_a_colon(server, shop):
    mas = MAS(External("x", agent_of("openai_chat-sync", server.url, shop.tools, "llama3:8b")))
    for spec, phase in (("llama3:8b", "before"), ("llama3:8b:after", "after")):
        run = mas.start("x", LAMP, breakpoints=[spec])
        assert run.wait_for_pause(60).phase == phase
        run.cancel()


def test_a_name_is_still_checked_where_no_framework_is_reached():
    mas = MAS(External("x", print), Agent("own"))
    with pytest.raises(LookupError, match="no 'serch'"):
        mas.start("own", "Hi", breakpoints=["serch"])


def test_an_unknown_version_runs_and_says_what_is_not_seen(server, shop, monkeypatch):
    hooks = {"SyncAPIClient.renamed": "for_clients.request"}
    monkeypatch.setitem(patches.HOOKS, "openai._base_client", hooks)
    until(lambda: not patches._watchers)
    mas = MAS(External("shop", agent_of("openai_chat-sync", server.url, shop.tools)))
    run = mas.run("shop", LAMP)
    assert run.output == "Done: ordered sku_lamp x1." and names(run) == ["shop", "lookup", "order"]
    assert f"openai {openai.__version__}, which has no SyncAPIClient.renamed" in run.warnings[0]


def test_ids_and_timestamps_do_not_defeat_a_fork(server):
    def stamped(text):
        ask, stamp = asker(server), f"{uuid.uuid4()} at {datetime.datetime.now()}"
        return [ask(stamp, each).id for each in (text, "I want rug")]

    mas = MAS(External("x", stamped))
    run = mas.run("x", LAMP)
    first, second = mas.fork(run, "m#2").wait(60).output
    assert first == run.output[0] and second != run.output[1] and len(server.requests) == 3


def test_calls_that_differ_only_in_their_prompt_keep_their_own_replies(server):
    api = openai.OpenAI(base_url=server.url, api_key="none").chat.completions
    roles = ["lawyer", "doctor"]

    def panel(text):
        asked = {role: [{"role": "system", "content": role}] for role in roles}
        question = [{"role": "user", "content": text}]
        said = {role: api.create(model="m", messages=asked[role] + question).id for role in roles}
        asker(server)("I want rug")
        return said

    mas = MAS(External("x", panel))
    run = mas.run("x", LAMP)
    roles.reverse()
    assert mas.fork(run, "m#3").wait(60).output == run.output


def test_a_langchain_reply_keeps_its_id_in_a_fork_but_not_from_the_cache(server, tmp_path):
    from langchain_openai import ChatOpenAI

    llm = ChatOpenAI(model="m", base_url=server.url, api_key="none")
    twice = External("x", lambda text: [llm.invoke(each).id for each in (text, "I want rug")])
    mas = MAS(twice, bank=Bank(tmp_path), cache=True)
    run = mas.run("x", LAMP)
    assert mas.fork(run, "m#2").wait(60).output[0] == run.output[0]
    assert mas.run("x", LAMP).output[0] not in (run.output[0], None)


class OutOfStock(Exception):
    def __init__(self, *, sku):
        super().__init__(f"no {sku}")
        self.sku = sku


@pytest.mark.parametrize("stored", [False, True])
def test_a_replayed_failure_has_its_own_class(server, tmp_path, stored):
    caught, ran = [], []

    @watched
    def fail(how):
        ran.append(how)
        raise KeyError("sku") if how == "key" else OutOfStock(sku="lamp")

    def careful(text):
        attempts = lambda: asker(server)(text), lambda: fail("key"), lambda: fail("own")
        for attempt in attempts:
            try:
                attempt()
            except Exception as error:
                caught.append(error)
        return asker(server)("I want rug").id

    server.refusals.append((429, "Slow down."))
    mas = MAS(External("x", careful), bank=Bank(tmp_path / "bank.db"))
    run = mas.run("x", LAMP)
    assert mas.fork(mas.bank.load(run.id) if stored else run, "m#2").wait(60).status == "done"
    first, again = ([(type(e), str(e)) for e in errors] for errors in (caught[:3], caught[3:]))
    assert again == first and first[0][0] is openai.RateLimitError and ran == ["key", "own"]
    assert stored or (caught[3].status_code, caught[5].sku) == (429, "lamp")


def test_a_failure_is_told_where_it_began(server, shop):
    mas = MAS(External("shop", agent_of("langgraph-sync", server.url, shop.tools)))
    run = mas.start("shop", "I want ghost", breakpoints=["*:error"])
    assert run.wait_for_pause(60).name == "order"
    run.resume()
    assert (run.wait(60).error.component, run.error.type) == ("order", "KeyError")
    assert mas.fork(run, "order", input={"sku": "a", "count": 2}).wait(60).output.endswith("x2.")


def test_a_retry_runs_the_tool_again_where_it_is(server, shop):
    mas = MAS(External("shop", agent_of("pydantic_ai-async", server.url, shop.tools)))
    run = mas.start("shop", "I want ghost", breakpoints=["order:error"])
    run.wait_for_pause(60)
    run.resume(input={"sku": "sku_lamp", "count": 4})
    assert run.wait(60).output == "Done: ordered sku_lamp x4."


@pytest.mark.parametrize("way", ["tasks", "threads"])
def test_a_parallel_branch_is_not_repeated_however_late_it_ran(way):
    sent, first_is_done = [], threading.Event()

    @watched
    def send(to):
        sent.append(to)

    def early():
        send("early")
        first_is_done.set()

    def late():
        assert first_is_done.wait(60)
        send("late")

    async def tasks(_):
        await asyncio.gather(asyncio.to_thread(early), asyncio.to_thread(late))
        send("after")

    def threads(_):
        with ThreadPoolExecutor(2) as pool:
            pool.submit(started.wait), pool.submit(late), pool.submit(early), started.set()
        send("after")

    started = threading.Event()
    mas = MAS(External("x", {"tasks": tasks, "threads": threads}[way]))
    run = mas.run("x")
    assert mas.fork(run, "send#1").wait(60).status == "done"
    assert sent == ["early", "late", "after", "early", "after"]


def test_a_tool_that_was_stopped_may_have_taken_effect_and_nothing_follows_it():
    began, release, calls = threading.Event(), threading.Event(), []

    @watched
    def pay(amount):
        began.set()
        release.wait(60)
        calls.append(amount)
        return "paid"

    mas = MAS(External("x", lambda _: [pay(1), pay(2)]))
    run = mas.start("x")
    began.wait(60)
    run.cancel()
    assert run.wait(60).nodes[1].effect == "may have taken effect"
    release.set()
    until(lambda: run.nodes[1].effect == "took effect" and not patches._watchers)
    assert calls == [1]
    assert mas.fork(run).wait(60).output == ["paid", "paid"] and calls == [1, 2]


def test_a_stream_passes_through_as_it_comes_and_may_be_left(server):
    def first_piece(text):
        stream = asker(server)("ordered a x1", text, stream=True)
        return next(text for chunk in stream if (text := chunk.choices[0].delta.content))

    run = MAS(External("x", first_piece)).run("x", LAMP)
    model = run.nodes[1]
    assert run.output == model.output == "Don" and model.status == "done"
    assert model.notes == ("Its caller did not read it to the end.",) and cost(model) is None


def test_raw_responses_and_parsing_work_on_a_replayed_reply(server):
    import pydantic

    class Answer(pydantic.BaseModel):
        total: int

    api = openai.OpenAI(base_url=server.url, api_key="none").chat.completions
    request = {"model": "m", "messages": [{"role": "user", "content": LAMP}]}

    def raw(_):
        with api.with_streaming_response.create(**request) as streamed:
            first = streamed.parse()
        return first.id, api.with_raw_response.create(**request).parse().id

    def parsed(_):
        return api.parse(**request, response_format=Answer).choices[0].message.parsed

    mas = MAS(External("raw", raw), External("parsed", parsed))
    run = mas.run("raw")
    assert mas.fork(run, "m#2").wait(60).output[0] == run.output[0]
    assert mas.fork(mas.run("parsed"), "m", output='{"total": 3}').wait(60).output.total == 3


def test_a_key_in_a_request_or_a_url_is_not_recorded(server, tmp_path):
    key = "sk-" + "a1b2" * 8
    url = server.url.replace("//", "//me:hunter2hunter2@")
    tool = {"type": "mcp", "server_label": "x", "authorization": "opensesame123"}

    def ask(text):
        client = openai.OpenAI(base_url=url, api_key=key)
        return client.responses.create(model="m", input=f"{text} {key}", tools=[tool]).id

    bank = Bank(tmp_path / "bank.db")
    node = bank.load(MAS(External("x", ask), bank=bank).run("x", LAMP).id).nodes[1]
    assert key in server.requests[0]["input"]
    kept = repr([node.input, node.server, node.output.state])
    assert not any(secret in kept for secret in (key, "hunter2", "opensesame"))


def test_the_decorator_takes_methods_and_any_signature_and_asks_first():
    class Mailer:
        @watched(name="mail", confirm=True)
        def send(self, to: str, /, *copies, urgent: bool = False, **headers):
            return to, copies, urgent, headers

    assert Mailer().send("a", "b", x=1) == ("a", ("b",), False, {"x": 1})
    run = MAS(External("x", lambda _: Mailer().send("a", "b", x=1))).start("x")
    paused = run.wait_for_pause(60)
    assert (paused.phase, paused.input) == ("approval", {"to": "a", "copies": ("b",), "x": 1})
    run.approve(input={"to": "z", "copies": ["c"], "urgent": "yes", "y": 2})
    assert run.wait(60).output == ("z", ("c",), True, {"y": 2})


def test_our_agent_calls_it_and_evaluation_counts_its_tokens(server, shop):
    external = External("shop", agent_of("pydantic_ai-async", server.url, shop.tools))
    script = ScriptedLLM("default", [ToolCall("shop", {"input": LAMP}), "Fine."])
    mas = MAS(external, script, Agent("boss", uses=["shop"]))
    run = mas.start("boss", "Go", breakpoints=["order"])
    assert run.wait_for_pause(60).name == "order"
    run.resume()
    assert run.wait(60).output == "Fine."

    rows = [(f"I want {item}", f"Done: ordered sku_{item} x1.") for item in "abcdef"]
    report = evaluate(mas, "shop", rows, scorer="exact")
    assert (report.score, report.tokens) == (1.0, 6 * 348)


@pytest.mark.parametrize("framework", ["anthropic-sync", "langgraph-sync"])
def test_an_annotated_run_is_exported_for_training(server, shop, tmp_path, framework):
    bank = Bank(tmp_path / "bank.db")
    mas = MAS(External("shop", agent_of(framework, server.url, shop.tools)), bank=bank)
    bank.annotate(mas.run("shop", LAMP), score=0, correction="Your lamp is on its way.")
    bank.export(tmp_path / "train.jsonl", format="sft")
    (row,) = map(json.loads, (tmp_path / "train.jsonl").read_text().splitlines())
    roles = [message["role"] for message in row["messages"]]
    assert roles == ["system", "user", *["assistant", "tool"] * 2, "assistant"]
    assert row["messages"][-1]["content"] == "Your lamp is on its way."
    assert [tool["function"]["name"] for tool in row["tools"]] == ["lookup", "order"]


@pytest.mark.parametrize(
    ("function", "told"),
    [
        (object(), "takes a function"),
        (lambda a, b: 0, "one argument"),
        (lambda a: (yield), "yields"),
    ],
)
def test_what_is_no_such_function_is_refused(function, told):
    with pytest.raises(InvalidValue, match=told):
        External("x", function)
