"""Constraints. Each function returns the table as it would be afterwards."""

from collections.abc import Sequence

import postgast
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.expressions import predicate
from mppsim.plan.objects import Check
from mppsim.plan.tables import ForeignKey, Table, Trigger, UniqueKey
from mppsim.sql.definitions.columns import with_default, with_generation, with_identity
from mppsim.sql.definitions.draft import Draft, new_part_name, with_column, with_part
from mppsim.sql.names import column_positions
from mppsim.sql.row_expressions import bind_over, by_position
from mppsim.sql.row_rules import check_of
from mppsim.sql.stored import stored_expression
from mppsim.sql.syntax import NOWHERE, error_at, strings
from mppsim.values.identifiers import qualified


def with_constraint(
    table: Table, node: pg.Constraint, draft: Draft, column: int | None = None
) -> Table:
    """`column` is the position of the column in whose definition the constraint stands."""
    context = draft.context
    if node.indexname:
        raise unsupported("USING INDEX")
    named = [(name, node.location) for name in strings(node.keys or node.fk_attrs)]
    positions = column_positions(table, named) if column is None else (column,)
    match node.contype:
        case pg.CONSTR_NOTNULL:
            return with_not_null(table, positions[0], draft, is_valid=not node.skip_validation)
        case pg.CONSTR_DEFAULT:
            return with_default(table, positions[0], node.raw_expr, draft)
        case pg.CONSTR_IDENTITY:
            return with_identity(table, positions[0], node, draft)
        case pg.CONSTR_GENERATED:
            return with_generation(table, positions[0], node.raw_expr, draft)
        case pg.CONSTR_CHECK if node.is_enforced:
            return with_check(table, _check(table, node, draft), draft)
        case pg.CONSTR_FOREIGN:
            return with_part(table, _foreign_key(table, positions, node, draft))
        case _ if node.contype == pg.CONSTR_EXCLUSION or node.without_overlaps:
            name = node.conname or new_part_name(table, "excl")
            trigger = Trigger(name, "exclusion constraint", ("INSERT", "UPDATE"))
            return with_trigger(table, trigger, draft)
        case pg.CONSTR_PRIMARY | pg.CONSTR_UNIQUE:
            primary = node.contype == pg.CONSTR_PRIMARY
            if primary and any(key.primary for key in table.unique_keys):
                message = f'multiple primary keys for table "{table.name}" are not allowed'
                raise error_at(node.location, SqlState.INVALID_TABLE_DEFINITION, message)
            name = node.conname or key_name(table, positions, "pkey" if primary else "key")
            key = UniqueKey(
                name, positions, primary, nulls_are_distinct=not node.nulls_not_distinct
            )
            table = with_key(table, key, draft)
    if node.initdeferred or node.contype == pg.CONSTR_ATTR_DEFERRED:
        context.notify_no_effect("INITIALLY DEFERRED")
    return table  # NULL, NOT DEFERRABLE and the like say what holds anyway


def with_not_null(table: Table, position: int, draft: Draft, is_valid: bool = True) -> Table:
    """The optimizer relies on NOT NULL, so one that older rows may break becomes a check."""
    column = table.columns[position]
    if column.not_null or column.refusal:
        return table
    if not is_valid:
        name = new_part_name(table, "not_null", [column.name])
        return with_part(
            table, Check(name, f"{qualified(column.name)} IS NOT NULL", is_valid=False)
        )
    message = f'column "{column.name}" of relation "{table.name}" contains null values'
    is_null = predicate("is_null", by_position(table)(position))
    draft.verify(table, is_null, SqlState.NOT_NULL_VIOLATION, message)
    return with_column(table, position, not_null=True)


def row_sql(table: Table, node: pg.Node, draft: Draft, effect: str, construct: str = "") -> str:
    """The text to store for an expression over the table's columns."""
    names, context = [column.name for column in table.columns], draft.context
    copy = pg.Node()
    copy.CopyFrom(node)
    for reference in postgast.find_nodes(copy, pg.ColumnRef):
        if strings(reference.fields[:-1]) == [table.name]:
            del reference.fields[0]

    def bind(expression: pg.Node) -> None:
        bind_over(expression, names, by_position(table), context, construct)

    return stored_expression(copy, bind, context, effect)[0]


def _check(table: Table, node: pg.Constraint, draft: Draft) -> Check:
    read = {ref.fields[-1].string.sval for ref in postgast.find_nodes(node, pg.ColumnRef)}
    name = node.conname or new_part_name(table, "check", read if len(read) == 1 else ())
    effect = f'check constraint "{name}" refuses new rows, except those of a dump'
    sql = row_sql(table, node.raw_expr, draft, effect, "CHECK")
    return Check(name, sql, not node.skip_validation, not node.is_no_inherit)


def with_check(table: Table, check: Check, draft: Draft) -> Table:
    """A check that the table has inherited may be stated again."""
    if (table.parent or table.inherits) and any(
        (each.name, each.sql) == (check.name, check.sql) for each in table.checks
    ):
        return table
    if check.is_valid:
        verify_check(table, check, draft)
    return with_part(table, check)


def verify_check(table: Table, check: Check, draft: Draft) -> None:
    message = f'check constraint "{check.name}" of relation "{table.name}" is violated by some row'
    with draft.context.unless_restoring():
        violated = check_of(check, table, draft.context).violated
        draft.verify(table, violated, SqlState.CHECK_VIOLATION, message)


def _foreign_key(
    table: Table, positions: Sequence[int], node: pg.Constraint, draft: Draft
) -> ForeignKey:
    target = node.pktable
    is_own = target.relname == table.name and target.schemaname in ("", table.schema)
    other = table if is_own else draft.names.user_table(target)
    referenced = next((key.columns for key in other.unique_keys if key.primary), None)
    if node.pk_attrs:
        referenced = column_positions(other, [(name, NOWHERE) for name in strings(node.pk_attrs)])
    if referenced is None:
        message = f'there is no primary key for referenced table "{other.name}"'
        raise SqlError(SqlState.UNDEFINED_OBJECT, message)
    if len(referenced) != len(positions):
        message = "number of referencing and referenced columns for foreign key disagree"
        raise SqlError(SqlState.INVALID_FOREIGN_KEY, message)
    name = node.conname or key_name(table, positions, "fkey")
    draft.context.notify(f'foreign key "{name}" is recorded, but not enforced')
    return ForeignKey(
        name,
        tuple(table.columns[at].name for at in positions),
        other.oid,
        tuple(other.columns[at].name for at in referenced),
        node.fk_upd_action,
        node.fk_del_action,
    )


def with_trigger(table: Table, trigger: Trigger, draft: Draft) -> Table:
    draft.context.warn(
        f'{trigger.kind} "{trigger.name}" is skipped: table "{table.name}" refuses '
        f"{' and '.join(trigger.events)} until it is dropped"
    )
    return with_part(table, trigger)


def key_name(table: Table, positions: Sequence[int], suffix: str) -> str:
    columns = [] if suffix == "pkey" else [table.columns[at].name for at in positions]
    return new_part_name(table, suffix, columns)


def with_key(table: Table, key: UniqueKey, draft: Draft) -> Table:
    for position in key.columns if key.primary else ():
        for each in draft.family(table)[1:] if table.partitioning else ():
            draft.put(with_column(each, position, not_null=True))
        table = with_not_null(table, position, draft)
    return with_part(table, key)
