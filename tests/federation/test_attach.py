"""ATTACH and DETACH, types, and sources that fail."""

import re
import subprocess
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import psycopg
import pytest
from psycopg import errors

from tests.federation.conftest import PASSWORD, free_port
from tests.postgres import program

MOMENT = datetime(2020, 1, 2, 3, 4, 5)
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
# A type that mppsim lacks or spells differently, a value of it, and how that is read.
VALUES = {
    "postgres": [
        ("uuid", UUID, uuid.UUID(UUID)),
        ("int[]", "{1,2}", [1, 2]),
        ("jsonb", '{"a": "b"}', "{'a': 'b'}"),
        ("numeric", "1.500", Decimal("1.500")),
        ("numeric(4,-2)", "1234", Decimal("1200")),
        ("timestamptz", "2020-01-02 04:04:05+01", MOMENT.replace(tzinfo=UTC)),
    ],
    "mariadb": [
        ("bigint unsigned", 2**64 - 1, Decimal(2**64 - 1)),
        ("int unsigned", 2**32 - 1, 2**32 - 1),
        ("float", 1234567, 1234567.0),
        ("enum('b','a')", "a", "a"),
        ("varbinary(2)", "hi", b"hi"),
        ("time", "100:00:00", timedelta(hours=100)),
        ("longtext", "é", "é"),
        ("year", 2020, 2020),
    ],
    "duckdb": [
        ("utinyint", 255, 255),
        ("hugeint", 10**30, Decimal(10**30)),
        ("timestamp_ns", MOMENT, MOMENT),
        ("int[]", "[1,2]", [1, 2]),
        ("blob", "hi", b"hi"),
        ("struct(a text[])", "{a: [b]}", "{'a': ['b']}"),
        ("date", "2020-01-02", date(2020, 1, 2)),
    ],
}
# Of a view that takes minutes, and the way to find the source's sessions that are running it.
SLOW = {
    "postgres": (
        "SELECT id, CASE WHEN id = 20000 THEN pg_sleep(99)::text END AS v "
        "FROM generate_series(1, 20000) id",
        "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND query LIKE '%slow%'",
        "SELECT pg_terminate_backend({})",
    ),
    "mariadb": (
        "SELECT seq AS id, IF(seq = 20000, SLEEP(99), 0) AS v FROM seq_1_to_20000",
        "SELECT id FROM information_schema.processlist WHERE state = 'User sleep'",
        "KILL {}",
    ),
}


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def test_types_and_odd_names(remote, ours):
    types, texts, expected = zip(*VALUES[remote.type], strict=True)
    table = "`o'd\"d``%`" if remote.type == "mariadb" else '"o\'d""d`%"'
    columns = ", ".join(f"{'abcdefgh'[at]} {type}" for at, type in enumerate(types))
    remote.run(f"CREATE TABLE {table} ({columns})")
    remote.run(f"INSERT INTO {table} VALUES ({', '.join(repr(str(text)) for text in texts)})")
    remote.attach(ours)
    assert ours.execute('SELECT * FROM r."o\'d""d`%"').fetchall() == [expected]


def test_discard_all_detaches(pg, cluster):
    pg.run("CREATE TABLE discarded AS SELECT 2 a")
    with psycopg.connect(cluster().dsn, autocommit=True) as ours:
        pg.attach(ours)
        assert ours.execute("TABLE r.discarded").fetchall() == [(2,)]
        ours.execute("DISCARD ALL")
        with pytest.raises(errors.UndefinedTable):
            ours.execute("TABLE r.discarded")


def test_names_and_lifetime(pg, ours, cluster):
    pg.run(
        "CREATE SCHEMA other; CREATE TABLE other.t AS SELECT 1 AS a; CREATE TABLE t AS SELECT 2 a"
    )
    pg.attach(ours)
    query = "SELECT o.a, t.a FROM r.other.t o, r.t"
    assert ours.execute(query, prepare=True).fetchall() == [(1, 2)]
    for refused, error in {
        "INSERT INTO r.t VALUES (1)": errors.ReadOnlySqlTransaction,
        "DELETE FROM r.t": errors.ReadOnlySqlTransaction,
        "DROP TABLE r.t": errors.ReadOnlySqlTransaction,
        "TRUNCATE r.t": errors.ReadOnlySqlTransaction,
        "ALTER TABLE r.t RENAME TO u": errors.ReadOnlySqlTransaction,
        "CREATE VIEW v AS SELECT * FROM r.t": errors.FeatureNotSupported,
        "SELECT gp_segment_id FROM r.t": errors.UndefinedColumn,
        "SELECT * FROM r.missing": errors.UndefinedTable,
        "ATTACH '' AS r (TYPE postgres)": errors.DuplicateObject,
        "ATTACH '' AS public (TYPE postgres)": errors.DuplicateObject,
        "ATTACH '' AS o (TYPE oracle)": errors.InvalidParameterValue,
        "DETACH missing": errors.InvalidCatalogName,
    }.items():
        with pytest.raises(error):
            ours.execute(refused)
    with psycopg.connect(cluster(3).dsn) as other, pytest.raises(errors.UndefinedTable):
        other.execute("SELECT * FROM r.t")
    ours.execute("DETACH r")
    with pytest.raises(psycopg.Error, match="another database"):
        ours.execute(query, prepare=True)


