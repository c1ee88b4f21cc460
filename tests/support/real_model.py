"""SmolLM2 in each form that the tests and the benchmarks need."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.needs import TOOLS, free_port, missing, program, wait_for_server

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def safetensors(model=MODEL):
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(model, allow_patterns=["*.json", "*.txt", "*.safetensors"]))
    except OSError as error:
        missing(f"{model} ({error})")


def gguf(model=MODEL):
    """The model in 4 bits. Ollama makes the file, once."""
    from filelock import FileLock

    file = TOOLS / "models" / f"{model.partition('/')[2]}-Q4_K_M.gguf"
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{file}.lock"):
        if not file.exists():
            with tempfile.TemporaryDirectory(dir=file.parent) as home, _ollama(home) as (run, _):
                _write_modelfile(Path(home), safetensors(model), "")
                run("create", "-q", "q4_K_M", "smol")
                blob = re.search(r"(?m)^FROM (.+)", run("show", "--modelfile", "smol"))[1]
                shutil.move(blob, file)
    return file


@contextlib.contextmanager
def ollama_server(home, weights=None, *, name="smol", template="", **parameters):
    """Ollama on loopback with a small real model. Gives the settings for OpenAILLM."""
    # Its threads spin while they wait for each other, so on a busy machine one is faster than two.
    lines = [f"PARAMETER {key} {value}" for key, value in {"num_thread": 1, **parameters}.items()]
    lines += [f'TEMPLATE """{template}"""'] if template else []
    _write_modelfile(home, weights or safetensors(), "\n".join(lines))
    with _ollama(home) as (run, url):
        run("create", name)
        yield {"model": name, "base_url": f"{url}/v1", "temperature": 0, "max_tokens": 80}


def _write_modelfile(home, weights, lines):
    if weights.is_dir():  # Ollama does not follow the cache's links
        weights = shutil.copytree(weights, home / "weights")
    (home / "Modelfile").write_text(f"FROM {weights}\n{lines}\n")


@contextlib.contextmanager
def _ollama(home):
    ollama, host = program("ollama"), f"127.0.0.1:{free_port()}"
    env = {**os.environ, "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "HOME": str(home)}
    env["OLLAMA_MODELS"] = str(Path(home, "models"))

    def run(*words):
        options = {"env": env, "cwd": home, "check": True, "capture_output": True, "text": True}
        return subprocess.run([ollama, *words], **options).stdout

    with Path(home, "log").open("w") as log:
        server = subprocess.Popen([ollama, "serve"], env=env, stdout=log, stderr=log)
    try:
        wait_for_server(f"http://{host}", server)
        yield run, f"http://{host}"
    finally:
        server.terminate()
        server.wait(30)


@pytest.fixture(scope="session", params=["llama.cpp", "transformers"])
def weights(request):
    """The same model, once for each engine."""
    return gguf() if request.param == "llama.cpp" else safetensors()


@pytest.fixture(scope="session")
def real_model(tmp_path_factory):
    with ollama_server(tmp_path_factory.mktemp("ollama")) as settings:
        yield settings
