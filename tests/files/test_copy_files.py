"""COPY with files on the server, and Parquet."""

import gzip
from decimal import Decimal

import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mppsim.errors import SqlError

COLUMNS = "(n int, t text, x numeric(9,2), d date, i interval)"
FILL = """SELECT n, CASE WHEN n % 7 > 0 THEN E'a,"\\n\\\\' || n END, n / 4.0,
    date '2024-01-01' + n % 9, n * interval '1 hour' FROM generate_series(1, 500) n"""


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("t.txt", "FORMAT text"),
        ("t.csv.gz", "FORMAT csv, HEADER, ESCAPE '\\', ENCODING 'WIN1252'"),
        ("t.pq", "FORMAT parquet"),
    ],
)
def test_round_trip(db, tmp_path, name, options):
    db.sql(f"CREATE TEMP TABLE a {COLUMNS}; CREATE TEMP TABLE b {COLUMNS}; INSERT INTO a {FILL}")
    db.sql(f"COPY a TO '{tmp_path / name}' ({options})")
    db.sql(f"COPY b FROM '{tmp_path / name}' ({options})")
    assert db.sql("TABLE b ORDER BY n") == db.sql("TABLE a ORDER BY n")
    if name.endswith("gz"):
        assert gzip.decompress((tmp_path / name).read_bytes()).startswith(b"n,t,x,d,i\n")


def test_parquet_over_the_connection(db):
    query = "SELECT 1 AS n, 1.5 AS x UNION ALL SELECT 2, 0.125 ORDER BY 1"
    with psycopg.connect(db.dsn) as connection, connection.cursor() as cursor:
        with cursor.copy(f"COPY ({query}) TO STDOUT (FORMAT parquet)") as copy:
            data = b"".join(copy)
        cursor.execute("CREATE TEMP TABLE t (x numeric, n int)")
        with cursor.copy("COPY t FROM STDIN (FORMAT parquet)") as copy:
            copy.write(data)
        assert cursor.execute("SELECT sum(n * x) FROM t").fetchone() == (Decimal("1.75"),)
    assert pq.read_table(pa.BufferReader(data))["x"].to_pylist() == [1.5, 0.125]


def test_a_failed_save_keeps_the_old_file(db, tmp_path):
    (tmp_path / "t").write_text("old")
    with pytest.raises(SqlError, match="division by zero"):
        db.sql(f"COPY (SELECT 1 / (n - 9) FROM generate_series(1, 9) n) TO '{tmp_path}/t'")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_only_tpc_files_may_end_lines_with_a_bar(db, tmp_path):
    db.sql("CREATE TEMP TABLE t (n int, t text)")
    for name in ("t.tbl", "t.txt"):
        (tmp_path / name).write_text("1|a|\n")
    db.sql(f"COPY t FROM '{tmp_path}/t.tbl' (DELIMITER '|')")
    with pytest.raises(SqlError, match="extra data"):
        db.sql(f"COPY t FROM '{tmp_path}/t.txt' (DELIMITER '|')")
    db.sql(f"COPY t FROM '{tmp_path}/t.txt' (DELIMITER '|', TRAILING_DELIMITER)")
    assert db.sql("TABLE t").to_pylist() == [{"n": 1, "t": "a"}] * 2


@pytest.mark.parametrize("distribution", ["BY (n)", "RANDOMLY", "REPLICATED"])
def test_segments_keep_the_order_of_the_file(db, tmp_path, distribution):
    count = 1_100_000
    pq.write_table(pa.table({"n": np.arange(count)}), tmp_path / "t.parquet", row_group_size=66_000)
    db.sql(f"CREATE TEMP TABLE t (n int) DISTRIBUTED {distribution}")
    db.load("t", tmp_path / "t.parquet")
    rows = db.sql("SELECT gp_segment_id, n FROM t")
    segments, values = (column.to_numpy() for column in rows.columns)
    assert (np.sort(values) == np.arange(count)).all()
    assert all((np.diff(values[segments == segment]) > 0).all() for segment in set(segments))


def test_bad_rows_are_named(db, tmp_path):
    db.sql("CREATE TEMP TABLE t (n smallint, t text)")
    (tmp_path / "t.csv").write_text('n,t\n1,"a\nb"\n2.5,c\n')
    table = pa.table({"n": [1] * 70_000 + [2**20], "t": ["a"] * 70_001})
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=1000)
    for source, place in {
        "t.csv' CSV HEADER": 'line 4, column "n", value "2.5"',
        "t.parquet'": 'row 70001, column "n", value "1048576"',
    }.items():
        with pytest.raises(SqlError) as caught:
            db.sql(f"COPY t FROM '{tmp_path}/{source}")
        assert str(tmp_path) in caught.value.detail and place in caught.value.detail
    assert db.sql("TABLE t").num_rows == 0


def test_paths_that_cannot_be_used(db, tmp_path):
    db.sql("CREATE TEMP TABLE t (n int)")
    (tmp_path / "cut.gz").write_bytes(gzip.compress(b"1\n" * 999)[:-12])
    for clause, message in {
        "FROM 'relative'": "relative path",
        f"FROM '{tmp_path}/absent'": "no such file",
        f"FROM '{tmp_path}'": "not a regular file",
        f"FROM '{tmp_path}/cut.gz'": "could not read",
        f"TO '{tmp_path}/absent/t'": "could not write",
    }.items():
        with pytest.raises(SqlError, match=message):
            db.sql(f"COPY t {clause}")
