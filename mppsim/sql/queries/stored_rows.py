"""Tables and sequences in FROM."""

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BIGINT, BOOLEAN, INTEGER
from mppsim.errors import SqlError, SqlState
from mppsim.plan import nodes as n
from mppsim.plan.build import no_rows
from mppsim.plan.expressions import Call, Column, Constant
from mppsim.plan.objects import NumberSequence
from mppsim.plan.remote import RemoteTable
from mppsim.plan.tables import Table
from mppsim.sql.building import ONE_ROW, project
from mppsim.sql.context import Context, Rows
from mppsim.sql.names import column_position
from mppsim.sql.partition_bounds import levels
from mppsim.sql.queries.joins import Item
from mppsim.sql.scope import Level
from mppsim.sql.sources import Source, TableScan, renamed


def scan_table(table: Table, node: pg.RangeVar, level: Level) -> Item:
    context, alias = level.context, node.alias
    name, positions = alias.aliasname or table.name, table.declared_positions
    check_is_populated(table, context)
    scan = TableScan(table, name, context.ids)
    level.scans.append(scan)
    if table.partitioning:
        scan.partitions = levels(table, context)

    def read(at: int) -> Column:
        if at < 0:
            return scan.read(at)
        column = readable(scan, positions[at])
        context.origins[column.id] = table.oid, at + 1
        return column

    def build() -> n.Node:
        if table.partitioning:
            return scan.node() if node.inh else no_rows(scan.node())
        heirs = context.definitions.family(table)[1:] if node.inh else []
        return _with_heirs(scan, heirs) if heirs else scan.node()

    names = renamed([table.columns[at].name for at in positions], alias.colnames, f'table "{name}"')
    schema = None if alias.aliasname else table.schema
    return Item([Source(name, names, read, schema, not isinstance(table, RemoteTable))], build)


def check_is_populated(table: Table, context: Context) -> None:
    if context.expands_views and not table.is_populated:
        raise SqlError(
            SqlState.OBJECT_NOT_IN_PREREQUISITE_STATE,
            f'materialized view "{table.name}" has not been populated',
            hint="Use the REFRESH MATERIALIZED VIEW command.",
        )


def readable(scan: TableScan, position: int) -> Column:
    if position >= 0 and (column := scan.table.columns[position]).refusal:
        message = f'generated column "{column.name}" cannot be read: {column.refusal}'
        raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message)
    return scan.read(position)


def _with_heirs(scan: TableScan, heirs: list[Table]) -> n.Append:
    """The columns that have been read from `scan`, with the rows of the inheriting tables too."""
    parent, branches, sources = scan.table, [], []
    for table in (parent, *heirs):
        own = TableScan(table, table.name, scan.ids)
        positions = (
            column_position(table, parent.columns[at].name) if at >= 0 else at
            for at in scan.columns
        )
        sources.append(tuple(readable(own, at) for at in positions))
        branches.append(own.node())
    return n.Append(tuple(branches), tuple(scan.columns.values()), tuple(sources))


def sequence_row(sequence: NumberSequence, context: Context) -> Rows:
    context.note_use(sequence.oid)
    context.count_volatile_call()
    oid = Constant(sequence.oid, INTEGER)
    last, is_called = (
        Call("sequence_state", (oid, Constant(at, INTEGER)), type)
        for at, type in enumerate((BIGINT, BOOLEAN))
    )
    row = project(ONE_ROW, [last, Constant(0, BIGINT), is_called], context.ids)
    return Rows.of(row, ("last_value", "log_cnt", "is_called"))
