"""information_schema."""

from mppsim.columns.types import TIME_KINDS, Kind, SqlType
from mppsim.dispatcher.system_catalog import objects as o
from mppsim.dispatcher.system_catalog.answers import view_definitions
from mppsim.dispatcher.system_catalog.registry import Row, Rows, system_table
from mppsim.dispatcher.system_catalog.types import types
from mppsim.dispatcher.system_catalog.viewpoint import Viewpoint
from mppsim.pgwire.oids import type_oid
from mppsim.plan.tables import TEMPORARY_SCHEMA, Relation, View
from mppsim.sql.names import DATABASE, INFORMATION_SCHEMA, USER

_TABLE = "table_catalog table_schema table_name text"
_CONSTRAINT = f"constraint_catalog constraint_schema constraint_name text, {_TABLE}"
_BITS = {Kind.SMALLINT: 16, Kind.INTEGER: 32, Kind.BIGINT: 64, Kind.REAL: 24, Kind.DOUBLE: 53}


@system_table("catalog_name schema_name schema_owner text", INFORMATION_SCHEMA)
def schemata(seen: Viewpoint) -> Rows:
    for name in o.schemas(seen.database):
        yield {"catalog_name": DATABASE, "schema_name": name, "schema_owner": USER}


@system_table(f"{_TABLE}, table_type text", INFORMATION_SCHEMA)
def tables(seen: Viewpoint) -> Rows:
    for relation in o.relations(seen):
        kind = "VIEW" if isinstance(relation, View) else "BASE TABLE"
        is_temporary = relation.schema == TEMPORARY_SCHEMA
        yield dict(_table(relation), table_type="LOCAL TEMPORARY" if is_temporary else kind)


@system_table(f"{_TABLE}, view_definition text", INFORMATION_SCHEMA)
def views(seen: Viewpoint) -> Rows:
    texts = view_definitions(seen)
    for view in o.relations(seen):
        if isinstance(view, View):
            yield dict(_table(view), view_definition=texts[view.oid])


@system_table(
    f"{_TABLE}, column_name text, ordinal_position integer, column_default is_nullable data_type "
    "text, character_maximum_length numeric_precision numeric_scale datetime_precision integer,"
    "udt_name text",
    INFORMATION_SCHEMA,
)
def columns(seen: Viewpoint) -> Rows:
    names = {type.oid: type.name for type in types(seen)}
    for relation in o.relations(seen):
        for number, column in enumerate(relation.columns, 1):
            yield dict(
                _table(relation),
                **_type(column.type),
                column_name=column.name,
                udt_name=names[type_oid(column.type)],
                ordinal_position=number,
                column_default=o.default_text(column),
                is_nullable="NO" if column.not_null else "YES",
            )


@system_table(f"{_CONSTRAINT}, constraint_type text", INFORMATION_SCHEMA)
def table_constraints(seen: Viewpoint) -> Rows:
    for key in o.keys(seen):
        yield dict(_constraint(key), constraint_type=key.kind)


@system_table(f"{_CONSTRAINT}, column_name text, ordinal_position integer", INFORMATION_SCHEMA)
def key_column_usage(seen: Viewpoint) -> Rows:
    for key in o.keys(seen):
        for number, position in enumerate(key.key.columns, 1):
            name = key.table.columns[position].name
            yield dict(_constraint(key), column_name=name, ordinal_position=number)


def _table(relation: Relation) -> Row:
    return {"table_catalog": DATABASE, "table_schema": relation.schema, "table_name": relation.name}


def _constraint(key: o.Key) -> Row:
    return dict(
        _table(key.table),
        constraint_catalog=DATABASE,
        constraint_schema=key.table.schema,
        constraint_name=key.key.name,
    )


def _type(type: SqlType) -> Row:
    kind = type.kind
    digits = 0 if kind is Kind.DATE else 6 if type.length is None else type.length
    return {
        "data_type": "ARRAY" if type.is_array else kind.value,
        "character_maximum_length": type.length if type.is_text else None,
        "numeric_precision": type.length if kind is Kind.NUMERIC else _BITS.get(kind),
        "numeric_scale": 0 if type.is_integer else type.scale,
        "datetime_precision": digits if kind in TIME_KINDS or kind is Kind.INTERVAL else None,
    }
