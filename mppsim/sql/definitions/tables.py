"""CREATE TABLE, CREATE TABLE AS and SELECT INTO."""

from collections.abc import Sequence

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.columns.types import UNSTORED_KINDS
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.tables import Distribution, Policy, Table, TableColumn, UniqueKey
from mppsim.sql.changes import insertion
from mppsim.sql.cloudberry import PARTITIONING, Clauses
from mppsim.sql.context import Context, Rows
from mppsim.sql.definitions.constraints import key_name, with_constraint, with_key
from mppsim.sql.definitions.distribution import (
    check_keys,
    default_distribution,
    stated_distribution,
)
from mppsim.sql.definitions.options import with_options
from mppsim.sql.expressions.terms import check_collation
from mppsim.sql.names import duplicate_column
from mppsim.sql.sources import SEGMENT_ID_NAME
from mppsim.sql.statements import CreateTable
from mppsim.sql.syntax import NOWHERE, error_at, first_select, kind_of, refuse, strings
from mppsim.sql.type_names import type_named

_MAX_COLUMNS = 1600
_LIKE_DEFAULTS, _LIKE_INDEXES = 1 << 3, 1 << 6


def bind_create_table(node: pg.CreateStmt, context: Context, clauses: Clauses) -> CreateTable:
    refuse(node, partbound="PARTITION OF", of_typename="a typed table")
    if node.inh_relations:
        raise unsupported("INHERITS")
    _check_storage(node.oncommit, node.access_method, node.tablespacename, context)
    if node.HasField("partspec"):
        context.notify_no_effect(PARTITIONING)
    table, inherited = with_options(_new_table(node.relation, context), node.options, context), None
    constraints: list[tuple[pg.Constraint, int | None]] = []
    for element in node.table_elts:
        if kind_of(element) == "column_def":
            own = element.column_def.constraints
            _check_consistent(element.column_def)
            constraints += [(item.constraint, len(table.columns)) for item in own]
            table = replace(table, columns=(*table.columns, _column(element.column_def)))
        elif kind_of(element) == "constraint":
            constraints.append((element.constraint, None))
        else:
            table, copied = _like(table, element.table_like_clause, context)
            inherited = inherited or copied
    check_columns(table.columns)
    for constraint, column in constraints:
        table = with_constraint(table, constraint, context, column)
    return CreateTable(_distributed(table, clauses, context, inherited), node.if_not_exists)


def _new_table(name: pg.RangeVar, context: Context) -> Table:
    if name.relpersistence == "u":
        context.notify_no_effect("UNLOGGED")
    return Table(
        0, context.names.creation_schema(name), name.relname, (), Distribution(Policy.RANDOM)
    )


def _check_storage(on_commit: int, method: str, tablespace: str, context: Context) -> None:
    if on_commit in (pg.ONCOMMIT_DELETE_ROWS, pg.ONCOMMIT_DROP):
        raise unsupported("ON COMMIT DELETE ROWS or DROP")
    stated = {f"USING {method}": method, "TABLESPACE": tablespace}
    for clause, is_given in stated.items():
        if is_given:
            context.notify_no_effect(clause)


def _column(node: pg.ColumnDef) -> TableColumn:
    if node.HasField("coll_clause"):
        check_collation(node.coll_clause)
    return TableColumn(node.colname, type_named(node.type_name))


def _check_consistent(node: pg.ColumnDef) -> None:
    kinds = [item.constraint.contype for item in node.constraints]
    if pg.CONSTR_NULL in kinds and pg.CONSTR_NOTNULL in kinds:
        message = f'conflicting NULL/NOT NULL declarations for column "{node.colname}"'
        raise error_at(node.location, SqlState.SYNTAX_ERROR, message)
    if kinds.count(pg.CONSTR_DEFAULT) > 1:
        message = f'multiple default values specified for column "{node.colname}"'
        raise error_at(node.location, SqlState.SYNTAX_ERROR, message)


