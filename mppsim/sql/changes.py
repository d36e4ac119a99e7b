"""INSERT, UPDATE and DELETE, each as a query and a `Change` that says what its rows mean."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from msgspec.structs import replace
from postgast import pg_query_pb2 as pg

from mppsim.columns.types import Kind, SqlType
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.casts import can_coerce
from mppsim.plan.expressions import Call, Constant, Expression
from mppsim.plan.nodes import Node, Project
from mppsim.plan.objects import UserType
from mppsim.plan.query import Change, Query
from mppsim.plan.tables import ROW_ID, SEGMENT_ID, Table, TableColumn, View
from mppsim.sql.building import ONE_ROW, attach, distinct, first_of_each, keep, project
from mppsim.sql.context import Context
from mppsim.sql.expressions.subqueries import bind_row_subquery
from mppsim.sql.names import column_position, column_positions
from mppsim.sql.queries.conditions import bind_conjuncts, filter_by
from mppsim.sql.queries.ctes import finish_query
from mppsim.sql.queries.from_clause import bind_from
from mppsim.sql.queries.joins import Item, cross
from mppsim.sql.queries.query import define_ctes
from mppsim.sql.queries.select import WHERE
from mppsim.sql.queries.set_operations import has_own_clauses
from mppsim.sql.queries.stored_rows import scan_table
from mppsim.sql.queries.values import ValueRows
from mppsim.sql.row_expressions import bind_stored, parse_expression
from mppsim.sql.row_rules import check_may_change, row_rules
from mppsim.sql.scope import Clause, Level, Scope
from mppsim.sql.statements import Modify
from mppsim.sql.syntax import (
    error_at,
    errors_at,
    first_location,
    kind_of,
    locate,
    location_of,
    refuse,
    unsupported_at,
)

_DEFAULT = Clause("DEFAULT expressions")
_UPDATE = Clause("UPDATE")

T = TypeVar("T")
ChangeSyntax: TypeAlias = pg.InsertStmt | pg.UpdateStmt | pg.DeleteStmt


def bind_insert(node: pg.InsertStmt, context: Context) -> Modify:
    table, level = _begin(node, context)
    if not table.columns:
        raise unsupported("a row without columns")
    targets = [target.res_target for target in node.cols]
    for target in targets:
        refuse(target, target.location, indirection="assignment to a field or element")
    positions = column_positions(table, [(target.name, target.location) for target in targets])
    query = node.select_stmt.select_stmt
    with errors_at(first_location(query)):
        source, values = _new_rows(node, [table.columns[at] for at in positions], level)
        row = dict(zip(positions, values, strict=False))
        for number, position in enumerate(positions[: len(values)]):
            column = table.columns[position]
            if column.identity and node.override == pg.OVERRIDING_USER_VALUE:
                del row[position]
            elif column.generated or node.override != pg.OVERRIDING_SYSTEM_VALUE:
                _check_not_computed(
                    column, (each.list.items[number] for each in query.values_lists)
                )
        given = {at: value for at, value in row.items() if not table.columns[at].generated}
        return Modify(insertion(table, given, source, context))


def _check_not_computed(column: TableColumn, cells: Iterable[pg.Node]) -> None:
    """No `cells` means that the values come from a query."""
    is_computed = column.generated or column.identity == "ALWAYS"
    if is_computed and {kind_of(cell) for cell in cells} != {"set_to_default"}:
        message = f'column "{column.name}" is GENERATED ALWAYS, and can only be set to DEFAULT'
        raise SqlError(SqlState.GENERATED_ALWAYS, message)


def _new_rows(
    node: pg.InsertStmt, columns: Sequence[TableColumn], level: Level
) -> tuple[Node, Sequence[Expression]]:
    """The node that gives the rows, and the values in it for the first of `columns`."""
    if not node.HasField("select_stmt"):
        return ONE_ROW, ()
    query, context = node.select_stmt.select_stmt, level.context
    if not query.values_lists or has_own_clauses(query) or query.HasField("with_clause"):
        rows = context.binders.query(query, context, None, level.ctes, leave_untyped=True)
        _check_width(len(rows.columns), len(columns), node)
        return rows.node, rows.values()
    first = query.values_lists[0].list.items
    with errors_at(location_of(first[min(len(columns), len(first) - 1)])):
        _check_width(len(first), len(columns), node)
    return _listed_rows(query, columns[: len(first)], level)


def _listed_rows(
    query: pg.SelectStmt, columns: Sequence[TableColumn], level: Level
) -> tuple[Node, Sequence[Expression]]:
    """A cast costs as much for one cell as for a column, so cells stay constants where they can.

    Lengths and precisions are applied afterwards, as is a cast that all cells of a column need.
    """
    plain = [replace(column, type=column.type.plain) for column in columns]
    rows = ValueRows(query, level, lambda cell, at, scope: _new_value(cell, plain[at], scope))
    staged = list(map(_before_common_cast, zip(*rows.rows, strict=True), plain))
    rows.rows = list(zip(*[cells for cells, _ in staged], strict=True))
    source = rows.build([type for _, type in staged])
    pairs = zip(source.columns, plain, strict=True)
    return source, [level.context.coerce(cells, column.type, "explicit") for cells, column in pairs]


def _before_common_cast(
    cells: Sequence[Expression], column: TableColumn
) -> tuple[Sequence[Expression], SqlType]:
    """If every cell but the NULLs is a cast from one type: the cells uncast, and that type."""
    null = Constant(None, column.type)
    casts = [cell for cell in cells if isinstance(cell, Call) and cell.function == "cast"]
    inputs = [cast.args[0] for cast in casts if cast.type == cast.type.plain]
    types = {value.type for value in inputs}
    if len(types) != 1 or len(inputs) + cells.count(null) < len(cells):
        return cells, column.type
    (type,), remaining = types, iter(inputs)
    return [Constant(None, type) if cell == null else next(remaining) for cell in cells], type


def _check_width(width: int, most: int, node: pg.InsertStmt) -> None:
    if width > most:
        raise SqlError(SqlState.SYNTAX_ERROR, "INSERT has more expressions than target columns")
    if width < len(node.cols):
        message = "INSERT has more target columns than expressions"
        raise error_at(node.cols[width].res_target.location, SqlState.SYNTAX_ERROR, message)


def insertion(
    table: Table,
    values: Mapping[int, Expression],
    source: Node,
    context: Context,
    are_new: bool = True,
) -> Query:
    """Insert a row for each of `source`, with defaults at the positions that `values` lacks."""
    scope = Scope(Level(context, None, {}), [], _DEFAULT)
    row = [
        assigned(values[at], column, context) if at in values else _default(column, scope)
        for at, column in enumerate(table.columns)
    ]
    root = _with_generated(
        project(attach(source, scope.steps), row, context.ids), table, values, context
    )
    change = Change(table, inserts=True, deletes=False, rules=row_rules(table, context, are_new))
    return finish_query(root, root.columns, context, change)


def _with_generated(
    rows: Project, table: Table, given: Container[int], context: Context
) -> Project:
    """`rows` begin with the table's columns. Those that are generated get their values."""
    values: list[Expression] = list(rows.columns)
    for at, column in enumerate(table.columns):
        if column.generated and not column.refusal and at not in given:
            value = bind_stored(column.generated, table, rows.columns.__getitem__, context)
            values[at] = assigned(value, column, context)
    return rows if values == list(rows.columns) else project(rows, values, context.ids)


