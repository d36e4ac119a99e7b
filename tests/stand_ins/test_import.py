"""Importing a real PostgreSQL's statistics in each form, and comparing the rows with its own."""

import re
import subprocess
from pathlib import Path

import pytest

from mppsim.errors import SqlError
from mppsim.stand_ins.dump import Dump
from mppsim.stand_ins.importing import import_dump
from mppsim.stand_ins.reading.files import read_files
from mppsim.stand_ins.reading.server import read_server
from tests.postgres import program
from tests.stand_ins import exports

MANUAL = (Path(__file__).parents[2] / "doc/import.md").read_text()
ROWS = 30_000  # of the largest table
QUERIES = [
    # No statistics say whether the few busiest customers are glad.
    "SELECT count(*) FROM mall.glad_sales WHERE country IN ('Aé', 'Bé', 'Cé') AND customer > 20",
    "SELECT count(*) FROM mall.sales JOIN mall.products ON id = product WHERE title LIKE '%nic'",
    "SELECT count(*) FROM mall.sales WHERE day >= date '2025-03-01' - 30 AND quantity = 1 + 1",
]
FINGERPRINT = """
    SELECT sum(customer * product), max(day), sum(quantity * length(title || "Full Name" || secret))
    FROM mall.sales JOIN mall.customers c ON c.id = customer JOIN mall.products p ON p.id = product
"""


