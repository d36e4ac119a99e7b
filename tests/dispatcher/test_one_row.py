"""An INSERT of one row runs on one segment, which must be the one that a motion would choose."""

import psycopg
import pytest

KEYS = {
    "smallint": ["-3", "'7'", "8::bigint", "2.6", "NULL"],
    "bigint": ["1", "2", "-1", "9007199254740993", "DEFAULT"],
    "numeric(9, 2)": ["1", "1.5", "2.345", "'-7.10'"],
    "numeric": ["1.50", "3", "1e30", "0.000001"],
    "double precision": ["0.5", "'-0'", "'NaN'", "3"],
    "char(4)": ["'a'", "'b  '", "''", "12"],
    "text": ["'a'", "'é'", "repeat('x', 300)", "NULL"],
    "timestamp": ["'2020-01-01'", "DATE '2021-02-03'", "'2020-01-01 00:00:01'"],
}


@pytest.fixture
def connection(cluster):
    with psycopg.connect(cluster(3).dsn, autocommit=True) as connection:
        yield connection


@pytest.mark.parametrize("type", KEYS)
def test_a_row_lands_where_it_would_among_others(connection, type):
    rows = [f"({key}, {number})" for number, key in enumerate(KEYS[type])]
    for table in ("alone", "together"):
        connection.execute(f"CREATE TEMP TABLE {table} (k {type}, n int) DISTRIBUTED BY (k)")
    connection.execute(f"INSERT INTO together VALUES {', '.join(rows)}")
    for row in rows:
        plan = connection.execute(f"EXPLAIN INSERT INTO alone VALUES {row}").fetchall()
        assert "Motion" not in str(plan)
        assert connection.execute(f"INSERT INTO alone VALUES {row}").rowcount == 1
    places = "SELECT n, gp_segment_id, k::text FROM {} ORDER BY n"
    expected = connection.execute(places.format("together")).fetchall()
    assert connection.execute(places.format("alone")).fetchall() == expected


def test_a_volatile_key_is_computed_once(connection):
    connection.execute("CREATE TEMP TABLE t (k int) DISTRIBUTED BY (k)")
    for _ in range(10):
        connection.execute("INSERT INTO t VALUES (random() * 1e9)")
    for (key,) in connection.execute("SELECT k FROM t").fetchall():
        assert connection.execute("SELECT k FROM t WHERE k = %s", [key]).fetchall()


@pytest.mark.parametrize("key, spread", [("k", "k"), ("k, n", "k"), ("k, n", "n, k")])
def test_a_duplicate_is_found_on_every_segment(connection, key, spread):
    columns = f"k smallint, n date, PRIMARY KEY ({key})"
    connection.execute(f"CREATE TEMP TABLE t ({columns}) DISTRIBUTED BY ({spread})")
    connection.execute("INSERT INTO t SELECT g, '2020-01-01' FROM generate_series(1, 9) g")
    for number in range(1, 10):
        with pytest.raises(psycopg.errors.UniqueViolation):
            connection.execute("INSERT INTO t VALUES (%s, '2020-01-01')", [number])
