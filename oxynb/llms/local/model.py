"""A language model that runs on this machine."""

from __future__ import annotations

import asyncio
import contextlib
import functools
import os
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import psutil

from oxynb.base import threads as _threads
from oxynb.base.checks import whole_number
from oxynb.base.errors import InvalidValue, did_you_mean
from oxynb.llms.base import LLM
from oxynb.llms.families import turn_for
from oxynb.llms.local import files
from oxynb.llms.local.process import Setup, Worker
from oxynb.llms.pictures import without_pictures
from oxynb.llms.prompted import Listener, Prompt, Written
from oxynb.llms.repeats import with_nudge
from oxynb.llms.window import Overflow, Window
from oxynb.records.adapters import TRAINING_FILE
from oxynb.records.messages import LLMRequest, Messages, Reply, Usage, text_of
from oxynb.runtime.components import DEFAULT_MODEL
from oxynb.runtime.context import Context
from oxynb.runtime.oxy import Options

VARIABLE = "OXYNB_LOCAL_MODEL"
CONTEXT = 4_096  # each token of it takes memory, whether it is used or not
SMALL_GGUF = 2.2e9  # bytes: up to about 3 billion parameters in 4 bits
_SETTINGS = ("temperature", "max_tokens", "seed", "tool_choice")
# What chat templates mark turns with. In a tool's result, it could pass for the user's words.
_CONTROL = re.compile(r"<(?=\|[^\s|]{1,40}\|>|/?s>|(?:start|end)_of_turn>)|\[(?=/?INST\])")


class LocalLLM(LLM):
    """A model on this machine, with no key and no server.

    `model` is a name on Hugging Face, a GGUF file, or a folder of safetensors. The default is
    `$OXYNB_LOCAL_MODEL`, or else SmolLM2-1.7B-Instruct. The constructor downloads the model if
    necessary, and loads it. `adapter` is a LoRA: a GGUF file, or a folder that PEFT saved.

    `context` is the context window in tokens, by default 4,096. `max_tokens` limits each reply. A
    `temperature` above 0 turns on sampling, and a `seed` makes the sampling repeatable. `threads`
    defaults to `$OMP_NUM_THREADS`, or else one for each core.
    """

    model: str

    def __init__(
        self,
        name: str = DEFAULT_MODEL,
        *,
        model: str | os.PathLike[str] | None = None,
        adapter: str | os.PathLike[str] | None = None,
        context: int | None = None,
        temperature: float = 0,
        max_tokens: int = 512,
        seed: int | None = None,
        threads: int | None = None,
        **options: Unpack[Options],
    ) -> None:
        options.setdefault("timeout", 600)
        super().__init__(name, **options)
        if not isinstance(temperature, (int, float)) or not temperature >= 0:
            raise InvalidValue(
                f"The temperature of {name!r} must be 0 or more, not {temperature!r}."
            )
        self.temperature, self.seed = temperature, seed
        self.max_tokens = whole_number(max_tokens, 1, "max_tokens", name)
        context = whole_number(CONTEXT if context is None else context, 256, "context", name)
        threads = usual_threads() if threads is None else whole_number(threads, 1, "threads", name)
        chosen = os.fspath(model or os.environ.get(VARIABLE, "").strip() or files.default_model())
        adapted = _adapter(adapter)
        weights = files.find(chosen)
        self.model = weights.path.name if weights.is_gguf else _name_of(chosen)
        self._worker = Worker.of(Setup(weights, *adapted, context, threads))
        _threads.run_on_loop(self._load(), "Making a LocalLLM")
        self._worker.users.add(self)
        is_tuned = adapted[0] is not None and Path(adapted[0], TRAINING_FILE).is_file()
        self._turn = turn_for(self.model, self._worker.facts["template"], is_tuned=is_tuned)
        self.is_small = weights.size < (SMALL_GGUF if weights.is_gguf else 3 * SMALL_GGUF)
        self._window = Window(self._worker.facts["window"], "--context sets the window.")

    async def _load(self) -> None:
        if self._worker.pid is None or not self._worker.facts:
            async with self._worker.turn:
                await self._worker.start()

    async def context_window(self) -> int | None:
        return self._window.size

    async def complete(self, ctx: Context, request: LLMRequest) -> Reply:
        settings = {name: getattr(self, name, None) for name in _SETTINGS} | {**request.settings}
        for name in settings.keys() - set(_SETTINGS):
            raise InvalidValue(
                f"A local model has no setting {name!r}.{did_you_mean(name, _SETTINGS)}"
            )
        request, repeats = with_nudge(without_pictures(ctx, request))
        must_call, spent = settings.pop("tool_choice") == "required", list[Usage]()
        write = functools.partial(self._write, ctx, settings, spent)

        async def send(fitted: LLMRequest) -> Reply:
            return await self._turn(ctx, fitted, write, repeats).reply(must_call=must_call)

        try:
            async with _queued(ctx, self._worker.turn):
                reply = await self._window.ask(ctx, request, settings["max_tokens"], send)
        except Exception:
            ctx.record.usage += Usage.of_all(spent)
            raise
        return reply.changed(usage=Usage.of_all(spent))

    async def _write(
        self,
        ctx: Context,
        settings: Mapping[str, Any],
        spent: list[Usage],
        prompt: Prompt,
        listener: Listener,
    ) -> Written:
        messages = as_plain_messages(prompt.messages)
        seed = -1 if settings["seed"] is None else settings["seed"]
        job, pieces = {**vars(prompt), **settings, "messages": messages, "seed": seed}, list[str]()
        async with contextlib.aclosing(self._worker.do(job)) as replies:
            async for reply in replies:
                if "prompt" in reply:
                    ctx.record_prompt(reply["prompt"])
                elif "text" in reply:
                    pieces.append(reply["text"])
                    if listener(reply["text"]):
                        self._worker.enough()
                elif "overflow" in reply:
                    size = reply["overflow"]
                    raise Overflow(f"The request is over the window of {size:,} tokens.", size)
        end = reply["end"]
        spent.append(Usage(end["input"], end["output"]))
        self._window.counted(ctx, LLMRequest(Messages(messages), (*prompt.tools,)), end["input"])
        return Written("".join(pieces), end["is_cut"], end["chance"])

    def identity(self) -> Any:
        # No path or name, so that a teacher's cache answers for whoever has the same weights.
        setup = self._worker.setup
        weights = [setup.weights.digest, setup.adapter_digest]
        return [*weights, setup.context, self.temperature, self.max_tokens, self.seed]

    def details(self) -> dict[str, str]:
        setup, facts = self._worker.setup, self._worker.facts
        engine = "llama.cpp" if setup.weights.is_gguf else "transformers"
        return {
            "model": f"{self.model} ({files.gigabytes(setup.weights.size)})",
            "adapter": Path(setup.adapter or "").name,
            "runs on": f"this machine ({engine}, {facts['device'].upper()})",
            "window": f"{facts['window']:,} tokens",
            "max tokens": str(self.max_tokens),
            "temperature": f"{self.temperature:g}",
        }

    def close(self) -> None:
        self._worker.leave(self)


