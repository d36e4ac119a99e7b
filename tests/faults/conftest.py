import pytest

import mppsim
from tests.faults.harness import TABLES, connect, reset_faults


@pytest.fixture(scope="session")
def victim():
    """These tests kill processes, so they have a cluster of their own."""
    with mppsim.Cluster(segments=2) as cluster:
        cluster.sql(TABLES)
        yield cluster
        assert "Traceback" not in (cluster.data_dir / "server.log").read_text()


@pytest.fixture
def admin(victim):
    with connect(victim) as connection:
        yield connection
        reset_faults(connection)


@pytest.fixture
def client(victim, admin):
    with connect(victim) as connection:
        yield connection
