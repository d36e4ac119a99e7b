"""Calls with OVER, and their frames."""

from collections.abc import Sequence
from decimal import Decimal

from postgast import pg_query_pb2 as pg

from mppsim.columns import types as t
from mppsim.columns.types import Kind
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan.casts import can_coerce
from mppsim.plan.expressions import Column, Constant, Expression
from mppsim.plan.nodes import Frame, FrameBound, FrameUnit, WindowCall
from mppsim.sql.building import check_groupable
from mppsim.sql.expressions.aggregates import ARGUMENTS, bind_arguments, bind_orderings
from mppsim.sql.expressions.collecting import COLLECTING, collection
from mppsim.sql.expressions.signatures import AGGREGATES, WINDOW_FUNCTIONS, resolve
from mppsim.sql.scope import Clause, Level, Ordering, Scope, WindowUse
from mppsim.sql.syntax import error_at, refuse
from mppsim.values.calendar import DAY

_INSIDE = Clause("window definitions or window function arguments", aggregates=True)

# PostgreSQL's FRAMEOPTION bits. Each bound's bit for the end is twice that for the start.
_EXPLICIT, _ROWS, _GROUPS = 0x1, 0x4, 0x8
_DIRECTIONS = {0x20: -1, 0x80: 1, 0x200: 0, 0x800: -1, 0x2000: 1}
_EXCLUSIONS = {0x8000: "current row", 0x10000: "group", 0x20000: "ties"}


def define_windows(nodes: Sequence[pg.Node], level: Level) -> None:
    for node in nodes:
        window = node.window_def
        if window.name in level.named_windows:
            message = f'window "{window.name}" is already defined'
            raise error_at(window.location, SqlState.WINDOWING_ERROR, message)
        level.named_windows[window.name] = _inherit(window, level)


def _named(name: str, location: int, level: Level) -> pg.WindowDef:
    if name not in level.named_windows:
        raise error_at(location, SqlState.UNDEFINED_OBJECT, f'window "{name}" does not exist')
    return level.named_windows[name]


def _inherit(window: pg.WindowDef, level: Level) -> pg.WindowDef:
    """The definition, with the clauses of the window that it builds on."""
    if not window.refname:
        return window
    base = _named(window.refname, window.location, level)
    if window.partition_clause:
        fault = f'cannot override PARTITION BY clause of window "{base.name}"'
    elif window.order_clause and base.order_clause:
        fault = f'cannot override ORDER BY clause of window "{base.name}"'
    elif base.frame_options & _EXPLICIT:
        fault = f'cannot copy window "{base.name}" because it has a frame clause'
    else:
        whole = pg.WindowDef(partition_clause=base.partition_clause, order_clause=base.order_clause)
        whole.MergeFrom(window)
        return whole
    raise error_at(window.location, SqlState.WINDOWING_ERROR, fault)


def bind_window_call(name: str, node: pg.FuncCall, scope: Scope) -> Expression:
    _check_call(name, node, scope)
    level, over = scope.level, node.over
    window = _named(over.name, over.location, level) if over.name else _inherit(over, level)
    inner = Scope(level, scope.sources, _INSIDE)
    partition = tuple(dict.fromkeys(inner.bind_typed(key) for key in window.partition_clause))
    check_groupable(partition)
    order = bind_orderings(window.order_clause, inner)
    frame = _frame(window, order, inner)
    args, condition = bind_arguments(node, inner)
    drawn = inner.drawn((name, partition, tuple(order), frame, condition), args)
    collected = collection(name, drawn, scope.context) if name in COLLECTING else None
    if collected:
        name, drawn = "string_agg", collected.arguments
    signature = WINDOW_FUNCTIONS.get(name) or AGGREGATES[name]
    arguments, type = resolve(name, signature, drawn, scope.context)
    call = WindowCall(Column(0, type), name, arguments, frame, condition)
    use = WindowUse(partition, tuple(order), call)
    if use not in level.windows:
        level.windows[use] = scope.context.ids.column(type)
        level.before_windows += inner.steps
    return collected.finish(level.windows[use]) if collected else level.windows[use]


