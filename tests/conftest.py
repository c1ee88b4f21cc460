import os

import pytest

pytest_plugins = ["tests.support.real_model", "tests.support.postgres"]


@pytest.fixture(autouse=True, scope="session")
def nothing_from_the_environment():
    for name in ("OXYNB_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL", "OXYBANK_URL"):
        os.environ.pop(name, None)
    os.environ["OXYNB_EMBEDDER"] = "off"  # the tests that want one ask for it
