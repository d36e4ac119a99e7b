import pytest

from tests.optimizer.cases import connect, read_cases, use_settings


@pytest.fixture(scope="session")
def shop_session(cluster):
    with connect(cluster(3), read_cases("shop.sql")[0]) as connection:
        yield connection


@pytest.fixture
def shop(shop_session):
    """The tables of shop.sql on three segments, with the default settings."""
    use_settings(shop_session, [])
    return shop_session
