import csv
import signal
import subprocess
import sys
import time

import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mppsim.bench.harness.ddl import check_confined, for_postgres
from mppsim.bench.harness.server import identify
from mppsim.bench.harness.trials import Contender, with_filters
from mppsim.errors import SqlError

JOIN = ["bench", "join", "--rows", "5K", "--build-keys", 100, "--match", 50, "--runs", 1]
HEADINGS = ["Question", "Setup", "Method", "Results", "Interpretation", "Recommendation", "Limits"]


def schemas(dsn):
    with psycopg.connect(dsn) as connection:
        return sorted(connection.execute("SELECT nspname FROM pg_namespace"))


@pytest.fixture
def untouched(postgres, postgres_dsn, cluster):
    """Both servers must be left as they were, tables with the benchmarks' names included."""
    postgres.execute("CREATE TABLE bench_build AS SELECT 7; CREATE TABLE facts AS SELECT 8")
    before = schemas(postgres_dsn), schemas(cluster().dsn)
    yield
    assert (schemas(postgres_dsn), schemas(cluster().dsn)) == before
    assert postgres.execute("SELECT * FROM bench_build, facts").fetchall() == [(7, 8)]
    postgres.execute("DROP TABLE bench_build, facts")


@pytest.fixture
def suite(tmp_path):
    """`suite(name=sql)` gives the words that run these queries on two small tables."""
    names = pa.array(["", None, 'a,"b"\n', "\\.", "Z"], pa.string_view())
    pq.write_table(pa.table({"id": range(5), "name": names}), tmp_path / "names.parquet")
    pq.write_table(pa.table({"n": range(50_000)}), tmp_path / "facts.parquet")

    def words(**queries):
        for name, sql in queries.items():
            (tmp_path / f"{name}.sql").write_text(sql)
        return ["bench", "tpcds", "--queries", tmp_path, "--data", tmp_path, "--runs", 1]

    return words


def test_two_servers_take_turns(command, postgres_dsn, cluster, untouched, tmp_path):
    secret = postgres_dsn.replace("@", ":hunter2@")
    files = ["--csv", tmp_path / "out.csv", "--report", tmp_path / "out.md"]
    process = command(*JOIN, "--dsn", secret, "--dsn", cluster().dsn, *files)
    table, report = (path.read_text() for path in files[1::2])
    rows = list(csv.DictReader(table.splitlines()))
    assert [row["contender"] for row in rows] == ["baseline", "patched"] * 2
    assert all(45 < float(row["measured_match_percent"]) < 55 for row in rows)
    assert [line[3:] for line in report.splitlines() if line.startswith("## ")] == HEADINGS
    assert "pad text);" in report and "pad text) DISTRIBUTED BY (pad);" in report
    assert "nestloop = off" in report and "(mppsim)" in report and "shared\\_buffers" in report
    for password in ("hunter2", psycopg.conninfo.conninfo_to_dict(cluster().dsn)["password"]):
        assert password not in process.stdout + process.stderr + table + report


def test_a_suite_is_reported_in_three_parts(
    command, postgres_dsn, cluster, untouched, suite, tmp_path
):
    words = suite(q1="SELECT name FROM names JOIN facts ON id = n ORDER BY 1", q2="TABLE names")
    ungated = f"{cluster().dsn}?options=-c%20anser.cost_gate%3Doff"
    words += ["--dsn", postgres_dsn, "--dsn", ungated, "--report", tmp_path / "out.md"]
    output = command(*words).stdout
    assert "a runtime filter: q1.\n" in output and output.count("2 of 2 ran") == 2
    report = (tmp_path / "out.md").read_text()
    assert "Injected queries:** 1 of 2" in report and "| 49,995 |" in report
    assert "| facts | 50,000 |" in report and "the scale factor is 1," in report


def test_partitions_load_and_a_query_cannot_write(command, postgres_dsn, untouched, suite):
    schema = """CREATE TABLE facts (n int) PARTITION BY RANGE (n);
        CREATE TABLE rest PARTITION OF facts DEFAULT"""
    words = suite(schema=schema, q1="DELETE FROM public.facts", q2="SELECT sum(n) FROM facts")
    failure = command(*words, "--dsn", postgres_dsn, status=1)
    assert "read-only" in failure.stdout and failure.stderr.endswith("failed or wrong: q1\n")


