"""From items to an adapter in the bank."""

from __future__ import annotations

import dataclasses
import json
import os
import shutil
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from oxynb.agents.agent import Agent
from oxynb.base import extras
from oxynb.base.errors import InvalidValue, warn_user
from oxynb.datasets.dataset import Dataset, Item
from oxynb.evolve.cases import bank_of
from oxynb.evolve.finetuning import material
from oxynb.evolve.finetuning.process import CARRY_ON, run_training
from oxynb.evolve.finetuning.rehearsal import Rehearsal
from oxynb.evolve.finetuning.settings import Settings
from oxynb.evolve.measuring import models_of
from oxynb.evolve.progress import loss_curve, progress_bar
from oxynb.evolve.training import Training
from oxynb.evolve.versions import Versions, text_in_force
from oxynb.llms.local import files, teaching
from oxynb.llms.local.model import usual_threads
from oxynb.llms.local.tuned import TunedLLM, unload_all_but
from oxynb.llms.local.worker import Json
from oxynb.records.adapters import TRAINING_FILE, Adapter
from oxynb.records.messages import canonical_json, digest
from oxynb.records.retrieval import input_key
from oxynb.runtime.mas import MAS
from oxynb.runtime.revisions import Target
from oxynb.store import adapters
from oxynb.store.prompts import register, version_id

ORIGIN = "fine-tuning"


