"""Parquet files as pyarrow and DuckDB write them, in every type and encoding."""

import datetime as dt
import itertools
import json
import uuid
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mppsim.columns.combine import to_scalars
from mppsim.columns.types import JSONB
from mppsim.files import parquet
from mppsim.values.arrow import from_arrow
from tests.files.test_exact import NOON, every_source, numbered, refusal, save, texts, type_of

UUID = uuid.UUID("a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11")
CODES = pa.dictionary(pa.int8(), pa.string())
COUNTS = pa.map_(pa.string(), pa.int64())
# A column with one value, the type that it gets, and that value's text.
COLUMNS = [
    (pa.array([True]), "boolean", "true"),
    (pa.array([-7], pa.int32()), "integer", "-7"),
    (pa.array([0.5]), "double precision", "0.5"),
    (pa.array([Decimal("1.50")]), "numeric(3,2)", "1.50"),
    (pa.array(["é"]), "text", "é"),
    (pa.array([b"\0\xff"]), "bytea", r"\x00ff"),
    (pa.array([b"ab"], pa.binary(2)), "bytea", r"\x6162"),
    (pa.array([UUID.bytes], pa.uuid()), "uuid", str(UUID)),
    (pa.array(['{"b":1,"a":2}'], pa.json_()), "jsonb", '{"a": 2, "b": 1}'),
    (pa.array([[1, None]]), "bigint[]", "{1,NULL}"),
    (pa.array([[]]), "text[]", "{}"),
    (pa.array([["a b", "NULL"]], pa.large_list(pa.string())), "text[]", '{"a b","NULL"}'),
    (pa.array([["a"]], pa.list_(CODES)), "text[]", "{a}"),
    (pa.array([[Decimal("1.50")]]), "numeric(3,2)[]", "{1.50}"),
    (pa.array([[NOON]]), "timestamp without time zone[]", '{"2024-01-31 12:00:00"}'),
    (pa.array([[[1], [], None]]), "jsonb", "[[1], [], null]"),
    (pa.array([[("bb", 1), ("c", None)]], COUNTS), "jsonb", '{"c": null, "bb": 1}'),
    (
        pa.array([[(10, 1e20), (9, -0.0)]], pa.map_(pa.int32(), pa.float64())),
        "jsonb",
        '{"9": 0, "10": 100000000000000000000}',
    ),
    (
        pa.array([{"at": NOON, "raw": b"a", "nan": float("nan"), 'x"': [{"y": "\n"}]}]),
        "jsonb",
        r'{"at": "2024-01-31T12:00:00", "x\"": [{"y": "\n"}], "nan": "NaN", "raw": "\\x61"}',
    ),
]
# The physical types that each encoding is for.
ENCODINGS = {
    "RLE": ["BOOLEAN"],
    "DELTA_BINARY_PACKED": ["INT32", "INT64"],
    "DELTA_LENGTH_BYTE_ARRAY": ["BYTE_ARRAY"],
    "DELTA_BYTE_ARRAY": ["BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY"],
    "BYTE_STREAM_SPLIT": ["INT32", "INT64", "FLOAT", "DOUBLE", "FIXED_LEN_BYTE_ARRAY"],
}
WRITER_OPTIONS = [
    {"compression": "snappy", "row_group_size": 150},
    {"compression": "gzip", "use_dictionary": False, "data_page_version": "2.0"},
    {"compression": "zstd", "dictionary_pagesize_limit": 1, "write_batch_size": 10},
    {"compression": "lz4", "version": "1.0", "use_compliant_nested_type": False},
    {"compression": "brotli", "use_deprecated_int96_timestamps": True, "store_schema": False},
]


def distinct_texts(db, names, table="t"):
    listed = ", ".join(f"{name}::text" for name in names)
    rows = db.sql(f"SELECT {listed}, count(*) FROM {table} GROUP BY {listed} ORDER BY 1")
    return [tuple(row.values()) for row in rows.to_pylist()]


def test_what_pyarrow_writes(db, tmp_path):
    columns, types, expected = zip(*COLUMNS, strict=True)
    names = [f"c{at}" for at in range(len(columns))]
    table = pa.table([column.take([0, None] * 200) for column in columns], names)
    paths = [save(tmp_path / f"{n}.parquet", table, **o) for n, o in enumerate(WRITER_OPTIONS)]
    for encoding, physical in ENCODINGS.items():
        leaves = [
            leaf for leaf in pq.ParquetFile(paths[0]).schema if leaf.physical_type in physical
        ]
        chosen = {leaf.path: encoding for leaf in leaves}
        path = tmp_path / f"{encoding}.parquet"
        options = {"use_dictionary": False, "store_schema": False}
        paths.append(save(path, table, column_encoding=chosen, **options))
    db.load("t", paths)
    db.load("t", table)
    count = 200 * (len(paths) + 1)
    assert [type_of(db, name) for name in names] == list(types)
    assert distinct_texts(db, names) == [(*expected, count), (*[None] * len(names), count)]

    db.sql(f"COPY t TO '{tmp_path}/saved.parquet'")
    db.load("again", tmp_path / "saved.parquet")
    assert distinct_texts(db, names, "again") == distinct_texts(db, names)


