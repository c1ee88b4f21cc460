"""Getting a model's files, through the magic. The hub's client reads its settings only once, so
each test has a kernel of its own."""

import pytest

from oxynb import MAS, LocalLLM
from oxynb.base.errors import InvalidValue, ModelError
from oxynb.llms.local import files, process
from tests.support.hub import Hub
from tests.support.kernels import execute, text_of
from tests.support.needs import free_port
from tests.support.real_model import MODEL, gguf

REPO, _, FILE = files.DEFAULT_GGUF.rpartition("/")


@pytest.fixture
def shown(tmp_path, monkeypatch):
    """Runs cells with an empty model cache, and gives what each showed."""
    monkeypatch.setenv("HF_HOME", str(tmp_path / "home"))

    def run(hub_url, *cells):
        if hub_url:
            monkeypatch.setenv("HF_ENDPOINT", hub_url)
        ran = execute(["%load_ext oxynb", *cells], tmp_path, allow_errors=True)
        return [text_of(cell) for cell in ran[1:]]

    return run


def test_the_default_is_downloaded_once_having_said_how_much_and_then_needs_no_network(shown):
    offered = {FILE: gguf().read_bytes(), "smollm2-f16.gguf": b"GGUF"}
    with Hub(REPO, offered) as hub:
        (first,) = shown(hub.url, "%oxy llm default --local")
        assert first.startswith(f"Downloading {REPO} from Hugging Face: 1")
        assert "MB, once" in first and f"model {FILE} (106 MB)" in first
        assert [path for _, path in hub.requests if "f16" in path] == []
        hub.requests.clear()
        by_default, by_name = shown(
            hub.url, "%oxy llm default --local", f"%oxy llm b --local {REPO}"
        )
        assert hub.requests == []
    assert "(106 MB)" in by_default and "(106 MB)" in by_name
    assert "Downloading" not in by_default + by_name


def test_safetensors_come_from_the_real_hub_without_the_repositorys_other_files(shown, tmp_path):
    (card,) = shown(None, f"%oxy llm default --local {MODEL}")
    assert f"Downloading {MODEL} from Hugging Face: 27" in card and "(272 MB)" in card
    assert list(tmp_path.rglob("*.onnx")) + list(tmp_path.rglob("*.bin")) == []


@pytest.mark.parametrize(
    ("claims", "model", "words"),
    [
        ({"size": 10**15}, REPO, "takes 1000000.0 GB, and"),
        ({"oid": "0" * 64}, REPO, "The download is damaged. Delete"),
        ({}, "nobody/nothing", "does not give out nobody/nothing (status 404), and there is no"),
        ({}, f"{REPO}/other.gguf", f"It has: {FILE}"),
    ],
)
def test_a_download_that_cannot_work_says_why_and_the_old_model_stays(shown, claims, model, words):
    with Hub(REPO, {FILE: b"GGUF and no more"}, **claims) as hub:
        error, card = shown(hub.url, f"%oxy llm default --local {model}", "%oxy show default")
    assert words in error and "Traceback" not in error
    assert "practice" in card


def test_with_no_network_it_says_so(shown):
    (error,) = shown(f"http://127.0.0.1:{free_port()}", "%oxy llm default --local")
    assert "could not be downloaded" in error and "Check the network" in error


def test_a_path_that_is_no_model_is_named(tmp_path):
    (tmp_path / "page.gguf").write_text("<html>Sign in</html>")
    (tmp_path / "empty").mkdir()
    for name, words in [
        ("page.gguf", "is not a GGUF file"),
        ("empty", "holds no model"),
        ("typo.gguf", "There is no file or folder"),
    ]:
        with pytest.raises(InvalidValue, match=words):
            LocalLLM(model=tmp_path / name)


def test_a_file_that_was_cut_short_is_called_damaged(tmp_path):
    (tmp_path / "half.gguf").write_bytes(gguf().read_bytes()[:30_000_000])
    with pytest.raises(ModelError, match=r"(?s)could not be loaded.*damaged.*file bounds"):
        LocalLLM(model=tmp_path / "half.gguf", threads=1)


def test_a_bad_adapter_is_blamed_and_not_the_model(tmp_path):
    (tmp_path / "page.gguf").write_text("<html>Sign in</html>")
    with pytest.raises(ModelError, match=r"with the adapter .*page\.gguf\. See if it loads alone"):
        LocalLLM(model=gguf(), adapter=tmp_path / "page.gguf", threads=1)


def test_a_file_that_has_gone_since_is_called_so(tmp_path):
    (tmp_path / "link.gguf").symlink_to(gguf())
    model = LocalLLM(model=tmp_path, threads=1)
    model.close()
    (tmp_path / "link.gguf").unlink()
    assert model.model == "link.gguf"
    assert "link.gguf is no longer there" in MAS(model).run("default", "Hello").error


def test_a_model_too_large_for_the_memory_is_refused_before_it_loads(monkeypatch):
    monkeypatch.setattr(process, "BESIDE_WEIGHTS", 1e15)
    with pytest.raises(ModelError, match=r"needs at least .* of memory, and .* is free"):
        LocalLLM(model=gguf(), context=300)


def test_the_identity_follows_the_weights_and_not_their_name(tmp_path):
    data = gguf().read_bytes()
    (tmp_path / "same.gguf").write_bytes(data)
    (tmp_path / "tuned.gguf").write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    paths = gguf(), tmp_path / "same.gguf", tmp_path / "tuned.gguf"
    first, same, tuned = (LocalLLM(model=path, threads=1).identity() for path in paths)
    assert first == same != tuned
