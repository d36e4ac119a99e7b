"""A column's type, and where its values come from: a default, a sequence or an expression."""

from collections.abc import Sequence

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BIGINT, INTEGER, SMALLINT, TEXT, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.plan.expressions import Expression
from mppsim.plan.functions import is_volatile
from mppsim.plan.objects import NumberSequence, UserType
from mppsim.plan.tables import Table, TableColumn
from mppsim.sql.changes import assigned, check_default
from mppsim.sql.definitions.draft import Draft, with_column
from mppsim.sql.definitions.sequences import drawing_from, new_sequence, sequence_name
from mppsim.sql.expressions.terms import check_collation
from mppsim.sql.names import SYSTEM_SCHEMAS
from mppsim.sql.row_expressions import bind_over, bind_stored, by_position
from mppsim.sql.stored import stored_expression
from mppsim.sql.syntax import error_at, strings
from mppsim.sql.type_names import type_named, user_type_named
from mppsim.values.identifiers import qualified

_SERIALS = {
    **dict.fromkeys(("smallserial", "serial2"), SMALLINT),
    **dict.fromkeys(("serial", "serial4"), INTEGER),
    **dict.fromkeys(("bigserial", "serial8"), BIGINT),
}
IDENTITY_KINDS = {"a": "ALWAYS", "d": "BY DEFAULT"}


def declared_type(name: pg.TypeName, draft: Draft) -> tuple[SqlType, int | None]:
    """The type, and the oid of the domain that gives it, if one does."""
    names, parts = draft.names, strings(name.names)
    try:
        type = type_named(name, names)
    except SqlError as error:
        if not draft.context.is_restoring:
            raise
        if error.state is not SqlState.UNDEFINED_OBJECT:
            draft.context.warn(f"{error.message}: the column takes any {parts[-1]}")
            plain = pg.TypeName(names=name.names, array_bounds=name.array_bounds)
            return type_named(plain, names), None
        # An extension's type, a table's row type, or one that a dump of some tables has left out.
        draft.context.warn(f"type {'.'.join(parts)} is unknown: its values are kept as written")
        schema = parts[-2] if len(parts) > 1 else names.current_schema()
        if schema is None or schema in SYSTEM_SCHEMAS:  # where no type can be added
            return TEXT, None
        draft.put(draft.new_object(UserType, schema, parts[-1]))
        type = type_named(name, names)
    defined = user_type_named(name, names)
    return type, defined.oid if defined and defined.base else None


def check_declared_collation(node: pg.ColumnDef | pg.CreateDomainStmt, draft: Draft) -> None:
    if node.HasField("coll_clause"):
        with draft.context.unless_restoring("text is sorted in the collation C"):
            check_collation(node.coll_clause)


def with_new_column(table: Table, node: pg.ColumnDef, draft: Draft) -> Table:
    check_declared_collation(node, draft)
    name = node.type_name
    serial = None if name.array_bounds else _SERIALS.get(".".join(strings(name.names)))
    type, domain = (serial, None) if serial else declared_type(name, draft)
    kinds = [item.constraint.contype for item in node.constraints]
    if pg.CONSTR_NULL in kinds and pg.CONSTR_NOTNULL in kinds:
        message = f'conflicting NULL/NOT NULL declarations for column "{node.colname}"'
        raise error_at(node.location, SqlState.SYNTAX_ERROR, message)
    sources = (pg.CONSTR_DEFAULT, pg.CONSTR_IDENTITY, pg.CONSTR_GENERATED)
    if sum(map(kinds.count, sources)) + bool(serial) > 1:
        message = f'multiple default values specified for column "{node.colname}"'
        raise error_at(node.location, SqlState.SYNTAX_ERROR, message)
    table = replace(table, columns=(*table.columns, TableColumn(node.colname, type, domain=domain)))
    return with_own_sequence(table, len(table.columns) - 1, (), draft) if serial else table


def with_own_sequence(
    table: Table, position: int, options: Sequence[pg.Node], draft: Draft
) -> Table:
    column = table.columns[position]
    name = sequence_name(table, column, options, draft)
    sequence = draft.put(new_sequence(table.schema, name, column.type, options, draft))
    default = drawing_from(sequence)
    return with_column(table, position, not_null=True, default=default, sequence=sequence.oid)


def with_identity(table: Table, position: int, node: pg.Constraint, draft: Draft) -> Table:
    column = table.columns[position]
    if column.default is not None or column.generated is not None:
        message = f'column "{column.name}" of relation "{table.name}" already has a default value'
        raise SqlError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message)
    table = with_own_sequence(table, position, node.options, draft)
    return with_column(table, position, identity=IDENTITY_KINDS[node.generated_when])


def identity_sequence(table: Table, position: int, draft: Draft) -> NumberSequence:
    column = table.columns[position]
    if column.identity is None or column.sequence is None:
        message = f'column "{column.name}" of relation "{table.name}" is not an identity column'
        raise SqlError(SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE, message)
    return draft.latest(draft.definitions.get(column.sequence, NumberSequence))


def default_sql(node: pg.Node, column: TableColumn, owner: str, draft: Draft) -> str:
    context = draft.context
    effect = f"the default of {owner} cannot be used"
    return stored_expression(node, lambda n: check_default(n, column, context), context, effect)[0]


def with_default(table: Table, position: int, node: pg.Node | None, draft: Draft) -> Table:
    column = table.columns[position]
    if column.identity or column.generated:
        kind = "an identity" if column.identity else "a generated"
        message = f'column "{column.name}" of relation "{table.name}" is {kind} column'
        raise SqlError(SqlState.SYNTAX_ERROR, message)
    default = node and default_sql(node, column, f"column {table.name}.{column.name}", draft)
    return with_column(table, position, default=default)


def with_generation(table: Table, position: int, node: pg.Node, draft: Draft) -> Table:
    """A virtual column is stored too, which no query can tell."""
    column, context = table.columns[position], draft.context

    def bind(expression: pg.Node) -> None:
        value = bind_over(expression, [c.name for c in table.columns], read, context)
        if is_volatile(assigned(value, column, context)):
            message = "generation expression is not immutable"
            raise SqlError(SqlState.INVALID_OBJECT_DEFINITION, message)
        for other in table.columns:  # an earlier one may have read this one
            if other.generated and not other.refusal and qualified(column.name) in other.generated:
                bind_stored(other.generated, table, read, context)

    def read(at: int) -> Expression:
        if at == position or table.columns[at].generated:
            message = f'cannot use generated column "{table.columns[at].name}" in another'
            raise SqlError(SqlState.INVALID_OBJECT_DEFINITION, message)
        return by_position(table)(at)

    effect = f"generated column {table.name}.{column.name} cannot be read"
    sql, refusal = stored_expression(node, bind, context, effect)
    not_null = column.not_null and not refusal
    return with_column(table, position, generated=sql, refusal=refusal, not_null=not_null)
