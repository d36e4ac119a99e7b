"""Advice from our own plans alone, checked against what the filters really prune."""

import json

import pytest

from mppsim.prediction.predict import predict
from mppsim.prediction.work import Kind, operators
from mppsim.server_plans import pruning_ranges, read_plans
from mppsim.settings import Settings
from tests.prediction.session import Session
from tests.server_plans.as_cloudberry import as_cloudberry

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
SEGMENTS = 3


@pytest.fixture(scope="module")
def session(cluster):
    with Session.scratch(cluster(SEGMENTS)) as connection:
        for name, (rows, columns) in TABLES.items():
            select = f"SELECT i AS id, {columns} FROM generate_series(0, {rows - 1}) i"
            connection.sql(f"CREATE TABLE {name} AS {select} DISTRIBUTED BY (id)")
        connection.sql("SET enable_eager_aggregate = off; SET optimizer_join_order = query")
        yield connection


def explain(session, sql, strategy, format="JSON"):
    session.sql(f"SET anser.strategy = {strategy}")
    lines = session.sql(f"EXPLAIN (ANALYZE, FORMAT {format}) {sql}").column(0).to_pylist()
    return "\n".join(lines)


@pytest.mark.parametrize("sql", QUERIES)
def test_real_filters_prune_within_the_advised_range(session, sql):
    (statement,) = json.loads(explain(session, sql, "none"))
    sizes = {name: rows for name, (rows, _) in TABLES.items()}
    (plan,) = read_plans(as_cloudberry(statement, SEGMENTS, sizes))
    target = plan.target(Settings().set("anser.strategy", "anser4"))
    predictions = [predict(work, target) for work in plan.with_filters(target)]
    ranges = pruning_ranges(predictions)
    advised = {(f.source, f.target): ranges[f.number] for f in predictions[1].filters}

    explain(session, sql, "anser4")
    real = session.sql("SELECT source, target, rows_pruned FROM anser_last_query").to_pylist()
    assert {(row["source"], row["target"]) for row in real} == advised.keys()
    assert any(row["rows_pruned"] > 1000 for row in real)
    for row in real:
        low, high, _, _ = advised[row["source"], row["target"]]
        assert low - SEGMENTS <= row["rows_pruned"] <= high + SEGMENTS
    assert min(each.high_share - each.low_share for each in advised.values()) < 0.25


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
