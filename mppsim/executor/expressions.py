"""Turning expressions into functions of batches.

Nothing is compiled before the first batch comes, by when every parameter has its value.
"""

from collections.abc import Callable, Sequence

from mppsim.columns.batch import Batch
from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.rows import Rows, first_rows
from mppsim.columns.strict import spread
from mppsim.columns.types import Scalar
from mppsim.columns.vector import Vector
from mppsim.executor.context import Environment
from mppsim.executor.functions.compiler import Compiler, fold
from mppsim.executor.functions.conditions import Condition
from mppsim.executor.pieces import Pieces, whole_selection, whole_vectors
from mppsim.plan.expressions import Column, Constant, Expression


def compile_expression(expression: Expression, env: Environment) -> Callable[[Batch], Vector]:
    if isinstance(expression, Column):
        return lambda batch: batch[expression.id]
    evaluate = compile_expressions([expression], env)
    return lambda batch: evaluate(batch)[0]


def compile_expressions(
    expressions: Sequence[Expression], env: Environment
) -> Callable[[Batch], list[Vector]]:
    """Whatever several of the expressions contain is computed once."""
    ids = [column.id for column in expressions if isinstance(column, Column)]
    if len(ids) == len(expressions):
        return lambda batch: [batch[column] for column in ids]
    pieces = compile_in_pieces(expressions, env)

    def evaluate(batch: Batch) -> list[Vector]:
        if not batch.rows:
            return [from_scalars([], expression.type) for expression in expressions]
        return whole_vectors(batch, pieces(batch))

    return evaluate


def compile_in_pieces(expressions: Sequence[Expression], env: Environment) -> Pieces[list[Vector]]:
    """As `compile_expressions`, for an operator that can pass each piece of a batch on."""

    def compile() -> Callable[[Batch], list[Vector]]:
        folded = [fold(expression, env) for expression in expressions]
        evaluators = list(map(Compiler(env, folded).compile, folded))
        return lambda batch: [spread(evaluator(batch), batch.rows) for evaluator in evaluators]

    return Pieces(compile, expressions, env)


def compile_condition(expression: Expression, env: Environment) -> Callable[[Batch], Rows | None]:
    """A function that gives the rows for which the expression is true. None is all."""
    pieces = Pieces(lambda: Condition(fold(expression, env), env).select, [expression], env)
    return lambda batch: whole_selection(batch, pieces(batch)) if batch.rows else first_rows(0)


def evaluate_constant(expression: Expression, env: Environment) -> Scalar:
    """The value of an expression that has no columns."""
    folded = fold(expression, env)
    if isinstance(folded, Constant):
        return folded.value
    return to_scalars(Compiler(env).compile(folded)(Batch(1)), expression.type)[0]
