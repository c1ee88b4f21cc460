"""A GGUF model on llama.cpp, whose own server does the work inside the worker."""

from __future__ import annotations

import json
import math
import secrets
import urllib.error
import urllib.request
from collections.abc import Callable
from typing import Any

import psutil
import xllamacpp

from oxynb.llms.local.worker import Json

LARGEST_CACHE = 4 * 2**30  # bytes, for the starts of other prompts than the latest

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class LlamaEngine:
    def __init__(self, path: str, adapter: str | None, context: int, threads: int) -> None:
        params = xllamacpp.CommonParams()
        params.model.path, params.n_ctx, params.n_parallel = path, context, 1
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
        params.cache_ram_mib = min(LARGEST_CACHE, psutil.virtual_memory().available // 4) >> 20
        if adapter:
            params.lora_adapters = [xllamacpp.CommonAdapterLoraInfo(adapter, 1.0)]
        # Calls and answers mostly copy from the prompt, so a few tokens are guessed from there and
        # checked in one step.
        speculative = params.speculative
        speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
        speculative.ngram_simple.size_n, speculative.ngram_simple.size_m = 2, 3
        # The server listens on loopback, where other users of this machine could reach it.
        params.api_keys = [key := secrets.token_hex(16)]
        self._headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        params.ui = params.warmup = False
        params.verbosity = 1
        self._server = xllamacpp.Server(params)
        facts = self._ask("props")
        self.window: int = min(context, facts["default_generation_settings"]["n_ctx"])
        self.template: str = facts["chat_template"]
        self.device = ", ".join(device["name"] for device in xllamacpp.get_device_info())

    def _ask(self, route: str, **body: Any) -> Any:
        data = json.dumps(body).encode() if body else None
        url = f"{self._server.listening_address}/{route}"
        try:
            with _direct.open(urllib.request.Request(url, data, self._headers)) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            raise RuntimeError(json.load(error)["error"]["message"]) from None

    def render(self, messages: list[Json], tools: list[Json]) -> str:
        body = {"messages": messages, "chat_template_kwargs": {"enable_thinking": False}}
        return str(
            self._ask("apply-template", **body, **({"tools": tools} if tools else {}))["prompt"]
        )

    def count(self, prompt: str) -> int:
        return len(self._ask("tokenize", content=prompt, add_special=True)["tokens"])

    def chance(self, prompt: str, start: str) -> float:
        reply = self._ask("completion", prompt=prompt, n_predict=1, n_probs=5, temperature=0)
        likely = reply["completion_probabilities"][0]["top_logprobs"]
        fitting = (each for each in likely if each["token"] and start.startswith(each["token"]))
        return sum(math.exp(each["logprob"]) for each in fitting)

    def write(self, prompt: str, job: Json, hear: Callable[[str], bool]) -> tuple[int, bool]:
        body = {name: job[name] for name in ("max_tokens", "temperature", "seed")}
        body |= {"prompt": prompt, "stream": True}
        if job["schema"]:
            body["json_schema"] = job["schema"]
        chunks: list[Json] = []

        def take(chunk: Json) -> bool:
            chunks.append(chunk)
            return "error" in chunk or hear(chunk["choices"][0]["text"])

        self._server.handle_completions(body, take)
        if "error" in (last := chunks[-1]):
            raise RuntimeError(last["error"]["message"])
        written = last.get("usage", {}).get("completion_tokens", len(chunks))
        return written, last["choices"][0]["finish_reason"] == "length"
