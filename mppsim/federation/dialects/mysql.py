"""MySQL and MariaDB, through PyMySQL. Text is compared as bytes, whatever its collation."""

import shlex
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from mppsim.columns import types
from mppsim.columns.types import Kind, SqlType
from mppsim.federation.dialects import base
from mppsim.federation.dialects.base import CatalogColumn, Dialect
from mppsim.passwords import check_not_misread
from mppsim.plan.remote import ANY_TEXT, ForeignType, Reading, Source

_OPTIONS = {name: name for name in ("host", "port", "user", "password", "database", "ssl_ca")} | {
    "dbname": "database",
    "socket": "unix_socket",
}
# Sorting and grouping look at only max_sort_length bytes, so longer text is never compared.
_LONGEST_COMPARED = 2**16
_SETUP = (
    "SET sql_mode = 'ALLOW_INVALID_DATES', "  # or a cast would make NULL of February 30
    "time_zone = '+00:00', sql_select_limit = 18446744073709551615, "
    f"max_sort_length = {4 * _LONGEST_COMPARED}, sort_buffer_size = {2**26}, "
    "net_write_timeout = 3600 /*M! , join_cache_level = 4 */",  # lets MariaDB use hash joins
    "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ",
    "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
)
_COLUMNS = """
SELECT f.column_name, CAST(f.data_type AS CHAR),
       COALESCE(f.character_maximum_length, f.numeric_precision), f.numeric_scale,
       CAST(f.column_type AS CHAR), COALESCE(t.table_rows, 0), 0
FROM information_schema.columns AS f, information_schema.tables AS t
WHERE f.table_schema = COALESCE(a, DATABASE()) AND f.table_name = b
  AND t.table_schema = COALESCE(a, DATABASE()) AND t.table_name = b
ORDER BY f.ordinal_position
"""
_BYTES = "CAST(CAST(a AS CHAR CHARACTER SET utf8mb4) AS BINARY)"
_BYTEA = r"CAST(CONCAT('\\x', LOWER(HEX(a))) AS BINARY)"
_SIGNED = "CAST(a AS SIGNED)"
_ZERO_AS_NULL = "CASE WHEN a + 0 <> 0 THEN a END"
_RESULT_TOO_LONG = 1301  # a warning: a function gave NULL for more than max_allowed_packet
_READINGS = {
    "tinyint": Reading(types.SMALLINT),
    "smallint": Reading(types.SMALLINT),
    "mediumint": Reading(types.INTEGER),
    "int": Reading(types.INTEGER),
    "bigint": Reading(types.BIGINT),
    "year": Reading(types.SMALLINT, _SIGNED),
    "float": Reading(types.REAL, "CAST(a AS DOUBLE)"),  # or only six digits are sent
    "double": Reading(types.DOUBLE),
    "time": Reading(types.INTERVAL),  # from -838 to 838 hours
    "date": Reading(types.DATE, _ZERO_AS_NULL, indexed=True),
    "datetime": Reading(types.TIMESTAMP, _ZERO_AS_NULL, indexed=True),
    "timestamp": Reading(types.TIMESTAMPTZ, _ZERO_AS_NULL, indexed=True),
    "uuid": Reading(types.UUID, _BYTES),
    "json": Reading(types.JSONB, comparable=False),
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
        rows, size = [], 0
        for row in self._cursor:
            rows.append(row)
            size += sum([len(value) for value in row if type(value) in (str, bytes)], 8 * len(row))
            if size >= base.BATCH_BYTES:
                yield _batch(rows)
                rows, size = [], 0
        warnings = self._connection.show_warnings() if self._cursor.warning_count else ()
        for _, code, message in warnings:
            if code == _RESULT_TOO_LONG:
                raise ValueError(message)
        if rows:
            yield _batch(rows)

    def cancel(self) -> None:
        import pymysql

        with pymysql.connect(**self._options) as other:
            other.cursor().execute("KILL QUERY %s", [self._connection.thread_id()])

    def close(self) -> None:
        self._connection.close()


def _batch(rows: list[tuple[Any, ...]]) -> pa.RecordBatch:
    return pa.record_batch(
        {str(at): _array(each) for at, each in enumerate(zip(*rows, strict=True))}
    )


def _array(values: Sequence[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    if str in kinds and len(kinds) > 1:  # PyMySQL leaves a date such as 2020-00-15 as text
        values = [None if value is None else str(value) for value in values]
    return pa.array(values)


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
    if name == "bit" and column.length == 64:
        return Reading(_UNSIGNED["bigint"], "CAST(CAST(a AS UNSIGNED) AS DECIMAL(20, 0))")
    if name == "bit":
        return Reading(types.BIGINT, _SIGNED)
    # Long values are sent as they are: a function's result must fit in max_allowed_packet.
    is_short = (column.length or 0) < _LONGEST_COMPARED
    if name.endswith(("blob", "binary")):
        return Reading(types.BYTEA, _BYTEA if is_short else "a", is_short)
    if name.endswith(("char", "text")):
        kind = {"char": Kind.CHAR, "varchar": Kind.VARCHAR}.get(name)
        type = SqlType(kind, column.length) if kind else types.TEXT
        return Reading(type, _BYTES if is_short else "a", is_short)
    if name in ("enum", "set"):  # these sort by their numbers, but compare by their labels
        labels = ForeignType(name, True, spelling=ANY_TEXT, is_textual=True)
        return Reading(types.TEXT, _BYTES, foreign=labels)
    if name in ("inet4", "inet6"):
        return Reading(types.TEXT, _BYTES, foreign=ForeignType(name, True))
    return Reading(types.TEXT, "HEX(a)", False, ForeignType(name))  # geometry


MYSQL = Dialect(
    title="MySQL",
    sqlglot_name="mysql",
    connect=_Connection,
    check_address=_options,
    address_hint=f"Write name=value pairs with blanks between them, from: {', '.join(_OPTIONS)}.",
    columns_query=_COLUMNS,
    default_schema="DATABASE()",
    reading=_reading,
    types=dict.fromkeys((Kind.BOOLEAN, *types.INTEGER_KINDS), _SIGNED)
    | dict.fromkeys((Kind.TIMESTAMP, Kind.TIMESTAMPTZ), "CAST(a AS DATETIME(6))")
    | {Kind.NUMERIC: "a", Kind.TEXT: "CAST(a AS BINARY)", Kind.DATE: "CAST(a AS DATE)"},
    functions=base.COMMON_FUNCTIONS
    | {
        "/ integer": "CAST((a - a % b) / b AS SIGNED)",
        "not_distinct": "a <=> b",
    },
    aggregates=base.STANDARD_AGGREGATES | {"bool_and": "MIN", "bool_or": "MAX"},
    decimal_digits=65,
    sent_text="CAST(a AS CHAR CHARACTER SET utf8mb4)",  # so that only binary values come as bytes
    has_full_join=False,
    places_nulls=False,
)
