"""Training a LoRA with TRL and PEFT, on the very tokens that on_torch.py will serve."""

from __future__ import annotations

import json
import math
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import datasets
import filelock
import peft
import torch
import transformers
from trl.trainer.dpo_config import DPOConfig
from trl.trainer.dpo_trainer import DPOTrainer
from trl.trainer.sft_config import SFTConfig
from trl.trainer.sft_trainer import SFTTrainer

from oxynb.llms.local import batches
from oxynb.llms.local.on_torch import ChatTokenizer, device_and_dtype
from oxynb.llms.local.worker import Json
from oxynb.records.adapters import TRAINING_FILE

Send = Callable[..., None]

TOKENS_AT_ONCE = 1_536  # a batch with more is worked through in parts, to bound the memory
_WHOLE = "whole"  # a file in a checkpoint, written last


def train(job: Json, send: Send) -> None:
    folder = Path(job["folder"])
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / "lock", timeout=3).acquire()
    except filelock.Timeout:
        raise RuntimeError("Another process is doing this same training. Wait for it") from None
    with lock:
        torch.set_num_threads(job["threads"])
        chat, (device, dtype) = ChatTokenizer(job["base"]), device_and_dtype()
        # In float16 the gradients of some models overflow.
        dtype = dtype if dtype is torch.bfloat16 else torch.float32
        model = transformers.AutoModelForCausalLM.from_pretrained(job["base"], dtype=dtype)
        rows = tokenised(chat, job["lessons"], model, job["settings"]["context"])
        trainer = _trainer(job, model, chat, rows, device)
        trainer.remove_callback(transformers.PrinterCallback)
        facts = {
            "device": device,
            "rows": len(rows),
            "too_long": len(job["lessons"]) - len(rows),
            "longest_reply": max(len(row["chosen_ids"]) for row in rows),
        }
        trainer.add_callback(_Reporter(send, facts, job["checkpoint_seconds"]))
        trainer.train(resume_from_checkpoint=_last_checkpoint(folder, job["fresh"]))
        trainer.model.peft_config["default"].base_model_name_or_path = job["base_name"]
        trainer.model.save_pretrained(folder / "adapter", save_embedding_layers=False)
        facts |= {"losses": _losses(trainer.state), "requests": job["requests"]}
        (folder / "adapter" / TRAINING_FILE).write_text(json.dumps(facts), "utf-8")


def tokenised(chat: ChatTokenizer, lessons: list[Json], model: Any, context: int) -> list[Json]:
    """Those that fit the window. TRL would join prompt and reply first, and so shift tokens."""
    window, end, rows = chat.window(model, context), chat.end_of_turn(model), []
    for lesson in lessons:
        prompt = chat.tokens(chat.render(lesson["messages"], lesson["tools"]))
        replies = {
            f"{side}_ids": [*chat.tokens(lesson[side]), end]
            for side in ("chosen", "rejected")
            if lesson[side] is not None
        }
        # A served prompt must leave this much room too, or its old turns are left out.
        if len(prompt) + max(min(512, window // 4), *map(len, replies.values())) <= window:
            rows.append({"prompt_ids": prompt, **replies})
    if not rows:
        raise ValueError(f"Every row is too long for {window:,} tokens. Raise context= (--context)")
    return rows


def with_loss_on_reply(row: Json) -> batches.Row:
    prompt, reply = row["prompt_ids"], row["chosen_ids"]
    return {"input_ids": prompt + reply, "labels": [batches.IGNORED] * len(prompt) + reply}


def _trainer(job: Json, model: Any, chat: ChatTokenizer, rows: list[Json], device: str) -> Any:
    settings, is_sft = job["settings"], job["settings"]["method"] == "sft"
    shares = is_sft and batches.can_share(model.config)
    whole = [*map(with_loss_on_reply, rows)]
    lengths = sorted(len(row["input_ids"]) for row in whole)
    long = lengths[len(lengths) * 9 // 10] - (batches.shared_length(whole) if shares else 0)
    size, most = settings["batch_size"], TOKENS_AT_ONCE // (long * (1 if is_sft else 2))
    at_once = next(n for n in range(max(min(size, most), 1), 0, -1) if size % n == 0)
    options = {
        "output_dir": job["folder"],
        "num_train_epochs": settings["epochs"],
        "learning_rate": settings["learning_rate"],
        "warmup_steps": math.ceil(len(rows) * settings["epochs"] / size / 20),
        "per_device_train_batch_size": at_once,
        "gradient_accumulation_steps": size // at_once,
        "seed": settings["seed"],
        "max_length": None,  # nothing is cut
        "use_cpu": device == "cpu",
        "bf16": model.dtype is torch.bfloat16,
        # It saves memory by doing a third more work, which only a GPU can spare.
        "gradient_checkpointing": device != "cpu",
        "dataloader_pin_memory": False,
        "logging_steps": 1,
        "logging_nan_inf_filter": False,
        "save_strategy": "no",  # _Reporter saves by the clock
        "save_total_limit": 2,
        "report_to": "none",
        "disable_tqdm": True,
    }
    rank = settings["rank"]
    lora = peft.LoraConfig(
        task_type="CAUSAL_LM", r=rank, lora_alpha=2 * rank, target_modules="all-linear"
    )
    given = {"peft_config": lora, "processing_class": chat.tokenizer}
    if is_sft:
        config = SFTConfig(dataset_kwargs={"skip_prepare_dataset": True}, **options)
        given["data_collator"] = batches.with_shared_start if shares else None
        data = datasets.Dataset.from_list(whole)
        return SFTTrainer(model, args=config, train_dataset=data, **given)
    # By DPO alone, both replies may grow less likely. The second loss holds the chosen one up.
    both = DPOConfig(loss_type=["sigmoid", "sft"], **options)
    return _Preferences(model, args=both, train_dataset=datasets.Dataset.from_list(rows), **given)


class _Preferences(DPOTrainer):
    def _prepare_dataset(self, dataset: Any, *_: Any, **__: Any) -> Any:
        return dataset  # it is in tokens already


def _last_checkpoint(folder: Path, fresh: bool) -> str | None:
    whole = []
    for checkpoint in folder.glob("checkpoint-*"):
        if (checkpoint / _WHOLE).exists() and not fresh:
            whole.append(checkpoint)
        else:
            shutil.rmtree(checkpoint)
    return str(max(whole, key=lambda each: int(each.name.split("-")[1]))) if whole else None


def _losses(state: Any) -> list[float]:
    return [round(entry["loss"], 4) for entry in state.log_history if "loss" in entry]


class _Reporter(transformers.TrainerCallback):
    def __init__(self, send: Send, facts: Json, checkpoint_seconds: float) -> None:
        self._send, self._facts, self._interval = send, facts, checkpoint_seconds
        self._saved_at = time.monotonic()

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._send(plan={**self._facts, "steps": state.max_steps, "losses": _losses(state)})

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        is_due = time.monotonic() - self._saved_at >= self._interval
        control.should_save = is_due and state.global_step < state.max_steps

    def on_log(self, args: Any, state: Any, control: Any, **more: Any) -> None:
        if (loss := more["logs"].get("loss")) is None:
            return
        if not math.isfinite(loss):
            raise ValueError("The loss is no longer a number. Give a lower learning rate")
        self._send(loss=round(loss, 4))

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        Path(args.output_dir, f"checkpoint-{state.global_step}", _WHOLE).touch()
        self._saved_at = time.monotonic()
        self._send(saved=state.global_step)
