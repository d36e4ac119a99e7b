import pytest

from tests.prediction.session import TABLES, Session


@pytest.fixture(scope="module")
def here(cluster):
    """Two segments, with a star of three tables."""
    with Session.scratch(cluster(2)) as session:
        session.sql(TABLES.format(scale=1))
        yield session
