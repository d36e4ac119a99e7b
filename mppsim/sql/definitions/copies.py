"""What a new table copies from another, with LIKE or INHERITS."""

from enum import IntFlag

from msgspec.structs import replace

from mppsim.errors import SqlError, SqlState
from mppsim.plan.tables import Relation, Table, TableColumn
from mppsim.sql.definitions.columns import with_own_sequence
from mppsim.sql.definitions.constraints import key_name
from mppsim.sql.definitions.draft import Draft, new_part_name, with_column, with_part
from mppsim.values.identifiers import qualified


class _Including(IntFlag):
    """PostgreSQL's bits."""

    COMMENTS = 1
    CONSTRAINTS = 4
    DEFAULTS = 8
    GENERATED = 16
    IDENTITY = 32
    INDEXES = 64


def like(table: Table, model: Relation, options: int, draft: Draft) -> Table:
    positions = model.declared_positions if isinstance(model, Table) else range(len(model.columns))
    moved = {old: new for new, old in enumerate(positions, len(table.columns))}
    for old, new in moved.items():
        column = model.columns[old]
        table = replace(table, columns=(*table.columns, _copied(column, options)))
        if column.identity and options & _Including.IDENTITY:
            table = with_own_sequence(table, new, (), draft)
            table = with_column(table, new, identity=column.identity)
    if not isinstance(model, Table):
        return table
    for check in model.checks if options & _Including.CONSTRAINTS else ():
        table = with_part(table, check)
    for key in model.unique_keys if options & _Including.INDEXES else ():
        columns = tuple(moved[at] for at in key.columns)
        name = key_name(table, columns, "pkey" if key.primary else "key")
        table = with_part(table, replace(key, name=name, columns=columns))
    names = {qualified(column.name): column.name for column in model.columns}
    for index in model.indexes if options & _Including.INDEXES else ():
        named = [names[element] for element in index.elements if element in names]
        name = new_part_name(table, "idx" if named else "expr_idx", named)
        table = with_part(table, replace(index, name=name))
    return table


def _copied(column: TableColumn, options: int) -> TableColumn:
    has_default = options & _Including.DEFAULTS and not column.identity
    is_generated = options & _Including.GENERATED
    return replace(
        column,
        default=column.default if has_default else None,
        generated=column.generated if is_generated else None,
        refusal=column.refusal if is_generated else None,
        comment=column.comment if options & _Including.COMMENTS else None,
        identity=None,
        sequence=None,
    )


def inheriting(table: Table, parent: Table) -> Table:
    if parent.partitioning or parent.parent or parent.query:
        message = f'cannot inherit from "{parent.name}", which is not a plain table'
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, message)
    columns = {column.name: column for column in table.columns}
    for column in (parent.columns[at] for at in parent.declared_positions):
        copy = _copied(column, _Including.DEFAULTS | _Including.GENERATED)
        own = columns.get(column.name, copy)
        if own.type != column.type:
            message = f'inherited column "{column.name}" has a type conflict'
            raise SqlError(SqlState.DATATYPE_MISMATCH, message)
        columns[column.name] = replace(own, not_null=own.not_null or column.not_null)
    checks = {
        c.name: replace(c, comment=None) for c in (*table.checks, *parent.checks) if c.is_inherited
    }
    return replace(
        table,
        columns=tuple(columns.values()),
        checks=tuple(checks.values()),
        inherits=(*table.inherits, parent.oid),
    )
