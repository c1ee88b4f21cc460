import pytest

from oxynb import Bank


@pytest.fixture
def bank(tmp_path):
    made = Bank(tmp_path / "bank")
    yield made
    made.close()
