import pytest

from tests.outside.support import Kernel


@pytest.fixture(scope="package")
def kernel(tmp_path_factory):
    started = Kernel(tmp_path_factory.mktemp("notebook"))
    yield started
    started.stop()
