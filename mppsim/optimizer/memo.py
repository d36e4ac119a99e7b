"""Remembering a property of plan nodes while one statement is planned."""

from collections.abc import Callable
from typing import Generic, TypeVar

from mppsim.plan.interrupts import check_interrupt
from mppsim.plan.nodes import Node

_Property = TypeVar("_Property")


class NodeMemo(Generic[_Property]):
    """Goes by identity, since hashing a node would visit its whole tree."""

    def __init__(self, derive: Callable[[Node], _Property]) -> None:
        self._derive = derive
        self._known: dict[int, tuple[_Property, Node]] = {}  # holding the node keeps its id taken

    def __call__(self, node: Node) -> _Property:
        known = self._known.get(id(node))
        if known is None:
            check_interrupt()
            known = self._known[id(node)] = (self._derive(node), node)
        return known[0]
