"""A safetensors model on transformers, with llguidance for grammars."""

from __future__ import annotations

import copy
import json
from collections.abc import Callable
from functools import cached_property
from typing import Any

import llguidance
import llguidance.hf
import torch
import transformers

from oxynb.llms.local.worker import Json

KEPT_PROMPTS = 4  # an agent has one for its calls, and one for its answers


def device_and_dtype() -> tuple[str, torch.dtype]:
    """Most CPUs are many times slower in 16 bits, and so are older GPUs in bfloat16."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None:
        return "cpu", torch.float32
    if accelerator.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return "cuda", torch.bfloat16
    return accelerator.type, torch.float16


class ChatTokenizer:
    """From messages to tokens, for serving and for training alike."""

    def __init__(self, path: str) -> None:
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(path)
        if not self.tokenizer.chat_template:
            raise ValueError("It has no chat template. Choose a model that was tuned for chat")

    def render(self, messages: list[Json], tools: list[Json]) -> str:
        options = {"add_generation_prompt": True, "tokenize": False, "enable_thinking": False}
        return str(self.tokenizer.apply_chat_template(messages, tools=tools or None, **options))

    def tokens(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False))

    def window(self, model: Any, context: int) -> int:
        trained = getattr(model.config.get_text_config(), "max_position_embeddings", context)
        return min(context, trained)

    def ends(self, model: Any) -> set[int]:
        """The tokens at which a reply stops."""
        ends = model.generation_config.eos_token_id
        return {self.tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])}

    def end_of_turn(self, model: Any) -> int:
        """The one of those with which its template closes a reply."""
        turns = [{"role": "user", "content": "?"}, {"role": "assistant", "content": "REPLY"}]
        after = self.tokenizer.apply_chat_template(turns, tokenize=False).rpartition("REPLY")[2]
        closing = (token for token in self.tokens(after) if token in self.ends(model))
        return int(next(closing, self.tokenizer.eos_token_id))


class TorchEngine:
    def __init__(self, path: str, adapter: str | None, context: int, threads: int) -> None:
        torch.set_num_threads(threads)
        torch.set_grad_enabled(False)
        self.device, dtype = device_and_dtype()
        self._chat = chat = ChatTokenizer(path)
        self._tokenizer, self._tokens = chat.tokenizer, chat.tokens
        self.template = str(self._tokenizer.chat_template)
        loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(path, dtype=dtype)
        if adapter:
            loaded.load_adapter(adapter)
        self._model = loaded.to(self.device).eval()
        self.window, self._ends = chat.window(loaded, context), chat.ends(loaded)
        self._kept: list[tuple[list[int], Any]] = []  # tokens with their cache, the latest last

    def render(self, messages: list[Json], tools: list[Json]) -> str:
        return self._chat.render(messages, tools)

    def count(self, prompt: str) -> int:
        return len(self._tokens(prompt))

    def chance(self, prompt: str, start: str) -> float:
        return float(self._read(self._tokens(prompt)).softmax(-1)[self._tokens(start)[0]])

    def write(self, prompt: str, job: Json, hear: Callable[[str], bool]) -> tuple[int, bool]:
        matcher = job["schema"] and self._matcher(job["schema"])
        logits = self._read(self._tokens(prompt))
        random = torch.Generator()
        random.seed() if job["seed"] < 0 else random.manual_seed(job["seed"])
        written: list[int] = []
        heard = 0
        while len(written) < job["max_tokens"]:
            if matcher:
                banned = torch.frombuffer(
                    bytearray(matcher.compute_logit_bias()), dtype=torch.uint8
                )
                logits = logits[: len(banned)].masked_fill(banned[: len(logits)] == 0, -torch.inf)
            if job["temperature"]:
                chances = (logits / job["temperature"]).softmax(-1)
                token = int(torch.multinomial(chances, 1, generator=random))
            else:
                token = int(logits.argmax())
            if token in self._ends:
                return len(written) + 1, False
            if matcher and not matcher.consume_token(token):
                raise ValueError(f"The grammar failed: {matcher.get_error()}")
            written.append(token)
            # A character may take several tokens, and reads as U+FFFD until it has them all.
            text = self._tokenizer.decode(written, skip_special_tokens=True).rstrip("\ufffd")
            if hear(text[heard:]):
                return len(written), False
            heard, logits = len(text), self._extend([token])
        return len(written), True

    @cached_property
    def _vocabulary(self) -> llguidance.LLTokenizer:
        return llguidance.hf.from_tokenizer(self._tokenizer)

    def _matcher(self, schema: Json) -> llguidance.LLMatcher:
        closed = json.loads(json.dumps(schema), object_hook=_closed)
        grammar = llguidance.LLMatcher.grammar_from_json_schema(closed)
        matcher = llguidance.LLMatcher(self._vocabulary, grammar, log_level=0)
        if matcher.is_error():
            raise ValueError(f"The schema makes no grammar: {matcher.get_error()}")
        return matcher

    def _read(self, tokens: list[int]) -> torch.Tensor:
        """The logits after a prompt, going on from the kept one that shares most with it."""
        shares = [_shared(kept, tokens[:-1]) for kept, _ in self._kept]
        shared, cache = max(shares, default=0), transformers.DynamicCache(config=self._model.config)
        can_rewind = all(type(layer) is transformers.DynamicLayer for layer in cache.layers)
        if shared and can_rewind:
            kept, cache = self._kept[index := shares.index(shared)]
            if shared < len(kept) * 0.75:  # it is another conversation, which may come back
                cache = copy.deepcopy(cache)
            else:
                del self._kept[index]
            if shared < len(kept):
                cache.crop(shared - len(kept))
        else:
            shared = 0
        self._kept = [*self._kept[1 - KEPT_PROMPTS :], (tokens[:shared], cache)]
        return self._extend(tokens[shared:])

    def _extend(self, tokens: list[int]) -> torch.Tensor:
        known, cache = self._kept.pop()  # it is lost if the model fails halfway
        given = torch.tensor([tokens], device=self.device)
        output = self._model(given, past_key_values=cache, use_cache=True, logits_to_keep=1)
        self._kept.append((known + tokens, cache))
        logits: torch.Tensor = output.logits[0, -1].float().cpu()
        return logits


def _closed(part: Json) -> Json:
    """As on llama.cpp, an object with declared fields gets no others."""
    is_record = part.get("type") == "object" and "properties" in part
    return {"additionalProperties": False, **part} if is_record else part


def _shared(first: list[int], second: list[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(first), len(second)))
