"""ALTER TABLE and CREATE INDEX."""

import re

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.tables import Table, UniqueKey
from mppsim.sql.cloudberry import Clauses
from mppsim.sql.context import Context
from mppsim.sql.definitions.constraints import (
    key_name,
    with_column,
    with_constraint,
    with_default,
    with_key,
)
from mppsim.sql.definitions.distribution import check_keys, stated_distribution
from mppsim.sql.definitions.options import with_options
from mppsim.sql.definitions.tables import check_not_system_name
from mppsim.sql.names import column_position, written
from mppsim.sql.statements import AlterTable, NoEffect, Redistribute
from mppsim.sql.syntax import NOWHERE, refuse

_NO_EFFECT = {
    pg.AT_SetAccessMethod: "SET ACCESS METHOD",
    pg.AT_SetStatistics: "SET STATISTICS",
    pg.AT_ChangeOwner: "OWNER TO",
}


def object_kind(kind: pg.ObjectType) -> str:
    name = pg.ObjectType.Name(kind).removeprefix("OBJECT_").replace("_", " ")
    return name.replace("MATVIEW", "MATERIALIZED VIEW")


def _is_skipped(node: pg.AlterTableStmt | pg.RenameStmt, context: Context) -> bool:
    if node.missing_ok and context.names.find(node.relation) is None:
        context.notify(f'relation "{written(node.relation)}" does not exist, skipping')
        return True
    return False


def bind_alter_table(
    node: pg.AlterTableStmt, context: Context, clauses: Clauses
) -> AlterTable | Redistribute | NoEffect:
    if node.objtype != pg.OBJECT_TABLE:
        raise unsupported(f"ALTER {object_kind(node.objtype)}")
    if _is_skipped(node, context):
        return NoEffect("ALTER TABLE")
    old = new = context.names.user_table(node.relation)
    if clauses.redistributes:
        if len(node.cmds) > 1:
            raise unsupported("SET DISTRIBUTED together with other actions")
        distribution = stated_distribution(old, clauses) or old.distribution
        check_keys(replace(old, distribution=distribution))
        return Redistribute(old, distribution)
    for action in node.cmds:
        new = _altered(new, action.alter_table_cmd, context)
    check_keys(new)
    return AlterTable(old, new)


def _altered(table: Table, action: pg.AlterTableCmd, context: Context) -> Table:
    definition: pg.Node = getattr(action, "def")
    match action.subtype:
        case pg.AT_AddConstraint:
            return with_constraint(table, definition.constraint, context)
        case pg.AT_DropConstraint:
            return _without_key(table, action, context)
        case pg.AT_ColumnDefault:
            position = column_position(table, action.name, NOWHERE)
            if definition.WhichOneof("node"):
                return with_default(table, position, definition, context)
            return with_column(table, position, default=None)
        case pg.AT_SetNotNull:
            return with_column(table, column_position(table, action.name, NOWHERE), not_null=True)
        case pg.AT_DropNotNull:
            position = column_position(table, action.name, NOWHERE)
            if any(key.primary and position in key.columns for key in table.unique_keys):
                message = f'column "{action.name}" is in a primary key'
                raise SqlError(SqlState.INVALID_TABLE_DEFINITION, message)
            return with_column(table, position, not_null=False)
        case pg.AT_SetRelOptions | pg.AT_ResetRelOptions:
            reset = action.subtype == pg.AT_ResetRelOptions
            return with_options(table, definition.list.items, context, reset)
        case pg.AT_SetOptions | pg.AT_ResetOptions:
            position = column_position(table, action.name, NOWHERE)
            reset = action.subtype == pg.AT_ResetOptions
            column = with_options(table.columns[position], definition.list.items, context, reset)
            return with_column(table, position, target_distinct=column.target_distinct)
        case subtype if subtype in _NO_EFFECT:
            context.notify_no_effect(_NO_EFFECT[subtype])
            return table
    words = re.findall("[A-Z][a-z]+", pg.AlterTableType.Name(action.subtype))
    raise unsupported(f"ALTER TABLE ... {' '.join(words).upper()}")


def _without_key(table: Table, action: pg.AlterTableCmd, context: Context) -> Table:
    kept = tuple(key for key in table.unique_keys if key.name != action.name)
    if kept == table.unique_keys:
        message = f'constraint "{action.name}" of relation "{table.name}" does not exist'
        if not action.missing_ok:
            raise SqlError(SqlState.UNDEFINED_OBJECT, message)
        context.notify(f"{message}, skipping")
    return replace(table, unique_keys=kept)


def bind_rename(node: pg.RenameStmt, context: Context) -> AlterTable | NoEffect:
    if node.rename_type not in (pg.OBJECT_TABLE, pg.OBJECT_COLUMN):
        kind = object_kind(node.rename_type).replace("TABCONSTRAINT", "CONSTRAINT")
        raise unsupported(f"renaming a {kind.lower()}")
    if _is_skipped(node, context):
        return NoEffect("ALTER TABLE")
    table, name = context.names.user_table(node.relation), node.newname
    if node.rename_type == pg.OBJECT_TABLE:
        if context.names.catalog.relation(table.schema, name) is not None:
            raise SqlError(SqlState.DUPLICATE_TABLE, f'relation "{name}" already exists')
        return AlterTable(table, replace(table, name=name))
    position = column_position(table, node.subname, NOWHERE)
    check_not_system_name(name)
    if any(column.name == name for column in table.columns):
        message = f'column "{name}" of relation "{table.name}" already exists'
        raise SqlError(SqlState.DUPLICATE_COLUMN, message)
    return AlterTable(table, with_column(table, position, name=name))


def bind_create_index(node: pg.IndexStmt, context: Context) -> AlterTable | NoEffect:
    """There are no indexes, but a unique one is also a constraint."""
    table = context.names.user_table(node.relation)
    names = [item.index_elem.name for item in node.index_params]
    positions = tuple(dict.fromkeys(column_position(table, n, NOWHERE) for n in names if n))
    if not node.unique:
        context.notify_no_effect("CREATE INDEX")
        return NoEffect("CREATE INDEX")
    refuse(node, where_clause="a partial unique index", nulls_not_distinct="NULLS NOT DISTINCT")
    if not all(names):
        raise unsupported("a unique index on an expression")
    name = node.idxname or key_name(table, positions, "idx")
    if node.if_not_exists and any(key.name == name for key in table.unique_keys):
        context.notify(f'relation "{name}" already exists, skipping')
        return NoEffect("CREATE INDEX")
    new = with_key(table, UniqueKey(name, positions))
    check_keys(new)
    return AlterTable(table, new, "CREATE INDEX")
