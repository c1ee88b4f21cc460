import pytest

from tests.support.frameworks import Shop
from tests.support.shop_server import ShopServer


@pytest.fixture
def server():
    with ShopServer() as started:
        yield started


@pytest.fixture
def shop():
    return Shop()
