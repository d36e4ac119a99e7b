"""information_schema."""

from collections.abc import Iterator

from mppsim.columns.types import TIME_KINDS, Kind, SqlType
from mppsim.dispatcher.system_catalog import objects as o
from mppsim.dispatcher.system_catalog import parts
from mppsim.dispatcher.system_catalog.registry import Row, Rows, system_table
from mppsim.dispatcher.system_catalog.types import Type, Types
from mppsim.pgwire.oids import type_oid
from mppsim.plan.objects import Check
from mppsim.plan.tables import TEMPORARY_SCHEMA, ForeignKey, Relation, Table, View
from mppsim.sql.names import DATABASE, INFORMATION_SCHEMA, SYSTEM_SCHEMA, USER

_BITS = {Kind.SMALLINT: 16, Kind.INTEGER: 32, Kind.BIGINT: 64, Kind.REAL: 24, Kind.DOUBLE: 53}
_TYPE = (
    "data_type text, character_maximum_length numeric_precision numeric_scale datetime_precision "
    "integer, udt_name udt_catalog udt_schema text"
)


def _name_columns(*nouns: str) -> str:
    return ", ".join(f"{noun}_catalog {noun}_schema {noun}_name text" for noun in nouns)


def _name(noun: str, schema: str, name: str) -> Row:
    return {f"{noun}_catalog": DATABASE, f"{noun}_schema": schema, f"{noun}_name": name}


def _yes_or_no(truth: object) -> str:
    return "YES" if truth else "NO"


@system_table("catalog_name schema_name schema_owner text", INFORMATION_SCHEMA)
def schemata(objects: o.Objects) -> Rows:
    for name in objects.schemas:
        yield {"catalog_name": DATABASE, "schema_name": name, "schema_owner": USER}


@system_table(f"{_name_columns('table')}, table_type text", INFORMATION_SCHEMA)
def tables(objects: o.Objects) -> Rows:
    for relation in _relations(objects):
        kind = "VIEW" if isinstance(relation, View) else "BASE TABLE"
        is_temporary = relation.schema == TEMPORARY_SCHEMA
        yield dict(_table(relation), table_type="LOCAL TEMPORARY" if is_temporary else kind)


@system_table(f"{_name_columns('table')}, view_definition text", INFORMATION_SCHEMA)
def views(objects: o.Objects) -> Rows:
    texts = objects.view_definitions()
    for view in objects.own:
        if isinstance(view, View):
            yield dict(_table(view), view_definition=texts[view.oid])


@system_table(
    f"{_name_columns('table')}, column_name text, ordinal_position integer,"
    f"column_default is_nullable text, {_TYPE}, {_name_columns('domain')},"
    "is_identity identity_generation is_generated generation_expression text",
    INFORMATION_SCHEMA,
)
def columns(objects: o.Objects) -> Rows:
    types = Types(objects)
    for relation in _relations(objects):
        for number, column in enumerate(parts.declared_columns(relation), 1):
            type = types.of(column)
            domain, default = type.domain, None if column.identity else column.default
            yield dict(
                _table(relation),
                **_type(column.type, types.by_oid[type_oid(column.type)] if domain else type),
                **_name("domain", domain.schema, domain.name) if domain else {},
                column_name=column.name,
                ordinal_position=number,
                column_default=types.default_text(default, type),
                is_nullable=_yes_or_no(not (column.not_null or (domain and domain.not_null))),
                is_identity=_yes_or_no(column.identity),
                identity_generation=column.identity,
                is_generated="ALWAYS" if column.generated else "NEVER",
                generation_expression=column.generated,
            )


@system_table(f"{_name_columns('domain')}, {_TYPE}, domain_default text", INFORMATION_SCHEMA)
def domains(objects: o.Objects) -> Rows:
    types = Types(objects)
    for type in types.by_oid.values():
        if type.domain:
            yield dict(
                _name("domain", type.schema, type.name),
                **_type(type.held, types.by_oid[type_oid(type.held)]),
                domain_default=types.default_text(type.domain.default, type),
            )


