"""A fine-tuned model from a bank, in the place of one agent's own."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Container
from pathlib import Path
from typing import Any, ClassVar

from oxynb.base import threads
from oxynb.base.errors import ModelError, OxyError
from oxynb.llms.base import LLM
from oxynb.llms.local import files
from oxynb.llms.local.model import LocalLLM
from oxynb.records.adapters import Adapter
from oxynb.records.messages import LLMRequest, Reply
from oxynb.runtime.context import Context


class _Loader:
    """Each definition makes a new TunedLLM. They share this, so that the weights stay loaded."""

    shared: ClassVar[weakref.WeakValueDictionary[Any, _Loader]] = weakref.WeakValueDictionary()

    def __init__(self, name: str, adapter: Adapter, unpack: Callable[[], Path]) -> None:
        self._name, self._adapter, self._unpack = name, adapter, unpack
        self._lock = threading.Lock()
        self.model: LocalLLM | None = None

    def load(self) -> LocalLLM:
        adapter = self._adapter
        with self._lock:
            if self.model is None:
                if files.tensors_digest(files.find(adapter.base)) != adapter.base_digest:
                    raise ModelError(f"{adapter.base} has other weights than it was tuned from.")
                self.model = LocalLLM(self._name, adapter=self._unpack(), **served_as(adapter))
            return self.model

    def unload(self) -> None:
        model, self.model = self.model, None
        if model is not None:
            model.close()


def unload_all_but(versions: Container[str]) -> None:
    """So that the models of old proposals do not fill the memory. Each loads again if asked."""
    for text, loader in list(_Loader.shared.items()):
        if text not in versions:
            loader.unload()


def served_as(adapter: Adapter) -> dict[str, Any]:
    """The settings of the LocalLLM that runs it."""
    context = adapter.settings["context"]
    return {"model": adapter.base, "context": context, "max_tokens": adapter.max_tokens}


class TunedLLM(LLM):
    """It loads at its first call, so a notebook that never asks it pays nothing."""

    is_small = True

    def __init__(
        self, agent: str, adapter: Adapter, unpack: Callable[[], Path], prompt: str
    ) -> None:
        """`unpack` gives the adapter's folder. `prompt` is the id of the agent's, as it is now."""
        super().__init__(f"{agent}.model", timeout=600)
        self.agent, self.adapter, self.unpack = agent, adapter, unpack
        self.model = f"{Path(adapter.base).name}, fine-tuned"
        self._has_its_prompt = prompt == adapter.prompt
        new = _Loader(self.name, adapter, unpack)
        self._loader = _Loader.shared.setdefault(adapter.text, new)

    async def loaded(self) -> LocalLLM:
        try:
            return self._loader.model or await threads.in_thread(self._loader.load)
        except OxyError as error:
            raise ModelError(
                f"The fine-tuned model of {self.agent!r} cannot be loaded. {error} "
                f"%oxy prompts {self.agent}:model --roll-back goes back to the one before."
            ) from None

    async def context_window(self) -> int | None:
        return await (await self.loaded()).context_window()

    async def complete(self, ctx: Context, request: LLMRequest) -> Reply:
        if not self._has_its_prompt:
            ctx.note("It was fine-tuned with another prompt, and may not follow this one.")
        with ctx.waiting():
            model = await self.loaded()
        return await model.complete(ctx, request)

    def identity(self) -> Any:
        return [self.adapter.base_digest, self.adapter.files]

    def details(self) -> dict[str, str]:
        return {"model": self.adapter.base, "fine-tuned on": self.adapter.data}

    def close(self) -> None:
        self._loader.unload()
