import os

import pytest

pytest_plugins = ["tests.support.real_model"]


@pytest.fixture(autouse=True, scope="session")
def no_model_from_the_environment():
    for name in ("OXYNB_MODEL", "OPENAI_API_KEY", "OPENAI_BASE_URL"):
        os.environ.pop(name, None)
