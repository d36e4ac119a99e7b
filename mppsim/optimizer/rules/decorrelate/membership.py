"""EXISTS and ANY as MARK joins, which know only true and false."""

import math
from collections.abc import Sequence
from itertools import product

from mppsim.columns.types import BIGINT, BOOLEAN
from mppsim.optimizer.rules.common.logic import NULL, arguments_of, disjunction
from mppsim.optimizer.rules.common.properties import is_never_null
from mppsim.optimizer.rules.common.steps import Steps
from mppsim.plan import nodes as n
from mppsim.plan.build import extend, filtered, partition, project
from mppsim.plan.expressions import (
    TRUE,
    Column,
    Constant,
    Expression,
    by_id,
    columns_in,
    conjunction,
    conjuncts,
    is_known,
    predicate,
    substitute,
)
from mppsim.plan.functions import COMPARISONS
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.tables import Catalog
from mppsim.plan.tree import output_ids

# Enough to compare rows of three columns, all of which may be NULL, by hashing.
_MOST_JOINS = 27


def mark_exists(
    outer: Node, rows: Node, conditions: Sequence[Expression], mark: Column, steps: Steps
) -> Node:
    """`outer`, and in `mark` whether any of `rows` meets the conditions."""
    inner = output_ids(rows)
    own, pairing = partition(conditions, lambda condition: columns_in(condition) <= inner)
    rows = filtered(rows, own)
    if pairing:
        return n.Join(JoinKind.MARK, outer, rows, condition=conjunction(pairing), mark=mark)
    found = steps.ids.column(BOOLEAN, "found")
    first = n.Limit(rows, Constant(1, BIGINT), Constant(None, BIGINT))
    (parameter,) = steps.parameters(project(first, {found: TRUE}), [found])
    return extend(outer, {mark: is_known(parameter)})


def mark_any(
    outer: Node,
    rows: Node,
    conditions: Sequence[Expression],
    test: Expression,
    mark: Column,
    steps: Steps,
    catalog: Catalog,
) -> Node:
    """`outer`, and in `mark` the three-valued OR of `test` over the rows that meet `conditions`.

    x = ANY (y) is true if some y equals x. Otherwise it is NULL if some y is NULL, or if x is NULL
    and there is any y. Each of those is an EXISTS of its own, which a hash table can answer.
    """
    ways_to_null = _ways_to_null(test, outer, rows, catalog)
    if not ways_to_null:
        return mark_exists(outer, rows, [*conditions, *conjuncts(test)], mark, steps)
    inner = output_ids(rows)
    share = steps.share(rows, "subquery")
    answers = []
    for way in (conjuncts(test), *ways_to_null):
        of_outer, of_rows = partition(way, lambda part: inner.isdisjoint(columns_in(part)))
        reader = steps.read(share)
        renaming = by_id(reader.sources, reader.columns)
        wanted = [substitute(condition, renaming) for condition in (*conditions, *of_rows)]
        found = steps.ids.column(BOOLEAN, "found")
        outer = mark_exists(outer, reader, wanted, found, steps)
        answers.append(conjunction([found, *of_outer]))
    unknown = conjunction([disjunction(answers[1:]), NULL])
    return extend(outer, {mark: disjunction([answers[0], unknown])})


def _ways_to_null(
    test: Expression, outer: Node, rows: Node, catalog: Catalog
) -> Sequence[Sequence[Expression]]:
    """Lists of conditions. `test` is NULL for a pair of rows if they meet all those in any list."""
    choices = []
    for comparison in conjuncts(test):
        operands = arguments_of(comparison, *COMPARISONS) or (comparison,)
        nullable = [
            predicate("is_null", operand)
            for operand in operands
            if not any(is_never_null(operand, side, catalog) for side in (outer, rows))
        ]
        choices.append([comparison, *nullable])
    if math.prod(map(len, choices)) > _MOST_JOINS:
        return [[predicate("is_null", test)]]
    return list(product(*choices))[1:]
