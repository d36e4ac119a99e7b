"""What tests/sql/cases/partitions.sql cannot see: skipped files, and what a restart keeps."""

import re

import psycopg
import pytest

import mppsim

LAYOUTS = {
    "range": ("RANGE (day)", [f"FROM ({10 * n}) TO ({10 * n + 10})" for n in range(4)], "day"),
    "list": ("LIST (name)", [f"IN ('{n}')" for n in range(4)], "name"),
    "hash": ("HASH (day)", [f"WITH (MODULUS 4, REMAINDER {n})" for n in range(4)], "day"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_joins_filter_skips_partitions(cluster, layout):
    clause, bounds, key = LAYOUTS[layout]
    with psycopg.connect(cluster().dsn, autocommit=True) as connection:
        run = connection.execute
        run("SET anser.cost_gate = off")  # no filter pays on so few rows
        run(f"CREATE TEMP TABLE fact (id int, day int, name text) PARTITION BY {clause}")
        for number, bound in enumerate(bounds):
            run(f"CREATE TEMP TABLE fact_{number} PARTITION OF fact FOR VALUES {bound}")
        run("INSERT INTO fact SELECT n, n % 40, n % 4 FROM generate_series(1, 40000) n")
        run("CREATE TEMP TABLE chosen AS SELECT 17 AS day, '1' AS name DISTRIBUTED REPLICATED")
        query = f"SELECT count(*) FROM fact JOIN chosen USING ({key})"
        assert run(query).fetchone() == (1000 if key == "day" else 10000,)
        plan = "\n".join(line for (line,) in run(f"EXPLAIN ANALYZE {query}"))
        # Three of the four partitions, on each of three segments.
        assert re.search(r"Partition Files Skipped: 9\b", plan), plan


def test_definitions_and_counters_outlast_a_restart(tmp_path):
    with mppsim.Cluster(segments=1, data_dir=tmp_path) as first:
        first.sql("""
            CREATE TYPE size AS ENUM ('small', 'large');
            CREATE DOMAIN even AS int CHECK (VALUE % 2 = 0);
            CREATE TABLE t (id serial, size size, n even) PARTITION BY LIST (size);
            CREATE TABLE t_small PARTITION OF t FOR VALUES IN ('small');
            CREATE TABLE t_rest PARTITION OF t DEFAULT;
        """)
        first.sql("INSERT INTO t (size) VALUES ('small'), ('large')")
    with mppsim.Cluster(data_dir=tmp_path) as second:
        second.sql("INSERT INTO t (size) VALUES ('small')")
        assert second.sql("SELECT id FROM t_small ORDER BY id")["id"].to_pylist() == [1, 3]
        with pytest.raises(mppsim.SqlError, match="domain even"):
            second.sql("UPDATE t SET n = 1")
