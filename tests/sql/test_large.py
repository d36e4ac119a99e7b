"""Large statements take time in proportion to their text, and can be stopped while planned."""

import threading
import time

import psycopg
import pytest

from tests.generator.compare import connect, scratch_schema
from tests.sql.large import DOUBLING, DOUBLING_QUERIES, LONG, TABLES, listed, view_chain

CHAINS = DOUBLING | DOUBLING_QUERIES
# Each takes far more than ten seconds: the first to bind, the second to order its joins.
SLOW_TO_BIND = listed("SELECT 1 WHERE @", "EXISTS (SELECT {0})", " OR ")(5000)
SLOW_TO_PLAN = listed("SELECT count(*) FROM t @", "JOIN t t{0} ON t{0}.n = t.n", " ")(600)


@pytest.fixture(scope="module")
def ours(cluster, postgres):
    postgres.execute(f"SET jit = off; {TABLES}")
    with connect(cluster().dsn) as connection, scratch_schema(connection):
        connection.execute(f"SET statement_timeout = '60s'; {TABLES}")
        yield connection


def rows(connection, statements):
    with connection.transaction(force_rollback=True):
        cursor = connection.execute(statements)
        while cursor.nextset():
            pass
        return cursor.fetchall()


@pytest.mark.parametrize("name", CHAINS)
def test_a_chain_does_not_double(ours, postgres, name):
    statement = CHAINS[name]
    if name != "full joins":  # which PostgreSQL refuses
        assert rows(ours, statement(6)) == rows(postgres, statement(6))
    *definitions, query = statement(30).split(";")
    plan = rows(ours, ";".join([*definitions, f"EXPLAIN (ANALYZE, VERBOSE) {query}"]))
    assert sum(len(line) for (line,) in plan) < 10**6


@pytest.mark.parametrize("name", LONG)
def test_a_long_list_agrees_with_postgres(ours, postgres, name):
    statement = LONG[name](300)
    assert rows(ours, statement) == rows(postgres, statement)


def test_a_union_of_ten_thousand(ours):
    assert rows(ours, LONG["union all"](10_000)) == [(10_000, sum(range(10_000)))]


def test_a_long_string_is_not_folded_into_the_plan(ours):
    plan = rows(ours, "EXPLAIN VERBOSE SELECT n FROM t WHERE w = repeat('x', 1000000)")
    assert len(str(plan)) < 1000


def test_doubling_that_cannot_be_shared_is_refused(ours):
    chain = view_chain("SELECT n FROM @ WHERE random() < 2 UNION SELECT n FROM @")
    assert rows(ours, chain(5)) == [(50,)]
    with pytest.raises(psycopg.errors.StatementTooComplex, match="copies"):
        rows(ours, chain(30))


@pytest.mark.parametrize("statement", [SLOW_TO_BIND, SLOW_TO_PLAN], ids=["binding", "planning"])
@pytest.mark.parametrize("reason", ["user request", "statement timeout"])
def test_planning_can_be_stopped(ours, statement, reason):
    if reason == "user request":
        threading.Timer(0.3, ours.cancel).start()
    else:
        statement = f"SET LOCAL statement_timeout = 300; {statement}"
    started = time.monotonic()
    with pytest.raises(psycopg.errors.QueryCanceled, match=reason):
        rows(ours, statement)
    assert time.monotonic() - started < 5
