import psycopg
import pytest


@pytest.fixture
def connect(cluster):
    connections = []

    def another(dsn=None):
        connections.append(psycopg.connect(dsn or cluster(3).dsn, autocommit=True))
        return connections[-1]

    yield another
    for connection in connections:
        connection.close()