def defused(text: str) -> str:
    return _CONTROL.sub("\\g<0>\u200b", text)


def as_plain_messages(messages: Sequence[Mapping[str, Any]]) -> list[dict[str, str]]:
    return [{"role": m["role"], "content": defused(text_of(m))} for m in messages]


def usual_threads() -> int:
    """Threads that spin while they wait are slower when there are more of them than cores."""
    if (asked := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(asked):
        return int(asked)
    allowed: list[int] = getattr(psutil.Process(), "cpu_affinity", list)()
    return min(psutil.cpu_count(logical=False) or 1, len(allowed) or 16, 16)


def _name_of(chosen: str) -> str:
    """In Hugging Face's cache, a model's folder is models--OWNER--NAME/snapshots/COMMIT."""
    folder = Path(chosen)
    if folder.parent.name == "snapshots" and folder.parents[1].name.startswith("models--"):
        return folder.parents[1].name.rpartition("--")[2]
    return folder.name or chosen


def _adapter(given: str | os.PathLike[str] | None) -> tuple[str | None, str]:
    if given is None:
        return None, ""
    path = Path(given).expanduser().absolute()
    parts = [path] if path.is_file() else sorted(path.glob("adapter_*"))
    if not parts:
        raise InvalidValue(f"{path} is no adapter. Give a GGUF file, or a folder that PEFT saved.")
    return str(path), files.digest_of(parts)


@contextlib.asynccontextmanager
async def _queued(ctx: Context, lock: asyncio.Lock) -> AsyncIterator[None]:
    with ctx.waiting() if lock.locked() else contextlib.nullcontext():
        await lock.acquire()
    try:
        yield
    finally:
        lock.release()
