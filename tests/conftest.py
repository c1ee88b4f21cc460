import os

import pytest

pytest_plugins = ["tests.support.real_model", "tests.support.postgres"]


@pytest.fixture(autouse=True, scope="session")
def nothing_from_the_environment():
    models = ("OXYNB_MODEL", "OXYNB_LOCAL_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL")
    for name in (*models, "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "OXYBANK_URL"):
        os.environ.pop(name, None)
    os.environ["OXYNB_EMBEDDER"] = "off"  # the tests that want one ask for it


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    from tests.support.kernels import Kernel  # which is slow to import

    started = Kernel(tmp_path_factory.mktemp("notebook"))
    yield started
    started.stop()
