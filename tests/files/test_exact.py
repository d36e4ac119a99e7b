"""From every source a value arrives exactly, or the load stops and says where the value is."""

import datetime as dt
import itertools
import random
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mppsim.columns.types import Kind
from mppsim.dispatcher.hosting.environment import server_environment
from mppsim.errors import SqlError
from mppsim.files import parquet
from mppsim.files.floats import exact_floats

NOON = dt.datetime(2024, 1, 31, 12)
NAN = float("nan")


def texts(db, column="v"):
    return db.sql(f"SELECT {column}::text FROM t ORDER BY n")[0].to_pylist()


def type_of(db, column="v"):
    query = "SELECT format_type(atttypid, atttypmod) FROM pg_attribute"
    return db.sql(f"{query} WHERE attrelid = 't'::regclass AND attname = $1", [column])[0][
        0
    ].as_py()


def numbered(values):
    return pa.table({"n": range(len(values)), "v": values})


def save(path, table, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path, **options)
    return path


def save_text(path, cells):
    path.write_text("n,v\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells)))
    return path


def refusal(action, *args, **options):
    with pytest.raises(SqlError) as caught:
        action(*args, **options)
    return f"{caught.value.message} {caught.value.detail} {caught.value.hint}"


def every_source(db, tmp_path, values):
    table = numbered(values)
    path = save(tmp_path / "t.parquet", table)
    return [
        (lambda: db.load("t", table), ""),
        (lambda: db.load("t", path), str(path)),
        (lambda: db.sql(f"COPY t FROM '{path}'"), str(path)),
    ]


@pytest.mark.parametrize(
    ("values", "type", "shown"),
    [
        ([2.0, 2.5], "int", "2.5"),
        ([2.0, NAN], "bigint", "nan"),
        ([Decimal("2.0"), Decimal("2.5")], "int", "2.5"),
        ([0.5, 0.1], "real", "0.1"),
        ([1, 2**24 + 1], "real", "16777217"),
        ([1, 2**53 + 1], "float8", "9007199254740993"),
        ([1, 2**63 - 1], "float8", "9223372036854775807"),
        (pa.array([1, 2**64 - 1], pa.uint64()), "bigint", "18446744073709551615"),
        (pa.array([1, 2**64 - 1], pa.uint64()), "float8", "18446744073709551615"),
        ([Decimal(1), Decimal("0.1234567890123456789")], "float8", "0.1234567890123456789"),
        ([1.2, 1.26], "numeric(5,1)", "1.26"),
        ([0.3, 0.1 + 0.2], "numeric(18,15)", "0.30000000000000004"),
        ([Decimal("1.20"), Decimal("1.26")], "numeric(5,1)", "1.26"),
        ([NOON.replace(hour=0), NOON], "date", "2024-01-31 12:00"),
        ([NOON, NOON.replace(microsecond=500)], "timestamp(3)", "2024-01-31 12:00:00.0005"),
        (pa.array([1000, 1001], pa.timestamp("ns")), "timestamp", "1970-01-01 00:00:00.000001001"),
        (pa.array([1000, 1001], pa.time64("ns")), "time", "00:00:00.000001001"),
        (pa.array([1000, 1001], pa.duration("ns")), "interval", "1001 ns"),
        (pa.array([1, 2**62], pa.duration("s")), "interval", f"{2**62} s"),
        (pa.array([None, 0], pa.timestamp("ms", "Asia/Tokyo")), "timestamp", "1970-01-01 09:00"),
        (["abc", "abc  "], "varchar(3)", "abc  "),
        (["1.20", "1.26"], "numeric(5,1)", "1.26"),
        (["2024-01-02", "01/02/2024"], "date", "01/02/2024"),
        (pa.array(["a", "b\0"]).dictionary_encode(), "text", "b\\0"),
        (pa.array([b"a", b"b\xff"]).view(pa.string()), "text", "b\\xff"),
    ],
)
def test_a_typed_value_that_would_change_stops_the_load(db, tmp_path, values, type, shown):
    db.sql(f"CREATE TABLE t (n int, v {type})")
    for load, path in every_source(db, tmp_path, values):
        message = refusal(load)
        assert path in message and f'row 2, column "v", value "{shown}' in message
    assert texts(db) == []


@pytest.mark.parametrize(
    ("values", "type", "text"),
    [
        ([2.0], "int", "2"),
        ([2.0**62], "numeric", "4611686018427387904"),
        ([NAN], "real", "NaN"),
        ([0.1 + 0.2], "numeric", "0.30000000000000004"),
        ([1234567.8912345678], "numeric(20,10)", "1234567.8912345679"),
        (pa.array([1.2345678], pa.float32()), "numeric", "1.2345678"),
        (pa.array(np.array([0.1], np.float16)), "float8", "0.0999755859375"),
        (pa.array([Decimal("0.1")], pa.decimal128(38, 20)), "float8", "0.1"),
        (pa.array([2**64 - 1], pa.uint64()), "numeric", "18446744073709551615"),
        ([2**60], "float8", "1.152921504606847e+18"),
        ([NOON.replace(hour=0)], "date", "2024-01-31"),
        ([NOON.replace(tzinfo=dt.UTC)], "timestamp", "2024-01-31 12:00:00"),
        (pa.array([1001], pa.timestamp("ns")), "text", "1970-01-01 00:00:00.000001001"),
        (["abc  "], "char(3)", "abc"),
        ([[2.0, None]], "int[]", "{2,NULL}"),
        ([[2, None]], "jsonb", "[2, null]"),
        (["é".encode()], "text", "é"),
        (pa.array([b"ab"], pa.binary(2)), "text", "ab"),
        (pa.array(['{"b":1,"a":2}'], pa.json_()), "json", '{"b":1,"a":2}'),
        (pa.array([[1]], pa.list_(pa.time64("ns"))), "text[]", "{00:00:00.000000001}"),
    ],
)
def test_a_typed_value_that_fits_arrives(db, tmp_path, values, type, text):
    db.sql(f"CREATE TABLE t (n int, v {type})")
    values = pa.array(values)
    for load, _ in every_source(db, tmp_path, pa.concat_arrays([values, pa.nulls(1, values.type)])):
        load()
    assert texts(db) == [text] * 3 + [None] * 3


def test_times_without_a_zone_are_in_the_sessions(db, tmp_path):
    db.sql("SET timezone = 'Asia/Tokyo'; CREATE TABLE t (n int, v timestamptz)")
    db.load("t", numbered([NOON]))
    db.load("t", save_text(tmp_path / "t.csv", [NOON]))
    assert texts(db) == ["2024-01-31 12:00:00+09"] * 2
    db.sql("SET timezone = 'Europe/Berlin'")
    skipped = [dt.datetime(2024, 3, 31, 2, 30)]
    for source in (numbered(skipped), save_text(tmp_path / "t.csv", skipped)):
        assert 'value "2024-03-31 02:30' in refusal(db.load, "t", source)


def test_a_decimal_with_a_negative_scale(db):
    db.load("t", numbered(pa.array([Decimal("12300")], pa.decimal128(3, -2))))
    assert texts(db) == ["12300"]


@pytest.mark.parametrize(
    ("good", "bad", "type"),
    [
        ("1.20", "1.26", "numeric(5,1)"),
        ("0.10000000000000001", "9007199254740993", "float8"),
        ("0.1", "16777217", "real"),
        ("2024-01-31 00:00", "2024-01-31 12:00:00", "date"),
        ("2024-01-31 12:00:00Z", "2024-01-31 12:00:00+02", "timestamp"),
        ("2024-01-31 2:00 PM", "2024-01-31 12:00:00 PST", "timestamp"),
        ("2024-01-31 12:00:00.123456000", "2024-01-31 12:00:00.1234567", "timestamptz"),
        ("2024-01-31 12:00:00", "2024-01-31 12:00:00.5", "timestamp(0)"),
        ("2016-12-31 23:59:59", "2016-12-31 23:59:60", "timestamp"),
        ("2:30 PM", "14:30+02", "time"),
        ("1.5 seconds", "0.0000001 seconds", "interval"),
        ("13/01/2024", "01/13/2024", "date"),
        ("1/31/24", "1/31/68", "date"),
        ("15-Jan-24", "15-Jan-68", "date"),
        ("abc", "abc ", "varchar(3)"),
    ],
)
def test_text_that_would_change_stops_the_load(db, tmp_path, good, bad, type):
    db.sql(f"CREATE TABLE t (n int, v {type})")
    path = save_text(tmp_path / "t.csv", [good] * 20 + [bad])
    assert f'"{path}", line 22, column "v", value "{bad}"' in refusal(db.load, "t", path)
    assert db.load("t", save_text(path, [good])) == len(texts(db)) == 1


def test_copy_of_text_rounds_as_in_postgres(db, tmp_path):
    db.sql("CREATE TABLE t (n int, v numeric(5,1))")
    db.sql(f"COPY t FROM '{save_text(tmp_path / 't.csv', ['1.26'])}' CSV HEADER")
    assert texts(db) == ["1.3"]


@pytest.mark.parametrize(
    ("cells", "type"),
    [
        (["9007199254740993", "0.125"], "numeric(38,3)"),
        (["9007199254740993", "1e-3"], "numeric"),
        (["0.12345678901234567", "1234.5"], "numeric(38,17)"),
        (["1.000000000000000056e-01", "2"], "double precision"),
    ],
)
def test_a_new_column_holds_every_digit(db, tmp_path, cells, type):
    db.load("t", save_text(tmp_path / "t.csv", cells))
    read = float if type == "double precision" else Decimal
    assert (type_of(db), list(map(read, texts(db)))) == (type, list(map(read, cells)))


@pytest.mark.parametrize(
    "cells",
    [
        ["9007199254740993", "Infinity"],
        ["2024-01-31 12:00:00+02", "2024-01-31 12:00:00"],
        ["2024-01-31 12:00:00", "2024-01-31 12:00:00.123456789"],
    ],
)
def test_a_new_column_is_text_if_nothing_else_holds_it(db, tmp_path, cells):
    db.load("t", save_text(tmp_path / "t.csv", cells))
    assert f'line 3, value "{cells[1]}"' in db.notices[0]
    assert (type_of(db), texts(db)) == ("text", cells)


@pytest.mark.parametrize(
    ("cell", "words", "options", "day"),
    [
        ("24.01.31", "--date-order ymd", {"date_order": "ymd"}, "2024-01-31"),
        ("31.01.24", "day or the year", {"date_order": "dmy"}, "2024-01-31"),
        ("1/31/68", "--first-year", {"first_year": 1930}, "1968-01-31"),
        ("31 Jan 45", "--first-year", {"first_year": 2000}, "2045-01-31"),
        ("01.02.2024", None, {"date_order": "mdy"}, "2024-01-02"),
        ("24-Jan-15", None, {"date_order": "ymd"}, "2024-01-15"),
    ],
)
def test_an_option_settles_an_ambiguous_date(db, tmp_path, cell, words, options, day):
    path = save_text(tmp_path / "t.csv", [cell, ""])
    if words:
        message = refusal(db.load, "t", path)
        assert words in message and f'value "{cell}"' in message
    db.load("t", path, **options)
    assert texts(db) == [day, None]


@pytest.mark.parametrize("kind", [Kind.REAL, Kind.DOUBLE])
def test_floats_are_refused_just_if_they_lose_digits(kind):
    rng, to_float = random.Random(1), np.float32 if kind is Kind.REAL else np.float64
    for _ in range(1500):
        digits = rng.randint(1, 21)
        value = rng.uniform(-1, 1) * 10 ** rng.randint(-20, 20)
        text = f"{Decimal(value) * Decimal(rng.choice(['1', '1.00000000000000007'])):.{digits}g}"
        number, near = Decimal(text), float(to_float(text))
        shown = len("".join(map(str, number.as_tuple().digits)).rstrip("0"))
        is_kept = 2 * abs(number - Decimal(near)) <= Decimal(10) ** (number.adjusted() - shown + 1)
        assert (exact_floats(pa.array([text]), kind) is not None) == is_kept, text


def test_int96_has_all_years_and_its_nanoseconds_are_noticed(db, tmp_path):
    ends = [dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31, 23, 59, 59, 999999), None]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    db.load("t", save(tmp_path / "t.parquet", numbered(ends), **options))
    assert db.sql("SELECT v FROM t ORDER BY n")[0].to_pylist() == ends
    fine = save(tmp_path / "t.parquet", numbered(pa.array([0, -1], pa.timestamp("ns"))), **options)
    assert 'row 2, column "v", value "1969-12-31 23:59:59.999999999' in refusal(db.load, "t", fine)


