"""How an adapter is trained."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from oxynb.base.checks import positive, whole_number
from oxynb.base.errors import InvalidValue
from oxynb.llms.local.model import CONTEXT

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
METHODS = ("sft", "dpo")
ENOUGH_ROWS, MOST_EPOCHS = 2_000, 5
SMALL_BASE = 1e9  # bytes


@dataclass(frozen=True)
class Settings:
    method: str = "sft"
    epochs: float | None = None
    learning_rate: float | None = None
    rank: int = 16
    batch_size: int = 8
    context: int = CONTEXT
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InvalidValue(f"The method is 'sft' or 'dpo', not {self.method!r}.")
        positive(self.epochs, "number of epochs")
        positive(self.learning_rate, "learning rate")
        for name, least in {"rank": 1, "batch_size": 1, "context": 256, "seed": 0}.items():
            whole_number(getattr(self, name), least, name)

    def filled_in(self, rows: int, base_bytes: int) -> Settings:
        """Few rows are gone through more often. A larger model, and DPO, take smaller steps."""
        rate = (1e-3 if base_bytes < SMALL_BASE else 2e-4) / (1 if self.method == "sft" else 4)
        epochs = self.epochs or min(math.ceil(ENOUGH_ROWS / rows), MOST_EPOCHS)
        epochs = int(epochs) if epochs == int(epochs) else epochs  # 3.0 is the same training as 3
        return replace(self, epochs=epochs, learning_rate=self.learning_rate or rate)
