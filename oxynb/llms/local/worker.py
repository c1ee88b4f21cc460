"""The process in which a model runs. It reads and writes one JSON object a line.

In come the engine's settings, then jobs, each of which may be followed by {"stop": true}.
Out goes {"ready": ...}, then for each job {"prompt": ...}, any {"text": ...}, and {"end": ...}.
In place of "ready" or "end" may come "error", or "overflow" with the window's size.
"""

from __future__ import annotations

import json
import os
import queue
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, Protocol

Json = dict[str, Any]

# Without these, llguidance lets a model fill its reply with whitespace.
JSON_STYLE = {
    "whitespace_flexible": False,
    "item_separator": ", ",
    "key_separator": ": ",
    "lenient": True,
}


class Engine(Protocol):
    window: int
    template: str
    device: str

    def render(self, messages: list[Json], tools: list[Json]) -> str:
        """The prompt, by the model's chat template."""

    def count(self, prompt: str) -> int: ...

    def chance(self, prompt: str, start: str) -> float:
        """That the reply's first token is how `start` begins."""

    def write(self, prompt: str, job: Json, hear: Callable[[str], bool]) -> tuple[int, bool]:
        """Gives how many tokens it wrote, and whether the limit ended it. `hear` may end it."""


def _load(settings: Json) -> Engine:
    if settings.pop("is_gguf"):
        from oxynb.llms.local.on_llama import LlamaEngine

        return LlamaEngine(**settings)
    from oxynb.llms.local.on_torch import TorchEngine

    return TorchEngine(**settings)


def _do(engine: Engine, job: Json, send: Callable[..., None], stopped: threading.Event) -> None:
    prompt = engine.render(job["messages"], job["tools"])
    tokens = engine.count(prompt + job["start"])
    if tokens + min(job["max_tokens"], engine.window // 8) > engine.window:
        send(overflow=engine.window)
        return
    chance = engine.chance(prompt, job["start"]) if job["least_chance"] else 1.0
    if chance < job["least_chance"]:
        send(prompt=prompt)
        send(end={"input": tokens, "output": 0, "is_cut": False, "chance": chance})
        return

    def hear(text: str) -> bool:
        if text:
            send(text=text)
        return stopped.is_set()

    send(prompt=(prompt := prompt + job["start"]))
    hear(job["start"])
    job["max_tokens"] = min(job["max_tokens"], engine.window - tokens)
    job["schema"] = job["schema"] and {**job["schema"], "x-guidance": JSON_STYLE}
    written, is_cut = engine.write(prompt, job, hear)
    send(end={"input": tokens, "output": written, "is_cut": is_cut, "chance": chance})


def take_stdout() -> Callable[..., None]:
    """Gives a function that sends a reply. Libraries print, and that must not mix with those."""
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8", buffering=1)
    os.dup2(2, 1)

    def send(**message: Any) -> None:
        replies.write(json.dumps(message) + "\n")

    return send


def take_stdin() -> BinaryIO:
    """On Windows, to import NumPy would hang while another thread waits on standard input."""
    requests = os.fdopen(os.dup(0), "rb")
    with Path(os.devnull).open("rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return requests


def main() -> None:
    requests = take_stdin()
    send, jobs, stopped = take_stdout(), queue.SimpleQueue[Json](), threading.Event()

    def read() -> None:
        for line in requests:
            if (message := json.loads(line)).get("stop"):
                stopped.set()
            else:
                stopped.clear()
                jobs.put(message)
        os._exit(0)  # the kernel has ended, however that came about

    threading.Thread(target=read, daemon=True).start()
    engine: Engine | None = None
    while True:
        job = jobs.get()
        try:
            if engine is None:
                engine = _load(job)
                facts = {name: getattr(engine, name) for name in ("window", "template", "device")}
                send(ready=facts)
            else:
                _do(engine, job, send, stopped)
        except Exception as error:
            send(error=f"{type(error).__name__}: {error}")
