"""A real PostgreSQL's plans, read from text and from JSON."""

import json
import subprocess

import pytest

from mppsim.prediction.predict import predict
from mppsim.prediction.work import Kind, operators
from mppsim.server_plans import pruning_ranges, read_plans
from mppsim.settings import Settings
from tests.postgres import program

TABLES = """
CREATE TABLE fact AS SELECT i AS id, i % 100 AS dim, i::numeric AS amount
    FROM generate_series(1, 30000) i;
CREATE TABLE "Dim table" AS SELECT i AS id, 'name ' || i AS name FROM generate_series(0, 99) i;
CREATE INDEX ON fact (id);
ANALYZE;
"""
JOIN = 'SELECT name, sum(amount) FROM fact JOIN "Dim table" d ON dim = d.id WHERE d.id < 10'
QUERIES = [
    f"{JOIN} GROUP BY 1 HAVING count(*) > 5 ORDER BY 2 LIMIT 3",
    'SELECT * FROM "Dim table" d WHERE name > (SELECT max(dim::text) FROM fact WHERE id = d.id)',
    "WITH c AS MATERIALIZED (SELECT * FROM fact WHERE id < 50 OR id > 29990)"
    " SELECT rank() OVER (ORDER BY a.id) FROM c a JOIN c b ON a.id < b.id",
    'SELECT dim FROM fact WHERE id > (SELECT 29000) EXCEPT SELECT id FROM "Dim table"',
    "WITH RECURSIVE r(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM r WHERE i < 9) TABLE r",
    "SELECT dim, count(*) FROM fact WHERE id < 500 GROUP BY ROLLUP (dim)",
]


@pytest.fixture(scope="module")
def explain(postgres):
    postgres.execute(TABLES)

    def run(sql, options):
        rows = postgres.execute(f"EXPLAIN ({options}) {sql}").fetchall()
        lines = [each if isinstance(each, str) else json.dumps(each) for (each,) in rows]
        (plan,) = read_plans("\n".join(lines))
        return plan

    return run


def rows_of(plan):
    return {each.title: (each.examined, each.rows) for each in operators(*plan.work.steps)}


@pytest.mark.parametrize("options", ["ANALYZE", "ANALYZE, VERBOSE, BUFFERS, TIMING OFF", "COSTS"])
@pytest.mark.parametrize("sql", QUERIES)
def test_text_and_json_give_the_same_work(explain, sql, options):
    text, as_json = explain(sql, options), explain(sql, f"{options}, FORMAT JSON")

    def outline(plan):
        return [(o.kind, o.title, o.rows, o.examined, o.loops) for o in operators(*plan.work.steps)]

    assert outline(text) == outline(as_json)
    assert text.is_estimated == (options == "COSTS") == (text.measured_ms is None)
    assert Kind.UNKNOWN not in {each.kind for each in operators(*text.work.steps)}
    assert predict(text.work, text.target(Settings())).ms > 0


def test_parallel_workers_rows_are_added_up(explain, postgres):
    with postgres.transaction(force_rollback=True):
        for name in ("parallel_setup_cost", "parallel_tuple_cost", "min_parallel_table_scan_size"):
            postgres.execute(f"SET LOCAL {name} = 0")
        postgres.execute("SET LOCAL enable_parallel_hash = off")
        plan = explain(f"{JOIN} GROUP BY 1", "ANALYZE")
    rows = rows_of(plan)
    assert plan.workers == 3
    assert rows["Seq Scan on fact"] == (30000, 30000)
    assert rows["Seq Scan on Dim table d"] == pytest.approx((100, 10))  # each worker's own copy
    assert rows["Hash Join"] == (3000, 3000)


@pytest.mark.parametrize("format", ["TEXT", "JSON"])
@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-At",
        "-x",
        "--csv",
        "-P border=2",
        "-P border=2 -P linestyle=unicode",
        "-xP border=2",
        "-P format=wrapped -P columns=60",
    ],
)
def test_each_of_psqls_layouts_is_read(explain, postgres_dsn, flags, format):
    sql = f"EXPLAIN (FORMAT {format}) {QUERIES[0]}"
    words = [program("psql"), "-X", postgres_dsn, *flags.split(), "-c", sql]
    (plan,) = read_plans(subprocess.run(words, capture_output=True, text=True, check=True).stdout)
    assert plan.work == explain(QUERIES[0], f"FORMAT {format}").work


def test_a_filter_on_its_plan_prunes_the_rows_that_have_no_partner(explain):
    plan = explain(f"{JOIN} GROUP BY 1", "ANALYZE")
    target = plan.target(Settings().set("anser.strategy", "anser4"))
    ranges = pruning_ranges([predict(work, target) for work in plan.with_filters(target)])
    ((low, high, _, _),) = ranges.values()
    assert 26_000 < low <= 27_000 <= high < 28_000


@pytest.mark.parametrize(
    ("source", "is_pruned"),
    [
        ("SELECT dim, count(*) AS n FROM fact GROUP BY dim", True),
        ("SELECT dim, sum(id) OVER (PARTITION BY id % 7) AS n FROM fact", False),
        ("SELECT dim, id AS n FROM fact LIMIT 20000", False),
    ],
)
def test_a_filter_goes_below_a_node_only_if_that_keeps_the_answer(explain, source, is_pruned):
    sql = f'SELECT sum(n) FROM ({source}) fact JOIN "Dim table" d ON dim = d.id WHERE d.id < 10'
    plan = explain(sql, "ANALYZE, VERBOSE")
    settings = Settings().set_all({"anser.filter_every_join": "on", "anser.cost_gate": "off"})
    work = plan.with_filters(plan.target(settings)).likely
    tested = [each.inputs[0].title for each in operators(*work.steps) if each.kind is Kind.CONSUMER]
    assert any(title.startswith("Seq Scan on fact") for title in tested) == is_pruned


def test_an_unknown_node_is_named(explain):
    plan = explain("SELECT * FROM fact WHERE id < 5 FOR UPDATE", "ANALYZE")
    assert "does not know LockRows" in " ".join(predict(plan.work, plan.target(Settings())).notes)
