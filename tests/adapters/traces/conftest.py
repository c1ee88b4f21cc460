import pytest

from oxynb import Bank
from tests.adapters.traces.sources import write


@pytest.fixture
def local(tmp_path):
    """For what does not depend on the database."""
    made = Bank(tmp_path / "local")
    yield made
    made.close()


@pytest.fixture
def imported(local, tmp_path):
    def import_them(*records, **options):
        return local.import_traces(write(tmp_path / "shop.jsonl", *records), **options)

    return import_them
