"""COPY's binary format, byte for byte against PostgreSQL."""

import random
import struct

import psycopg
import pytest

HEADER, TRAILER = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"


def row(*fields):
    return struct.pack("!h", len(fields)) + b"".join(len(f).to_bytes(4) + f for f in fields)


def numeric(weight, sign, scale, *digits):
    return struct.pack(f"!HhHH{len(digits)}H", len(digits), weight, sign, scale, *digits)


def round_trip(dsn, columns, data):
    """The messages that come back, or the SQLSTATE."""
    with psycopg.connect(dsn) as connection, connection.cursor() as cursor:
        cursor.execute(f"CREATE TEMP TABLE t (n integer, {columns})")
        try:
            with cursor.copy("COPY t FROM STDIN (FORMAT binary)") as copy:
                copy.write(data)
        except psycopg.Error as error:
            return error.sqlstate
        with cursor.copy("COPY (TABLE t ORDER BY n) TO STDOUT (FORMAT binary)") as copy:
            return list(map(bytes, copy))


ONE = (1).to_bytes(4)
INPUTS = {
    "no rows": HEADER + TRAILER,
    "no trailer": HEADER + row(ONE, b"a"),
    "extension": HEADER[:-1] + b"\2xx" + row(ONE, b"a") + TRAILER,
    "text": b"1\ta\n" * 9,
    "critical flag": HEADER[:-7] + b"\2" + bytes(6) + TRAILER,
    "cut short": HEADER + row(ONE, b"abc")[:-1],
    "too few fields": HEADER + row(ONE, b"a") + row(ONE) + TRAILER,
    "negative size": HEADER + row(ONE, b"")[:-4] + b"\xff\xff\xff\xf0" + TRAILER,
    "after the trailer": HEADER + TRAILER + b"x",
    "wide integer": HEADER + row(ONE + ONE, b"a") + TRAILER,
    "too long": HEADER + row(ONE, b"abcd") + TRAILER,
    "NUL": HEADER + row(ONE, b"a\0") + TRAILER,
    "not UTF-8": HEADER + row(ONE, b"\xff") + TRAILER,
}


@pytest.mark.parametrize("name", INPUTS)
def test_odd_input_is_taken_as_postgres_takes_it(dsns, name):
    ours, theirs = (round_trip(dsn, "t varchar(3)", INPUTS[name]) for dsn in dsns)
    assert ours == theirs


@pytest.mark.parametrize(("type", "size"), [("date", 4), ("timestamp(0)", 8), ("timestamptz", 8)])
def test_the_limits_of_the_integer_are_infinities(dsns, type, size):
    limit = 2 ** (8 * size - 1)
    for counts in ([-limit, 0, limit - 1], [limit - 2], [-limit + 1]):
        rows = [row(n.to_bytes(4), c.to_bytes(size, signed=True)) for n, c in enumerate(counts)]
        ours, theirs = (round_trip(dsn, f"t {type}", HEADER + b"".join(rows)) for dsn in dsns)
        assert ours == theirs


def test_numerics_of_any_shape_and_rows_across_blocks(dsns):
    choose, rows = random.Random(1), []
    for n in range(1500):
        digits = choose.choices([0, 1, 50, 9999, 1234], k=choose.randrange(5))
        number = numeric(choose.randrange(-4, 4), n % 2 * 0x4000, choose.randrange(14), *digits)
        rows.append(row(n.to_bytes(4), number, number, b"x" * (n * 4)))
    data = HEADER + b"".join(rows) + TRAILER
    ours, theirs = (round_trip(dsn, "a numeric, b numeric(18,2), c text", data) for dsn in dsns)
    assert len(data) > 2**22 and len(theirs) == 1501 and ours == theirs


@pytest.mark.parametrize("number", [b"", numeric(0, 0, 0, 10_000), numeric(0, 0, 0, 1) + b"\0\0"])
def test_a_malformed_numeric_is_refused(dsns, number):
    assert round_trip(dsns[0], "a numeric", HEADER + row(ONE, number)) == "22P03"


@pytest.mark.parametrize("name", ["rows.bin", "rows.bin.gz"])
def test_files_on_the_server(dsns, tmp_path, name):
    with psycopg.connect(dsns[0]) as connection, connection.transaction(force_rollback=True):
        connection.execute(f"COPY typed TO '{tmp_path / name}' BINARY")
        connection.execute("CREATE TEMP TABLE again (LIKE typed)")
        connection.execute(f"COPY again FROM '{tmp_path / name}' BINARY")
        old, new = (
            connection.execute(f"TABLE {t} ORDER BY n").fetchall() for t in ("typed", "again")
        )
    assert len(old) == 3 and old == new


SEVEN, NULL = [4, 7], [-1]


@pytest.mark.parametrize(
    "words",  # the dimensions, a flag, the oid; each length and first subscript; the elements
    [
        [0, 0, 23],
        [1, 0, 23, 0, 5],
        [2, 0, 23, 3, 1, 0, 1],
        [1, 1, 23, 2, 1, *NULL, *NULL],
        [2, 1, 23, 1, 1, 2, 1, *SEVEN, *NULL],
        [1, 0, 23, 2, 1, *SEVEN],
        [1, 0, 23, 1, 1, *SEVEN, *SEVEN],
        [1, 0, 23, 1, 1, 99, 7],
        [1, 0, 23, 1, 1, -2],
        [1, 0, 23, -1, 1],
        [1, 0, 20, 1, 1, *SEVEN],
        [3, 0, 23, *[2**31 - 1, 1] * 3],
        [-1, 0, 23],
        [1, 0, 23],
        [0, 0],
    ],
    ids=str,
)
def test_arrays_are_read_or_refused_as_postgres_does(dsns, words):
    data = HEADER + row(ONE, struct.pack(f"!{len(words)}i", *words))
    ours, theirs = (round_trip(dsn, "a integer[]", data) for dsn in dsns)
    assert ours == theirs if isinstance(theirs, list) else ours in ("22P03", "42804")