def test_days_that_spark_counted_by_the_julian_calendar(db, tmp_path):
    table = numbered([dt.date(1600, 1, 1), dt.date(1000, 1, 6)])
    table = table.replace_schema_metadata({"org.apache.spark.version": "2.4.8"})
    message = refusal(db.load, "t", save(tmp_path / "t.parquet", table))
    assert "Julian" in message and 'row 2, column "v"' in message


@pytest.mark.parametrize(
    ("first", "second", "type"),
    [
        (pa.array([1], pa.int32()), [2**40], "bigint"),
        ([-1], pa.array([2**64 - 1], pa.uint64()), "numeric(20,0)"),
        ([2], [2.5], "double precision"),
        ([2**53 + 1], [2.5], "numeric"),
        ([Decimal("0.125")], [Decimal("1234.5")], "numeric(7,3)"),
        ([Decimal("0.125")], [float("inf")], "double precision"),
        ([None], [7], "bigint"),
        ([[]], [[7]], "bigint[]"),
        ([[2]], [[2.5]], "double precision[]"),
        (pa.array([None], pa.float64()), [True], "boolean"),
        (pa.array([NOON], pa.timestamp("ms")), pa.array([NOON], pa.timestamp("ns")), "timestamp"),
    ],
)
def test_files_whose_types_drift(db, tmp_path, first, second, type):
    tables = [pa.table({"n": [n], "v": values}) for n, values in enumerate([first, second])]
    db.load("t", [save(tmp_path / f"{n}.parquet", table) for n, table in enumerate(tables)])
    assert type_of(db).removesuffix(" without time zone") == type
    assert db.sql("SELECT v FROM t ORDER BY n")[0].to_pylist() == [
        t["v"][0].as_py() for t in tables
    ]


