import pytest


@pytest.fixture
def db(cluster):
    """A connection whose tables vanish after the test."""
    with cluster().connect() as connection:
        connection.sql("CREATE SCHEMA saved; SET search_path = saved")
        yield connection
        connection.sql("DROP SCHEMA saved CASCADE")
