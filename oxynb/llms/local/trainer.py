"""The process in which a LoRA is trained. It reads one job, and writes one JSON object a line.

Out go {"plan": ...}, then {"loss": ...} for each step and {"saved": ...} for each checkpoint,
and at last {"done": true} or {"error": ...}. The adapter is whole only once "done" is said.
"""

from __future__ import annotations

import json
import os
import threading
from typing import Any, BinaryIO

from oxynb.llms.local.worker import take_stdin, take_stdout


def _end_with_kernel(requests: BinaryIO) -> None:
    requests.read()
    os._exit(0)  # the kernel has ended, however that came about


def main() -> None:
    requests, send = take_stdin(), take_stdout()
    job: dict[str, Any] = json.loads(requests.readline())
    threading.Thread(target=_end_with_kernel, args=[requests], daemon=True).start()
    # With several GPUs in sight, the trainer would multiply the batch's size by their number.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    try:
        from oxynb.llms.local.lora import train

        train(job, send)
        send(done=True)
    except Exception as error:
        send(error=f"{type(error).__name__}: {error}")
    os._exit(0)  # a thread still reads stdin, which an orderly exit would wait for
