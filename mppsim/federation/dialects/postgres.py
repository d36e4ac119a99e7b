"""PostgreSQL and Cloudberry, through ADBC."""

from collections.abc import Iterator

import pyarrow as pa
from psycopg.conninfo import make_conninfo
from sqlglot import exp

from mppsim.columns import types
from mppsim.columns.types import NUMERIC_DIGITS, Kind, SqlType
from mppsim.federation.dialects import base
from mppsim.federation.dialects.base import CatalogColumn, Dialect
from mppsim.passwords import libpq_options
from mppsim.plan.remote import ForeignType, Reading, Source

EXPORT_SNAPSHOT = "SELECT pg_export_snapshot()"

_SETTINGS = """
SELECT set_config('TimeZone', 'UTC', true), set_config('DateStyle', 'ISO', true),
       set_config('standard_conforming_strings', 'on', true),
       set_config('IntervalStyle', 'postgres', true), set_config('bytea_output', 'hex', true),
       set_config('extra_float_digits', '3', true)
"""
# `base` follows a column's domains down to the type that they are made of.
# Ranges of pages are read quickly from version 14 on. Collation 100 is the default one.
_COLUMNS = """
WITH RECURSIVE base (relation, position, type, modifier) AS (
  SELECT f.attrelid, f.attnum, f.atttypid, f.atttypmod FROM pg_attribute AS f
  WHERE f.attrelid = TO_REGCLASS(COALESCE(QUOTE_IDENT(a) || '.', '') || QUOTE_IDENT(b))
    AND f.attnum > 0 AND NOT f.attisdropped
  UNION ALL
  SELECT s.relation, s.position, y.typbasetype, y.typtypmod
  FROM base AS s JOIN pg_type AS y ON y.oid = s.type WHERE y.typtype = 'd'
)
SELECT CAST(f.attname AS TEXT), FORMAT_TYPE(s.type, NULL),
       COALESCE(information_schema._pg_char_max_length(s.type, s.modifier),
                information_schema._pg_numeric_precision(s.type, s.modifier)),
       information_schema._pg_numeric_scale(s.type, s.modifier),
       CASE WHEN y.typtype = 'c' THEN 'row'
            WHEN CURRENT_SETTING('server_encoding') <> 'UTF8' THEN 'other encoding'
            WHEN f.attcollation = 100 THEN 'default collation' ELSE '' END,
       t.reltuples,
       CASE WHEN t.relkind IN ('r', 'm') AND VERSION() !~ 'Cloudberry|Greenplum'
                 AND CAST(CURRENT_SETTING('server_version_num') AS INT) >= 140000
                 AND HAS_TABLE_PRIVILEGE(t.oid, 'SELECT')
            THEN t.relpages ELSE 0 END,
       (SELECT ARRAY_AGG(CAST(e.enumlabel AS TEXT) ORDER BY e.enumsortorder)
        FROM pg_enum AS e WHERE e.enumtypid IN (s.type, y.typelem))
FROM base AS s JOIN pg_type AS y ON y.oid = s.type JOIN pg_class AS t ON t.oid = s.relation
  JOIN pg_attribute AS f ON f.attrelid = s.relation AND f.attnum = s.position
WHERE t.relkind IN ('r', 'm', 'v', 'p', 'f') AND y.typtype <> 'd'
ORDER BY f.attnum
"""
_TYPES = {kind: f"CAST(a AS {kind})" for kind in Kind if not SqlType(kind).is_text} | {
    Kind.TEXT: "CAST(a AS TEXT)"
}
_NUMBERS = {
    "money": Reading(types.NUMERIC, "CAST(a AS NUMERIC)"),
    "oid": Reading(types.BIGINT, "CAST(a AS BIGINT)"),
}
# Their text is ours. That of a char[] is not: it has padding of a length that we are not told.
_HELD_AS_TEXT = {Kind.UUID, Kind.BYTEA, *types.JSON_KINDS, *types.ARRAY_KINDS.values()} - {
    Kind.CHAR_ARRAY
}
_STRINGS = (Kind.TEXT, Kind.VARCHAR, Kind.CHAR, "name", '"char"')
_IPV4 = r"((0|[1-9]\d*)\.){3}(0|[1-9]\d*)"
_FOREIGN = {
    "macaddr": ForeignType("macaddr", True, True, "([0-9a-f]{2}:){5}[0-9a-f]{2}"),
    "inet": ForeignType("inet", has_equality=True, spelling=_IPV4),
    "cidr": ForeignType("cidr", has_equality=True, spelling=rf"{_IPV4}/[1-9]\d?"),
} | dict.fromkeys(("bit", "bit varying"), ForeignType("bit", True, True, "[01]*"))


