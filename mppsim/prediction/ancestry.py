"""Walking up a tree whose nodes know only their inputs: plan nodes, or `Operator`s."""

from collections.abc import Callable, Iterable, Iterator
from typing import Generic, TypeVar

from mppsim.plan.nodes import Node
from mppsim.prediction.work import Operator

T = TypeVar("T", Node, Operator)


class Ancestry(Generic[T]):
    """Nodes are known by their numbers, so a changed copy of one has the same ancestors."""

    def __init__(self, nodes: Iterable[T], inputs: Callable[[T], Iterable[T]]) -> None:
        self.parents: dict[int, T] = {each.number: node for node in nodes for each in inputs(node)}

    def above(self, node: T) -> list[T]:
        """The node itself, then its ancestors."""
        path = [node]
        while parent := self.parents.get(path[-1].number):
            path.append(parent)
        return path

    def common(self, one: T, other: T) -> Iterator[T]:
        """The nodes that are `above` both, the lowest first."""
        numbers = {each.number for each in self.above(other)}
        return (each for each in self.above(one) if each.number in numbers)