def _check_call(name: str, node: pg.FuncCall, scope: Scope) -> None:
    if scope.clause is ARGUMENTS:
        message = "aggregate function calls cannot contain window function calls"
        raise SqlError(SqlState.GROUPING_ERROR, message)
    if not scope.clause.windows:
        message = f"window functions are not allowed in {scope.clause.name}"
        raise SqlError(SqlState.WINDOWING_ERROR, message)
    refuse(
        node,
        agg_distinct="DISTINCT in a window function",
        agg_order="ORDER BY or WITHIN GROUP in a window function",
    )
    if name in WINDOW_FUNCTIONS:
        refuse(node, agg_filter="FILTER in a window function that is no aggregate")
    elif name not in AGGREGATES and name not in COLLECTING:
        message = f"OVER specified, but {name} is not a window function nor an aggregate function"
        raise SqlError(SqlState.WRONG_OBJECT_TYPE, message)


def _frame(window: pg.WindowDef, order: list[Ordering], scope: Scope) -> Frame:
    """For RANGE with an offset this widens the key in `order` to the type of its bounds."""
    options = window.frame_options
    if not options & _EXPLICIT:
        return Frame()
    unit = {_ROWS: FrameUnit.ROWS, _GROUPS: FrameUnit.GROUPS}.get(
        options & (_ROWS | _GROUPS), FrameUnit.RANGE
    )
    if unit is FrameUnit.GROUPS and not order:
        raise SqlError(SqlState.WINDOWING_ERROR, "GROUPS mode requires an ORDER BY clause")
    bounds = []
    for shift, field in enumerate(("start_offset", "end_offset")):
        direction = next(way for bit, way in _DIRECTIONS.items() if options & bit << shift)
        offset = None
        if window.HasField(field):
            offset = _offset(getattr(window, field), unit, scope)
            if unit is FrameUnit.RANGE:
                offset = _key_at(direction, offset, order, scope)
        bounds.append(FrameBound(direction, offset))
    exclude = next((what for bit, what in _EXCLUSIONS.items() if options & bit), "")
    return Frame(unit, bounds[0], bounds[1], exclude)


def _offset(node: pg.Node, unit: FrameUnit, scope: Scope) -> Expression:
    construct = unit.upper()
    inner = Scope(scope.level, scope.sources, Clause(f"window {construct}"))
    offset = inner.bind(node)
    if inner.reads or inner.subquery_reads:
        message = f"argument of {construct} must not contain variables"
        raise SqlError(SqlState.INVALID_COLUMN_REFERENCE, message)
    scope.steps += inner.steps
    if isinstance(offset, Constant) and offset.value is None:
        raise SqlError(SqlState.NULL_VALUE_NOT_ALLOWED, "frame offset must not be null")
    return offset if unit is FrameUnit.RANGE else scope.context.require(offset, t.BIGINT, construct)


def _key_at(direction: int, offset: Expression, order: list[Ordering], scope: Scope) -> Expression:
    """The value that the order key has at a RANGE bound."""
    if len(order) != 1:
        message = "RANGE with offset PRECEDING/FOLLOWING requires exactly one ORDER BY column"
        raise SqlError(SqlState.WINDOWING_ERROR, message)
    context, key = scope.context, order[0].value
    key_type, offset_type = _RANGE_TYPES.get(key.type.kind, (None, None))
    if key_type is None or offset_type is None or not can_coerce(offset.type, offset_type):
        raise unsupported(f"RANGE over type {key.type.kind} with offset type {offset.type.kind}")
    if key.type.kind is not key_type.kind:
        key = context.coerce(key, key_type)
        order[0] = order[0]._replace(value=key)
    offset = context.coerce(offset, offset_type)
    if isinstance(offset, Constant) and _is_negative(offset):
        message = "invalid preceding or following size in window function"
        raise SqlError(SqlState.INVALID_PRECEDING_OR_FOLLOWING_SIZE, message)
    return context.call("+" if (direction > 0) != order[0].descending else "-", key, offset)


def _is_negative(offset: Constant) -> bool:
    if isinstance(offset.value, tuple):
        months, days, microseconds = offset.value
        return (months * 30 + days) * DAY + microseconds < 0
    return Decimal(offset.value or 0).is_signed()


# For each kind of order key: the type in which its bounds are computed, and that of the offset.
_RANGE_TYPES = {
    **dict.fromkeys(t.INTEGER_KINDS, (t.BIGINT, t.BIGINT)),
    **dict.fromkeys(t.FLOAT_KINDS, (t.DOUBLE, t.DOUBLE)),
    **dict.fromkeys((Kind.DATE, Kind.TIMESTAMP), (t.TIMESTAMP, t.INTERVAL)),
    Kind.NUMERIC: (t.NUMERIC, t.NUMERIC),
    Kind.TIMESTAMPTZ: (t.TIMESTAMPTZ, t.INTERVAL),
    Kind.INTERVAL: (t.INTERVAL, t.INTERVAL),
}