def test_types_that_cannot_be_loaded_are_named(db, tmp_path):
    naive = save(tmp_path / "naive.parquet", numbered([NOON]))
    zoned = save(tmp_path / "zoned.parquet", numbered([NOON.replace(tzinfo=dt.UTC)]))
    message = refusal(db.load, "t", [naive, zoned])
    assert 'column "v"' in message and str(naive) in message and str(zoned) in message
    db.sql("CREATE TABLE t (n int, v text)")
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.zeros((1, 2, 2)))
    for load, path in every_source(db, tmp_path, tensors):
        message = refusal(load)
        assert "not supported" in message and path in message and 'column "v"' in message


def test_copy_leaves_columns_out_only_on_request(db, tmp_path):
    path = save(tmp_path / "t.parquet", numbered(["a"]))
    db.sql("CREATE TABLE t (n int)")
    assert "The file has: n, v" in refusal(db.sql, f"COPY t FROM '{path}'")
    db.sql(f"COPY t (n) FROM '{path}'")
    assert texts(db, "n") == ["0"]


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_columns_in_folder_names(db, tmp_path, suffix):
    folders = [
        "year=2024/day=2024-01-31/zip=02134/city=a%2Fb+%C3%BC",
        "year=-5/day=__HIVE_DEFAULT_PARTITION__/zip=10001/city=NA",
    ]
    for n, folder in enumerate(folders):
        path = save(tmp_path / folder / f"0.{suffix}", pa.table({"n": [n]}))
        if suffix == "csv":
            path.write_text(f"n\n{n}\n")
    (tmp_path / "_SUCCESS").touch()
    db.load("t", tmp_path)
    db.load("t", tmp_path / "**")
    rows = [(0, 2024, NOON.date(), "02134", "a/b+ü"), (1, -5, None, "10001", "NA")]
    found = db.sql("SELECT n, year, day, zip, city FROM t ORDER BY n").to_pylist()
    assert [tuple(row.values()) for row in found] == sorted(rows * 2)
    db.sql("CREATE TABLE narrow (n int)")
    assert "that the table lacks" in refusal(db.load, "narrow", tmp_path)