class _Connection:
    def __init__(self, source: Source) -> None:
        from adbc_driver_postgresql import StatementOptions, dbapi

        address = make_conninfo(
            source.address, client_encoding="UTF8", fallback_application_name="mppsim"
        )
        self._connection = dbapi.connect(address, autocommit=True)
        self._cursor = self._connection.cursor()
        statement = self._cursor.adbc_statement
        statement.set_options(
            **{StatementOptions.BATCH_SIZE_HINT_BYTES.value: str(base.BATCH_BYTES)}
        )
        commands = ["BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"]
        if source.snapshot:
            commands.append(f"SET TRANSACTION SNAPSHOT {exp.Literal.string(source.snapshot)}")
        for command in (*commands, _SETTINGS):
            statement.set_sql_query(command)
            statement.execute_update()

    def batches(self, sql: str) -> Iterator[pa.RecordBatch]:
        self._cursor.execute(sql)
        yield from self._cursor.fetch_record_batch()

    def cancel(self) -> None:
        self._connection.adbc_cancel()

    def close(self) -> None:
        self._cursor.close()
        self._connection.close()


def _reading(column: CatalogColumn) -> Reading:
    if column.type == Kind.NUMERIC:
        length, scale = column.length, column.scale
        fits = length is not None and scale is not None and scale <= length <= NUMERIC_DIGITS
        return Reading(base.decimal_type(column) if fits else types.NUMERIC)
    if column.type in _TYPES and column.type != Kind.TEXT:
        return Reading(SqlType(Kind(column.type)))
    if column.type in _NUMBERS:
        return _NUMBERS[column.type]
    type, foreign = types.TEXT, None
    if column.labels:
        type = base.enum_type(column.type.removesuffix("[]"), column.labels)
        type = types.array_of(type) if column.type.endswith("[]") else type
    elif column.type in _HELD_AS_TEXT:
        type = SqlType(Kind(column.type))
    elif column.type not in _STRINGS:
        foreign = _FOREIGN.get(column.type, ForeignType(column.type, is_row=column.detail == "row"))
    if column.type in (Kind.VARCHAR, Kind.CHAR):
        type = SqlType(Kind(column.type), column.length)
    template = "a" if column.type in (Kind.TEXT, Kind.VARCHAR) else "CAST(a AS TEXT)"
    if column.type == "inet":  # its cast adds a /32 that the value does not show
        template = "ABBREV(a)"
    # A default collation finds only equal bytes equal, and leaving it lets indexes be used.
    if column.detail != "default collation":
        template += ' COLLATE "C"'
    comparable = column.detail != "other encoding" and type.is_comparable and not type.is_array
    return Reading(type, template, comparable and not type.has_many_spellings, foreign)


def page_range(pages: int, part: int, parts: int) -> list[exp.Expr]:
    """Conditions for one part of a table. The outer ends are open, since it may have grown."""

    def bound(operator: str, at: int) -> exp.Expr:
        place = exp.Literal.string(f"({pages * at // parts},0)")
        return POSTGRES.fill(f"ctid {operator} a", place)

    return [bound(">=", part)] * (part > 0) + [bound("<", part + 1)] * (part + 1 < parts)


POSTGRES = Dialect(
    title="PostgreSQL",
    sqlglot_name="postgres",
    connect=_Connection,
    check_address=libpq_options,
    address_hint="Write it as for libpq: host=... dbname=..., or a percent-encoded URL.",
    columns_query=_COLUMNS,
    default_schema="CURRENT_SCHEMA()",
    reading=_reading,
    types={kind: cast for kind, cast in _TYPES.items() if kind is not Kind.INTERVAL},
    functions=base.COMMON_FUNCTIONS
    | {f"{sign} {family}": f"a {sign} b" for sign in "+-*" for family in ("integer", "float")}
    | {
        f"extract {field}": f"CAST(EXTRACT({field} FROM a) AS NUMERIC)"
        for field in ("year", "quarter", "month", "day")
    }
    | {
        "/ integer": "a / b",
        "not_distinct": "a IS NOT DISTINCT FROM b",
        "||": "a || b",
        "length": "LENGTH(a)",
    },
    aggregates=base.STANDARD_AGGREGATES
    | {name: name.upper() for name in ("bool_and", "bool_or", "lag", "lead")},
    decimal_digits=None,
    text_order='a COLLATE "C"',
    sent_numeric="CAST(a AS TEXT)",  # Arrow has no type whose values keep their own scales
    hashes_null_safe_keys=False,
    reports_overflow=True,
)
