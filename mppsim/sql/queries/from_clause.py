"""The items of FROM."""

from collections.abc import Sequence

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BIGINT
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.expressions import Column, Constant, Expression, columns_in
from mppsim.plan.nodes import Node, Series, Values
from mppsim.plan.tables import Reference, Relation, Table, View
from mppsim.sql.building import ONE_ROW, attach, keep, project
from mppsim.sql.context import Context, Rows
from mppsim.sql.expressions.arrays import positions
from mppsim.sql.expressions.records import field_types, fields_of
from mppsim.sql.parse import parse_stored_query
from mppsim.sql.queries.ctes import read_cte
from mppsim.sql.queries.joins import Item, bind_join, cross
from mppsim.sql.queries.stored_rows import scan_table, sequence_row
from mppsim.sql.queries.targets import column_name
from mppsim.sql.scope import Clause, Level, Scope
from mppsim.sql.sources import Source, renamed
from mppsim.sql.syntax import content_of, kind_of, location_of, refuse, unsupported_at

_LATERAL = Clause("FROM clause of their own query level")
_FUNCTION = Clause("functions in FROM", series=True)
_REFUSED = {"range_table_sample": "TABLESAMPLE", "range_table_func": "XMLTABLE"}
_RESULT_NAMES = {"pg_partition_ancestors": "relid"}  # functions that name their one column


def bind_from(nodes: Sequence[pg.Node], level: Level) -> Item:
    whole = None
    for node in nodes:
        item = _bind_item(node, level, whole.sources if whole else [])
        whole = cross(whole, item, level) if whole else item
    return whole or Item([], lambda: ONE_ROW)


def _bind_item(node: pg.Node, level: Level, earlier: list[Source]) -> Item:
    """`earlier` is what LATERAL may read."""
    item = content_of(node)
    match kind_of(node):
        case "range_var":
            return _named(item, level)
        case "join_expr":
            left = _bind_item(item.larg, level, earlier)
            right = _bind_item(item.rarg, level, earlier + left.sources)
            return bind_join(item, left, right, level)
        case "range_subselect":
            scope = Scope(level, earlier if item.lateral else [], _LATERAL)
            return _derived(scope.bind_subquery(item.subquery.select_stmt), item.alias, None, scope)
        case "range_function":
            return _function(item, Scope(level, earlier, _FUNCTION))
    raise unsupported_at(location_of(node), _REFUSED.get(kind_of(node), "JSON_TABLE"))


def _named(node: pg.RangeVar, level: Level) -> Item:
    context, name, schema = level.context, node.relname, None
    if name in level.ctes and not node.schemaname:
        rows = read_cte(level.ctes[name], node.alias.aliasname or name, context)
    elif (sequence := context.names.find_sequence(node)) and not context.names.find(node):
        rows, schema = sequence_row(sequence, context), sequence.schema
    else:
        relation = context.names.relation(node)
        context.use(relation)
        width = _visible_width(relation, context.names.view)
        if context.recording:
            reference = Reference(node.location, relation.oid, width, bool(node.alias.aliasname))
            context.recording.references.add(reference)
        if isinstance(relation, Table):
            return scan_table(relation, node, level)
        relation.check_is_readable()
        plan, columns = _read_view(relation, context)
        context.origins |= {each.id: (relation.oid, at + 1) for at, each in enumerate(columns)}
        names, schema = tuple(column.name for column in relation.columns[:width]), relation.schema
        rows = Rows(keep(plan, columns[:width]), columns[:width], names)
    item = _derived(rows, node.alias, name, Scope(level, [], _LATERAL))
    item.sources[0].schema = None if node.alias.aliasname else schema
    return item


def _visible_width(relation: Relation, reader: View | None) -> int:
    """A view does not see the columns that a view below it has gained since."""
    references = (reader.references or ()) if reader else ()
    widths = (each.width for each in references if each.oid == relation.oid)
    return next(widths, len(relation.columns))