class Tuning:
    """One agent's fine-tuning. Making it checks all that can be checked before any work."""

    def __init__(
        self, mas: MAS, name: str, base: str | os.PathLike[str], settings: Settings
    ) -> None:
        extras.require("finetune", "Fine-tuning")
        self.bank = bank_of(mas, "Fine-tuning")
        mas.definitions().check(name)
        if not isinstance(agent := mas[name], Agent):
            raise InvalidValue(
                f"{name!r} is a {type(agent).__name__}, and only an Agent can be fine-tuned. "
                "Name one. Its model is then the one that learns."
            )
        self.agent, self.target = agent, Target(name, "model")
        self._mas, self._settings = mas, settings
        self._base = os.fspath(base)
        if self._base.endswith(".gguf") or (weights := files.find(self._base)).is_gguf:
            raise InvalidValue(f"{base} is in GGUF, which cannot be trained. Name its safetensors.")
        if Path(base).expanduser().is_dir():  # it must be found from any folder later
            self._base = str(weights.path)
        self._weights, self._template = weights, teaching.chat_template(weights.path)
        if not self._template:
            raise InvalidValue(f"{base} has no chat template. Choose one that was tuned for chat.")
        self.left_out, self.training, self.notes = Counter[str](), Training(), list[str]()

    def approved(self, *, practice: bool = False, edited: bool = False) -> Dataset:
        method = self._settings.method
        return material.approved_items(
            self.bank, self.agent, method, practice, edited, self.left_out
        )

    def train(self, data: Dataset, test: Dataset, *, fresh: bool, progress: bool) -> Adapter:
        """On the items of `data` that share no request with `test`."""
        lessons = self._lessons(data, test, progress)
        settings = dataclasses.asdict(self._settings.filled_in(len(lessons), self._weights.size))
        base_digest = files.tensors_digest(self._weights)
        key = digest(canonical_json([self.agent.name, base_digest, settings, lessons]))[:16]
        if not fresh and (adapter := self._trained_before(key)):
            self.notes.append(
                "The same training was done before, so its adapter is used. --fresh (fresh=True) "
                "trains it again."
            )
        else:
            folder = adapters.home_of(self.bank.database) / f"training-{key}"
            job = {"lessons": lessons, "settings": settings, "folder": str(folder), "fresh": fresh}
            self._run({**job, "requests": sorted(_marks(data) - _marks(test))}, progress)
            prompt = Target(self.agent.name, "prompt")
            longest = _facts(folder / "adapter")["longest_reply"]
            adapter = Adapter(
                base=self._base,
                data=str(data) if data.version else f"{data} ({data.digest[:8]})",
                settings=settings,
                max_tokens=max(512, longest + longest // 4),
                prompt=version_id(prompt, text_in_force(self._mas, prompt)),
                base_digest=base_digest,
                training=key,
                files="",
            )
            adapter = self._keep(adapter, folder)
        self._tell_of(adapter)
        return adapter

    def _lessons(self, data: Dataset, test: Dataset, progress: bool) -> list[Json]:
        held = {material.request_key(item) for item in test}
        items = [item for item in data if material.request_key(item) not in held]
        if shared := len(data) - len(items):
            self.notes.append(f"Held out {shared:,} of the {len(data):,} rows of {data}.")
        rehearsal = Rehearsal(self._mas, self.agent.name, hidden_keys(test))
        lessons = []
        with progress_bar("Preparing the rows", shown=progress) as show:
            for exchange in rehearsal.exchanges(items, self._settings.method, self.left_out):
                lessons.append(teaching.lesson(self._template, *exchange))
                if len(lessons) % 100 == 0:
                    show(len(lessons), len(items), self.agent.name)
        if not lessons:
            why = " ".join([*self.notes, *material.reasons(self.left_out)])
            raise InvalidValue(f"Nothing in {data} is left to train on. {why}")
        if self.left_out.total() > len(lessons):  # worth an interrupt, so it is said beforehand
            warn_user(f"Most rows are not trained on. {' '.join(material.reasons(self.left_out))}")
        return lessons

    def _trained_before(self, key: str) -> Adapter | None:
        known = (Adapter.read(each.text) for each in reversed(Versions(self._mas, self.target)))
        same = (each for each in known if each and each.training == key)
        return next((a for a in same if adapters.is_stored(self.bank.database, a)), None)

    def _run(self, job: Json, progress: bool) -> None:
        job |= {"base": str(self._weights.path), "base_name": self._base}
        unload_all_but({*self._mas.definitions().revisions.values()})
        try:
            with loss_curve(f"Fine-tuning {self.agent.name}", shown=progress) as show:
                run_training({**job, "threads": usual_threads()}, self.training, show)
        except KeyboardInterrupt:
            if self.training.saved:
                done = f"{self.training.saved:,} of {self.training.steps:,} steps"
                warn_user(f"The training was stopped, and {done} are saved. {CARRY_ON}")
            raise
        if carried := self.training.carried_over:
            self.notes.append(f"It carried on from step {carried:,} of an earlier attempt.")

    def _keep(self, adapter: Adapter, folder: Path) -> Adapter:
        """The files and their record go in together, so no version is ever half there."""
        parent = Versions(self._mas, self.target).active.id
        with self.bank.database.writing() as connection:
            stored = adapters.save_files(connection, folder / "adapter")
            adapter = dataclasses.replace(adapter, files=stored)
            register(connection, self.target, adapter.text, ORIGIN, parent)
        shutil.rmtree(folder, ignore_errors=True)
        return adapter

    def _tell_of(self, adapter: Adapter) -> None:
        facts = _facts(adapters.unpack(self.bank.database, adapter))
        training = self.training
        training.losses, training.device = facts["losses"], facts["device"]
        training.steps = len(training.losses)
        if facts["too_long"]:
            reason = "it does not fit the model's window (--context, or context=, sets that)"
            self.left_out[reason] = facts["too_long"]
        trained = f"Trained {adapter.base} on {facts['rows']:,} rows, in {training.steps:,} steps."
        self.notes = [trained, *self.notes, *material.reasons(self.left_out)]


def hidden_keys(test: Dataset) -> set[str]:
    return {key for item in test for key in (input_key(item.input), material.request_key(item))}


def _marks(items: Iterable[Item]) -> set[str]:
    """By which a request can be known again, without its words."""
    return {digest(material.request_key(item))[:10] for item in items}


def contamination(mas: MAS, name: str, test: Dataset) -> list[str]:
    """A remark for each model in use that was trained on some of these rows."""
    tuned = (model for model in models_of(mas, name) if isinstance(model, TunedLLM))
    return [
        f"The model that {model.agent!r} has now was trained on {len(seen):,} of these requests, "
        "so it scores too well wherever it takes part."
        for model in tuned
        if (seen := _marks(test).intersection(_facts(model.unpack())["requests"]))
    ]


def _facts(folder: Path) -> Json:
    return dict(json.loads((folder / TRAINING_FILE).read_bytes()))
