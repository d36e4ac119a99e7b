"""Advice from our own plans alone, checked against what the filters really prune."""

import pytest

from mppsim.prediction.work import Kind, operators
from mppsim.server_plans import read_plans
from mppsim.settings import Settings
from tests.prediction.session import Session
from tests.server_plans.scoring import compare, explain

TABLES = {
    "sale": (60_000, "i * 7 % 3001 AS shop, i * 13 % 401 AS item, i % 9 AS price"),
    "shop": (3001, "i * 11 % 53 AS town, i * 17 % 23 AS size"),
    "item": (401, "i * 5 % 7 AS colour"),
    "town": (53, "i * 3 % 5 AS region"),
}
STAR = "FROM sale JOIN shop ON shop = shop.id JOIN item ON item = item.id"
CHAIN = "FROM sale JOIN shop ON shop = shop.id JOIN town ON town = town.id WHERE region = 1"
QUERIES = [
    f"SELECT count(*) {STAR} WHERE size = 4 AND colour < 3",
    f"SELECT region, sum(price) {CHAIN} GROUP BY 1",
    "SELECT count(*) FROM sale WHERE shop IN (SELECT id FROM shop WHERE size < 3)",
    "SELECT count(*) FROM shop, (SELECT * FROM sale WHERE id % 97 = 0) s WHERE s.shop = shop.id",
]


@pytest.fixture(scope="module")
def session(cluster):
    with Session.scratch(cluster()) as connection:
        for name, (rows, columns) in TABLES.items():
            select = f"SELECT i AS id, {columns} FROM generate_series(0, {rows - 1}) i"
            connection.sql(f"CREATE TABLE {name} AS {select} DISTRIBUTED BY (id)")
        connection.sql("SET enable_eager_aggregate = off; SET optimizer_join_order = query")
        yield connection


@pytest.mark.parametrize("sql", QUERIES)
def test_real_filters_prune_within_the_advised_range(session, sql):
    sizes = {name: rows for name, (rows, _) in TABLES.items()}
    filters = compare(session, sql, ["anser4"], sizes)["anser4"]
    assert all(None not in each and each.is_within for each in filters), filters
    assert max(each.pruned for each in filters) > 1000
    assert min(each.advised.high_share - each.advised.low_share for each in filters) < 0.25


@pytest.mark.parametrize("format", ["TEXT", "JSON"])
@pytest.mark.parametrize("gate", ["on", "off"])  # without it, there is predicate transfer too
def test_taking_our_filters_off_gives_the_unfiltered_plan(session, format, gate):
    def joined(strategy):
        (plan,) = read_plans(explain(session, QUERIES[1], strategy, format))
        assert (plan.engine, plan.has_filters) == ("mppsim", strategy != "none")
        work = plan.with_filters(plan.target(Settings().set("anser.strategy", "none"))).likely
        kinds = (Kind.HASH_JOIN, Kind.SCAN)
        return [each.rows for each in operators(*work.steps) if each.kind in kinds]

    session.sql(f"SET anser.cost_gate = {gate}")
    try:
        assert joined("adaptive") == pytest.approx(joined("none"), rel=0.05)
    finally:
        session.sql("RESET anser.cost_gate")
