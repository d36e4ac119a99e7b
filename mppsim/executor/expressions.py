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
from mppsim.executor.functions.site import Evaluator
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
    evaluators: list[Evaluator] = []

    def evaluate(batch: Batch) -> list[Vector]:
        if not batch.rows:
            return [from_scalars([], expression.type) for expression in expressions]
        if not evaluators:
            folded = [fold(expression, env) for expression in expressions]
            evaluators.extend(map(Compiler(env, folded).compile, folded))
        return [spread(evaluator(batch), batch.rows) for evaluator in evaluators]

    return evaluate


def compile_condition(expression: Expression, env: Environment) -> Callable[[Batch], Rows | None]:
    """A function that gives the rows for which the expression is true. None is all."""
    condition: list[Condition] = []

    def select(batch: Batch) -> Rows | None:
        if not batch.rows:
            return first_rows(0)
        if not condition:
            condition.append(Condition(fold(expression, env), env))
        return condition[0].select(batch)

    return select


def evaluate_constant(expression: Expression, env: Environment) -> Scalar:
    """The value of an expression that has no columns."""
    folded = fold(expression, env)
    if isinstance(folded, Constant):
        return folded.value
    return to_scalars(Compiler(env).compile(folded)(Batch(1)), expression.type)[0]
