"""CREATE TABLE, CREATE TABLE AS and SELECT INTO."""

from collections.abc import Sequence

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.columns.types import UNSTORED_KINDS
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.tables import TEMPORARY_SCHEMA, Distribution, Policy, Table, TableColumn
from mppsim.sql.changes import insertion
from mppsim.sql.cloudberry import Clauses
from mppsim.sql.context import Context, Rows
from mppsim.sql.definitions import partitions
from mppsim.sql.definitions.columns import declared_type, with_new_column
from mppsim.sql.definitions.constraints import with_constraint
from mppsim.sql.definitions.copies import inheriting, like
from mppsim.sql.definitions.distribution import (
    check_keys,
    default_distribution,
    stated_distribution,
)
from mppsim.sql.definitions.draft import Draft
from mppsim.sql.definitions.options import with_options
from mppsim.sql.definitions.user_types import existing_type
from mppsim.sql.names import column_position, duplicate_column
from mppsim.sql.sources import SEGMENT_ID_NAME
from mppsim.sql.statements import CreateTable, Define, NoEffect
from mppsim.sql.syntax import NOWHERE, first_select, kind_of, strings

_MAX_COLUMNS = 1600
_TAG = "CREATE TABLE"


def bind_create_table(node: pg.CreateStmt, context: Context, clauses: Clauses) -> Define | NoEffect:
    _check_storage(node.oncommit, node.access_method, node.tablespacename, context)
    draft = Draft(context)
    table = with_options(_new_table(node.relation, context), node.options, context)
    if node.if_not_exists and context.names.is_taken(table.schema, table.name):
        return context.skipping(_TAG, f'relation "{table.name}" already exists')
    parents = [context.names.user_table(item.range_var) for item in node.inh_relations]
    table, model = _with_elements(_with_given_columns(table, node, parents, context), node, draft)
    if table.parent:
        if stated_distribution(table, clauses) not in (None, table.distribution):
            raise unsupported("a partition with another distribution than its parent's")
        partitions.admit(parents[0], table, draft)
    else:
        table = _distributed(table, clauses, context, model or next(iter(parents), None))
    if node.HasField("partspec"):
        table = partitions.partitioned(table, node.partspec, draft)
    table = partitions.with_listed_partitions(table, clauses.partitions, draft)
    if table.partitioning and table.inherits:
        message = "cannot create partitioned table as inheritance child"
        raise SqlError(SqlState.INVALID_OBJECT_DEFINITION, message)
    draft.put(table)
    return draft.statement(_TAG)


def _with_given_columns(
    table: Table, node: pg.CreateStmt, parents: Sequence[Table], context: Context
) -> Table:
    """With the columns that come from PARTITION OF, INHERITS or OF a type."""
    if node.HasField("partbound"):
        bound = partitions.stated_bound(parents[0], node.partbound, context)
        return partitions.blank_partition(parents[0], table, bound)
    if node.HasField("of_typename"):
        fields = existing_type(strings(node.of_typename.names), context).fields
        return replace(table, columns=tuple(TableColumn(*field) for field in fields))
    for parent in parents:
        if parent.schema == TEMPORARY_SCHEMA != table.schema:
            message = f'cannot inherit from temporary relation "{parent.name}"'
            raise SqlError(SqlState.WRONG_OBJECT_TYPE, message)
        table = inheriting(table, parent)
    return table


def _with_elements(table: Table, node: pg.CreateStmt, draft: Draft) -> tuple[Table, Table | None]:
    """With what stands in the parentheses; and the first table that it is LIKE."""
    given, model = {column.name for column in table.columns}, None
    constraints: list[tuple[pg.Constraint, int | None]] = []
    for element in node.table_elts:
        if kind_of(element) == "column_def":
            column, position = element.column_def, len(table.columns)
            if column.colname in given or not column.HasField("type_name"):
                position = column_position(table, column.colname, column.location)
                _check_same_type(table.columns[position], column, draft)
            else:
                table = with_new_column(table, column, draft)
            constraints += [(item.constraint, position) for item in column.constraints]
        elif kind_of(element) == "constraint":
            constraints.append((element.constraint, None))
        else:
            other = draft.names.relation(element.table_like_clause.relation)
            table = like(table, other, element.table_like_clause.options, draft)
            model = model or (other if isinstance(other, Table) else None)
    check_columns(table.columns)
    # A foreign key may refer to the table's own primary key.
    for constraint, at in sorted(constraints, key=lambda c: c[0].contype == pg.CONSTR_FOREIGN):
        table = with_constraint(table, constraint, draft, at)
    return table, model


def _check_same_type(inherited: TableColumn, node: pg.ColumnDef, draft: Draft) -> None:
    if node.HasField("type_name") and declared_type(node.type_name, draft)[0] != inherited.type:
        message = f'column "{inherited.name}" has a type conflict'
        raise SqlError(SqlState.DATATYPE_MISMATCH, message)


def _new_table(name: pg.RangeVar, context: Context) -> Table:
    if name.relpersistence == "u":
        context.notify_no_effect("UNLOGGED")
    oid, schema = next(context.definitions.unused_oids), context.names.creation_schema(name)
    return Table(oid, schema, name.relname, (), Distribution(Policy.RANDOM))


def _check_storage(on_commit: int, method: str, tablespace: str, context: Context) -> None:
    if on_commit in (pg.ONCOMMIT_DELETE_ROWS, pg.ONCOMMIT_DROP):
        raise unsupported("ON COMMIT DELETE ROWS or DROP")
    if method:
        context.notify_no_effect(f"USING {method}")
    if tablespace:
        context.notify_no_effect("TABLESPACE")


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


def _distributed(
    table: Table, clauses: Clauses, context: Context, model: Table | None = None
) -> Table:
    """Checks that its columns can be stored too. It is LIKE `model`, or inherits from it."""
    for column in table.columns:
        check_not_system_name(column.name)
        if column.type.kind in UNSTORED_KINDS:
            raise unsupported(f"a column of type {column.type}")
    for clause in clauses.ignored:
        context.notify_no_effect(clause)
    if distribution := stated_distribution(table, clauses):
        check_keys(replace(table, distribution=distribution))
    return replace(table, distribution=distribution or default_distribution(table, model, context))


def bind_create_table_as(
    node: pg.CreateTableAsStmt, context: Context, clauses: Clauses
) -> CreateTable:
    if not node.query.HasField("select_stmt"):
        raise unsupported("CREATE TABLE AS EXECUTE")
    into = node.into
    _check_storage(into.on_commit, into.access_method, into.table_space_name, context)
    rows = context.binders.query(node.query.select_stmt, context)
    table = replace(_new_table(into.rel, context), columns=columns_for(rows, into.col_names))
    table = _distributed(with_options(table, into.options, context), clauses, context)
    if into.skip_data:
        return CreateTable(table, node.if_not_exists)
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
