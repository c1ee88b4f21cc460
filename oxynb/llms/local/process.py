"""The kernel's side of a worker. Models with the same weights share one."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import weakref
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import IO, Any, ClassVar, NamedTuple

import psutil

from oxynb.base import processes, threads
from oxynb.base.errors import ModelError
from oxynb.llms.local.files import Weights, gigabytes
from oxynb.llms.local.worker import Json
from oxynb.records.values import excerpt

# While an engine reads a prompt it hears nothing, so after this long it is killed.
STOP_SECONDS = 0.5
BESIDE_WEIGHTS = 0.5e9  # bytes of memory, at the least
_LAST = frozenset({"ready", "end", "error", "overflow", "died"})


class Setup(NamedTuple):
    weights: Weights
    adapter: str | None
    adapter_digest: str
    context: int
    threads: int


class Child:
    """One life of a process, whose `main` is in `module`. What it writes arrives in `replies`."""

    def __init__(self, module: str = "worker") -> None:
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        # The worker must import this very oxynb, and nothing from the notebook's folder.
        home = str(Path(__file__).parents[3])
        main = f"from {__package__}.{module} import main; main()"
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"import sys; sys.path.append({home!r}); {main}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.log,
            env={**os.environ, "HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_TELEMETRY": "1"},
            **processes.OWN_GROUP,  # or Jupyter's interrupt would end it too
        )
        self.replies = asyncio.Queue[Json]()
        arguments = self.process, self.replies, self.log
        threading.Thread(target=_listen, args=arguments, name="oxynb-model", daemon=True).start()
        weakref.finalize(self, self.process.kill)

    def send(self, message: Json) -> None:
        assert self.process.stdin is not None
        line = json.dumps(message, ensure_ascii=False).encode("utf-8", "replace")
        with contextlib.suppress(OSError):  # it has died, which `replies` will tell
            self.process.stdin.write(line + b"\n")
            self.process.stdin.flush()


def _listen(process: subprocess.Popen[bytes], replies: asyncio.Queue[Json], log: IO[bytes]) -> None:
    with contextlib.suppress(OSError, ValueError), process:  # a kill may cut a line short
        for line in process.stdout or ():
            threads.post(threads.loop(), replies.put_nowait, json.loads(line))
    with log:
        died = {"died": process.wait(), "log": "\n".join(_lines_of(log)[-5:])}
    threads.post(threads.loop(), replies.put_nowait, died)


def _lines_of(log: IO[bytes]) -> list[str]:
    log.seek(0)
    return log.read().decode("utf-8", "replace").strip().splitlines()


class Worker:
    """It takes one job at a time, and starts again when it is needed after its end."""

    _shared: ClassVar[weakref.WeakValueDictionary[Setup, Worker]] = weakref.WeakValueDictionary()

    def __init__(self, setup: Setup) -> None:
        self.setup, self.users = setup, weakref.WeakSet[Any]()
        self.facts: Json = {}
        self._child: Child | None = None
        self._stopping: asyncio.Task[None] | None = None
        self.turn = asyncio.Lock()

    @classmethod
    def of(cls, setup: Setup) -> Worker:
        return cls._shared.setdefault(setup, cls(setup))

    @property
    def pid(self) -> int | None:
        return self._child.process.pid if self._child else None

    def leave(self, user: Any) -> None:
        self.users.discard(user)
        if not self.users and not self.turn.locked():
            self._kill()

    def _kill(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            child.process.kill()

    async def start(self) -> Child:
        """To be called by the holder of `turn`."""
        if self._stopping is not None:
            await asyncio.shield(self._stopping)
        if self._child is not None and self._child.process.poll() is None:
            return self._child
        weights, adapter, _, context, threads = self.setup
        for path in filter(None, (str(weights.path), adapter)):
            if not Path(path).exists():
                raise ModelError(f"{path} is no longer there. Define the model again.")
        needed, free = weights.size + BESIDE_WEIGHTS, psutil.virtual_memory().available
        if needed > free:
            raise ModelError(
                f"{weights.path.name} needs at least {gigabytes(needed)} of memory, and "
                f"{gigabytes(free)} is free. Close other programs and notebooks, or choose a "
                "smaller model."
            )
        self._child = child = Child()
        settings = {"path": str(weights.path), "adapter": adapter, "is_gguf": weights.is_gguf}
        child.send({**settings, "context": context, "threads": threads})
        try:
            reply = await child.replies.get()
            if "error" in reply:
                raise ModelError(self._not_loaded(reply["error"], _lines_of(child.log)))
            self.facts = self._checked(reply)["ready"]
        except BaseException:
            self._kill()
            raise
        return child

    def _not_loaded(self, error: str, log: list[str]) -> str:
        weights, adapter, *_ = self.setup
        # llama.cpp raises the same words for every fault, and logs the cause before all else.
        cause = excerpt(log[0].split(" E ", 1)[-1] if weights.is_gguf and log else error, 400)
        if adapter:
            return (
                f"{weights.path} could not be loaded with the adapter {adapter}. See if it loads "
                f"alone. An adapter fits only its own base model.\n{cause}"
            )
        advice = "If it is damaged or incomplete, delete it and download it again."
        return f"{weights.path} could not be loaded. {advice}\n{cause}"

    async def do(self, job: Json) -> AsyncGenerator[Json]:
        """A job's replies, for the holder of `turn`. To leave early stops the job."""
        child, reply = await self.start(), Json()
        child.send(job)
        try:
            while not _LAST & reply.keys():
                yield self._checked(reply := await child.replies.get())
        finally:
            if not _LAST & reply.keys():
                self._stopping = threads.loop().create_task(self._stop(child))

    def enough(self) -> None:
        """Ask the job to end at its next token."""
        if self._child is not None:
            self._child.send({"stop": True})

    async def _stop(self, child: Child) -> None:
        self.enough()
        try:
            async with asyncio.timeout(STOP_SECONDS):
                while not _LAST & (await child.replies.get()).keys():
                    pass
        except TimeoutError:
            self._kill()

    def _checked(self, reply: Json) -> Json:
        name = self.setup.weights.path.name
        if "error" in reply:
            raise ModelError(f"{name} failed. {excerpt(reply['error'], 600)}")
        if "died" in reply:
            cause = "It crashed"
            if reply["died"] == -9:
                cause = "It was killed, most often a sign of too little memory"
            raise ModelError(
                f"The process that runs {name} has ended (code {reply['died']}). {cause}. It "
                "starts again at the next call. If this keeps happening, choose a smaller model "
                f"or --context.\n{reply['log']}".strip()
            )
        return reply
