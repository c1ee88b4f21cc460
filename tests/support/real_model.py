import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from tests.support.needs import free_port, missing, program, wait_for_server

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextlib.contextmanager
def ollama_server(home, **parameters):
    """Ollama on loopback with a small real model. Gives the settings for OpenAILLM."""
    from huggingface_hub import snapshot_download

    ollama = program("ollama")
    try:
        cached = snapshot_download(MODEL, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    except OSError as error:
        missing(f"{MODEL} ({error})")
    (home / "weights").mkdir()
    for file in os.scandir(cached):  # Ollama does not follow the cache's links
        if file.is_file():
            (home / "weights" / file.name).write_bytes(Path(file).read_bytes())
    # Its threads spin while they wait for each other, so on a busy machine one is faster than two.
    lines = (
        f"PARAMETER {name} {value}\n" for name, value in {"num_thread": 1, **parameters}.items()
    )
    (home / "Modelfile").write_text(f"FROM ./weights\n{''.join(lines)}")
    host = f"127.0.0.1:{free_port()}"
    env = {**os.environ, "OLLAMA_HOST": host, "OLLAMA_NO_CLOUD": "1", "HOME": str(home)}
    env["OLLAMA_MODELS"] = str(home / "models")
    with (home / "log").open("w") as log:
        server = subprocess.Popen([ollama, "serve"], env=env, stdout=log, stderr=log)
    try:
        wait_for_server(f"http://{host}", server)
        subprocess.run(
            [ollama, "create", "smol"], env=env, cwd=home, check=True, capture_output=True
        )
        yield {"model": "smol", "base_url": f"http://{host}/v1", "temperature": 0, "max_tokens": 80}
    finally:
        server.terminate()
        server.wait(30)


@pytest.fixture(scope="session")
def real_model(tmp_path_factory):
    with ollama_server(tmp_path_factory.mktemp("ollama")) as settings:
        yield settings