def check_columns(columns: Sequence[TableColumn]) -> None:
    if len(columns) > _MAX_COLUMNS:
        raise SqlError(SqlState.TOO_MANY_COLUMNS, f"tables can have at most {_MAX_COLUMNS} columns")
    seen = set()
    for column in columns:
        if column.name in seen:
            raise duplicate_column(column.name, NOWHERE)
        seen.add(column.name)


def check_not_system_name(name: str) -> None:
    if name == SEGMENT_ID_NAME:
        message = f'column name "{name}" conflicts with a system column name'
        raise SqlError(SqlState.DUPLICATE_COLUMN, message)


def _like(
    table: Table, node: pg.TableLikeClause, context: Context
) -> tuple[Table, Distribution | None]:
    """The table with another's columns added, and the other's distribution in its terms."""
    model, shift = context.names.relation(node.relation), len(table.columns)
    with_defaults = node.options & _LIKE_DEFAULTS
    columns = [c if with_defaults else replace(c, default=None) for c in model.columns]
    table = replace(table, columns=(*table.columns, *columns))
    if not isinstance(model, Table) or model.distribution.policy is Policy.COORDINATOR:
        return table, None
    for key in model.unique_keys if node.options & _LIKE_INDEXES else ():
        positions = tuple(shift + at for at in key.columns)
        name = key_name(table, positions, "pkey" if key.primary else "key")
        table = with_key(table, UniqueKey(name, positions, key.primary))
    placing = tuple(shift + at for at in model.distribution.columns)
    return table, Distribution(model.distribution.policy, placing)


def _distributed(
    table: Table, clauses: Clauses, context: Context, inherited: Distribution | None = None
) -> Table:
    for column in table.columns:
        check_not_system_name(column.name)
    for clause in clauses.ignored:
        context.notify_no_effect(clause)
    distribution = stated_distribution(table, clauses)
    if distribution is None and inherited is not None:
        context.notify(
            "table doesn't have 'DISTRIBUTED BY' clause, "
            "defaulting to distribution columns from LIKE table"
        )
    distribution = distribution or inherited or default_distribution(table, context)
    table = replace(table, distribution=distribution)
    check_keys(table)
    return table


def bind_create_table_as(
    node: pg.CreateTableAsStmt, context: Context, clauses: Clauses
) -> CreateTable:
    if node.objtype == pg.OBJECT_MATVIEW:
        raise unsupported("a materialized view")
    if not node.query.HasField("select_stmt"):
        raise unsupported("CREATE TABLE AS EXECUTE")
    into = node.into
    _check_storage(into.on_commit, into.access_method, into.table_space_name, context)
    rows = context.binders.query(node.query.select_stmt, context)
    table = replace(_new_table(into.rel, context), columns=columns_for(rows, into.col_names))
    for column in table.columns:
        if column.type.kind in UNSTORED_KINDS:
            raise unsupported(f"a column of type {column.type}")
    table = _distributed(with_options(table, into.options, context), clauses, context)
    if into.skip_data:
        return CreateTable(table, node.if_not_exists, tag="CREATE TABLE AS")
    query = insertion(table, dict(enumerate(rows.columns)), rows.node, context)
    return CreateTable(table, node.if_not_exists, query)


def select_into_as_create(node: pg.SelectStmt) -> pg.CreateTableAsStmt | None:
    """The statement that SELECT ... INTO is another spelling of."""
    if not first_select(node).HasField("into_clause"):
        return None
    create = pg.CreateTableAsStmt(into=first_select(node).into_clause)
    create.query.select_stmt.CopyFrom(node)
    first_select(create.query.select_stmt).ClearField("into_clause")
    return create


def columns_for(rows: Rows, aliases: Sequence[pg.Node]) -> tuple[TableColumn, ...]:
    """The columns of a table or view that holds a query's rows."""
    if len(aliases) > len(rows.names):
        raise SqlError(SqlState.SYNTAX_ERROR, "too many column names were specified")
    names = (*strings(aliases), *rows.names[len(aliases) :])
    # A numeric without a declared precision takes any scale later, whatever the query's has.
    types = [replace(c.type, scale=None) if c.type.length is None else c.type for c in rows.columns]
    columns = tuple(map(TableColumn, names, types))
    check_columns(columns)
    return columns