def test_a_missing_setting_is_named(command, postgres_dsn, untouched):
    words = ["--dsn", postgres_dsn, "--compare", "anser.runtime_filter=on"]
    failure = command(*JOIN, *words, status=1)
    assert 'server has no setting "anser.runtime_filter"' in failure.stderr


def test_the_master_switch_is_named(command, postgres_dsn, untouched, tmp_path):
    switched_off = f"{postgres_dsn}?options=-c%20anser.enable%3Doff"
    output = command(*JOIN, "--dsn", switched_off, "--report", tmp_path / "out.md").stdout
    assert "anser.enable is off" in output
    assert "anser.enable is off" in (tmp_path / "out.md").read_text()


def test_a_filter_in_place_is_found():
    def server(name, analyzed_line):
        def run(sql):
            return pa.table({"QUERY PLAN": ["Seq Scan on p", analyzed_line * ("ANALYZE" in sql)]})

        return Contender(name, run, hides_filters=True)

    on = server("on", "  Rows Removed by Pushdown Runtime Filter: 7")
    assert with_filters([server("off", "  Rows Removed by Filter: 7"), on], "TABLE p") == {"on"}


@pytest.mark.parametrize(
    "words",
    [
        ["join", "--dsn", "host=127.0.0.1", "password=hunter2"],
        ["join", "--dsn", "host=/nowhere;password=hunter2"],
        ["clients", "--postgres", "postgresql://u:hunter2%zz@127.0.0.1"],
    ],
)
def test_a_mistyped_option_shows_no_password(words):
    process = subprocess.run(
        [sys.executable, "-m", "mppsim", "bench", *words], capture_output=True, text=True
    )
    assert "password" in process.stderr and "hunter2" not in process.stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(postgres, postgres_dsn, untouched, suite, stop):
    words = [*suite(q1="SELECT pg_sleep(600) FROM facts"), "--dsn", postgres_dsn]
    sleeping = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    with subprocess.Popen([sys.executable, "-m", "mppsim", *map(str, words)]) as process:
        while process.poll() is None and not postgres.execute(sleeping).fetchall():
            time.sleep(0.05)
        process.send_signal(stop)
        assert process.wait() == 128 + stop


def test_only_cloudberrys_clauses_are_removed(postgres):
    ddl = """CREATE TABLE a (t text DEFAULT 'é DISTRIBUTED BY (t)') WITH (appendonly = true)
        DISTRIBUTED BY (t); CREATE TABLE b (n int) WITH (fillfactor = 50)"""
    with postgres.transaction(force_rollback=True):
        postgres.execute(for_postgres(ddl))
        found = "INSERT INTO a DEFAULT VALUES RETURNING t"
        assert postgres.execute(found).fetchone() == ("é DISTRIBUTED BY (t)",)
        options = "SELECT reloptions FROM pg_class WHERE relname = 'b'"
        assert postgres.execute(options).fetchone() == (["fillfactor=50"],)


@pytest.mark.parametrize(
    "statement",
    [
        "DROP TABLE public.t",
        "CREATE TABLE public.t (n int)",
        "CREATE TABLE u () INHERITS (public.t)",
        "SET search_path = public",
        "ALTER TABLE t SET SCHEMA public",
    ],
)
def test_a_schema_file_stays_in_its_schema(statement):
    harmless = "DROP TABLE IF EXISTS t; CREATE TABLE t (n int) DISTRIBUTED BY (n);"
    check_confined(harmless)
    with pytest.raises(SqlError, match="cannot run this"):
        check_confined(harmless + statement)


@pytest.mark.parametrize("password", ["sec%ret", "a@secret", "secret/a", "sec ret"])
def test_a_misread_password_is_not_quoted(postgres_dsn, password):
    with pytest.raises(SqlError, match=r"^--dsn is not a valid connection URL$"):
        identify(postgres_dsn.replace("@", f":{password}@"))
