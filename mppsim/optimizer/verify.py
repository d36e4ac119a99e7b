"""Checks that a query is well formed, so that blame lands on the rule that broke it."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from mppsim.columns.types import Kind, SqlType
from mppsim.plan import nodes as n
from mppsim.plan.expressions import Column, Expression, Parameter, walk
from mppsim.plan.nodes import Node
from mppsim.plan.query import Query
from mppsim.plan.tree import expressions_of, inputs, outputs, value_rows

Scope = Mapping[int, Column]


class MalformedPlan(AssertionError):
    pass


def verify(query: Query, after: str) -> None:
    """Columns, shares and parameters exist where they are read, ids are unique, types agree."""
    verifier = _Verifier(after)
    for step in query.before:
        verifier.check(step, {})
        if isinstance(step, n.Share):
            verifier.shares[step.share] = _scope(outputs(step))
        else:
            verifier.parameters.update(step.parameters)
    verifier.check(query.root, {})
    verifier.resolve(query.root, query.columns, _scope(outputs(query.root)))


def _scope(columns: Sequence[Column]) -> dict[int, Column]:
    return {column.id: column for column in columns}


def _same_kind(one: SqlType, other: SqlType) -> bool:
    return one.kind is other.kind or (one.is_text and other.is_text)


class _Verifier:
    def __init__(self, after: str) -> None:
        self.after = after
        self.shares: dict[int, Scope] = {}
        self.parameters: set[int] = set()
        self.made: set[int] = set()

    def require(self, holds: bool, node: Node, problem: str) -> None:
        if not holds:
            raise MalformedPlan(f"after {self.after}: {type(node).__name__} {problem}")

    def resolve(self, node: Node, expressions: Sequence[Expression], scope: Scope) -> None:
        for part in (part for expression in expressions for part in walk(expression)):
            if isinstance(part, Column):
                self.require(part.id in scope, node, f"reads missing column {part.id}")
                same = _same_kind(part.type, scope[part.id].type)
                self.require(same, node, f"reads column {part.id} as another type")
            elif isinstance(part, Parameter) and part.id < 0:
                self.require(part.id in self.parameters, node, f"reads unset parameter {part.id}")

    def check(self, node: Node, outer: Scope) -> None:
        """`outer` is what enclosing queries offer to a subquery."""
        scope = dict(outer)
        for child in inputs(node):
            self.check(child, scope if isinstance(node, n.Apply) else outer)
            scope |= _scope(outputs(child))
        if isinstance(node, n.Scan):
            scope |= _scope(node.columns)
        self.resolve(node, expressions_of(node), scope)
        columns = outputs(node)
        self.require(len(_scope(columns)) == len(columns), node, "returns a column twice")
        made = _scope(columns).keys() - _passed_on(node)
        self.require(self.made.isdisjoint(made), node, "makes a column whose id is in use")
        self.made |= made
        for row in value_rows(node):
            agree = len(row) == len(columns) and all(
                _same_kind(column.type, value.type)
                for column, value in zip(columns, row, strict=True)
            )
            self.require(agree, node, "makes values that do not fit its columns")
        self._check_own(node, outer)

    def _check_own(self, node: Node, outer: Scope) -> None:
        if isinstance(node, (n.Scan, n.Filter, n.Join, n.Apply)):
            is_boolean = node.condition.type.kind is Kind.BOOLEAN
            self.require(is_boolean, node, "has a condition that is not boolean")
        match node:
            case n.SharedScan():
                self.require(node.share in self.shares, node, "reads a share that has not run")
                self.resolve(node, node.sources, self.shares[node.share])
            case n.Append():
                for branch, sources in zip(node.inputs, node.sources, strict=True):
                    self.resolve(node, sources, _scope(outputs(branch)))
            case n.Join():
                left, right = _scope(outputs(node.left)), _scope(outputs(node.right))
                self.require(left.keys().isdisjoint(right), node, "has a column on both sides")
                self.resolve(node, [key.left for key in node.keys], {**outer, **left})
                self.resolve(node, [key.right for key in node.keys], {**outer, **right})
                offered = outputs(replace(node, needed=None))
                self.resolve(node, node.needed or (), _scope(offered))


def _passed_on(node: Node) -> set[int]:
    """The columns of the node's inputs that it may return unchanged."""
    if rows := value_rows(node):
        return {
            column.id
            for position, column in enumerate(outputs(node))
            if all(row[position] == column for row in rows)
        }
    return {column.id for child in inputs(node) for column in outputs(child)}
