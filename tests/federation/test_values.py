"""A source's values arrive exactly and keep their order and equality, or the query says why not."""

import tomllib
from contextlib import closing
from dataclasses import replace
from datetime import date
from itertools import count
from pathlib import Path

import psycopg
import pytest
from psycopg import errors

from mppsim.federation.attached import AttachedDatabase
from mppsim.federation.dialects import DIALECTS
from mppsim.federation.reader import Reader
from mppsim.plan.remote import Source

TYPES = tomllib.loads((Path(__file__).parent / "cases/types.toml").read_text())
# Each returns only ids and counts, so that the source's own answer can be compared as it is.
QUERIES = {
    "select": ["SELECT count({c}) FROM {t}"],
    "equality": [
        "SELECT min(id) FROM {t} GROUP BY {c} ORDER BY 1",
        "SELECT count(DISTINCT {c}) FROM {t}",
        "SELECT a.id, b.id FROM {t} a JOIN {t} b ON a.{c} = b.{c} ORDER BY 1, 2",
        "SELECT count(*) OVER (PARTITION BY {c}) FROM {t} ORDER BY id",
    ],
    "order": [
        "SELECT id FROM {t} WHERE id < 9 ORDER BY {c}, id",
        "SELECT rank() OVER (ORDER BY {c} DESC) FROM {t} WHERE id < 9 ORDER BY id",
        "SELECT a.id, b.id FROM {t} a JOIN {t} b ON a.{c} < b.{c} ORDER BY 1, 2",
    ],
}


@pytest.fixture(scope="module")
def pg(pg):
    pg.run("""
        CREATE EXTENSION IF NOT EXISTS citext;
        CREATE DOMAIN cost AS numeric(7, 2); CREATE DOMAIN deep AS cost CHECK (VALUE > 0);
        CREATE TYPE size AS ENUM ('small', 'large');
        ALTER TYPE size ADD VALUE 'medium' AFTER 'small'
    """)
    return pg


def rows(connection, sql, *values):
    return connection.execute(sql, values or None).fetchall()


def literal(value):
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def test_each_type_keeps_its_own_order_and_equality_or_refuses(remote, ours):
    for number, (type, _, values) in enumerate(TYPES[remote.type]):
        table = f"typed{number}"
        listed = ", ".join(f"({id}, {literal(v)})" for id, v in enumerate([*values, values[0]]))
        remote.run(f"CREATE TABLE {table} (id int, v {type})")
        remote.run(f"INSERT INTO {table} VALUES {listed}, (9, NULL)")
    remote.attach(ours)
    for number, (type, ability, values) in enumerate(TYPES[remote.type]):
        table = f"typed{number}"
        assert len(rows(ours, f"SELECT * FROM r.{table}")) == len(values) + 2
        for level, (_, queries) in enumerate(QUERIES.items()):
            for query in queries:
                sql = query.format(t=f"r.{table}", c="v")
                if level <= list(QUERIES).index(ability):
                    assert rows(ours, sql) == remote.run(query.format(t=table, c="v")), (type, sql)
                else:
                    with pytest.raises(errors.FeatureNotSupported, match=rf"r\.{table}\.v"):
                        ours.execute(sql)