def test_passwords_are_never_shown(pg, ours, cluster, tmp_path):
    down = f"host=127.0.0.1 port={free_port()} password={PASSWORD}"
    attach = f"ATTACH '{down}' AS p (TYPE postgres)"
    for statement, message in {
        attach: 'connect to attached database "p"',
        f"ATTACH '{down}' AS p (TYPE mysql)": 'connect to attached database "p"',
        f"ATTACH '{down}' AS p (TYPE duckdb)": "no such file",
        f"ATTACH 'postgresql://u:{PASSWORD}@127.0.0.1/d' AS p (TYPE duckdb)": "no such file",
        f"ATTACH '{down}' AS p (TYPE sqlserver)": "invalid connection string",
        f"ATTACH 'password=a {PASSWORD}' AS p (TYPE postgres)": "invalid connection string",
        f"ATTACH 'password=a {PASSWORD}' AS p (TYPE mysql)": "invalid connection string",
        f"ATTACH 'PWD=a;{PASSWORD}' AS p (TYPE sqlserver)": "invalid connection string",
        f"ATTACH 'PWD=a;{PASSWORD}=b' AS p (TYPE sqlserver)": "as for ODBC",
        f"ATTACH 'host={tmp_path};PWD={PASSWORD}' AS p (TYPE postgres)": "invalid connection",
        f"ATTACH '{down} user= password={PASSWORD}' AS p (TYPE postgres)": "invalid connection",
        f"ATTACH '{down} user=u,password={PASSWORD}' AS p (TYPE mysql)": "invalid connection",
        f"ATTACH 'postgresql://127.0.0.1:{PASSWORD}' AS p (TYPE postgres)": "invalid connection",
        f"ATTACH p AS '{down}'": "syntax error in ATTACH",
        f"ATTACH '{down} AS p (TYPE postgres)": "syntax error in ATTACH",
        f"SELECT 1 {attach}": "syntax error in ATTACH",
        f"SELECT * FROM t\n{attach}": "(?s)syntax error in ATTACH.*line 2",
        f"DETACH q {attach}": "syntax error in ATTACH",
        f"CREATE TABLE t (a int) DISTRIBUTED BY {attach}": "syntax error in ATTACH",
        f"ATACH 'password={PASSWORD}'": "syntax error",
        f"{PASSWORD}' AS p (TYPE sqlserver)": "syntax error",  # after a password with '; in it
        f"SELECT no; ATTACH 'PWD={PASSWORD}' AS p (TYPE sqlserver)": 'column "no" does not exist',
    }.items():
        with pytest.raises(psycopg.Error, match=message) as caught:
            ours.execute(statement)
        assert "hunter2" not in str(caught.value) and "LINE" not in str(caught.value)
    pg.attach(ours)
    shown = cluster(3).sql("SELECT query FROM pg_stat_activity").to_pylist()
    assert {"query": "ATTACH '...' AS r"} in shown
    plan = ours.execute("EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) SELECT * FROM r.pg_am").fetchall()
    assert "Remote SQL" in str(plan) and PASSWORD not in str(plan)


@pytest.mark.parametrize("remote", ["pg", "mariadb"], indirect=True)
def test_a_cancel_reaches_the_source_and_a_drop_names_it(remote, ours):
    view, sleepers, kill = SLOW[remote.type]
    remote.run(f"CREATE VIEW slow AS {view}")
    remote.attach(ours, "far")
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(ours.execute, "SELECT * FROM far.slow")
        wait_until(lambda: remote.run(sleepers))
        ours.cancel()
        assert isinstance(running.exception(30), errors.QueryCanceled)
        wait_until(lambda: not remote.run(sleepers))

        running = pool.submit(ours.execute, "SELECT * FROM far.slow")
        remote.run(kill.format(wait_until(lambda: remote.run(sleepers))[0][0]))
        assert 'could not read from attached database "far"' in str(running.exception(30))
    assert ours.execute("SELECT 1").fetchone() == (1,)


def test_a_timeout_frees_a_duckdb_file(duck, ours):
    duck.run("CREATE VIEW endless AS FROM range(1000000000000) r(id) WHERE sqrt(id) < 1000")
    duck.attach(ours)
    ours.execute("SET statement_timeout = '30s'")
    assert len(ours.execute("SELECT * FROM r.endless WHERE id / 1.0 < 9 LIMIT 2").fetchall()) == 2
    ours.execute("SET statement_timeout = 300")
    with pytest.raises(errors.QueryCanceled):
        ours.execute("SELECT max(id) FROM r.endless")
    ours.execute("RESET statement_timeout")

    def is_writable():
        try:
            return duck.run("DROP VIEW endless") is not None
        except duckdb.IOException:
            return False

    wait_until(is_writable)


def test_psql_and_our_shell_list_and_describe_attached_tables(remote, cluster, command):
    remote.run("CREATE TABLE listed (id integer, amount decimal(7, 2))")
    address = psycopg.sql.Literal(remote.address).as_string()
    script = f"""ATTACH {address} AS r (TYPE {remote.type});
        \\dt list*
        SELECT count(*) FROM r.listed;
        \\dt list*
        \\d r.listed
        DETACH r;
        SELECT count(*) AS left_over FROM pg_class WHERE relname = 'listed';"""
    words = [program("psql"), "-X", cluster(3).dsn]
    theirs = subprocess.run(words, input=script, capture_output=True, text=True, check=True).stdout
    assert theirs == command("shell", "-D", cluster(3).data_dir, input=script).stdout
    cells = re.sub(r"[\s-]+", " ", theirs)
    assert cells.count(" r | listed | table ") == 2 and "left_over 0" in cells
    assert 'Table "r.listed"' in cells and "amount | numeric(7,2)" in cells
