"""The kernel's side of the process that trains."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from oxynb.base import threads
from oxynb.base.errors import OxyError
from oxynb.evolve.training import Training
from oxynb.llms.local.process import Child
from oxynb.llms.local.worker import Json
from oxynb.records.values import excerpt

CHECKPOINT_SECONDS = 20.0
CARRY_ON = "Make the same call again to carry on from its last checkpoint."


def run_training(job: Json, training: Training, show: Callable[[Training], object]) -> None:
    """Blocks until the adapter is whole. On an interrupt, the process is ended."""
    child = Child("trainer")
    following = asyncio.run_coroutine_threadsafe(_follow(child, training), threads.loop())
    following.add_done_callback(lambda _: threads.announce())
    try:
        show(training)
        # The rows go by the pipe, so that no file holds them.
        child.send({**job, "checkpoint_seconds": CHECKPOINT_SECONDS})
        while not threads.wait_until(following.done, 0.5):
            show(training)
        following.result()
    finally:
        following.cancel()
        child.process.kill()
        child.process.wait()


async def _follow(child: Child, training: Training) -> None:
    while "done" not in (news := await child.replies.get()):
        if "plan" in news:
            training.begin(*(news["plan"][key] for key in ("steps", "losses", "device")))
        elif "loss" in news:
            training.add(news["loss"])
        elif "saved" in news:
            training.saved = news["saved"]
        elif "error" in news:
            raise OxyError(f"The training failed. {excerpt(news['error'], 600)}")
        else:
            cause = "It crashed"
            if news["died"] == -9:
                cause = "It was killed, most often a sign of too little memory"
            ended = f"The process that trains has ended (code {news['died']}). {cause}."
            raise OxyError(f"{ended} {CARRY_ON}\n{news['log']}".strip())
