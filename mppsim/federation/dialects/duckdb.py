"""A DuckDB file, which each reading process opens for itself."""

import os
import re
from collections.abc import Iterator

import pyarrow as pa

from mppsim.columns import types
from mppsim.columns.types import Kind, SqlType
from mppsim.federation.dialects import base
from mppsim.federation.dialects.base import CatalogColumn, Dialect
from mppsim.plan.remote import ForeignType, Reading, Source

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
}
_CONVERTED = {
    "TINYINT": types.SMALLINT,
    "UTINYINT": types.SMALLINT,
    "USMALLINT": types.INTEGER,
    "UINTEGER": types.BIGINT,
    "UBIGINT": SqlType(Kind.NUMERIC, 20, 0),
} | dict.fromkeys(("TIMESTAMP_S", "TIMESTAMP_MS"), types.TIMESTAMP)
_TEXT = 'CAST(a AS TEXT) COLLATE "C"'
# Arrow counts nanoseconds, and DuckDB lets them overflow.
_INTERVAL = """CASE WHEN ABS(DATE_PART('hour', a)) >= 2562047
THEN ERROR(CONCAT('the interval ', a, ' has too many hours to be read')) ELSE a END"""
_READINGS = {
    **{name: Reading(type) for name, type in _TYPES.items()},
    **{name: Reading(type, f"CAST(a AS {type})") for name, type in _CONVERTED.items()},
    "VARCHAR": Reading(types.TEXT, _TEXT),
    "UUID": Reading(types.UUID, _TEXT),
    "BLOB": Reading(types.BYTEA, "'\\x' || LOWER(HEX(a))"),
    "BIT": Reading(types.TEXT, _TEXT, foreign=ForeignType("BIT", True, spelling="[01]+")),
    "INTERVAL": Reading(types.INTERVAL, _INTERVAL),
    # No cast holds all the values of these, so they are converted here.
    **dict.fromkeys(("HUGEINT", "UHUGEINT"), Reading(SqlType(Kind.NUMERIC, 39, 0), _TEXT, False)),
    **dict.fromkeys(("BIGNUM", "VARINT"), Reading(types.NUMERIC, _TEXT, False)),
    "TIMESTAMP_NS": Reading(types.TIMESTAMP, comparable=False),
    "JSON": Reading(types.JSON, _TEXT, False),
}
_ELEMENTS = _TYPES | _CONVERTED | {"VARCHAR": types.TEXT, "UUID": types.UUID, "BLOB": types.BYTEA}
_ELEMENTS |= {"DECIMAL": types.NUMERIC, "JSON": types.JSON}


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
        result = self._connection.sql(sql)
        is_of_any_size = any(re.search(r"VARCHAR|\[", str(type)) for type in result.types)
        rows = base.rows_per_fetch(len(result.types), is_of_any_size)
        yield from base.gathered(result.to_arrow_reader(rows))

    def cancel(self) -> None:
        self._connection.interrupt()

    def close(self) -> None:
        self._connection.close()


def _reading(column: CatalogColumn) -> Reading:
    name = column.type
    if name in _READINGS:
        return _READINGS[name]
    if name.startswith("DECIMAL") and name.endswith(")"):
        return Reading(base.decimal_type(column))
    if name.startswith("ENUM(") and name.endswith(")"):
        labels = [label.replace("''", "'") for label in re.findall("'((?:[^']|'')*)'", name)]
        return Reading(base.enum_type("ENUM", labels), _TEXT)
    if (listed := re.fullmatch(r"([\w ]+)(\([\d,]+\))?\[\d*\]", name)) and listed[1] in _ELEMENTS:
        return Reading(types.array_of(_ELEMENTS[listed[1]].plain), comparable=False)
    if name.endswith("]") or name.startswith(("STRUCT(", "MAP(")):
        return Reading(types.JSONB, "CAST(TO_JSON(a) AS TEXT)", False)
    return Reading(types.TEXT, _TEXT, foreign=ForeignType(name))


DUCKDB = Dialect(
    title="DuckDB",
    sqlglot_name="duckdb",
    connect=_Connection,
    columns_query=_COLUMNS,
    default_schema="'main'",
    reading=_reading,
    types={type.kind: f"CAST(a AS {name})" for name, type in _TYPES.items()}
    | {Kind.NUMERIC: "a", Kind.TEXT: "CAST(a AS TEXT)"},
    functions=base.COMMON_FUNCTIONS
    | {
        "/ integer": "a // b",
        "not_distinct": "a IS NOT DISTINCT FROM b",
        "||": "a || b",
        "length": "CAST(LENGTH(a) AS INTEGER)",
    },
    aggregates=base.STANDARD_AGGREGATES
    | {name: name.upper() for name in ("bool_and", "bool_or", "lag", "lead")},
    decimal_digits=38,
)