@pytest.mark.parametrize("version", ["V1", "V2"])
def test_what_duckdb_writes(db, tmp_path, version):
    columns = {
        "INTERVAL '14 months 2 days 1.5 seconds'": "1 year 2 mons 2 days 00:00:01.5",
        "[INTERVAL '1 day', NULL]": '{"1 day",NULL}',
        "{'n': 1, 'wait': INTERVAL '1 hour'}": '{"n": 1, "wait": "01:00:00"}',
        f"['{UUID}'::uuid]": f"{{{UUID}}}",
        f"MAP {{'{UUID}'::uuid: '[1]'::json}}": f'{{"{UUID}": [1]}}',
        "'b'::ENUM('a', 'b')": "b",
        "[1.5, 2]::float[]": "{1.5,2}",
        "'a'::blob": r"\x61",
    }
    names = [f"c{at}" for at in range(len(columns))]
    listed = ", ".join(
        f"(CASE WHEN n % 2 = 0 THEN [{value}] END)[1] AS {name}"
        for value, name in zip(columns, names, strict=True)
    )
    path = tmp_path / "t.parquet"
    query = f"SELECT {listed}, n, 'row ' || n AS label, n / 4 AS part FROM range(5000) r(n)"
    duckdb.sql(f"COPY ({query}) TO '{path}' (PARQUET_VERSION {version}, ROW_GROUP_SIZE 2048)")
    db.load("t", path)
    assert distinct_texts(db, names) == [(*columns.values(), 2500), (*[None] * len(names), 2500)]
    right = "SELECT count(DISTINCT n) FROM t WHERE label = 'row ' || n AND part * 4 = n"
    assert db.sql(right)[0].to_pylist() == [5000]


def test_a_variant_is_refused_by_name(db, tmp_path):
    duckdb.sql(f"COPY (SELECT 1::variant AS v) TO '{tmp_path}/t.parquet'")
    message = refusal(db.load, "t", tmp_path / "t.parquet")
    assert "VARIANT" in message and 'column "v"' in message


def _maybe(values):
    return st.none() | values


_STRINGS = st.text('aé"\\\n😀', max_size=3)
_RECORDS = st.fixed_dictionaries(
    {
        "numbers": _maybe(st.lists(_maybe(st.floats(allow_nan=False, allow_infinity=False)))),
        "é": _maybe(st.dictionaries(_STRINGS, _maybe(st.lists(_maybe(_STRINGS))))),
        "ok": _maybe(st.booleans()),
    }
)
_RECORD = pa.struct(
    {
        "numbers": pa.list_(pa.float64()),
        "é": pa.map_(pa.string(), pa.list_(pa.string())),
        "ok": pa.bool_(),
    }
)


@settings(max_examples=40)
@given(st.lists(_maybe(_RECORDS), min_size=2, max_size=6))
def test_nested_values_are_held_as_postgres_writes_their_jsonb(postgres, records):
    held = to_scalars(from_arrow(pa.array(records, _RECORD)[1:], JSONB), JSONB)
    for record, text in zip(records[1:], held, strict=True):
        # Python writes a whole float as 1.0, and PostgreSQL as 1.
        written = record and json.dumps(record).replace(".0,", ",").replace(".0]", "]")
        assert postgres.execute("SELECT %s::jsonb::text", [written]).fetchone() == (text,)


@pytest.mark.parametrize(
    ("values", "type"),
    [
        ([[2.0], [1.0, 2.5]], "int[]"),
        ([["a"], ["abc"]], "varchar(2)[]"),
        ([{"a": "b"}, {"a": "\0"}], "jsonb"),
        ([b"a", b"\xff"], "text"),
        (pa.array([[("a", 1)], [("a", 1), ("a", 2)]], COUNTS), "jsonb"),
        (pa.array([[1000], [1001]], pa.list_(pa.timestamp("ns"))), "timestamp[]"),
        (pa.array([{"at": 0}, {"at": 1}], pa.struct({"at": pa.timestamp("ns")})), "jsonb"),
    ],
)
def test_a_part_that_would_change_stops_the_load(db, tmp_path, values, type):
    db.sql(f"CREATE TABLE t (n int, v {type})")
    for load, path in every_source(db, tmp_path, values):
        message = refusal(load)
        assert path in message and 'row 2, column "v"' in message
    assert texts(db) == []


def test_int96_inside_a_list(db, tmp_path):
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    db.load("t", save(tmp_path / "t.parquet", numbered([[dt.datetime(1, 1, 1)]]), **options))
    assert texts(db) == ['{"0001-01-01 00:00:00"}']
    fine = numbered(pa.array([[0, 1]], pa.list_(pa.timestamp("ns"))))
    message = refusal(db.load, "t", save(tmp_path / "t.parquet", fine, **options))
    assert 'column "v", value "1970-01-01 00:00:00.000000001' in message


@pytest.mark.parametrize("item", [0.5, "a" * 500], ids=["numbers", "text"])
def test_long_lists_are_read_in_pieces_bounded_in_bytes(tmp_path, monkeypatch, item):
    monkeypatch.setattr(parquet, "BATCH_BYTES", 2**18)
    table = pa.table({"v": [{"n": 1, "items": [item] * 100}] * 1000})
    path = bytes(save(tmp_path / "t.parquet", table))
    batches = [batch for _, batch in parquet.parquet_batches(path, ["v"], itertools.repeat(True))]
    assert max(batch.nbytes for batch in batches) < 2**19
    assert pa.Table.from_batches(batches).cast(table.schema) == table


@pytest.mark.parametrize(
    ("values", "type", "expected"),
    [
        (["a", 1], "text", ["1", "a"]),
        (
            [NOON.date(), NOON],
            "timestamp without time zone",
            ["2024-01-31 00:00:00", "2024-01-31 12:00:00"],
        ),
    ],
)
def test_files_of_different_kinds_of_value_load_together(db, tmp_path, values, type, expected):
    db.load("t", [save(tmp_path / f"{n}.parquet", numbered([v])) for n, v in enumerate(values)])
    assert (type_of(db, "v"), sorted(texts(db))) == (type, expected)
