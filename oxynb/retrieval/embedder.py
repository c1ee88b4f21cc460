"""Text as vectors: from a model on this machine, or from an OpenAI-compatible endpoint."""

from __future__ import annotations

import functools
import os
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from oxynb.base import credentials, secrets
from oxynb.base.errors import InvalidValue, OxyError
from oxynb.base.extras import require
from oxynb.llms.addresses import openai_address
from oxynb.llms.endpoint import OPENAI, client_options
from oxynb.records.recipe import Recipe

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
LONGEST_TEXT = 6_000
BATCH = 64
_SETTINGS = ("model", "base_url", "api_key_env")

_loading = threading.Lock()


class Embedder:
    """An embedding model: `model` on the server at `base_url`, or else a local fastembed model.

    `api_key_env` names the environment variable that holds the server's key.
    """

    def __init__(
        self,
        model: str = LOCAL_MODEL,
        *,
        base_url: str | None = None,
        api_key_env: str | None = None,
    ) -> None:
        if base_url is None:
            require("embed", "A local embedder")
        elif not base_url.startswith(("http://", "https://")):
            raise InvalidValue("A base URL must start with http:// or https://.")
        credentials.check_key_variable(api_key_env)
        credentials.register(url=base_url)
        self.model, self.base_url, self.api_key_env = model, base_url, api_key_env
        self._batch = BATCH

    def embed(self, texts: Sequence[str]) -> list[Any]:
        """An embedding vector for each of `texts`. A long text is truncated."""
        cut = [t[:LONGEST_TEXT].encode(errors="replace").decode().strip() or " " for t in texts]
        if self.base_url is None:
            with _loading:
                model = _local(self.model)
            # One at a time: a quantised model's vectors depend on the rest of their batch.
            return list(model.embed(cut, batch_size=1))
        vectors: list[Any] = []
        while batch := cut[len(vectors) : len(vectors) + self._batch]:
            vectors += self._ask(batch)
        return vectors

    def _ask(self, texts: list[str]) -> list[Any]:
        """Gives none if that was too many texts, and then the next batch is smaller."""
        import openai

        key = os.environ.get(self.api_key_env or "", "").strip()
        if self.api_key_env and not key:
            raise OxyError("The embedder's API key is not in the environment. Set its variable.")
        secrets.register(key)
        options = client_options(OPENAI, openai_address(None, self.base_url), key, {})
        try:
            with openai.OpenAI(**options, timeout=120) as client:
                found = client.embeddings.create(model=self.model, input=texts).data
            vectors = [each.embedding for each in sorted(found, key=lambda each: each.index or 0)]
            if len(vectors) != len(texts):
                raise ValueError(f"it gave {len(vectors)} vectors for {len(texts)} texts")
        except (openai.OpenAIError, ValueError, TypeError, AttributeError) as error:
            # Servers word their limits in many ways, and some count a batch's tokens.
            if getattr(error, "status_code", None) in (400, 413, 422) and len(texts) > 1:
                self._batch = len(texts) // 2
                return []
            raise OxyError(
                secrets.redact(f"The embedder at {self.base_url} failed: {error}")
            ) from None
        return vectors

    def __recipe__(self) -> Recipe:
        return Recipe(Embedder, (), {name: getattr(self, name) for name in _SETTINGS})

    def __repr__(self) -> str:
        return secrets.redact(f"<Embedder {self.model} at {self.base_url or 'this machine'}>")


@functools.cache
def _local(name: str) -> Any:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub import constants, snapshot_download

    try:
        if name != LOCAL_MODEL:
            return TextEmbedding(name, cache_dir=str(Path(constants.HF_HOME) / "fastembed"))
        weights = "onnx/model_quantized.onnx"
        if all(each["model"] != name for each in TextEmbedding.list_supported_models()):
            source = ModelSource(hf=name)
            TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, source, 384, weights)
        download = functools.partial(snapshot_download, name, allow_patterns=["*.json", weights])
        try:
            folder = download(local_files_only=True)
            (Path(folder) / weights).stat()
        except OSError:
            print(f"Downloading the embedding model {name} (23 MB), once.", file=sys.stderr)
            folder = download(tqdm_class=_silent_progress())
        return TextEmbedding(name, specific_model_path=folder, threads=1)
    except Exception as error:  # the hub's client, and ONNX, raise errors of many kinds
        raise OxyError(f"The embedding model {name} cannot be loaded: {error}") from None


def _silent_progress() -> Any:
    from tqdm import tqdm

    class Silent(tqdm):  # type: ignore[misc]
        def __init__(self, *args: Any, **options: Any) -> None:
            options.pop("name", None)
            super().__init__(*args, **options | {"disable": True})

    return Silent
