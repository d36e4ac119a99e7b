"""Values on the wire, through psycopg, are byte for byte PostgreSQL's."""

import datetime as dt
from decimal import Decimal

import psycopg
import pytest

LITERALS = {
    "boolean": ["t", "f"],
    "smallint": ["-32768", "7"],
    "integer": ["2147483647", "0"],
    "bigint": ["-9223372036854775808", "1"],
    "real": ["1.5", "-Infinity", "NaN"],
    "double precision": ["0.1", "1e300"],
    "numeric": ["0", "0.00", "-1.5", "10000", "12345.678900", "0.00001", "1" + "0" * 30 + ".5"],
    "numeric(9,2)": ["0", "-0.05", "9999999.99", "20000"],
    "text": ["", "naïve 日本"],
    "varchar(5)": ["ab "],
    "char(4)": ["ab", ""],
    "date": ["1969-12-31", "2024-02-29", "infinity", "-infinity"],
    "time": ["23:59:59.000001"],
    "timestamp": ["1999-12-31 23:59:59.5", "infinity", "-infinity"],
    "timestamptz": ["2024-06-01 12:00:00+02", "infinity", "-infinity"],
    "interval": ["1 year 2 mons -3 days 04:05:06.7"],
}
PARAMETERS = [
    True,
    -7,
    2**20,
    -(2**40),
    2**70,
    1.25,
    Decimal("-12345.67890"),
    Decimal("0.000"),
    Decimal("1E+8"),
    "it's é",
    dt.date(1960, 1, 2),
    dt.time(1, 2, 3, 4),
    dt.datetime(2024, 2, 29, 1, 2, 3, 4),
    dt.datetime(2024, 2, 29, 1, 2, 3, tzinfo=dt.timezone(dt.timedelta(hours=5))),
    dt.timedelta(days=-3, microseconds=5),
]


@pytest.fixture(scope="module")
def ours(cluster):
    with psycopg.connect(cluster().dsn, autocommit=True) as connection:
        yield connection


def raw(connection, *arguments, **options):
    result = connection.execute(*arguments, **options).pgresult
    described = [
        (result.ftype(c), result.fsize(c), result.fformat(c)) for c in range(result.nfields)
    ]
    values = [result.get_value(r, c) for r in range(result.ntuples) for c in range(result.nfields)]
    return described, values, result.command_status


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("type", LITERALS)
def test_results(ours, postgres, type, binary):
    rows = [f"({n}, '{text}'::{type})" for n, text in enumerate(LITERALS[type])]
    sql = f"SELECT v, n FROM (VALUES {', '.join(rows)}, (99, NULL::{type})) t(n, v) ORDER BY n"
    assert raw(ours, sql, binary=binary) == raw(postgres, sql, binary=binary)


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
@pytest.mark.parametrize("value", PARAMETERS, ids=repr)
def test_parameters(ours, postgres, value, placeholder):
    sql = f"SELECT {placeholder}"
    assert raw(ours, sql, [value]) == raw(postgres, sql, [value])


def test_type_modifiers(ours):
    columns = ours.execute("SELECT 1::numeric(9,2), 'a'::varchar(5)").description
    assert (columns[0].precision, columns[0].scale, columns[1].display_size) == (9, 2, 5)


@pytest.mark.parametrize("binary", [False, True])
def test_many_rows(ours, binary):
    sql = "SELECT g, nullif(g % 3, 0), 'row ' || g FROM generate_series(1, 150000) g"
    expected = [(g, g % 3 or None, f"row {g}") for g in range(1, 150_001)]
    assert sorted(ours.execute(sql, binary=binary)) == expected
