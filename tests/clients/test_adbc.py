"""ADBC's PostgreSQL driver, which moves rows by binary COPY."""

import datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from adbc_driver_postgresql import dbapi

SAMPLE = pa.table(
    {
        "n": pa.array([1, 2, 3], pa.int32()),
        "Big": [2**60, None, -1],
        "ratio": [0.5, float("inf"), None],
        "word": ["é", "", None],
        "bytes": [b"\0\xff", b"", None],
        "price": pa.array([Decimal("-1.50"), Decimal("12345678.00"), None], pa.decimal128(12, 2)),
        "day": [datetime.date(1999, 12, 31), None, datetime.date(2020, 2, 29)],
        "at": pa.array([0, None, 10**15], pa.timestamp("us", "UTC")),
        "numbers": [[1, None], [], None],
        "words": [["a,b", '"'], None, [None]],
    }
)


def fetched(cursor, query, parameters=None):
    cursor.execute(query, parameters)
    table = cursor.fetch_arrow_table()
    return str(table.schema), table.to_pylist()


def every_type(connection, cursor):
    return [fetched(cursor, f"SELECT * FROM typed WHERE n > {n} ORDER BY n") for n in (0, 9)]


def parameters(connection, cursor):
    cursor.executemany("INSERT INTO typed (n, bytes) VALUES ($1, $2)", [(4, b"\0"), (5, None)])
    return fetched(cursor, "SELECT * FROM typed WHERE n <> $1 ORDER BY n", [2])


def ingest(connection, cursor):
    modes = ("create", "replace", "append", "create_append")
    counts = [cursor.adbc_ingest("ingested", SAMPLE, mode) for mode in modes]
    return counts, fetched(cursor, "SELECT * FROM ingested ORDER BY n")


def ingest_temporary(connection, cursor):
    cursor.adbc_ingest("passing", pa.table({"n": range(20_000)}), temporary=True)
    return fetched(cursor, "SELECT * FROM passing ORDER BY n")


def get_objects(connection, cursor):
    catalogs = connection.adbc_get_objects(db_schema_filter="shop").read_all().to_pylist()
    (own,) = [each for each in catalogs if each["catalog_name"] == connection.adbc_current_catalog]
    tables = own["catalog_db_schemas"][0]["db_schema_tables"]
    for table in tables:
        table["table_columns"].sort(key=lambda column: column["ordinal_position"])
        table["table_constraints"].sort(key=str)
        for constraint in table["table_constraints"]:  # its query does not order these
            constraint["constraint_column_names"].sort()
    return str(sorted(tables, key=str)).replace(own["catalog_name"], "")


def get_table_schema(connection, cursor):
    return str(connection.adbc_get_table_schema("typed")), connection.adbc_current_db_schema


@pytest.mark.parametrize(
    "use", [every_type, parameters, ingest, ingest_temporary, get_objects, get_table_schema]
)
def test_gets_what_it_gets_from_postgres(dsns, use):
    def run(dsn):
        with dbapi.connect(dsn) as connection, connection.cursor() as cursor:
            return use(connection, cursor)

    ours, theirs = map(run, dsns)
    assert ours == theirs