def bind_update(node: pg.UpdateStmt, context: Context) -> Modify:
    table, level = _begin(node, context)
    item = _target_and_others(table, node, node.from_clause, level)
    where = bind_conjuncts(node.where_clause, Scope(level, item.sources, WHERE), "WHERE")
    scope, scan = Scope(level, item.sources, _UPDATE), level.scans[0]
    changed = _assignments(node.target_list, table, scope)
    row = [changed.get(at) or scan.read(at) for at in range(len(table.columns))]
    identity = (scan.read(SEGMENT_ID), scan.read(ROW_ID))
    matches = filter_by(item.build(), where)
    if node.from_clause:
        matches = first_of_each(matches, identity, (), context.ids)
    root = project(attach(matches, scope.steps), [*row, *identity], context.ids)
    root = _with_generated(root, table, (), context)
    change = Change(table, inserts=True, deletes=True, rules=row_rules(table, context, True))
    return Modify(finish_query(root, root.columns, context, change))


def bind_delete(node: pg.DeleteStmt, context: Context) -> Modify:
    table, level = _begin(node, context)
    item = _target_and_others(table, node, node.using_clause, level)
    where = bind_conjuncts(node.where_clause, Scope(level, item.sources, WHERE), "WHERE")
    identity = (level.scans[0].read(SEGMENT_ID), level.scans[0].read(ROW_ID))
    matches = filter_by(item.build(), where)
    root = distinct(matches, identity) if node.using_clause else keep(matches, identity)
    return Modify(finish_query(root, identity, context, Change(table, inserts=False, deletes=True)))