def _read_view(view: View, context: Context) -> tuple[Node, tuple[Column, ...]]:
    """The readers of a large view share it, unless each must draw its own volatile values."""
    if not context.expands_views:
        columns = tuple(context.ids.column(column.type) for column in view.columns)
        return Values(columns, ()), columns
    if view.oid not in context.shared_views:
        with context.measured() as extent, context.repeating(view.oid in context.volatile_views):
            rows = _expand(view, context)
        if extent.is_volatile and extent.is_large:
            context.volatile_views.add(view.oid)
        if extent.is_volatile or not extent.is_large:
            return rows.node, rows.columns
        context.shared_views[view.oid] = context.share(keep(rows.node, rows.columns), view.name)
    scan = context.read(context.shared_views[view.oid], view.name)
    return scan, scan.columns


def _expand(view: View, context: Context) -> Rows:
    """Only a data directory of an earlier release can hold a view that fails here."""
    if view.oid in context.open_views:
        raise _broken(view, "reads itself")
    context.open_views.add(view.oid)
    with context.elsewhere(context.names.inside(view)):
        rows = context.binders.query(parse_stored_query(view.sql), context)
    context.open_views.remove(view.oid)
    if len(rows.columns) != len(view.columns):
        raise _broken(view, "has more columns than when it was made")
    return rows


def _broken(view: View, fault: str) -> SqlError:
    hint = "Replace the view, or drop it and create it again."
    return SqlError(SqlState.INVALID_OBJECT_DEFINITION, f'view "{view.name}" {fault}', hint=hint)


def _derived(rows: Rows, alias: pg.Alias, own_name: str | None, scope: Scope) -> Item:
    name = alias.aliasname or own_name
    names = renamed(rows.names, alias.colnames, f'table "{name}"')
    labels = scope.context.ids.labels
    for column, label in zip(rows.columns, names, strict=True):
        labels.setdefault(column.id, f"{name}.{label}" if name else label)
    source = Source(name, names, rows.columns.__getitem__)
    return Item([source], lambda: rows.node, _lateral_reads(scope))


def _lateral_reads(scope: Scope) -> set[int]:
    return columns_in(*[read.value for read in scope.reads + scope.subquery_reads])


def _function(node: pg.RangeFunction, scope: Scope) -> Item:
    """A function gives one column, which an alias of the table names too, or a record's fields."""
    call = node.functions[0].list.items[0]
    refuse(node, location_of(call), is_rowsfrom="ROWS FROM", coldeflist="a column definition list")
    value, context = scope.bind_typed(call), scope.context
    values = [value, _ordinality(scope)] if node.ordinality else [value]
    name = node.alias.aliasname or column_name(call)
    foreign = scope.level.foreign | _lateral_reads(scope)
    result = project(attach(ONE_ROW, scope.steps), values, context.ids, foreign)
    context.ids.labels.pop(result.columns[0].id, None)
    names = [_RESULT_NAMES.get(column_name(call), name)]
    if types := field_types(value):
        fields = fields_of(result.columns[0], types, context)
        result = project(result, [*fields.values(), *result.columns[1:]], context.ids)
        names = list(fields)
    names += ["ordinality"] * node.ordinality
    return _derived(Rows.of(result, tuple(names)), node.alias, name, scope)


def _ordinality(scope: Scope) -> Expression:
    series = next((step for step in scope.steps if isinstance(step, Series)), None)
    if series is None:
        return Constant(1, BIGINT)
    if series.start.type.is_array:
        return scope.context.coerce(positions(scope), BIGINT)
    if not series.column.type.is_integer:
        raise unsupported(f"WITH ORDINALITY for a series of {series.column.type.kind}")
    call = scope.context.call
    distance = call("-", scope.context.coerce(series.column, BIGINT), series.start)
    return call("+", call("/", distance, series.step), Constant(1, BIGINT))
