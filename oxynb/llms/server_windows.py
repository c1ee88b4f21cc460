"""A model's window, and whether it sees, as its server tells it: when asked, or in a refusal."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Awaitable, Callable
from typing import Any

# Takes a path from the server's root, and a body to post. Gives the JSON, or None.
Ask = Callable[..., Awaitable[Any]]

_OVERFLOW = re.compile(
    r"context[ _](?:length|size|window)|(?:prompt|input) is too long"
    r"|maximum number of tokens allowed",
    re.IGNORECASE,
)
_SIZE = re.compile(
    r"(?:context (?:length|size|window)|tokens allowed)(?: is| of)?(?: only)? \(?(\d[\d,]{2,})"
    r"|(\d[\d,]{2,}) maximum",
    re.IGNORECASE,
)


def is_overflow(refusal: str) -> bool:
    return _OVERFLOW.search(refusal) is not None


def size_in(refusal: str) -> int | None:
    match = _SIZE.search(refusal)
    return int((match[1] or match[2]).replace(",", "")) if match else None


async def ask_size(ask: Ask, model: str) -> int | None:
    for way in (_ollama, _llama_cpp, _vllm, _lm_studio):
        # Each server answers the others' questions in a way of its own.
        with contextlib.suppress(LookupError, TypeError):
            if isinstance(size := await way(ask, model), int) and size > 0:
                return size
    return None


async def is_blind(ask: Ask, model: str) -> bool:
    """Ollama drops a picture that its model cannot take, and says nothing."""
    with contextlib.suppress(LookupError, TypeError):
        if (await ask("/api/version"))["version"]:  # so that no other server is posted to
            return "vision" not in (await ask("/api/show", {"model": model}))["capabilities"]
    return False


async def _ollama(ask: Ask, model: str) -> Any:
    """It tells the window of a model that is loaded, and a request with no prompt loads one."""
    names = (model.lower(), f"{model.lower()}:latest")
    loaded = (await ask("/api/ps"))["models"]
    if not any(each["name"].lower() in names for each in loaded):
        await ask("/api/generate", {"model": model, "stream": False})
        loaded = (await ask("/api/ps"))["models"]
    return next((each["context_length"] for each in loaded if each["name"].lower() in names), None)


async def _llama_cpp(ask: Ask, model: str) -> Any:
    return (await ask("/props"))["default_generation_settings"]["n_ctx"]


async def _vllm(ask: Ask, model: str) -> Any:
    return {each["id"]: each for each in (await ask("/v1/models"))["data"]}[model]["max_model_len"]


async def _lm_studio(ask: Ask, model: str) -> Any:
    listed = (await ask("/api/v0/models"))["data"]
    return {each["id"]: each for each in listed}[model]["loaded_context_length"]
