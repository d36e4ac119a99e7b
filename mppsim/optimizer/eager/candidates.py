"""The join inputs below an aggregate that may be grouped early."""

from collections.abc import Iterator
from typing import NamedTuple

from mppsim.columns.types import Kind, SqlType
from mppsim.optimizer.aggregates import can_split
from mppsim.optimizer.eager.grouping import passable_inputs
from mppsim.optimizer.estimates.estimator import Estimator
from mppsim.optimizer.rules.common.logic import is_harmless
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, columns_in
from mppsim.plan.nodes import JoinKind, Node
from mppsim.plan.tree import columns_read, expressions_of, outputs_among

_NOT_PASSED = (JoinKind.FULL, JoinKind.SINGLE)


class JoinAbove(NamedTuple):
    join: n.Join
    own: Node  # its input that is, or has below it, the side to be grouped
    other: Node


class Candidate(NamedTuple):
    side: Node
    key: tuple[Column, ...]  # its columns that are read on the way up, or grouped by at the top
    joins: tuple[JoinAbove, ...]  # from the aggregate down to the side


def illegal_calls(aggregate: n.Aggregate) -> str | None:
    """Why the calls cannot be computed from the side's rows alone."""
    if not all(map(is_harmless, expressions_of(*aggregate.calls))):
        return "an argument could fail on a row that the join removes"
    return None if can_split(aggregate.calls) else "an aggregate must see all the rows of its group"


def candidates(aggregate: n.Aggregate, estimator: Estimator) -> Iterator[Candidate]:
    """Highest first. Never the inner side of a semi or anti join, whose rows must not count."""
    arguments = columns_read(*aggregate.calls)

    def below(node: Node, read: set[int], joins: tuple[JoinAbove, ...]) -> Iterator[Candidate]:
        if not (sides := passable_inputs(node)):
            return
        if type(node) is n.Project and arguments <= estimator.column_ids(node.input):
            yield from below(node.input, _read_below(node, read), joins)
        elif type(node) is n.Filter:
            yield from below(node.input, read | columns_read(node), joins)
        elif type(node) is n.Join and node.keys and node.kind not in _NOT_PASSED:
            read = read | columns_read(node)
            for side, other in zip(sides, (node.right, node.left), strict=False):
                if arguments <= estimator.column_ids(side):
                    key, above = outputs_among(side, read), (*joins, JoinAbove(node, side, other))
                    if key and all(equal_means_same(column.type) for column in key):
                        yield Candidate(side, key, above)
                    yield from below(side, read, above)

    return below(aggregate.input, {key.id for key in aggregate.keys}, ())


def _read_below(project: n.Project, read: set[int]) -> set[int]:
    pairs = zip(project.columns, project.expressions, strict=True)
    return columns_in(*[value for column, value in pairs if column.id in read])


def equal_means_same(type: SqlType) -> bool:
    """1.0 and 1.00, or 0 and -0, fall in one group, though a join could tell them apart."""
    if type.kind is Kind.NUMERIC:
        return type.scale is not None
    return not (type.is_float or type.kind is Kind.INTERVAL or type.has_many_spellings)
