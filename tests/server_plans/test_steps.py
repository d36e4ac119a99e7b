"""The priced steps that are worked out from a real PostgreSQL's plans."""

import json

import pytest

from mppsim.prediction.work import Kind, operators
from mppsim.server_plans import read_plans

TABLES = """
CREATE TABLE wide AS SELECT i AS a, i % 10 AS b, i AS c, i::numeric AS amount,
    repeat('x', 200) AS note, i AS z FROM generate_series(1, 20000) i;
CREATE INDEX ON wide (a);
CREATE TABLE few AS SELECT 1 AS b;
VACUUM ANALYZE
"""


@pytest.fixture(scope="module", params=["TEXT", "JSON"])
def first(request, postgres):
    """`first(kind, sql)` is the topmost operator of that kind."""
    if not postgres.execute("SELECT to_regclass('wide')").fetchone()[0]:
        for statement in TABLES.split(";"):
            postgres.execute(statement)

    def run(kind, sql, options="VERBOSE", **settings):
        with postgres.transaction(force_rollback=True):
            for name, value in settings.items():
                postgres.execute(f"SET LOCAL {name} = {value}")
            explain = f"EXPLAIN (ANALYZE, {options}, FORMAT {request.param}) {sql}"
            rows = postgres.execute(explain).fetchall()
        lines = [each if isinstance(each, str) else json.dumps(each) for (each,) in rows]
        (plan,) = read_plans("\n".join(lines))
        return next(each for each in operators(*plan.work.steps) if each.kind is kind)

    return run


@pytest.mark.parametrize(
    ("sql", "columns"),
    [
        ("SELECT count(*) FROM wide WHERE c > 0", 3),
        ("SELECT max(z) FROM wide WHERE b = 1", 2 + 4 / 10),
        ("SELECT max(z) FROM wide JOIN few USING (b)", 2 + 4 / 10),
    ],
)
def test_a_row_is_taken_apart_only_as_far_as_it_is_needed(first, sql, columns):
    scan = first(Kind.SCAN, sql)
    assert scan.stored_columns == pytest.approx(columns)
    assert scan.stored_width == pytest.approx(225, rel=0.1)


def test_a_distinct_aggregate_sorts_its_values(first):
    aggregate = first(Kind.AGGREGATE, "SELECT count(DISTINCT c) FROM wide")
    assert aggregate.per_examined["sort_comparison"] == pytest.approx(14.3, abs=0.1)  # log2(20,000)


def test_aggregates_share_states_and_are_not_computed_twice(first):
    sql = "SELECT sum(amount * amount), avg(amount * amount) / 2, count(*) FROM wide"
    aggregate = first(Kind.AGGREGATE, sql)
    assert aggregate.per_examined == {
        "numeric_aggregate": 1,
        "aggregate": 1,
        "numeric_operation": 1,
    }
    assert aggregate.per_row == {"numeric_division": 1}


def test_without_verbose_the_cost_shows_the_aggregates(first):
    steps = first(Kind.AGGREGATE, "SELECT max(b), min(c), sum(z) FROM wide", "COSTS").per_examined
    assert (steps["aggregate"], steps["numeric_aggregate"]) == (pytest.approx(3, abs=0.01), 0)


def test_each_grouping_set_takes_every_row(first):
    sql = "SELECT sum(amount) FROM wide GROUP BY GROUPING SETS (b, (b, c), z)"
    aggregate = first(Kind.HASH_AGGREGATE, sql, enable_sort="off", work_mem="'64MB'")
    assert (aggregate.grouping_sets, aggregate.per_examined["numeric_aggregate"]) == (3, 3)


def test_an_index_scan_shows_its_tables_size_and_its_reads(first):
    sql = "SELECT max(z) FROM wide WHERE a < 100"
    scan = first(Kind.INDEX_SCAN, sql, "BUFFERS", enable_bitmapscan="off")
    assert 5_000 <= scan.table_rows <= 80_000
    assert 0 <= scan.page_reads < 0.1
    assert first(Kind.INDEX_SCAN, sql).page_reads is None


def test_compiling_is_counted(first):
    sql = "SELECT max(z) FROM wide"
    assert not first(Kind.SCAN, sql).per_loop
    scan = first(Kind.SCAN, sql, jit="on", jit_above_cost=0, jit_optimize_above_cost=0)
    assert scan.per_loop["optimize_function"] >= 1
