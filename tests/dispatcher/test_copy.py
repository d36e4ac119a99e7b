"""COPY over the client's stream, against PostgreSQL."""

import psycopg
import pyarrow as pa
import pytest

from mppsim.files import blocks
from mppsim.files.strict import strict_blocks, strict_cells
from mppsim.plan.manifest import CopyOptions

FORMATS = [
    "FORMAT text",
    "FORMAT text, DELIMITER '|', NULL '?', HEADER",
    "FORMAT csv",
    "FORMAT csv, DELIMITER ';', QUOTE '''', NULL 'nil', HEADER true",
    "FORMAT csv, ESCAPE '\\'",
]
AWKWARD = ["", None, "nil", "\\N", "\\.", "a,b;c|d", 'say "it\'s"', "\t\r\n\b\\", " é ", "\ufeffx"]
INPUTS = [
    ("text", b"1\t\\101\\x42\\q\\\t\r\n2\t\\N\r\n"),
    ("text", b"1\ta\n\\.\n2\tb\n"),
    ("text", b"1\tno newline at the end"),
    ("text", b""),
    ("text", b"1\ta\n2\n"),
    ("text", b"1\ta\tb\n"),
    ("text", b"1\t\\000\n"),
    ("text", b"1\t\xff\n"),
    ("csv", b'1,""\n2,\n"3","a""\nb"\n'),
    ("csv", b'1,"open\n'),
    ("csv", b"1,a\n2\n"),
    ("csv", b"1,a\nx,b\n"),
    ("csv", b"1,a\r2,b\n"),
    ("csv", b"\xef\xbb\xbf1,a\n"),
    ("csv", b",a\n"),
    ("csv", b'1,a"b,"c\n2, "d"\n'),
    ("csv", b'1,"a\n\\.\n"\n\\.\n2,b\n'),
    ("csv", b"1,a\n\n"),
    ("csv, FORCE_NULL (t)", b'1,""\n2,\n'),
    ("csv, FORCE_NOT_NULL (t)", b'1,""\n2,\n'),
    ("csv, ESCAPE '\\'", b'1,"a\\"\n\\\\\\b"\n2,\\\n'),
    ("csv, HEADER match", b"n,t\n1,a\n"),
    ("csv, HEADER match", b"t,n\n1,a\n"),
    ("csv, ENCODING 'LATIN1'", b"1,\xe9\n"),
    ("csv, FORCE_QUOTE *", b""),
    ("text", b"1\ta\\\nb\n"),
    ("text", b"1\ta\\.b\n"),
    ("csv, FORCE_NULL 1", b""),
    ("csv, ENCODING 'other'", b""),
    ("csv, DELIMITER '\"'", b""),
    ("csv, HEADER maybe", b""),
    ("csv, other 1", b""),
    ("text, QUOTE '\"'", b""),
    ("text, DELIMITER 'n'", b""),
    ("other", b""),
]


@pytest.fixture(scope="module")
def ours(cluster):
    with psycopg.connect(cluster().dsn, autocommit=True) as connection:
        yield connection


def copy_in(connection, options, data):
    """The table's rows after the COPY, and its count or its SQLSTATE."""
    connection.execute(
        "DROP TABLE IF EXISTS copied; CREATE TEMP TABLE copied (n int NOT NULL, t text)"
    )
    cursor = connection.cursor()
    try:
        with cursor.copy(f"COPY copied FROM STDIN ({options})") as copy:
            copy.write(data)
        outcome = cursor.rowcount
    except psycopg.Error as error:
        outcome = error.sqlstate
    return connection.execute("SELECT * FROM copied ORDER BY n").fetchall(), outcome


def copy_out(connection, options):
    statement = f"COPY (SELECT * FROM copied ORDER BY n) TO STDOUT ({options})"
    with connection.cursor().copy(statement) as copy:
        return [bytes(line) for line in copy]


@pytest.mark.parametrize("options", FORMATS)
def test_round_trip(ours, postgres, options):
    rows = list(enumerate(AWKWARD))
    copy_in(postgres, "FORMAT text", b"")
    postgres.cursor().executemany("INSERT INTO copied VALUES (%s, %s)", rows)
    lines = copy_out(postgres, options)
    assert copy_in(ours, options, b"".join(lines)) == (rows, len(rows))
    assert copy_out(ours, options) == lines
    if "csv" in options:
        forced = f"{options}, FORCE_QUOTE (t)"
        assert copy_out(ours, forced) == copy_out(postgres, forced)


@pytest.mark.parametrize(("format", "data"), INPUTS)
def test_input_is_read_or_refused_as_postgres_does(ours, postgres, format, data):
    assert copy_in(ours, f"FORMAT {format}", data) == copy_in(postgres, f"FORMAT {format}", data)


@pytest.mark.parametrize(
    ("options", "data", "state"),
    [
        ("FORMAT binary", b"", "22P04"),
        ("FORMAT csv, DELIMITER 'ab'", b"", "22023"),
        ("FORMAT arrow", b"not Arrow at all", "22P04"),
        ("FORMAT arrow", pa.schema({"n": pa.int32()}).serialize().to_pybytes(), "22P04"),
    ],
)
def test_refusals(ours, options, data, state):
    assert copy_in(ours, options, data) == ([], state)


def test_a_client_that_gives_up_loads_nothing(ours):
    copy_in(ours, "FORMAT text", b"")
    with pytest.raises(KeyError), ours.cursor().copy("COPY copied FROM STDIN") as copy:
        copy.write(b"1\ta\n\\.\n")
        raise KeyError
    assert ours.execute("SELECT count(*) FROM copied").fetchone() == (0,)


def test_lines_may_straddle_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 7)
    data = b"head,er\n" + b"".join(b'%d,"x\n%s"\n' % (n, b"y" * n) for n in range(30))
    options, texts = CopyOptions("csv", ",", "", "true", '"', '"'), []
    for _, block in strict_blocks(pa.BufferReader(data), None, ["n", "t"], options):
        texts += strict_cells(block, blocks.Place(), ["n", "t"], options).columns[1].to_pylist()
    assert texts == ["x\n" + "y" * n for n in range(30)]