def _begin(node: ChangeSyntax, context: Context) -> tuple[Table, Level]:
    refuse(node, returning_clause="RETURNING", on_conflict_clause="ON CONFLICT")
    if isinstance(view := context.names.relation(node.relation), View):
        view.check_is_readable()
        raise unsupported_at(node.relation.location, "changing the rows of a view")
    table = context.names.user_table(node.relation)
    context.use(table)
    event = type(node).__name__.removesuffix("Stmt").upper()
    check_may_change(table, event, context)
    if event != "INSERT" and context.definitions.children(table):
        if table.partitioning and not node.relation.inh:
            raise unsupported(f"{event} with ONLY on a partitioned table")
        if node.relation.inh and not table.partitioning:
            raise unsupported(f"{event} without ONLY on a table that others inherit from")
    return table, Level(context, None, define_ctes(node.with_clause, context, None, {}))


def _target_and_others(
    table: Table, node: ChangeSyntax, others: Sequence[pg.Node], level: Level
) -> Item:
    target = scan_table(table, node.relation, level)
    return cross(target, bind_from(others, level), level) if others else target


def _assignments(nodes: Sequence[pg.Node], table: Table, scope: Scope) -> dict[int, Expression]:
    changed: dict[int, Expression] = {}
    subquery_row: Sequence[Expression] = ()
    for node in nodes:
        target = node.res_target
        refuse(target, target.location, indirection="assignment to a field or element")
        position = column_position(table, target.name, target.location)
        if position in changed:
            message = f'multiple assignments to same column "{target.name}"'
            raise SqlError(SqlState.SYNTAX_ERROR, message)
        column, several = table.columns[position], target.val.multi_assign_ref
        cells = several.source.row_expr.args[several.colno - 1 : several.colno]
        _check_not_computed(column, cells if several.colno else [target.val])
        if not several.colno:
            changed[position] = _new_value(target.val, column, scope)
        elif several.source.HasField("row_expr"):
            cell = _field(several.source.row_expr.args, several)
            changed[position] = _new_value(cell, column, scope)
        elif several.source.sub_link.sub_link_type == pg.EXPR_SUBLINK:
            if several.colno == 1:
                subquery_row = bind_row_subquery(several.source.sub_link, scope)
            changed[position] = assigned(_field(subquery_row, several), column, scope.context)
        else:
            raise unsupported("assigning several columns from anything but a row or a subquery")
    return changed


def _field(row: Sequence[T], assignment: pg.MultiAssignRef) -> T:
    if len(row) != assignment.ncolumns:
        message = "number of columns does not match number of values"
        raise error_at(location_of(assignment.source), SqlState.SYNTAX_ERROR, message)
    return row[assignment.colno - 1]


def _new_value(node: pg.Node, column: TableColumn, scope: Scope) -> Expression:
    if node.HasField("set_to_default"):
        return _default(column, scope)
    if column.type.kind is Kind.OPAQUE and (bits := node.a_const.bsval.bsval).startswith("b"):
        return Constant(bits[1:], column.type)  # as a dump of INSERTs writes a bit string
    value = scope.bind(node)
    try:
        return assigned(value, column, scope.context)
    except SqlError as error:
        locate(error, location_of(node))
        raise


def _default(column: TableColumn, beside: Scope) -> Expression:
    context, default = beside.context, column.default
    if default is None and column.domain:
        domain = context.definitions.get(column.domain, UserType)
        default = domain.default if domain.type.is_array == column.type.is_array else None
    if default is None:
        return Constant(None, column.type)
    with context.elsewhere(context.names):
        return _new_value(parse_expression(default), column, beside)


def check_default(node: pg.Node, column: TableColumn, context: Context) -> None:
    scope = Scope(Level(context, None, {}), [], _DEFAULT)
    try:
        _new_value(node, column, scope)
    except SqlError as error:
        if error.state is SqlState.UNDEFINED_COLUMN:
            raise unsupported("a column in a DEFAULT expression", error.position) from None
        raise


def assigned(value: Expression, column: TableColumn, context: Context) -> Expression:
    if not can_coerce(value.type, column.type, "assignment"):
        raise SqlError(
            SqlState.DATATYPE_MISMATCH,
            f'column "{column.name}" is of type {column.type.kind} '
            f"but expression is of type {value.type.kind}",
            hint="You will need to rewrite or cast the expression.",
        )
    return context.coerce(value, column.type, "assignment")
