"""Embedders on PyTorch, for benchmarks.learning: a larger one, and one that is tuned on labels."""

import random
from collections.abc import Sequence
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

SMALL = "sentence-transformers/all-MiniLM-L6-v2"
# SetFit's own defaults (Tunstall et al. 2022).
PAIRS_EACH, BATCH, LEARNING_RATE = 20, 16, 2e-5


class TorchEmbedder:
    """A bank takes any object with a `model` name and an `embed` method."""

    def __init__(self, model: str) -> None:
        self.model = model
        self._tokenizer = AutoTokenizer.from_pretrained(model)
        self._network = AutoModel.from_pretrained(model).eval()

    def _vectors(self, texts: Sequence[str]) -> torch.Tensor:
        batch = self._tokenizer([*texts], padding=True, truncation=True, return_tensors="pt")
        states = self._network(**batch).last_hidden_state * batch["attention_mask"][..., None]
        return torch.nn.functional.normalize(states.sum(dim=1))

    @torch.inference_mode()
    def embed(self, texts: Sequence[str]) -> list[Any]:
        found, by_length = {}, sorted(texts, key=len)  # so that little is padding
        for start in range(0, len(texts), 32):
            some = by_length[start : start + 32]
            found |= zip(some, self._vectors(some).numpy(), strict=True)
        return [found[text] for text in texts]

    def tuned(self, examples: list[tuple[str, str]], seed: int) -> "TorchEmbedder":
        """SetFit's first step: texts with one label are pulled together, and others apart."""
        chance = random.Random(seed)
        torch.manual_seed(seed)
        pairs = [
            (text, chance.choice([t for t, other in examples if (other == label) == same]), same)
            for text, label in examples * PAIRS_EACH
            for same in (True, False)
        ]
        chance.shuffle(pairs)
        optimiser = torch.optim.AdamW(self._network.train().parameters(), LEARNING_RATE)
        for start in range(0, len(pairs), BATCH):
            left, right, same = zip(*pairs[start : start + BATCH], strict=True)
            cosines = (self._vectors(left) * self._vectors(right)).sum(dim=1)
            torch.nn.functional.mse_loss(cosines, torch.tensor(same).float()).backward()
            optimiser.step()
            optimiser.zero_grad()
        self._network.eval()
        self.model += f", tuned with seed {seed}"
        return self