@system_table(
    f"{_name_columns('sequence')},"
    "data_type start_value minimum_value maximum_value increment cycle_option text",
    INFORMATION_SCHEMA,
)
def sequences(objects: o.Objects) -> Rows:
    hidden = {c.sequence for table in objects.tables for c in table.columns if c.identity}
    for sequence in objects.sequences:
        if sequence.oid not in hidden:
            yield dict(
                _name("sequence", sequence.schema, sequence.name),
                data_type=sequence.type.name,
                start_value=str(sequence.start),
                minimum_value=str(sequence.minimum),
                maximum_value=str(sequence.maximum),
                increment=str(sequence.increment),
                cycle_option=_yes_or_no(sequence.cycles),
            )


@system_table(
    f"{_name_columns('constraint', 'table')}, constraint_type enforced text", INFORMATION_SCHEMA
)
def table_constraints(objects: o.Objects) -> Rows:
    for constraint, table in _table_constraints(objects):
        yield dict(
            _constraint(constraint),
            **_table(table),
            constraint_type=parts.CONSTRAINT_KINDS[constraint.letter],
            enforced=_yes_or_no(constraint.letter != "f"),
        )


@system_table(f"{_name_columns('constraint')}, check_clause text", INFORMATION_SCHEMA)
def check_constraints(objects: o.Objects) -> Rows:
    for constraint in objects.constraints:
        if isinstance(constraint.part, Check):
            yield dict(_constraint(constraint), check_clause=f"({constraint.part.sql})")


@system_table(
    f"{_name_columns('constraint', 'unique_constraint')}, update_rule delete_rule text",
    INFORMATION_SCHEMA,
)
def referential_constraints(objects: o.Objects) -> Rows:
    for constraint, _ in _table_constraints(objects):
        if isinstance(key := constraint.part, ForeignKey):
            index = parts.referenced_key(key, objects.definitions.get(key.table, Table))
            yield dict(
                _constraint(constraint),
                **_name("unique_constraint", index.schema, index.name) if index else {},
                update_rule=parts.ACTIONS[key.on_update],
                delete_rule=parts.ACTIONS[key.on_delete],
            )


@system_table(
    f"{_name_columns('constraint', 'table')}, column_name text, ordinal_position integer",
    INFORMATION_SCHEMA,
)
def key_column_usage(objects: o.Objects) -> Rows:
    for constraint, table in _table_constraints(objects):
        for number, name in enumerate(constraint.columns if constraint.letter != "c" else (), 1):
            column: Row = {"column_name": name, "ordinal_position": number}
            yield dict(_constraint(constraint), **_table(table), **column)


@system_table(f"{_name_columns('table', 'constraint')}, column_name text", INFORMATION_SCHEMA)
def constraint_column_usage(objects: o.Objects) -> Rows:
    """A foreign key uses the columns that it refers to."""
    for constraint, table in _table_constraints(objects):
        names = constraint.columns
        if isinstance(key := constraint.part, ForeignKey):
            table, names = objects.definitions.get(key.table, Table), key.referenced
        for name in names:
            yield dict(_constraint(constraint), **_table(table), column_name=name)


def _relations(objects: o.Objects) -> list[Relation]:
    """The standard has no materialized views."""
    return [each for each in objects.relations if isinstance(each, View) or each.query is None]


def _table_constraints(objects: o.Objects) -> Iterator[tuple[parts.Constraint, Table]]:
    for table in objects.tables:
        yield from ((constraint, table) for constraint in parts.constraints_of(table))


def _table(relation: Relation) -> Row:
    return _name("table", relation.schema, relation.name)


def _constraint(constraint: parts.Constraint) -> Row:
    return _name("constraint", constraint.owner.schema, constraint.part.name)


def _type(type: SqlType, listed: Type) -> Row:
    kind = type.kind
    digits = 0 if kind is Kind.DATE else 6 if type.length is None else type.length
    name = listed.held.name if listed.schema == SYSTEM_SCHEMA else "USER-DEFINED"
    return {
        "data_type": "ARRAY" if type.is_array else name,
        "character_maximum_length": type.length if type.is_text else None,
        "numeric_precision": type.length if kind is Kind.NUMERIC else _BITS.get(kind),
        "numeric_scale": 0 if type.is_integer else type.scale,
        "datetime_precision": digits if kind in TIME_KINDS or kind is Kind.INTERVAL else None,
        **_name("udt", listed.schema, listed.name),
    }