def test_copy_takes_a_column_from_a_folder_name(db, tmp_path):
    db.sql("CREATE TABLE t (v text, n int)")
    db.sql(f"COPY t FROM '{save(tmp_path / 'v=ulm/0.parquet', pa.table({'n': [1]}))}'")
    assert texts(db) == ["ulm"]


@pytest.mark.parametrize(
    ("index", "name"),
    [(pd.RangeIndex(10, 30, 10, name="id"), "id"), (pd.Index(["a", "b"]), "index")],
)
def test_an_index_that_is_data_becomes_a_column(db, tmp_path, index, name):
    frame = pd.DataFrame({"n": [0, 1], "v": [0.5, NAN]}, index)
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=1)
    db.load("t", frame)
    db.load("t", tmp_path / "t.parquet")
    assert texts(db, name) == sorted(map(str, [*index] * 2))
    assert texts(db) == ["0.5", "0.5", None, None]


@pytest.mark.parametrize(
    "objects",
    [
        [NOON.date(), NOON],
        [NOON, NOON.replace(tzinfo=dt.UTC)],
        [NOON, pd.Timestamp("2024-01-31 12:00:00.000000001")],
        [1, 2**70],
    ],
)
def test_python_objects_that_arrow_would_change(db, objects):
    assert 'column "v"' in refusal(db.load, "t", pd.DataFrame({"v": objects}, dtype=object))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('v\n1\n\n""\n2\n\n', [1, 2, None, None]),
        ('n, v\n1, ""\n2, \n3, "a,"",b"\n', ["", 'a,",b', None]),
        (f'n,v\n5" pipe,{"x" * 200_000}\n', ["x" * 200_000]),
    ],
    ids=["one column", "empty string", "long value"],
)
def test_empty_and_long_fields(db, tmp_path, text, values):
    (tmp_path / "t.csv").write_text(text)
    db.load("t", tmp_path / "t.csv")
    assert db.sql("SELECT v FROM t ORDER BY v")[0].to_pylist() == values