def test_a_type_follows_its_values_through_a_query(pg, ours):
    pg.run("""
        CREATE DOMAIN sized AS size; CREATE DOMAIN code AS varchar(3);
        CREATE VIEW wrapped AS SELECT t FROM pg_am t;
        CREATE TABLE shirts (id int, s size, d sized, p deep, c citext, u uuid, i inet, k code);
        INSERT INTO shirts VALUES (1, 'large', 'large', 9, 'a', NULL, '10.0.0.1', 'x'),
          (2, 'small', 'small', 10, 'A', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', NULL, NULL),
          (3, 'medium', NULL, NULL, NULL, NULL, NULL, NULL), (4, NULL, NULL, 1, 'b', NULL, NULL, '')
    """)
    pg.attach(ours)
    for sql in [
        "SELECT min(s), max(s), max(p), sum(p), max(k) FROM r.shirts",
        "SELECT id FROM r.shirts WHERE s > 'small' AND s BETWEEN 'medium' AND 'large' ORDER BY 1",
        "SELECT id, d FROM r.shirts ORDER BY d DESC, id LIMIT 3",
        "SELECT DISTINCT s FROM r.shirts ORDER BY s",
        "SELECT id % 2, max(s) FROM r.shirts GROUP BY ROLLUP (1) ORDER BY 2, 1",
        "SELECT s, count(*) FROM r.shirts GROUP BY ROLLUP (s) ORDER BY 1, 2",
        "SELECT max(s) OVER (ORDER BY id DESC) FROM r.shirts ORDER BY id",
        "SELECT id FROM r.shirts ORDER BY lag(s) OVER (ORDER BY id), id",
        "SELECT id FROM r.shirts ORDER BY coalesce(s, 'medium'), id",
        "SELECT id FROM r.shirts ORDER BY s::text, id",
        "SELECT string_agg(id::text, '' ORDER BY s) FROM r.shirts",
        "SELECT id FROM r.shirts WHERE s < (SELECT max(s) FROM r.shirts WHERE id > 1)",
        "WITH w AS MATERIALIZED (TABLE r.shirts) SELECT s FROM w UNION SELECT s FROM w ORDER BY 1",
        "SELECT (SELECT s FROM r.shirts b WHERE b.id >= a.id ORDER BY s LIMIT 1) FROM r.shirts a "
        "ORDER BY id",
        "SELECT id FROM r.shirts WHERE u = 'A0EEBC999C0B4EF8BB6D6BB9BD380A11'",
        "SELECT u, greatest(s, 'medium') FROM r.shirts ORDER BY id",
        "SELECT c::text FROM r.shirts WHERE s <> 'large' AND c IS NOT NULL",
        "SELECT id FROM r.shirts WHERE s IN ('small', 'large') AND i = '10.0.0.1'",
        "SELECT c::text, count(*) FROM r.shirts WHERE c::text = 'a' GROUP BY c::text",
    ]:
        assert rows(ours, sql) == pg.run(sql.replace("r.shirts", "shirts")), sql
    assert rows(ours, "SELECT i FROM r.shirts WHERE id = 1") == [("10.0.0.1",)]
    for label, found in [("small", 2), ("medium", 1), ("large", 0)]:
        query = "SELECT count(*) FROM r.shirts WHERE s > %s"
        assert ours.execute(query, [label], prepare=True).fetchone() == (found,)
    for refused in [
        "SELECT id FROM r.shirts WHERE c LIKE 'a'",
        "SELECT id FROM r.shirts WHERE c = ANY (ARRAY['a'])",
        "SELECT id FROM r.shirts WHERE 'a' IN (SELECT coalesce(c, '') FROM r.shirts)",
        "SELECT c FROM r.shirts EXCEPT SELECT 'a'",
        "SELECT max(i) FROM r.shirts",
        "SELECT t IS NULL FROM r.wrapped",
        "SELECT mode() WITHIN GROUP (ORDER BY c) FROM r.shirts",
    ]:
        with pytest.raises(errors.FeatureNotSupported):
            ours.execute(refused)
    pg.run("ALTER TYPE size ADD VALUE 'tiny' BEFORE 'small'")
    with pytest.raises(psycopg.Error, match="has changed"):
        ours.execute("SELECT min(s) FROM r.shirts")


def test_a_changed_definition_is_noticed(remote, ours):
    remote.run("CREATE TABLE prices (id int, p decimal(9, 1))")
    remote.run("INSERT INTO prices VALUES (1, 2.5)")
    remote.attach(ours)
    assert rows(ours, "SELECT p FROM r.prices") == [(2.5,)]
    remote.run("DROP TABLE prices")
    remote.run("CREATE TABLE prices (added int, id int, p decimal(9, 2))")
    remote.run("INSERT INTO prices VALUES (0, 1, 2.25)")
    assert rows(ours, "SELECT id FROM r.prices") == [(1,)]
    for query in ("SELECT p FROM r.prices", "SELECT count(*) FROM r.prices WHERE p > 2.2"):
        with pytest.raises(psycopg.Error, match=r'prices\.p of attached database "r" has changed'):
            ours.execute(query)
    ours.execute("DETACH r")
    remote.attach(ours)
    assert rows(ours, "SELECT p FROM r.prices") == [(2.25,)]


UNREADABLE = {
    "postgres": [
        ("date", "2020-01-01", "infinity"),
        ("date", "2020-01-01", "-infinity"),
        ("timestamp", "2020-01-01", "infinity"),
        ("timestamptz", "2020-01-01", "-infinity"),
        ("date", "2020-01-01", "5000000-01-01"),
        ("numeric", "1", "NaN"),
        ("numeric", "1", "1" + "0" * 80),
        ("numeric", "1", "0." + "0" * 80 + "1"),
    ],
    "mariadb": [
        ("date", "2020-01-01", "2020-00-15"),
        ("datetime", "2020-01-01", "2020-03-00 01:02:03"),
        ("varchar(9)", "a", "a\0b"),
    ],
    "duckdb": [
        ("date", "2020-01-01", "infinity"),
        ("timestamp", "2020-01-01", "-infinity"),
        ("timestamp_s", "2020-01-01", "infinity"),
        ("timestamp_ns", "2020-01-01", "2020-01-01 00:00:00.000000001"),
        ("interval", "1 day", "3000000:00:00"),
    ],
}


