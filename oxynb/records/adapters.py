"""What is known of a fine-tuned model. As text, it is a version of an agent's model."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from oxynb.base.errors import InvalidValue

# Beside PEFT's two files. It marks an adapter as trained on oxynb's own prompts.
TRAINING_FILE = "adapter_training.json"
FILES = ("adapter_config.json", "adapter_model.safetensors", TRAINING_FILE)


@dataclass(frozen=True)
class Adapter:
    base: str
    data: str
    settings: Mapping[str, Any]
    max_tokens: int
    prompt: str  # the id of the version that it was trained with
    base_digest: str
    training: str  # a digest of all that went into it
    files: str  # the digests of its FILES, in the bank's attachments

    @property
    def digests(self) -> dict[str, str]:
        return dict(zip(FILES, self.files.split(), strict=True))

    @property
    def text(self) -> str:
        """A line for each field, so that two versions compare well."""
        fields = dataclasses.asdict(self).items()
        return "\n".join(f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in fields)

    @classmethod
    def read(cls, text: str) -> Adapter | None:
        """None for the other kind of version, which is the name of a model that was defined."""
        if not text.startswith("base: "):
            return None
        lines = (line.partition(": ") for line in text.split("\n"))
        try:
            return cls(**{key: json.loads(value) for key, _, value in lines})
        except (ValueError, TypeError):
            raise InvalidValue("This model's record cannot be read. Upgrade oxynb.") from None
