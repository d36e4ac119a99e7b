"""The operators that hold no rows back."""

from collections.abc import Iterator

from mppsim.columns.batch import Batch
from mppsim.columns.combine import from_scalars
from mppsim.errors import SqlError, SqlState
from mppsim.executor.context import IDLE, Batches, Context, stream
from mppsim.executor.expressions import compile_condition, compile_in_pieces, evaluate_constant
from mppsim.plan.expressions import Column, Constant, Expression
from mppsim.plan.nodes import Append, Expand, Filter, Limit, Project, Values


def run_values(node: Values, context: Context) -> Batches:
    if not node.values:
        return
    vectors = {}
    for column, cells in zip(node.columns, zip(*node.values, strict=True), strict=True):
        context.check_interrupt()
        scalars = [
            cell.value if isinstance(cell, Constant) else evaluate_constant(cell, context)
            for cell in cells
        ]
        vectors[column.id] = from_scalars(scalars, column.type)
    yield from Batch(len(node.values), vectors).split()


def run_filter(node: Filter, context: Context) -> Batches:
    select = compile_condition(node.condition, context)

    def apply(batch: Batch) -> Iterator[Batch]:
        kept = batch.subset(select(batch))
        if kept is not batch:
            context.measure(node, "Rows Removed by Filter", batch.rows - kept.rows)
        yield kept

    yield from stream(context.run(node.input), apply)


def run_project(node: Project, context: Context) -> Batches:
    yield from _project(context.run(node.input), node.columns, [node.expressions], context)


def run_expand(node: Expand, context: Context) -> Batches:
    yield from _project(context.run(node.input), node.columns, list(node.projections), context)


def run_append(node: Append, context: Context) -> Batches:
    for input, sources in zip(node.inputs, node.sources, strict=True):
        yield from _project(context.run(input), node.columns, [sources], context)


def _project(
    batches: Batches,
    columns: tuple[Column, ...],
    projections: list[tuple[Expression, ...]],
    context: Context,
) -> Batches:
    """Each batch once for each projection. Columns that only pass through are not fetched."""
    steps = []
    for expressions in projections:
        context.check_interrupt()
        pairs = zip(columns, expressions, strict=True)
        computed = {column.id: expression for column, expression in pairs if expression != column}
        passed = frozenset(column.id for column in columns if column.id not in computed)
        steps.append((passed, computed, compile_in_pieces(list(computed.values()), context)))

    def apply(batch: Batch) -> Iterator[Batch]:
        for passed, computed, compute in steps:
            for piece, vectors in compute(batch):
                result = piece.keep(passed)
                result.vectors.update(zip(computed, vectors, strict=True))
                yield result

    return stream(batches, apply)


def run_limit(node: Limit, context: Context) -> Batches:
    skip = _row_count(node.offset, "OFFSET", context) or 0
    wanted = _row_count(node.count, "LIMIT", context)
    if wanted == 0:
        context.abandon(node.input)
        return
    for batch in context.run(node.input):
        if batch is IDLE:
            yield IDLE
            continue
        start = min(skip, batch.rows)
        stop = batch.rows if wanted is None else min(batch.rows, start + wanted)
        skip -= start
        if stop > start:
            yield batch.subset(slice(start, stop))
        if wanted is not None:
            wanted -= stop - start
            if not wanted:
                context.abandon(node.input)
                return


def _row_count(expression: Expression, clause: str, context: Context) -> int | None:
    count = evaluate_constant(expression, context)
    assert count is None or isinstance(count, int)
    if count is not None and count < 0:
        state = SqlState.INVALID_ROW_COUNT_IN_RESULT_OFFSET_CLAUSE
        if clause == "LIMIT":
            state = SqlState.INVALID_ROW_COUNT_IN_LIMIT_CLAUSE
        raise SqlError(state, f"{clause} must not be negative")
    return count
