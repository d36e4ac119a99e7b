"""A cluster and PostgreSQL that hold the same tables, for clients to compare."""

from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from tests.support.dialect import without_distribution

TABLES = (Path(__file__).parent / "shop.sql").read_text()


@pytest.fixture(scope="module")
def dsns(cluster, postgres_dsn):
    """Ours and PostgreSQL's, each with the schema shop as its search path."""
    ours, theirs = (
        make_conninfo(dsn, options="-c search_path=shop") for dsn in (cluster(3).dsn, postgres_dsn)
    )
    with psycopg.connect(theirs, autocommit=True) as connection:
        for statement in TABLES.split(";"):
            connection.execute(without_distribution(statement.strip()))
    with psycopg.connect(ours, autocommit=True) as connection:
        connection.execute(TABLES)
        yield ours, theirs
        connection.execute("DROP SCHEMA shop CASCADE")
