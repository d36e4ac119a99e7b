"""A cluster and PostgreSQL that hold the same tables, for clients to compare."""

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from tests.support.dialect import without_distribution

TABLES = """
CREATE SCHEMA shop;
SET search_path = shop;
CREATE TABLE item (
    id integer PRIMARY KEY, name varchar(20) NOT NULL DEFAULT 'none', price numeric(7,2) DEFAULT 0,
    "Added" timestamptz, code char(3), UNIQUE (code, id)
) DISTRIBUTED BY (id);
CREATE TABLE "Odd name" (day date, ok boolean, weight real, note text) DISTRIBUTED RANDOMLY;
CREATE VIEW cheap AS SELECT id, name FROM item WHERE price < 5;
INSERT INTO item (id, name, price) SELECT i, 'item ' || i, i / 4.0 FROM generate_series(1, 100) i
"""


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
