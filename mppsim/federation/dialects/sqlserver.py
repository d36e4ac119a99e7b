"""SQL Server, through Microsoft's driver. Every collation ignores trailing blanks, so text is
only read there, never compared."""

import re
from collections.abc import Iterator

import pyarrow as pa

from mppsim.columns import types
from mppsim.columns.types import Kind
from mppsim.federation.dialects import base
from mppsim.federation.dialects.base import CatalogColumn, Dialect
from mppsim.passwords import check_not_misread
from mppsim.plan.remote import ForeignType, Reading, Source

_OPTION = r"\s*+([\w ]++)=\s*+(\{(?:[^}]|\}\})*+\}\s*+|[^;{]*+)(?:;|$)"
_ADDRESS_HINT = "Write it as for ODBC: Server=...;Database=...;UID=...;PWD={...}"
_COLUMNS = """
SELECT f.name, COALESCE(TYPE_NAME(f.system_type_id), TYPE_NAME(f.user_type_id)),
       f.precision, f.scale, '',
       (SELECT COALESCE(SUM(p.rows), 0) FROM sys.partitions AS p
        WHERE p.object_id = f.object_id AND p.index_id < 2), 0
FROM sys.columns AS f JOIN sys.objects AS t ON t.object_id = f.object_id
WHERE t.name = b AND SCHEMA_NAME(t.schema_id) = COALESCE(a, SCHEMA_NAME())
ORDER BY f.column_id
"""
_CASTS = {
    Kind.SMALLINT: "CAST(a AS SMALLINT)",
    Kind.INTEGER: "CAST(a AS INTEGER)",
    Kind.BIGINT: "CAST(a AS BIGINT)",
    Kind.NUMERIC: "a",
    Kind.DATE: "CAST(a AS DATE)",
    Kind.TIMESTAMP: "CAST(a AS DATETIME2(6))",
}
_TEXT = "CAST(a AS NVARCHAR(MAX))"
_BYTEA = r"'\x' + LOWER(CONVERT(VARCHAR(MAX), CAST(a AS VARBINARY(MAX)), 2))"
_TIMESTAMP = Reading(types.TIMESTAMP, _CASTS[Kind.TIMESTAMP])
_READINGS = {
    "bit": Reading(types.BOOLEAN),
    "tinyint": Reading(types.SMALLINT, _CASTS[Kind.SMALLINT]),
    "smallint": Reading(types.SMALLINT),
    "int": Reading(types.INTEGER),
    "bigint": Reading(types.BIGINT),
    "real": Reading(types.REAL),
    "float": Reading(types.DOUBLE),
    "date": Reading(types.DATE),
    "time": Reading(types.TIME, "CAST(a AS TIME(6))"),
    "datetimeoffset": Reading(types.TIMESTAMPTZ, "CAST(SWITCHOFFSET(a, 0) AS DATETIME2(6))"),
    "uniqueidentifier": Reading(types.UUID, _TEXT, False),
} | dict.fromkeys(("smalldatetime", "datetime", "datetime2"), _TIMESTAMP)


class _Connection:
    def __init__(self, source: Source) -> None:
        import mssql_python

        try:
            self._connection = mssql_python.connect(source.address, autocommit=True)
        except mssql_python.ConnectionStringParseError:  # it quotes what follows a ; in a password
            raise ValueError(_ADDRESS_HINT) from None
        self._cursor = self._connection.cursor()

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        columns = self._cursor.execute(sql).description or []
        rows = base.rows_per_fetch(len(columns), any(column[1] is str for column in columns))
        yield from base.gathered(self._cursor.arrow_reader(rows))

    def cancel(self) -> None:
        self._cursor.cancel()

    def close(self) -> None:
        self._connection.close()


def _check_address(address: str) -> None:
    if not re.fullmatch(rf"(?:{_OPTION})+\s*", address):
        raise ValueError
    for name, value in re.findall(_OPTION, address):
        check_not_misread({name.strip(): value})


def _reading(column: CatalogColumn) -> Reading:
    if column.type in ("decimal", "numeric"):
        return Reading(base.decimal_type(column))
    if column.type in ("money", "smallmoney"):
        return Reading(base.decimal_type(column), f"CAST(a AS DECIMAL({column.length}, 4))")
    if column.type in ("time", "datetime2", "datetimeoffset") and column.scale == 7:
        is_plain = column.type != "datetimeoffset"  # a seventh decimal is more than our types hold
        return Reading(
            types.TEXT, _TEXT, foreign=ForeignType(f"{column.type}(7)", is_plain, is_plain)
        )
    if column.type in _READINGS:
        return _READINGS[column.type]
    if column.type in ("binary", "varbinary", "image", "timestamp"):  # the last is rowversion
        return Reading(types.BYTEA, _BYTEA, False)
    if column.type.endswith(("char", "text")):
        return Reading(types.TEXT, _TEXT)
    return Reading(types.TEXT, _TEXT, foreign=ForeignType(column.type))


SQLSERVER = Dialect(
    title="SQL Server",
    sqlglot_name="tsql",
    connect=_Connection,
    check_address=_check_address,
    address_hint=_ADDRESS_HINT,
    columns_query=_COLUMNS,
    default_schema="SCHEMA_NAME()",
    reading=_reading,
    types=_CASTS,
    functions=base.STANDARD_FUNCTIONS | {"/ integer": "a / b"},
    aggregates=base.STANDARD_AGGREGATES | {"count": "COUNT_BIG"},
    decimal_digits=38,
    has_booleans=False,
    places_nulls=False,
)
