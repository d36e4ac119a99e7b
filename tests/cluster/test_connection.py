import datetime as dt
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import mppsim
from mppsim.errors import SqlError, SqlState

EVERY_TYPE = pa.table(
    {
        "n": pa.array([1, 2], pa.int32()),
        "flag": [True, None],
        "small": pa.array([-3, None], pa.int16()),
        "big": [2**62, None],
        "single": pa.array([1.5, None], pa.float32()),
        "double": [0.1, None],
        "money": pa.array([Decimal("-1.50"), None], pa.decimal128(15, 2)),
        "wide": pa.array([Decimal("1" * 30 + ".25"), None], pa.decimal128(38, 2)),
        'Odd "Name"; --': ["é", None],
        "view": pa.array(["longer than twelve bytes", None], pa.string_view()),
        "coded": pa.array(["a", None]).dictionary_encode(),
        "day": [dt.date(1969, 12, 31), None],
        "clock": [dt.time(1, 2, 3, 4), None],
        "moment": pa.array([dt.datetime(2024, 2, 29, 1, 2, 3), None], pa.timestamp("ns")),
        "instant": [dt.datetime(2024, 2, 29, tzinfo=dt.UTC), None],
    }
)


@pytest.fixture
def db(cluster):
    """A connection whose tables vanish after the test."""
    with mppsim.connect(cluster().dsn) as connection:
        connection.sql("CREATE SCHEMA api; SET search_path = api")
        yield connection
        connection.sql("DROP SCHEMA api CASCADE")


def column(db, sql):
    return db.sql(sql)[0].to_pylist()


def test_parameters_and_the_last_result(db):
    assert db.sql("SELECT $1 + 1 AS n, $2 || '%' AS t", [41, "x"]).to_pylist() == [
        {"n": 42, "t": "x%"}
    ]
    assert column(db, "SELECT 1; SELECT 2") == [2]
    assert db.sql("SET anser.debug = off").num_columns == db.sql("").num_columns == 0


def test_an_empty_result_has_its_schema(db):
    result = db.sql("SELECT 1 AS a, 'x' AS b, 1.5 AS c WHERE false")
    assert (result.num_rows, result.column_names) == (0, ["a", "b", "c"])
    assert result.schema.field("a").type == pa.int32()


def test_a_result_of_many_batches(db):
    result = db.sql("SELECT g, g / 4.0 AS g FROM generate_series(1, 300000) g")
    assert result.column_names == ["g", "g"]
    assert sorted(result[0].to_pylist()) == list(range(1, 300_001))
    assert sum(result[1].to_pylist()) * 4 == 300_000 * 300_001 // 2


def test_errors_and_notices(db):
    with pytest.raises(SqlError) as caught:
        db.sql("SELECT nope")
    assert (caught.value.state, caught.value.position) == (SqlState.UNDEFINED_COLUMN, 8)
    with pytest.raises(SqlError, match="NUL"):
        db.sql("SELECT 1\0 + 1")
    db.sql("DROP TABLE IF EXISTS absent")
    assert db.notices == ['table "absent" does not exist, skipping']


def test_every_type_comes_back(db):
    assert db.load('My "Table"', EVERY_TYPE, distributed_by='Odd "Name"; --') == 2
    assert db.sql('SELECT * FROM "My ""Table""" ORDER BY n').to_pylist() == EVERY_TYPE.to_pylist()


def test_columns_are_matched_by_name_and_converted(db):
    db.sql("CREATE TABLE t (a smallint, b date, c text DEFAULT 'filled', d numeric(5,1))")
    db.load("api.t", pa.table({"d": [1.3], "b": ["2024-01-02"], "a": [7]}))
    expected = {"a": 7, "b": dt.date(2024, 1, 2), "c": "filled", "d": Decimal("1.3")}
    assert db.sql("SELECT * FROM t").to_pylist() == [expected]


def test_data_frames_and_files(db, tmp_path):
    frame = pd.DataFrame({"a": [1, 2, 3, 4], "b": ["w", "x", "y", "z"]})
    assert db.load("t", frame.iloc[[3, 0, 1]]) == 3
    pq.write_table(pa.table({"a": [5], "b": ["u"]}), tmp_path / "1.parquet")
    pq.write_table(pa.table({"b": ["v"], "a": [6]}), tmp_path / "2.parquet")
    assert db.load("t", sorted(tmp_path.iterdir())) == 2
    assert db.load("t", str(tmp_path / "1.parquet")) == 1
    assert column(db, "SELECT a || b FROM t ORDER BY a") == ["1w", "2x", "4z", "5u", "5u", "6v"]


def test_repetitive_text_in_several_row_groups(db, tmp_path):
    words = [None if n % 7 == 0 else f"word {n // 1500}" for n in range(5000)]
    pq.write_table(
        pa.table({"n": range(5000), "w": words}), tmp_path / "w.parquet", row_group_size=2000
    )
    db.load("t", tmp_path / "w.parquet")
    assert column(db, "SELECT w FROM t ORDER BY n") == words


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pa.table({"a": [*range(300_000), 2**40]}), "out of range"),
        (pa.table({"a": [1, None]}), "not-null"),
        (pa.table({"a": [1], "extra": [1]}), '"extra"'),
        (pa.table({"a": [[1]]}), r"bigint\[\] into a column of type integer"),
        (pa.table({"a": [dt.date(2020, 1, 1)]}), "date"),
        ("absent.parquet", "no such file"),
        (__file__, "test_connection.py"),
    ],
)
def test_a_failed_load_changes_nothing(db, source, message):
    db.sql("CREATE TABLE t (a int NOT NULL); INSERT INTO t VALUES (1)")
    with pytest.raises(SqlError, match=message):
        db.load("t", source)
    assert column(db, "SELECT a FROM t") == [1]


def test_a_source_that_breaks_leaves_no_table(db):
    def batches():
        yield pa.record_batch({"a": [1]})
        raise KeyError("broken")

    with pytest.raises(KeyError):
        db.load("t", pa.RecordBatchReader.from_batches(pa.schema({"a": pa.int64()}), batches()))
    assert column(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'api'") == []
