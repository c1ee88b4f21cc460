"""A model's files: found on disk, or downloaded from Hugging Face."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import re
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from oxynb.base import extras
from oxynb.base.errors import InvalidValue, OxyError
from oxynb.records.messages import digest
from oxynb.records.values import excerpt

DEFAULT_GGUF = "HuggingFaceTB/SmolLM2-1.7B-Instruct-GGUF/smollm2-1.7b-instruct-q4_k_m.gguf"
DEFAULT_SAFETENSORS = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+\.gguf))?")
_SHARD = re.compile(r"-\d{5}(?=-of-\d{5}\.gguf$)")
_BESIDE_WEIGHTS = (".json", ".jinja", ".txt", ".model")


class Weights(NamedTuple):
    path: Path  # a GGUF file, or a folder of safetensors
    size: int
    digest: str
    is_gguf: bool


def default_model() -> str:
    """The same model, in the form that the installed engine reads."""
    if not extras.has("local") and extras.has("local-torch"):
        return DEFAULT_SAFETENSORS
    return DEFAULT_GGUF


def find(model: str) -> Weights:
    path = Path(model).expanduser()
    if path.is_file():
        return _weights(path.parent, _needed(model, _names(path.parent), path.name))
    if path.is_dir():
        return _weights(path, _needed(model, _names(path), None))
    match = _HUB_NAME.fullmatch(model)
    if match is None or match[1].endswith(".gguf"):
        raise InvalidValue(
            f"There is no file or folder {path.absolute()}. Give the path of a model, or its name "
            f"on Hugging Face, such as {DEFAULT_SAFETENSORS}."
        )
    if not extras.has("local-torch") or match[2]:
        extras.require("local", "A local model")
    return _downloaded_before(match[1], match[2]) or _download(match[1], match[2])


def _names(folder: Path) -> list[str]:
    return sorted(file.name for file in folder.iterdir() if file.is_file())


def _needed(model: str, names: list[str], file: str | None) -> list[str]:
    """Of a folder's files, those that the engine reads. The weights come first."""
    ggufs = [name for name in names if name.endswith(".gguf") and "mmproj" not in name]
    tensors = [name for name in names if name.endswith(".safetensors") and "/" not in name]
    if file is None and tensors and (not ggufs or not extras.has("local")):
        extras.require("local-torch", f"{model}, which is in safetensors,")
        return tensors + [n for n in names if n.endswith(_BESIDE_WEIGHTS) and "/" not in n]
    if file is None:
        usual = [name for name in ggufs if "q4_k_m" in name.lower()] or ggufs
        file = usual[0] if len({_SHARD.sub("", name) for name in usual}) == 1 else None
    if file is None or file not in names:
        raise InvalidValue(
            f"Name one of the GGUF files in {model}, as in {model}/{ggufs[0]}. "
            f"It has: {', '.join(ggufs[:20])}."
            if ggufs
            else f"{model} holds no model: no .gguf file, and no .safetensors."
        )
    extras.require("local", "A GGUF model")
    return [name for name in names if _SHARD.sub("", name) == _SHARD.sub("", file)]


def _downloaded_before(repo: str, file: str | None) -> Weights | None:
    """So that a model which is here needs no network."""
    from huggingface_hub import constants

    home = Path(constants.HF_HUB_CACHE, f"models--{repo.replace('/', '--')}")
    with contextlib.suppress(OSError, InvalidValue):
        folder = home / "snapshots" / (home / "refs" / "main").read_text("utf-8")
        here = sorted(each.relative_to(folder).as_posix() for each in folder.rglob("*.*"))
        names = _needed(repo, here, file)
        if _is_complete(folder, names):
            return _weights(folder, names)
    return None


def _is_complete(folder: Path, names: list[str]) -> bool:
    if names[0].endswith(".gguf"):
        shards = re.search(r"-of-(\d{5})\.gguf$", names[0])
        return len(names) == (int(shards[1]) if shards else 1)
    wanted = {"config.json", "tokenizer.json", "tokenizer_config.json"}
    if "-of-" in names[0]:
        index = json.loads((folder / "model.safetensors.index.json").read_bytes())
        wanted |= set(index["weight_map"].values())
    return wanted <= set(names)


def _download(repo: str, file: str | None) -> Weights:
    import huggingface_hub as hub

    try:
        names = _needed(
            repo, sorted(f.rfilename for f in hub.model_info(repo).siblings or ()), file
        )
        listed = hub.snapshot_download(
            repo, allow_patterns=names, dry_run=True, tqdm_class=_quiet()
        )
        size = sum(each.file_size or 0 for each in listed if each.will_download)
        (cache := Path(hub.constants.HF_HUB_CACHE)).mkdir(parents=True, exist_ok=True)
        if (free := shutil.disk_usage(cache).free) < size:
            raise OxyError(
                f"{repo} takes {gigabytes(size)}, and {cache} has {gigabytes(free)} free. Make "
                "room, or set HF_HOME to a folder on another disk and restart."
            )
        print(f"Downloading {repo} from Hugging Face: {gigabytes(size)}, once, to {cache}.")
        folder = hub.snapshot_download(repo, allow_patterns=names)
    except OxyError:
        raise
    except Exception as error:  # the client raises its HTTP library's errors as they are
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in (401, 403, 404):
            raise OxyError(
                f"Hugging Face does not give out {repo} (status {status}), and there is no such "
                f"path in {Path.cwd()}. The name may be wrong, or this network may block it. If it "
                "is gated, accept its terms there and set HF_TOKEN. Or download the model "
                "elsewhere, and give its path."
            ) from None
        raise OxyError(
            f"{repo} could not be downloaded from Hugging Face ({excerpt(str(error), 200)}). Check "
            "the network and the disk, and run this again. Or give the path of a model's files."
        ) from None
    return _weights(Path(folder), names)


def _quiet() -> Any:
    from tqdm import tqdm

    return functools.partial(tqdm, disable=True)


def gigabytes(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _weights(folder: Path, names: list[str]) -> Weights:
    files = [folder / name for name in names]
    is_gguf = not files[0].name.endswith(".safetensors")
    if is_gguf:
        with files[0].open("rb") as opened:
            if opened.read(4) != b"GGUF":
                raise InvalidValue(
                    f"{files[0]} is not a GGUF file. Download it again, or for a model in "
                    "safetensors, give its folder."
                )
    size = sum(file.stat().st_size for file in files)
    return Weights((files[0] if is_gguf else folder).absolute(), size, digest_of(files), is_gguf)


def tensors_digest(weights: Weights) -> str:
    """Without the files beside them, which differ between two copies of one model."""
    return digest_of(sorted(weights.path.glob("*.safetensors")))


def digest_of(files: Iterable[Path]) -> str:
    stats = ((file, file.stat()) for file in files)
    return digest("".join(_sha256(f.resolve(), s.st_size, s.st_mtime_ns) for f, s in stats))


@functools.cache
def _sha256(file: Path, size: int, modified: int) -> str:
    with file.open("rb") as opened:
        found = hashlib.file_digest(opened, "sha256").hexdigest()
    # The hub's cache names a large file by its checksum.
    if file.parent.name == "blobs" and len(file.name) == len(found) and file.name != found:
        raise OxyError(f"The download is damaged. Delete {file}, then run this again.")
    return found
