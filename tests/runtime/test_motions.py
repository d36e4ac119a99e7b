"""Motions under the tightest flow control, where a wait cycle would show as a timeout."""

from pathlib import Path

import duckdb
import pytest

QUERIES = Path(__file__).with_name("motions.sql").read_text().split(";")[:-1]
ROWS = "SELECT g AS id, g * 1009 % 100003 AS k, g % 11 AS m FROM generate_series(1, 600000) s(g)"


@pytest.fixture(scope="module")
def oracle():
    with duckdb.connect() as connection:
        connection.execute(f"CREATE TABLE moved AS {ROWS}")
        yield connection


@pytest.fixture(scope="module", params=[2, 3])
def client(request, cluster):
    with cluster(request.param).connect() as connection:
        connection.sql(f"CREATE TEMP TABLE moved AS {ROWS} DISTRIBUTED RANDOMLY")
        connection.sql("SET gp_interconnect_queue_depth = 1; SET statement_timeout = '120s'")
        yield connection


@pytest.mark.parametrize("link", ["", "delay 1ms 1ms"])
@pytest.mark.parametrize("sql", QUERIES, ids=range(len(QUERIES)))
def test_rows_arrive(client, oracle, sql, link):
    client.sql(f"SET netem.link = '{link}'")
    rows = [tuple(row.values()) for row in client.sql(sql).to_pylist()]
    assert rows == oracle.execute(sql).fetchall()
