"""MySQL and MariaDB, through PyMySQL. Text is compared as bytes, whatever its collation."""

import shlex
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from mppsim.columns import types
from mppsim.columns.types import Kind, SqlType
from mppsim.federation.dialects import base
from mppsim.federation.dialects.base import CatalogColumn, Dialect, Reading
from mppsim.passwords import check_not_misread
from mppsim.plan.remote import Source

_OPTIONS = {name: name for name in ("host", "port", "user", "password", "database", "ssl_ca")} | {
    "dbname": "database",
    "socket": "unix_socket",
}
# Sorting and grouping look at only max_sort_length bytes, so longer text is never compared.
_LONGEST_COMPARED = 2**16
_SETUP = (
    "SET sql_mode = '', time_zone = '+00:00', sql_select_limit = 18446744073709551615, "
    f"max_sort_length = {4 * _LONGEST_COMPARED}, sort_buffer_size = {2**26}, "
    "net_write_timeout = 3600 /*M! , join_cache_level = 4 */",  # lets MariaDB use hash joins
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
)
_COLUMNS = """
SELECT f.column_name, f.data_type, COALESCE(f.character_maximum_length, f.numeric_precision),
       f.numeric_scale, f.column_type, COALESCE(t.table_rows, 0), 0
FROM information_schema.columns AS f, information_schema.tables AS t
WHERE f.table_schema = COALESCE(a, DATABASE()) AND f.table_name = b
  AND t.table_schema = COALESCE(a, DATABASE()) AND t.table_name = b
ORDER BY f.ordinal_position
"""
_BYTES = "CAST(CAST(a AS CHAR CHARACTER SET utf8mb4) AS BINARY)"
_SIGNED = "CAST(a AS SIGNED)"
_READINGS = {
    "tinyint": Reading(types.SMALLINT),
    "smallint": Reading(types.SMALLINT),
    "mediumint": Reading(types.INTEGER),
    "int": Reading(types.INTEGER),
    "bigint": Reading(types.BIGINT),
    "year": Reading(types.SMALLINT, _SIGNED),
    "float": Reading(types.REAL, "CAST(a AS DOUBLE)"),  # or only six digits are sent
    "double": Reading(types.DOUBLE),
    "date": Reading(types.DATE),
    "datetime": Reading(types.TIMESTAMP),
    "timestamp": Reading(types.TIMESTAMPTZ),
}
_UNSIGNED = {"smallint": types.INTEGER, "int": types.BIGINT, "bigint": SqlType(Kind.NUMERIC, 20, 0)}


class _Connection:
    def __init__(self, source: Source) -> None:
        import pymysql

        self._options = _options(source.address)
        self._connection = pymysql.connect(**self._options, charset="utf8mb4")
        self._cursor = self._connection.cursor(pymysql.cursors.SSCursor)
        for command in _SETUP:
            self._cursor.execute(command)

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        self._cursor.execute(sql)
        while rows := self._cursor.fetchmany(base.BATCH_ROWS):
            columns = [_array(values) for values in zip(*rows, strict=True)]
            yield pa.record_batch(columns, [each[0] for each in self._cursor.description])

    def cancel(self) -> None:
        import pymysql

        with pymysql.connect(**self._options) as other:
            other.cursor().execute("KILL QUERY %s", [self._connection.thread_id()])

    def close(self) -> None:
        self._connection.close()


def _array(values: tuple[Any, ...]) -> pa.Array:
    array = pa.array(values)
    return array.cast(pa.string()) if pa.types.is_binary(array.type) else array


def _options(address: str) -> dict[str, Any]:
    try:
        pairs = [word.split("=", 1) for word in shlex.split(address)]
        options = {_OPTIONS[name]: int(value) if name == "port" else value for name, value in pairs}
    except KeyError:
        raise ValueError from None
    check_not_misread(options)
    return options


def _reading(column: CatalogColumn) -> Reading:
    name = column.type
    if name in _UNSIGNED and "unsigned" in column.detail:
        return Reading(_UNSIGNED[name], "CAST(a AS DECIMAL(20, 0))" if name == "bigint" else "a")
    if name in _READINGS:
        return _READINGS[name]
    if name == "decimal":
        return Reading(base.decimal_type(column))
    comparable = name != "json" and (column.length or 0) < _LONGEST_COMPARED
    if name == "bit" or name.endswith(("blob", "binary")):
        return Reading(types.TEXT, "CAST(HEX(a) AS BINARY)", comparable)
    kind = {"char": Kind.CHAR, "varchar": Kind.VARCHAR}.get(name)
    return Reading(SqlType(kind, column.length) if kind else types.TEXT, _BYTES, comparable)


MYSQL = Dialect(
    title="MySQL",
    sqlglot_name="mysql",
    connect=_Connection,
    check_address=_options,
    address_hint=f"Write name=value pairs with blanks between them, from: {', '.join(_OPTIONS)}.",
    columns_query=_COLUMNS,
    reading=_reading,
    types=dict.fromkeys((Kind.BOOLEAN, *types.INTEGER_KINDS), _SIGNED)
    | dict.fromkeys((Kind.TIMESTAMP, Kind.TIMESTAMPTZ), "CAST(a AS DATETIME(6))")
    | {Kind.NUMERIC: "a", Kind.TEXT: "CAST(a AS BINARY)", Kind.DATE: "CAST(a AS DATE)"},
    functions=base.STANDARD_FUNCTIONS
    | base.LIKE
    | {
        "* numeric": "a * b",
        "/ integer": "CAST((a - a % b) / b AS SIGNED)",
        "not_distinct": "a <=> b",
    },
    aggregates=base.STANDARD_AGGREGATES | {"bool_and": "MIN", "bool_or": "MAX"},
    decimal_digits=65,
    has_full_join=False,
    places_nulls=False,
)
