"""A DuckDB file, which each reading process opens for itself."""

import os
from collections.abc import Iterator

import pyarrow as pa

from mppsim.columns import types
from mppsim.columns.types import Kind, SqlType
from mppsim.federation.dialects import base
from mppsim.federation.dialects.base import CatalogColumn, Dialect, Reading
from mppsim.plan.remote import Source

_COLUMNS = """
SELECT f.column_name, f.data_type, f.numeric_precision, f.numeric_scale, '',
       COALESCE(t.estimated_size, 0), 0
FROM DUCKDB_COLUMNS() AS f LEFT JOIN DUCKDB_TABLES() AS t ON f.table_oid = t.table_oid
WHERE f.database_name = CURRENT_DATABASE() AND LOWER(f.schema_name) = LOWER(COALESCE(a, 'main'))
  AND LOWER(f.table_name) = LOWER(b)
ORDER BY f.column_index
"""
_TYPES = {
    "BOOLEAN": types.BOOLEAN,
    "SMALLINT": types.SMALLINT,
    "INTEGER": types.INTEGER,
    "BIGINT": types.BIGINT,
    "FLOAT": types.REAL,
    "DOUBLE": types.DOUBLE,
    "DATE": types.DATE,
    "TIME": types.TIME,
    "TIMESTAMP": types.TIMESTAMP,
    "TIMESTAMP WITH TIME ZONE": types.TIMESTAMPTZ,
    "INTERVAL": types.INTERVAL,
}
_CONVERTED = {
    "TINYINT": types.SMALLINT,
    "UTINYINT": types.SMALLINT,
    "USMALLINT": types.INTEGER,
    "UINTEGER": types.BIGINT,
    "UBIGINT": SqlType(Kind.NUMERIC, 20, 0),
    "HUGEINT": SqlType(Kind.NUMERIC, 38, 0),
} | dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"), types.TIMESTAMP)


class _Connection:
    def __init__(self, source: Source) -> None:
        import duckdb

        # A view in the file must not reach other files, or the network.
        path = os.path.abspath(source.address)
        if not os.path.isfile(path):  # DuckDB would quote it, and it may be meant for a server
            raise FileNotFoundError("There is no such file. TYPE duckdb takes the path of one.")
        self._connection = duckdb.connect(path, True, {"enable_external_access": False})
        self._connection.execute("SET TimeZone = 'UTC'")

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        # `execute` would hold the whole result in memory.
        yield from self._connection.sql(sql).to_arrow_reader(base.BATCH_ROWS)

    def cancel(self) -> None:
        self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()


def _reading(column: CatalogColumn) -> Reading:
    name = column.type
    if name in _TYPES:
        return Reading(_TYPES[name])
    if name in _CONVERTED:
        return Reading(_CONVERTED[name], f"CAST(a AS {_CONVERTED[name]})")
    if name.startswith("DECIMAL") and name.endswith(")"):
        return Reading(base.decimal_type(column))
    return Reading(types.TEXT, 'CAST(a AS TEXT) COLLATE "C"')


DUCKDB = Dialect(
    title="DuckDB",
    sqlglot_name="duckdb",
    connect=_Connection,
    columns_query=_COLUMNS,
    reading=_reading,
    types={type.kind: f"CAST(a AS {name})" for name, type in _TYPES.items() if name != "INTERVAL"}
    | {Kind.NUMERIC: "a", Kind.TEXT: "CAST(a AS TEXT)"},
    functions=base.STANDARD_FUNCTIONS
    | base.LIKE
    | {
        "* numeric": "a * b",
        "/ integer": "a // b",
        "not_distinct": "a IS NOT DISTINCT FROM b",
        "||": "a || b",
        "length": "CAST(LENGTH(a) AS INTEGER)",
    },
    aggregates=base.STANDARD_AGGREGATES
    | {name: name.upper() for name in ("bool_and", "bool_or", "lag", "lead")},
    decimal_digits=38,
)
