"""What a table asks of the statements that change its rows."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from mppsim.errors import SqlError, SqlState
from mppsim.plan.expressions import FALSE, Expression, predicate
from mppsim.plan.objects import Check, UserType
from mppsim.plan.row_rules import RowCheck, RowRules
from mppsim.plan.tables import Table, UniqueKey
from mppsim.sql.context import Context
from mppsim.sql.domains import domain_checks, is_false
from mppsim.sql.partition_bounds import route
from mppsim.sql.row_expressions import Reader, bind_stored, by_position
from mppsim.values.identifiers import qualified

_REMOVAL = {
    "trigger": "DROP TRIGGER {} ON {}",
    "rule": "DROP RULE {} ON {}",
    "exclusion constraint": "ALTER TABLE {1} DROP CONSTRAINT {0}",
}


def check_may_change(table: Table, event: str, context: Context) -> None:
    """`event` is INSERT, UPDATE, DELETE or TRUNCATE."""
    if table.query is not None:
        raise SqlError(
            SqlState.WRONG_OBJECT_TYPE, f'cannot change materialized view "{table.name}"'
        )
    if has_made_up_rows(table, context):
        return
    definitions = context.definitions
    for each in (*definitions.ancestry(table), *definitions.family(table)):
        for trigger in each.triggers:
            if trigger.is_enabled and event in trigger.events:
                names = qualified(trigger.name), qualified(each.schema, each.name)
                raise SqlError(
                    SqlState.FEATURE_NOT_SUPPORTED,
                    f'{event} on table "{table.name}" needs {trigger.kind} "{trigger.name}", '
                    "which was skipped",
                    hint=f"To do without it: {_REMOVAL[trigger.kind].format(*names)}.",
                )


def has_made_up_rows(table: Table, context: Context) -> bool:
    return any(each.stand_in for each in context.definitions.ancestry(table))


def row_rules(table: Table, context: Context, are_new: bool) -> RowRules:
    """Rows that are only moved are not checked: they may be older than a NOT VALID constraint."""
    checks = tuple(_null_checks(table, context))
    if are_new and not has_made_up_rows(table, context):
        checks += tuple(_checks(table, context))
    return RowRules(checks, route(table, context) if table.partitioning or table.parent else None)


def check_of(check: Check, table: Table, context: Context) -> RowCheck:
    holds = bind_stored(check.sql, table, by_position(table), context, "CHECK")
    message = f'new row for relation "{table.name}" violates check constraint "{check.name}"'
    return RowCheck(is_false(holds), SqlState.CHECK_VIOLATION, message)


def key_parts(
    key: UniqueKey, table: Table, read: Reader, context: Context
) -> tuple[list[Expression], list[Expression]]:
    """The values that must be unique together, and what the rows meet for which they must."""
    parts = list(map(read, key.columns))
    with context.unless_restoring():
        computed = [
            context.typed(bind_stored(sql, table, read, context)) for sql in key.expressions
        ]
        where = [bind_stored(key.where, table, read, context, "WHERE")] if key.where else []
        return parts + computed, where
    return [read(0)], [FALSE]


def _null_checks(table: Table, context: Context) -> Iterator[RowCheck]:
    """For the columns that are NOT NULL only in some partitions."""
    leaves = context.definitions.leaves(table) if table.partitioning else []
    for position, column in enumerate(table.columns if leaves else ()):
        strict = tuple(leaf.oid for leaf in leaves if leaf.columns[position].not_null)
        if strict and not column.not_null:
            is_null = predicate("is_null", by_position(table)(position))
            error = table.null_violation(column)
            yield RowCheck(is_null, error.state, error.message, strict)


def _checks(table: Table, context: Context) -> Iterator[RowCheck]:
    for position, column in enumerate(table.columns):
        if column.domain is not None:
            domain = context.definitions.get(column.domain, UserType)
            yield from domain_checks(domain, by_position(table)(position), context)
    # A partition has copies of its parent's checks.
    leaves, holders = context.definitions.leaves(table), defaultdict(list)
    for leaf in leaves:
        for check in leaf.checks:
            holders[check.name, check.sql].append(leaf.oid)
    for (name, sql), oids in sorted(holders.items()):
        with context.unless_restoring():
            bound = check_of(Check(name, sql), table, context)
            yield bound if len(oids) == len(leaves) else replace(bound, leaves=tuple(oids))
