"""WITH RECURSIVE, unrolled into a chain of ordinary WITH queries.

Level 0 is the non-recursive term, and each further level is the recursive term over the level
before it. A plan has `recursion_levels` of them. A row in the last one raises an error, after which
`dispatcher.statements.recursion` runs the statement again with more levels.
"""

from collections.abc import Callable
from functools import partial

from postgast import pg_query_pb2 as pg

from mppsim.columns.types import BOOLEAN, INTEGER, NUMERIC, Kind
from mppsim.errors import SqlError, SqlState, unsupported
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Call, Constant, predicate
from mppsim.sql.building import check_groupable, distinct, keep, project
from mppsim.sql.context import Context, Extent, Rows
from mppsim.sql.queries.ctes import define_cte, read_cte
from mppsim.sql.queries.set_operations import has_own_clauses, of_common_types, union_all
from mppsim.sql.scope import Cte, Level
from mppsim.sql.syntax import NOWHERE, refuse


def define_recursive(node: pg.CommonTableExpr, level: Level) -> Cte:
    """A query of a WITH RECURSIVE list, which need not read itself."""
    refuse(node, node.location, search_clause="SEARCH", cycle_clause="CYCLE")
    if node.location == NOWHERE:  # the parser has written this WITH
        raise unsupported("CREATE RECURSIVE VIEW")
    query, name, context = node.ctequery.select_stmt, node.ctename, level.context
    define = partial(define_cte, node, level)

    def bind(term: pg.SelectStmt, itself: Cte) -> Rows:
        return context.binders.query(term, context, level.outer, {**level.ctes, name: itself})

    if query.op != pg.SETOP_UNION or query.HasField("with_clause"):
        fault = "does not have the form non-recursive-term UNION [ALL] recursive-term"
        return define(partial(bind, query, _unreadable(name, fault)))
    unreadable = _unreadable(name, "reads itself within its non-recursive term")
    first = define(partial(bind, query.larg, unreadable))
    reader = _reader(partial(read_cte, first, name, context), first.names)
    bind(query.rarg, reader)
    if not reader.reads:
        return define(partial(bind, query, unreadable))
    if reader.reads > 1:
        raise _invalid(name, "reads itself more than once")
    if has_own_clauses(query):
        raise unsupported("ORDER BY, LIMIT or OFFSET in a recursive query")

    def step(previous: Callable[[], Rows]) -> Rows:
        with context.repeating():
            rows = bind(query.rarg, _reader(previous, first.names))
        return _typed_as(read_cte(first, name, context), rows, name, context)

    context.is_recursive = True
    unroll = _with_duplicates if query.all else _without_duplicates
    return define(unroll(first, step, define, name, context))


Step = Callable[[Callable[[], Rows]], Rows]
Define = Callable[[Callable[[], Rows]], Cte]


def _with_duplicates(
    first: Cte, step: Step, define: Define, name: str, context: Context
) -> Callable[[], Rows]:
    levels = [first]
    for _ in range(context.settings.recursion_levels):
        levels.append(define(partial(step, partial(read_cte, levels[-1], name, context))))

    def whole() -> Rows:
        *kept, last = (read_cte(each, name, context) for each in levels)
        return union_all([*kept, _expected_empty(last, context)], context)

    return whole


def _without_duplicates(
    first: Cte, step: Step, define: Define, name: str, context: Context
) -> Callable[[], Rows]:
    """Each query of the chain has all rows so far, each with the level at which it first came."""

    def tagged(rows: Rows, number: int) -> Rows:
        node = project(rows.node, [*rows.columns, Constant(number, INTEGER)], context.ids)
        return Rows.of(node, (*first.names, ""))

    def start() -> Rows:
        rows = read_cte(first, name, context)
        return tagged(Rows.of(distinct(rows.node, rows.columns), rows.names), 0)

    def select(so_far: Cte, operator: str, number: int) -> Rows:
        rows = read_cte(so_far, name, context)
        node = n.Filter(rows.node, predicate(operator, rows.columns[-1], Constant(number, INTEGER)))
        return Rows.of(keep(node, rows.columns[:-1]), first.names)

    def extended(so_far: Cte, number: int) -> Rows:
        new = tagged(step(partial(select, so_far, "=", number - 1)), number)
        rows = union_all([read_cte(so_far, name, context), new], context)
        keys, earliest = rows.columns[:-1], context.ids.column(INTEGER)
        check_groupable(keys)
        call = n.AggregateCall(earliest, "min", rows.columns[-1:])
        return Rows.of(n.Aggregate(rows.node, keys, (call,)), rows.names)

    chain, last = define(start), context.settings.recursion_levels
    for number in range(1, last + 1):
        chain = define(partial(extended, chain, number))
    return lambda: union_all(
        [select(chain, "<", last), _expected_empty(select(chain, "=", last), context)], context
    )


def _expected_empty(rows: Rows, context: Context) -> Rows:
    """Fails at its first row. Every column is volatile, so no condition can remove that row."""
    values = [Call("too_deep", (), column.type) for column in rows.columns]
    node = project(n.Filter(rows.node, Call("too_deep", (), BOOLEAN)), values, context.ids)
    return Rows.of(node, rows.names)


def _typed_as(first: Rows, rows: Rows, name: str, context: Context) -> Rows:
    (_, rows), types = of_common_types([first, rows], "UNION", context)
    for number, (column, type) in enumerate(zip(first.columns, types, strict=True), 1):
        if column.type.kind is not type.kind:
            raise SqlError(
                SqlState.DATATYPE_MISMATCH,
                f'recursive query "{name}" column {number} has type {column.type} '
                f"in non-recursive term but type {type} overall",
                hint="Cast the output of the non-recursive term to the correct type.",
            )
    # A numeric's scale may grow with each level, and the result's type must not depend on that.
    values = [
        Call("relabel", (new,), NUMERIC)
        if new.type.kind is Kind.NUMERIC and new.type != old.type
        else new
        for old, new in zip(first.columns, rows.columns, strict=True)
    ]
    return Rows.of(project(rows.node, values, context.ids), first.names)


def _reader(bind: Callable[[], Rows], names: tuple[str, ...]) -> Cte:
    return Cte(bind, names, None, Extent())


def _unreadable(name: str, fault: str) -> Cte:
    def fail() -> Rows:
        raise _invalid(name, fault)

    return _reader(fail, ())


def _invalid(name: str, fault: str) -> SqlError:
    return SqlError(SqlState.INVALID_RECURSION, f'recursive query "{name}" {fault}')
