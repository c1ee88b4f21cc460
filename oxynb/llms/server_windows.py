"""A model's window, and whether it sees, as its server tells it when asked."""

from __future__ import annotations

import contextlib
from typing import Any

from oxynb.llms.endpoint import Endpoint


async def ask_size(endpoint: Endpoint, model: str) -> int | None:
    for way in (_ollama, _llama_cpp, _vllm, _lm_studio):
        # Each server answers the others' questions in a way of its own.
        with contextlib.suppress(LookupError, TypeError):
            if isinstance(size := await way(endpoint, model), int) and size > 0:
                return size
    return None


async def is_blind(endpoint: Endpoint, model: str) -> bool:
    """Ollama drops a picture that its model cannot take, and says nothing."""
    with contextlib.suppress(LookupError, TypeError):
        if (await endpoint.ask("/api/version"))["version"]:  # so that no other server is posted to
            shown = await endpoint.ask("/api/show", {"model": model})
            return "vision" not in shown["capabilities"]
    return False


async def _ollama(endpoint: Endpoint, model: str) -> Any:
    """It tells the window of a model that is loaded, and a request with no prompt loads one."""
    names = (model.lower(), f"{model.lower()}:latest")
    loaded = (await endpoint.ask("/api/ps"))["models"]
    if not any(each["name"].lower() in names for each in loaded):
        await endpoint.ask("/api/generate", {"model": model, "stream": False})
        loaded = (await endpoint.ask("/api/ps"))["models"]
    return next((each["context_length"] for each in loaded if each["name"].lower() in names), None)


async def _llama_cpp(endpoint: Endpoint, model: str) -> Any:
    return (await endpoint.ask("/props"))["default_generation_settings"]["n_ctx"]


async def _vllm(endpoint: Endpoint, model: str) -> Any:
    listed = (await endpoint.ask("/v1/models"))["data"]
    return {each["id"]: each for each in listed}[model]["max_model_len"]


async def _lm_studio(endpoint: Endpoint, model: str) -> Any:
    listed = (await endpoint.ask("/api/v0/models"))["data"]
    return {each["id"]: each for each in listed}[model]["loaded_context_length"]