def test_infinite_times_load_in_any_zone_and_are_never_taken_for_finite(db, tmp_path):
    values = ["-infinity", "2020-01-01 00:00:00+01", "infinity"]
    (tmp_path / "t.csv").write_text("d,t,z\n" + "".join(f"{v},{v},{v}\n" for v in values) * 10)
    db.sql("SET timezone = 'Europe/Paris'; CREATE TABLE t (d date, t timestamp, z timestamptz)")
    db.load("t", tmp_path / "t.csv")
    loaded = db.sql("SELECT z::text FROM t WHERE d = t AND t = z GROUP BY t.z ORDER BY t.z")
    db.sql("RESET timezone")
    assert loaded[0].to_pylist() == values
    for value in ("ARRAY[t]", "extract(year FROM d)", "generate_series(t, z, '1 day')"):
        assert "infinit" in refusal(db.sql, f"SELECT {value} FROM t")


def test_values_on_the_way_out(db, tmp_path):
    for value in ("interval '3000000 hours'", "time '24:00'", "date 'infinity'"):
        assert "cannot hold" in refusal(db.sql, f"SELECT {value}")
    numbers = ["1" + "0" * 30, "0." + "1" * 20]
    db.sql("CREATE TABLE t (n int, v numeric)")
    for n, number in enumerate(numbers):
        db.sql(f"INSERT INTO t VALUES ({n}, {number})")
    query = "SELECT v FROM t WHERE n = 0 UNION ALL SELECT v FROM t WHERE n = 1"
    db.sql(f"COPY ({query}) TO '{tmp_path}/t.parquet'")
    for table in (db.sql(query), pq.read_table(tmp_path / "t.parquet")):
        assert set(table["v"].to_pylist()) == set(map(Decimal, numbers))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (pa.table({"v": ["a"] * 500 + [f"{n % 7}" * 9000 for n in range(2000)]}), {}),
        (pa.table({"v": [f"{n:9000}" for n in range(2000)]}), {"use_dictionary": False}),
        (
            pa.table({"v": ["Y", "N"] * 500}),
            {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
        ),
        (pa.table({f"c{n}": np.arange(n, n + 3000) for n in range(200)}), {}),
    ],
    ids=["repeated", "long", "prefixes", "wide"],
)
def test_parquet_is_read_in_pieces_bounded_in_bytes(tmp_path, monkeypatch, table, options):
    monkeypatch.setattr(parquet, "BATCH_BYTES", 2**20)
    monkeypatch.setattr(parquet, "_CAUTIOUS_ROWS", 64)
    monkeypatch.setattr(parquet, "_OPEN_COLUMN_BYTES", 2**10)
    path = bytes(save(tmp_path / "t.parquet", table, **options))
    pieces = list(parquet.parquet_batches(path, table.column_names, itertools.repeat(True)))
    assert max(batch.nbytes for _, batch in pieces) < 2**21
    assert pa.Table.from_batches(batch.cast(table.schema) for _, batch in pieces) == table


def test_a_block_of_1600_columns_takes_little_memory_in_a_server():
    program = """if True:
        import psutil
        from mppsim.files.blocks import cut_fields
        before = psutil.Process().memory_info().rss
        columns = cut_fields((b"123456789," * 1599 + b"1\\n") * 25, 1600, ",", '"', "", print)
        print(len(columns[-1]), psutil.Process().memory_info().rss - before)"""
    output = subprocess.check_output([sys.executable, "-c", program], env=server_environment())
    rows, growth = map(int, output.split())
    assert rows == 25 and growth < 200 * 2**20
