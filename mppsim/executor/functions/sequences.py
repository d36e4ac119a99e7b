"""nextval and its relatives. Only the coordinator has the counters."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from mppsim.columns.vector import Vector
from mppsim.errors import unsupported
from mppsim.executor.functions.site import Implementation, Site, in_python
from mppsim.plan.objects import Counter


class Sequences(Protocol):
    def draw(self, oid: int, count: int) -> np.ndarray: ...

    def set(self, oid: int, value: int, is_used: bool = True) -> int: ...

    def read(self, oid: int) -> Counter: ...

    def last_drawn(self, oid: int = 0) -> int: ...


def _sequences(site: Site) -> Sequences:
    if (sequences := getattr(site.env, "sequences", None)) is None:
        raise unsupported(f"{site.name} in this part of a statement")
    return sequences


def _next_values(site: Site, rows: int, oids: Vector) -> Vector:
    numbers = np.zeros(rows, np.int64)
    is_given = np.ones(rows, np.bool_) if oids.nulls is None else ~oids.nulls
    for oid in np.unique(oids.values[is_given]).tolist():
        chosen = is_given & (oids.values == oid)
        numbers[chosen] = _sequences(site).draw(oid, int(chosen.sum()))
    return Vector(numbers, oids.nulls)


def _row_by_row(choose: Callable[[Sequences], Callable[..., int]]) -> Implementation:
    return lambda site, rows, *args: in_python(choose(_sequences(site)), every_row=True)(
        site, *args
    )


FUNCTIONS: dict[str, Implementation] = {
    "nextval": _next_values,
    "setval": _row_by_row(lambda sequences: sequences.set),
    "currval": _row_by_row(lambda sequences: sequences.last_drawn),
    "sequence_state": _row_by_row(lambda sequences: lambda oid, at: sequences.read(oid)[at]),
}
