"""Each choice of the optimizer, where it must be made and where it must not."""

import re

import psycopg
import pytest

from tests.optimizer.cases import (
    explained,
    for_postgres,
    plan_nodes,
    read_cases,
    rows_of,
    rows_pruned,
    use_settings,
)

_, CASES = read_cases("plans.sql")


@pytest.fixture(scope="module")
def oracle(postgres):
    postgres.execute(for_postgres(read_cases("shop.sql")[0]))
    postgres.execute("CREATE INDEX ON line (product_id); ANALYZE")
    return postgres


@pytest.mark.parametrize("case", CASES, ids=[case.name for case in CASES])
def test_plan_and_rows(shop, oracle, case):
    use_settings(shop, case.directives["set"])
    plan = explained(shop, case.sql)
    for pattern in case.directives["has"]:
        assert re.search(pattern, plan), plan
    for pattern in case.directives["lacks"]:
        assert not re.search(pattern, plan), plan
    for pattern in case.directives["refuses"]:
        assert re.search(f"Refused: .*{pattern}", explained(shop, case.sql, "VERBOSE"))
    assert rows_of(shop, case.sql) == rows_of(oracle, case.sql)
    for least in case.directives["prunes"]:
        assert rows_pruned(shop) >= int(least), plan


def test_a_product_overflows_only_in_rows_that_a_many_to_many_join_returns(shop, oracle):
    sql = """SELECT sum(a.source * b.source * 1000) FROM link a JOIN link b ON b.target = a.target
        WHERE a.source < {}"""
    use_settings(shop, ["enable_eager_aggregate = force"])
    assert "Group Key" in explained(shop, sql.format(1000))
    assert rows_of(shop, sql.format(1000)) == rows_of(oracle, sql.format(1000))
    for connection in (shop, oracle):
        with pytest.raises(psycopg.errors.NumericValueOutOfRange):
            connection.execute(sql.format(2000))


@pytest.mark.parametrize("shape", ["chain", "star", "clique"])
def test_a_join_of_64_tables_has_no_cross_product(shop, shape):
    condition = {"chain": "t{0}.id = t{1}.zone_id", "star": "t{0}.id = t0.zone_id + {0}"}.get(
        shape, "t{0}.id = t{1}.id"
    )
    tables = ", ".join(f"buyer t{at}" for at in range(64))
    conditions = " AND ".join(condition.format(at, at - 1) for at in range(1, 64))
    sql = f"SELECT count(*) FROM {tables} WHERE {conditions}"
    kinds = [node["Node Type"] for node in plan_nodes(shop, sql, "COSTS")]
    assert kinds.count("Hash Join") == 63
    assert shop.execute(sql).fetchone() == (10000,)


def test_a_long_series_is_inserted_by_the_segments(shop):
    plan = explained(shop, "INSERT INTO product SELECT g, 1, '' FROM generate_series(1, 1000000) g")
    assert "Redistribute Motion 3:3" in plan


def test_rows_that_are_in_place_are_not_moved_to_be_changed(shop):
    assert "Motion" not in explained(shop, "DELETE FROM basket WHERE day_id = 1")
    assert "Motion" not in explained(shop, "UPDATE basket SET day_id = 2 WHERE day_id = 1")
    assert "Hash Key" in explained(shop, "UPDATE basket SET id = id + 1 WHERE day_id = 1")