def test_an_unreadable_value_is_named(remote, ours):
    types, good, bad = zip(*UNREADABLE[remote.type], strict=True)
    remote.run(f"CREATE TABLE odd (id int, {', '.join(f'v{n} {t}' for n, t in enumerate(types))})")
    for id, values in enumerate([good, bad, good]):
        remote.run(f"INSERT INTO odd VALUES ({id}, {', '.join(map(literal, values))})")
    remote.attach(ours)
    assert len(rows(ours, "SELECT * FROM r.odd WHERE id <> 1")) == 2
    for number, value in enumerate(bad):
        with pytest.raises(psycopg.Error) as caught:
            ours.execute(f"SELECT id, v{number} AS other FROM r.odd")
        for part in ('database "r"', f"odd.v{number}", repr(value)[1:-1]):
            assert part in str(caught.value)


@pytest.mark.parametrize("pushdown", ["on", "off"])
def test_a_zero_date_is_null_everywhere(mariadb, ours, pushdown):
    mariadb.run("""CREATE OR REPLACE TABLE zeros
        (id int, d date NOT NULL, t datetime(3), z timestamp NULL, KEY (d))""")
    mariadb.run("INSERT INTO zeros VALUES (1, 0, 0, 0), (2, 20210506, 20210506, 20210506)")
    mariadb.attach(ours)
    ours.execute(f"SET federation.pushdown = {pushdown}")
    for column in "dtz":
        for test, id in {"IS NULL": 1, "IS NOT NULL": 2, "< '2030-01-01'": 2}.items():
            assert rows(ours, f"SELECT id FROM r.zeros WHERE {column} {test}") == [(id,)]
        summary = f"SELECT count({column}), count(*), min({column})::date FROM r.zeros"
        assert rows(ours, summary) == [(1, 2, date(2021, 5, 6))]
    assert rows(ours, "SELECT * FROM r.zeros WHERE id = 1") == [(1, None, None, None)]
    plan = rows(ours, "EXPLAIN SELECT id FROM r.zeros WHERE d = '2021-05-06'")
    sent = next(line for (line,) in plan if "Remote SQL" in line).partition(": ")[2]
    assert mariadb.run(f"EXPLAIN {sent}")[0][4] == "d"  # the index is a possible key


def test_long_values_and_shapes_arrive_whole(mariadb, ours):
    mariadb.run("CREATE TABLE big (id int, b longblob, t longtext CHARSET latin1, p point)")
    mariadb.run(
        "INSERT INTO big SELECT 1, repeat('z', 1e7), repeat(_latin1 x'E9', 9e6), point(1, 2)"
    )
    mariadb.attach(ours)
    assert rows(ours, "SELECT id FROM r.big WHERE b IS NOT NULL") == [(1,)]
    ((blob, text, point),) = rows(ours, "SELECT b, t, p FROM r.big")
    assert (blob == b"z" * 10**7, text == "é" * 9_000_000) == (True, True)
    assert [(point,)] == mariadb.run("SELECT hex(p) FROM big")


def test_a_failing_column_fails_only_its_queries(pg, ours):
    pg.run("CREATE VIEW ratios AS SELECT id, 1 / (id - 1) AS v FROM generate_series(1, 2) id")
    pg.attach(ours)
    assert rows(ours, "SELECT id FROM r.ratios ORDER BY 1") == [(1,), (2,)]
    with pytest.raises(errors.FdwError, match=r'(?s)"r".*division by zero.*ratios\.v'):
        ours.execute("SELECT v FROM r.ratios")


def test_lengths_may_be_decimals_as_in_mysql_8(mariadb, monkeypatch):
    lengths = "COALESCE(f.character_maximum_length, f.numeric_precision)"
    query = DIALECTS["mariadb"].columns_query.replace(lengths, f"CAST({lengths} AS DECIMAL(20))")
    assert "DECIMAL" in query
    monkeypatch.setitem(DIALECTS, "mariadb", replace(DIALECTS["mariadb"], columns_query=query))
    mariadb.run("CREATE TABLE lengths (v varchar(7), n decimal(9, 2))")
    attached = AttachedDatabase(Source("r", "mariadb", mariadb.address), count(1), lambda: None)
    lengths = [column.type.length for column in attached.table("", "lengths").columns]
    assert repr(lengths) == "[7, 9]"


def test_batches_are_bounded_in_bytes(remote):
    remote.run("CREATE TABLE digits (n int)")
    remote.run(f"INSERT INTO digits VALUES {', '.join(f'({n})' for n in range(25))}")
    with closing(Reader(Source("r", remote.type, remote.address))) as reader:
        sql = "SELECT repeat('x', 50000 + a.n) FROM digits a, digits b"
        batches = [batch for batch in reader.batches(sql) if batch is not None]
    assert sum(batch.num_rows for batch in batches) == 625
    assert max(batch.nbytes for batch in batches) < 4 * 2**20
