"""Joins whose right input does not fit.

Both inputs are partitioned by their keys, and each pair of partitions is joined in memory. Where
hashing cannot divide the right rows, as with one frequent key or with no keys, they are taken a
block at a time, and all the left rows pass each block.
"""

import itertools
from collections.abc import Callable, Generator, Iterator, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from mppsim.columns.batch import Batch
from mppsim.columns.rows import BATCH_ROWS, rows_where
from mppsim.columns.types import BIGINT
from mppsim.columns.vector import Vector
from mppsim.executor.context import Batches, Context, stream
from mppsim.executor.join import KEEPS_LEFT, join, null_columns, refuse_second_partner
from mppsim.executor.spill.holding import FIRST_OWN_ID, Footprint, Held, with_computed
from mppsim.executor.spill.partitions import Partitions, partition_count, plan_division
from mppsim.executor.spill.tape import DiskArray
from mppsim.executor.workspace import Claim
from mppsim.plan.expressions import Column, Expression, columns_in
from mppsim.plan.nodes import Join, JoinKey, JoinKind, Node, Values
from mppsim.plan.tree import LEFT_ONLY, output_ids, outputs, outputs_among

_INDEX_ROW_BYTES = 40
_LEFT_ROW = Column(FIRST_OWN_ID, BIGINT)  # computed keys come after this one


def run_join(node: Join, context: Context) -> Batches:
    read = output_ids(node) | columns_in(node.condition)
    left_keys, right_keys = [key.left for key in node.keys], [key.right for key in node.keys]
    columns = [column.id for column in outputs_among(node.right, read | columns_in(*right_keys))]
    with Claim(context.workspace) as claim:
        held = Held(context.run(node.right), columns, _footprint(node), claim)
        if (yield from held.fill()):
            yield from join(node, context.run(node.left), held.release(), context)
            return
        division = plan_division(held, right_keys, node.right, claim, context)
        ids = itertools.count(_LEFT_ROW.id + 1)

        def write(
            side: Node, keys: Sequence[Expression], batches: Batches
        ) -> Generator[Batch, None, tuple[Values, Partitions]]:
            """Partition the columns of an input that the join reads, and its keys as columns."""
            stored = [key if type(key) is Column else Column(next(ids), key.type) for key in keys]
            computed = {new.id: old for new, old in zip(stored, keys, strict=True) if new != old}
            by_id = {column.id: column for column in (*outputs_among(side, read), *stored)}
            partitions = Partitions(node, list(by_id), stored, division, context)
            yield from partitions.fill(with_computed(batches, computed, context))
            return Values(tuple(by_id.values()), ()), partitions

        right_input, right = yield from write(node.right, right_keys, held.whole_input())
        left_input, left = yield from write(node.left, left_keys, context.run(node.left))
        keys = tuple(map(JoinKey, left.keys, right.keys, [key.null_safe for key in node.keys]))
        on_disk = replace(node, left=left_input, right=right_input, keys=keys, needed=outputs(node))
        yield from _join_partitions(on_disk, left, right, claim, context)


def _footprint(node: Join) -> Footprint:
    return Footprint(copies=2, row_bytes=_INDEX_ROW_BYTES * max(len(node.arms), 1))


def _join_partitions(
    node: Join, left: Partitions, right: Partitions, claim: Claim, context: Context
) -> Batches:
    for number in np.flatnonzero(left.sizes + right.sizes).tolist():
        cost = right.cost(number, _footprint(node))
        if claim.resize(cost):
            yield from join(node, left.read(number), right.read(number), context)
        elif right.is_divisible(number):
            count = partition_count(cost, claim)
            finer = left.divide(number, count), right.divide(number, count)
            yield from _join_partitions(node, *finer, claim, context)
        else:
            blocks = _blocks(node, right.read(number), claim)
            probes = partial(left.read, number)
            yield from _join_blocks(node, probes, int(left.sizes[number]), blocks, context)


def _blocks(node: Join, right: Batches, claim: Claim) -> Iterator[Batches]:
    held = Held(right, [column.id for column in outputs(node.right)], _footprint(node), claim)
    while True:
        for _ in held.fill():  # rows from disk never wait
            pass
        if not held.rows:
            return
        yield held.release()


def _join_blocks(
    node: Join, left: Callable[[], Batches], rows: int, blocks: Iterator[Batches], context: Context
) -> Batches:
    """Whether a right row has a partner shows within its block; for a left row, only after all."""
    kind = node.kind
    if kind not in KEEPS_LEFT and kind not in LEFT_ONLY:
        for block in blocks:
            yield from join(node, left(), block, context)
        return
    numbered = Values((*outputs(node.left), _LEFT_ROW), ())
    if kind in LEFT_ONLY:
        pairing = replace(node, kind=JoinKind.SEMI, left=numbered, mark=None, needed=(_LEFT_ROW,))
    else:
        inner = JoinKind.RIGHT if kind is JoinKind.FULL else JoinKind.INNER
        pairing = replace(node, kind=inner, left=numbered, needed=(*outputs(node), _LEFT_ROW))
    flags = DiskArray(node, np.bool_, context)
    for start in range(0, rows, BATCH_ROWS):
        flags.extend(np.ones(min(BATCH_ROWS, rows - start), np.bool_))
    unmatched = flags.finish()
    for block in blocks:
        for batch in join(pairing, _numbered(left()), block, context):
            found = batch[_LEFT_ROW.id]
            partnered = found.values if found.nulls is None else found.values[~found.nulls]
            if kind is JoinKind.SINGLE:
                refuse_second_partner(partnered.astype(np.uint32), unmatched)
            unmatched[partnered] = False
            if kind not in LEFT_ONLY:
                yield batch
    yield from stream(_numbered(left()), lambda batch: [_left_result(node, batch, unmatched)])


def _numbered(batches: Batches) -> Batches:
    start = 0
    for batch in batches:
        numbers = Vector(np.arange(start, start + batch.rows))
        yield batch.beside(Batch(batch.rows, {_LEFT_ROW.id: numbers}))
        start += batch.rows


def _left_result(node: Join, batch: Batch, all_unmatched: np.ndarray) -> Batch:
    unmatched = all_unmatched[batch[_LEFT_ROW.id].values]
    if node.mark is not None:
        return batch.beside(Batch(batch.rows, {node.mark.id: Vector(~unmatched)}))
    rest = batch.take(rows_where(~unmatched if node.kind is JoinKind.SEMI else unmatched))
    return rest.beside(null_columns(outputs(node.right), rest.rows))
