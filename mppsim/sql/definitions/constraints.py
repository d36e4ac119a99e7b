"""Defaults, NOT NULL and keys. Each function returns the table as it would be afterwards."""

from collections.abc import Sequence
from itertools import count
from typing import Any

import postgast
from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.errors import SqlError, SqlState
from mppsim.plan.tables import Table, UniqueKey
from mppsim.sql.changes import check_default
from mppsim.sql.context import Context
from mppsim.sql.names import column_positions
from mppsim.sql.stored import fixed_default
from mppsim.sql.syntax import error_at, refuse, strings, unsupported_at

_REFUSED = {
    pg.CONSTR_CHECK: "a CHECK constraint",
    pg.CONSTR_FOREIGN: "a foreign key",
    pg.CONSTR_EXCLUSION: "an exclusion constraint",
    pg.CONSTR_IDENTITY: "an identity column",
    pg.CONSTR_GENERATED: "a generated column",
    pg.CONSTR_ATTR_DEFERRABLE: "a deferrable constraint",
    pg.CONSTR_ATTR_DEFERRED: "a deferrable constraint",
}


def with_column(table: Table, position: int, **changes: Any) -> Table:
    columns = list(table.columns)
    columns[position] = replace(columns[position], **changes)
    return replace(table, columns=tuple(columns))


def with_default(table: Table, position: int, node: pg.Node, context: Context) -> Table:
    check_default(node, table.columns[position], context)
    select = pg.SelectStmt(
        target_list=[pg.Node(res_target=pg.ResTarget(val=node))],
        op=pg.SETOP_NONE,
        limit_option=pg.LIMIT_OPTION_DEFAULT,
    )
    text = postgast.deparse(pg.ParseResult(stmts=[pg.RawStmt(stmt=pg.Node(select_stmt=select))]))
    default = fixed_default(text.removeprefix("SELECT "), table.columns[position], context)
    return with_column(table, position, default=default)


def with_constraint(
    table: Table, node: pg.Constraint, context: Context, column: int | None = None
) -> Table:
    """`column` is the position of the column in whose definition the constraint stands."""
    if node.contype in _REFUSED:
        raise unsupported_at(node.location, _REFUSED[node.contype])
    refuse(
        node,
        node.location,
        deferrable="a deferrable constraint",
        nulls_not_distinct="NULLS NOT DISTINCT",
        without_overlaps="WITHOUT OVERLAPS",
        indexname="USING INDEX",
    )
    named = [(name, node.location) for name in strings(node.keys)]
    positions = column_positions(table, named) if column is None else (column,)
    match node.contype:
        case pg.CONSTR_NOTNULL:
            return with_column(table, positions[0], not_null=True)
        case pg.CONSTR_DEFAULT:
            return with_default(table, positions[0], node.raw_expr, context)
        case pg.CONSTR_PRIMARY | pg.CONSTR_UNIQUE:
            primary = node.contype == pg.CONSTR_PRIMARY
            if primary and any(key.primary for key in table.unique_keys):
                message = f'multiple primary keys for table "{table.name}" are not allowed'
                raise error_at(node.location, SqlState.INVALID_TABLE_DEFINITION, message)
            name = node.conname or key_name(table, positions, "pkey" if primary else "key")
            return with_key(table, UniqueKey(name, positions, primary))
    return table  # NULL, NOT DEFERRABLE and the like say what holds anyway


def key_name(table: Table, positions: Sequence[int], suffix: str) -> str:
    columns = [] if suffix == "pkey" else [table.columns[at].name for at in positions]
    stem, taken = "_".join([table.name, *columns, suffix]), {key.name for key in table.unique_keys}
    return next(name for number in count() if (name := f"{stem}{number or ''}") not in taken)


def with_key(table: Table, key: UniqueKey) -> Table:
    if any(key.name == other.name for other in table.unique_keys):
        raise SqlError(SqlState.DUPLICATE_TABLE, f'relation "{key.name}" already exists')
    for position in key.columns if key.primary else ():
        table = with_column(table, position, not_null=True)
    return replace(table, unique_keys=(*table.unique_keys, key))
