"""Which list and hash partitions a scan need not read.

Each partition has files of its own, so ranges of integers and times need nothing here: the files'
min/max already rule them out.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.combine import from_scalars
from mppsim.columns.rows import Rows, rows_where
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError
from mppsim.exchange.consumer import Consumer
from mppsim.executor.context import Context
from mppsim.executor.expressions import compile_condition
from mppsim.executor.functions.compiler import fold
from mppsim.executor.functions.constraints import remainders
from mppsim.plan.expressions import Call, Column, Constant, Expression, columns_in, conjuncts
from mppsim.plan.functions import is_volatile
from mppsim.plan.nodes import Scan
from mppsim.plan.row_rules import PartitionLevel

_MOST_KEYS_HASHED = 1024  # more would hardly leave a partition out

# Each runtime filter with its key.
Filters = Sequence[tuple[Sequence[Expression], Consumer]]
# Which of a level's values pass a test, and the filter that says so, if not the scan's condition.
_Verdicts = Iterator[tuple[Rows | None, Consumer | None]]


def ruled_out(node: Scan, filters: Filters, context: Context) -> dict[int, Consumer | None]:
    """For each partition that can hold no wanted row: the filter that shows it, if one does."""
    found: dict[int, Consumer | None] = {}
    columns = dict(zip(node.positions, node.columns, strict=True))
    for level in node.partitions:
        if (key := columns.get(level.position)) is None:
            continue
        tests = [
            test
            for test in conjuncts(node.condition)
            if columns_in(test) == {key.id} and not is_volatile(test)
        ]
        consumers = [consumer for keys, consumer in filters if columns_in(*keys) == {key.id}]
        if level.modulus is None:
            verdicts = _of_lists(level, key, tests, consumers, context)
        else:
            consumers = [consumer for keys, consumer in filters if tuple(keys) == (key,)]
            verdicts = _of_hashes(level, level.modulus, key, tests, consumers, context)
        with suppress(SqlError):  # a test may fail on a listed value that no row has
            for passing, consumer in verdicts:
                if passing is not None:
                    needed = set().union(*(level.leaves[at] for at in passing.tolist()))
                    found = dict.fromkeys(set().union(*level.leaves) - needed, consumer) | found
    return found


def _of_lists(
    level: PartitionLevel,
    key: Column,
    tests: Sequence[Expression],
    consumers: Sequence[Consumer],
    context: Context,
) -> _Verdicts:
    values = Batch(len(level.values), {key.id: from_scalars(level.values, key.type)})
    for test in tests:
        yield compile_condition(test, context)(values), None
    for consumer in consumers:
        yield consumer.may_match(values), consumer


def _of_hashes(
    level: PartitionLevel,
    modulus: int,
    key: Column,
    tests: Sequence[Expression],
    consumers: Sequence[Consumer],
    context: Context,
) -> _Verdicts:
    def holding(keys: Vector) -> Rows:
        return rows_where(np.isin(np.array(level.values), remainders([keys], [key.type], modulus)))

    for test in tests:
        match fold(test, context):
            case Call("=" | "in", (Column(), *others)):
                values = [other.value for other in others if isinstance(other, Constant)]
                if len(values) == len(others):
                    yield holding(from_scalars(values, others[0].type)), None
    for consumer in consumers:
        if (keys := consumer.keys()) is not None and not keys[_MOST_KEYS_HASHED:]:
            yield holding(Vector(np.array(keys, np.int64))), consumer
