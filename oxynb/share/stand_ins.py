"""A promoted model or classifier, as a component of an exported module."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from oxynb.base.files import replacing
from oxynb.llms.local.model import LocalLLM
from oxynb.llms.local.tuned import TunedLLM, served_as
from oxynb.runtime.mas import MAS
from oxynb.runtime.oxy import Oxy
from oxynb.runtime.revisions import STAND_INS
from oxynb.share.codegen import CodeGenerator
from oxynb.share.formatting import bracketed, quoted


class StandIns:
    """An adapter goes into a folder beside the module, so that it needs no bank."""

    def __init__(self, mas: MAS, module: str | os.PathLike[str]) -> None:
        self._module = Path(module).expanduser()
        now = mas.definitions()
        # By agent and setting, the name that it has there.
        self.settings = {
            (name, STAND_INS[part]): getattr(now[name], STAND_INS[part])
            for name, part in now.revisions
            if part in STAND_INS
        }
        names = (name for name in self.settings.values() if name and name not in mas.defined())
        self.components = [now[name] for name in names]
        self._tuned = [oxy for oxy in self.components if isinstance(oxy, TunedLLM)]

    def _folder(self, model: TunedLLM) -> str:
        """Named by its content, so an export never changes what an older module loads."""
        return f"{self._module.stem}-adapters/{model.unpack().name.removeprefix('adapter-')}"

    def source(self, oxy: Oxy, codegen: CodeGenerator) -> str:
        if not isinstance(oxy, TunedLLM):
            return codegen(oxy)
        settings = served_as(oxy.adapter) | ({"aspects": [*oxy.aspects]} if oxy.aspects else {})
        parts = [f"{key}={codegen(value, key)}" for key, value in settings.items()]
        adapter = f"adapter={codegen(Path)}(__file__).parent / {quoted(self._folder(oxy))}"
        return bracketed(f"{codegen(LocalLLM)}(", [quoted(oxy.name), *parts, adapter], ")")

    def write_adapters(self) -> None:
        for model in self._tuned:
            folder = self._module.parent / self._folder(model)
            for file in model.unpack().glob("adapter_*"):
                with replacing(folder / file.name) as draft:
                    shutil.copyfile(file, draft)

    def remarks(self) -> Iterator[str]:
        for model in self._tuned:
            yield (
                f"The fine-tuned model of {model.agent!r} is in {self._folder(model)}. Keep that "
                f"beside the module. It needs oxynb[local-torch], and {model.adapter.base}."
            )
