"""The CPU that one request with a long history takes: by `OpenAILLM`, and by the SDK's `create()`.

Run: python -m benchmarks.client. The server is in another process, so its CPU is not counted.
"""

import asyncio
import json
import multiprocessing
import time
from collections.abc import Awaitable, Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import openai

from benchmarks.systems.worker import expect
from oxynb import MAS, LLMRequest, OpenAILLM
from oxynb.records.messages import Messages

MESSAGES, REQUESTS, ROUNDS = 400, 30, 3
PARAMETERS = {"type": "object", "properties": {"order": {"type": "integer"}}}
TOOLS = [{"type": "function", "function": {"name": "track", "parameters": PARAMETERS}}]


class Counter(BaseHTTPRequestHandler):
    """Answers with the number of messages that it was sent."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": str(len(request["messages"]))}
        body = json.dumps({"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_: object) -> None:
        pass


def history() -> list[dict]:
    messages: list[dict] = []
    for order in range(MESSAGES // 4):
        function = {"name": "track", "arguments": json.dumps({"order": order})}
        call = {"id": f"call_{order}", "type": "function", "function": function}
        messages += [
            {"role": "assistant", "content": "What else can I do for you?"},
            {"role": "user", "content": f"Where is order {order}? It was due on Monday."},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": f"Order {order} has left."},
        ]
    return messages


async def cpu_seconds(ask: Callable[[], Awaitable[str]]) -> float:
    await ask()  # it connects
    began = time.process_time()
    for _ in range(REQUESTS):
        expect(await ask(), str(MESSAGES))
    return (time.process_time() - began) / REQUESTS


async def compare(url: str) -> None:
    client, messages = openai.AsyncOpenAI(base_url=url, api_key="none"), history()
    mas = MAS(OpenAILLM("model", model="counter", base_url=url, stream=False))

    async def by_sdk() -> str:
        reply = await client.chat.completions.create(
            model="counter", messages=messages, tools=TOOLS
        )
        return reply.choices[0].message.content

    def by_oxynb(request: object) -> Callable[[], Awaitable[str]]:
        async def ask() -> str:
            return (await mas.arun("model", request)).output

        return ask

    ways = {
        f"`create()` of openai {openai.__version__}": by_sdk,
        "`OpenAILLM`, given the same list": by_oxynb({"messages": messages, "tools": TOOLS}),
        "`OpenAILLM`, given an agent's history": by_oxynb(
            LLMRequest(Messages(messages), tuple(TOOLS))
        ),
    }
    rounds = [[await cpu_seconds(ask) for ask in ways.values()] for _ in range(ROUNDS)]
    best = [min(each) for each in zip(*rounds, strict=True)]
    for label, seconds in zip(ways, best, strict=True):
        print(f"| {label} | {seconds * 1e3:.1f} ms | {seconds / best[0]:.0%} |")


def serve(ports: "multiprocessing.Queue[int]") -> None:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Counter)
    ports.put(server.server_port)
    server.serve_forever()


if __name__ == "__main__":
    ports = multiprocessing.Queue()
    multiprocessing.Process(target=serve, args=[ports], daemon=True).start()
    asyncio.run(compare(f"http://127.0.0.1:{ports.get()}/v1"))