@pytest.fixture(scope="module")
def files(postgres, postgres_dsn, tmp_path_factory):
    postgres.execute(Path(__file__).with_name("shop.sql").read_text())
    folder = tmp_path_factory.mktemp("exports")

    def run(name, *words):
        command = [program(name), postgres_dsn, *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    schema = run("pg_dump", "--schema-only")
    commented = "".join(f"-- {query};\n" for query in QUERIES)
    contents = {
        "schema.sql": schema,
        "queries.sql": "\\timing\nSET gp_cte_sharing = on;\nCREATE TEMP TABLE t AS {};\n"
        "PREPARE p AS {};\nEXPLAIN {};\nTABLE t".format(*QUERIES),
        "stats.csv": run("psql", "-Xc", re.search(r'-c "(COPY .*?)"', MANUAL, re.DOTALL)[1]),
        "stats18.sql": exports.postgres_18(postgres),
        "gpsd.sql": f"-- Num Segments: 24\nCREATE RESOURCE QUEUE q ACTIVE THRESHOLD 5;\n{schema}"
        + exports.greenplum(postgres, 26),
        "minirepro.sql": f"\\connect shop\nCREATE SCHEMA mall;\n{schema}"
        + exports.greenplum(postgres, 31)
        + f"-- Query text\n-- set optimizer_segments = 24;\n{commented}-- MiniRepro completed.\n",
    }
    for name, text in contents.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def session(cluster):
    with cluster().connect() as connection:
        yield connection
        connection.sql("DROP SCHEMA IF EXISTS mall CASCADE")


def read(folder, *names, queries=("queries.sql",)):
    dump = Dump()
    read_files(
        [folder / name for name in names], [folder / name for name in queries], "utf-8", dump
    )
    return dump


def row(session, sql):
    return [column[0].as_py() for column in session.sql(sql).columns]


@pytest.mark.parametrize("max_rows", [ROWS, ROWS // 3])
def test_the_rows_are_like_the_real_ones(session, postgres, postgres_dsn, files, max_rows):
    dump = read(files)
    read_server(postgres_dsn, dump)
    report = import_dump(session, dump, max_rows)
    assert report.notices == ["tables without a row count stay empty: mall.unused"]
    assert ("mall.sales", max_rows, ROWS) in report.tables
    shares = {name: rows / real for name, rows, real in report.tables}
    statistics = """
        SELECT 'mall.' || tablename, quote_ident(attname), n_distinct, null_frac, most_common_freqs
        FROM pg_stats WHERE schemaname = 'mall' AND tablename !~ '_20' AND attname <> 'raw'"""
    for table, column, distinct, nulls, common in postgres.execute(statistics).fetchall():
        counts = f"SELECT count(*) FROM {table} WHERE {column} IS NOT NULL GROUP BY {column}::text"
        counts = sorted(session.sql(counts)[0].to_pylist(), reverse=True)
        (rows,) = row(session, f"SELECT count(*) FROM {table}")
        assert 1 - sum(counts) / rows == pytest.approx(nulls, abs=0.001), column
        if shares[table] == 1 or column not in ("customer", "product"):  # whose keys are fewer
            assert len(counts) == pytest.approx(max(distinct, -distinct * rows), rel=0.1), column
        for count, share in zip(counts, (common or [])[:3], strict=False):
            least = -1 / distinct if distinct < 0 else 0  # rows for each value, at any size
            assert count == pytest.approx(max(share * rows, least), rel=0.1, abs=1), column
    for query in QUERIES:
        (real,) = postgres.execute(query).fetchone()
        assert row(session, query)[0] / max_rows == pytest.approx(real / ROWS, rel=0.25), query
    orphans = "SELECT count(*) FROM mall.sales WHERE {} NOT IN (SELECT id FROM mall.{}s)"
    assert [row(session, orphans.format(key, key)) for key in ("customer", "product")] == [[0], [0]]


def test_every_form_says_the_same(postgres_dsn, files):
    def content(dump):
        rows = {name: rows for name, rows in dump.row_counts.items() if "_key" not in name.name}
        return {n: r for n, r in rows.items() if "pkey" not in n.name}, {
            (row.table, row.column, row.inherited): row[1:] for row in dump.columns
        }

    live = Dump()
    read_server(postgres_dsn, live)
    assert len(live.columns) > 25
    for name in ("stats.csv", "stats18.sql", "gpsd.sql", "minirepro.sql"):
        dump = read(files, name)
        assert content(dump) == content(live), name
        assert dump.segments == (24 if name in ("gpsd.sql", "minirepro.sql") else None)


def test_a_live_greenplum_gives_its_distribution(session, postgres, postgres_dsn, files):
    """This PostgreSQL gets the three parts of Greenplum's catalog that are read."""
    postgres.execute("""
        SET allow_system_table_mods = on;
        CREATE VIEW pg_catalog.gp_segment_configuration AS
            SELECT * FROM generate_series(-1, 7) content, unnest('{p,m}'::text[]) role;
        CREATE VIEW pg_catalog.gp_distribution_policy AS
            SELECT 'mall.sales'::regclass::oid AS localoid;
        CREATE FUNCTION pg_catalog.pg_get_table_distributedby(oid) RETURNS text
            RETURN 'DISTRIBUTED BY (product)'""")
    read_server(postgres_dsn, dump := Dump())
    postgres.execute("DROP FUNCTION pg_get_table_distributedby")
    import_dump(session, dump, 3000)
    assert dump.segments == 8
    places = "SELECT count(DISTINCT gp_segment_id) FROM mall.sales GROUP BY product"
    assert set(session.sql(places)[0].to_pylist()) == {1}


def test_an_import_replaces_its_own_kind_and_nothing_else(session, files):
    def again(*names, **options):
        import_dump(session, read(files, *names, **options), 3000)
        return row(session, FINGERPRINT)

    first = again("minirepro.sql", queries=())
    assert again("schema.sql", "stats.csv") == again("stats18.sql") == first
    session.sql("CREATE VIEW mall.mine AS TABLE mall.products")
    with pytest.raises(SqlError, match=r'view "mall\.mine" depends on a stand-in'):
        again("gpsd.sql")
    session.sql("ALTER TABLE mall.products RESET (stand_in)")
    for name in ("gpsd.sql", "stats.csv"):
        with pytest.raises(SqlError, match=r'"mall\.products" has rows that are not stand-ins'):
            again(name)
    assert row(session, FINGERPRINT) == first


def test_partitions_stand_for_a_parent_that_was_never_analyzed(session, postgres, files):
    dump = read(files, "schema.sql", "stats.csv")
    dump.columns = [each for each in dump.columns if not each.inherited]
    import_dump(session, dump, ROWS)
    figures = """
        SELECT count(customer), count(DISTINCT day), count(DISTINCT product), sum(quantity),
               count(*) FILTER (WHERE customer = 1), (SELECT count(*) FROM mall.sales_2024)
        FROM mall.sales"""
    assert row(session, figures) == pytest.approx(postgres.execute(figures).fetchone(), rel=0.1)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("minirepro.sql", "\t0::oid,\n", "", "has 21, 26 or 31 values, not 30"),
        ("minirepro.sql", "reltuples = ", "reltuples = = ", "syntax error"),
        ("minirepro.sql", "    title text", "    title text, title text", "more than once"),
        ("stats18.sql", "'null_frac', '", "'null_frac', '7", "null_frac must be a number from 0"),
        ("stats18.sql", "'attname', 'title'", "'attname', 'name'", 'has no column "name"'),
        ("stats18.sql", "'{glad,", "'{PRIVATE,", "a value that is not of type mall.mood"),
        ("stats18.sql", "'{glad,", "'{PRIVATE,glad,", "3 common values but 2 shares"),
        ("stats18.sql", "'{glad,", "'{PRIVATE\",", "most_common_vals is not an array"),
        ("stats18.sql", "'{glad,", "'x' 'PRIVATE,", "syntax error"),
        ("stats.csv", ",country,", ",", "fields, not"),
        ("queries.sql", "quantity", "amount", 'column "amount" does not exist'),
    ],
)
def test_a_bad_line_is_named_and_changes_nothing(session, files, tmp_path, name, old, new, message):
    text = (files / name).read_text()
    (bad := tmp_path / name).write_text(text.replace(old, new, 1))
    inputs = ["minirepro.sql"] if name == "queries.sql" else [bad, "schema.sql"][::-1]
    with pytest.raises(SqlError, match=message) as caught:
        queries = [bad] * (name == "queries.sql")
        import_dump(session, read(files, *inputs[name == "minirepro.sql" :], queries=queries), 100)
    error, line = caught.value, text.count("\n", 0, text.index(old)) + 1
    named = int(re.search(rf'{name}", line (\d+)', error.detail)[1])
    assert ";" not in "".join(text.splitlines()[named - 1 : line - 1]) and named <= line
    assert "PRIVATE" not in f"{error.message} {error.detail} {error.hint}"
    assert row(session, "SELECT count(*) FROM pg_namespace WHERE nspname = 'mall'") == [0]
