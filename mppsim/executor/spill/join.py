"""Joins whose right input does not fit.

Both inputs are partitioned by their keys, and each pair of partitions is joined in memory. Where
hashing cannot divide the right rows, as with one frequent key or with no keys, they are taken a
block at a time, and all the left rows pass each block.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from msgspec.structs import replace

from mppsim.columns.batch import Batch
from mppsim.columns.rows import BATCH_ROWS, rows_where
from mppsim.columns.types import BIGINT
from mppsim.columns.vector import Vector
from mppsim.executor.context import Batches, Context, stream
from mppsim.executor.join import KEEPS_LEFT, join, null_columns, refuse_second_partner
from mppsim.executor.spill.holding import FIRST_OWN_ID, Appetite, Held, with_computed
from mppsim.executor.spill.partitions import Division, Partitions, partition_count, plan_division
from mppsim.executor.spill.tape import DiskArray
from mppsim.executor.workspace import Claim
from mppsim.plan.expressions import Column, Expression, columns_in
from mppsim.plan.nodes import Join, JoinKey, JoinKind, Node, Values
from mppsim.plan.tree import LEFT_ONLY, outputs

_INDEX_ROW_BYTES = 40
_LEFT_ROW = Column(FIRST_OWN_ID, BIGINT)  # computed keys come after this one


def run_join(node: Join, context: Context) -> Batches:
    read = {column.id for column in outputs(node)} | columns_in(node.condition)
    held_ids = read | columns_in(*[key.right for key in node.keys])
    columns = [column.id for column in outputs(node.right) if column.id in held_ids]
    with Claim(context.workspace) as claim:
        held = Held(context.run(node.right), columns, _appetite(node), claim)
        if (yield from held.fill()):
            yield from join(node, context.run(node.left), held.release(), context)
            return
        division = plan_division(held, [key.right for key in node.keys], node.right, claim, context)
        stored = _over_stored_inputs(node, read)
        right_keys = {new.right: old.right for new, old in zip(stored.keys, node.keys, strict=True)}
        left_keys = {new.left: old.left for new, old in zip(stored.keys, node.keys, strict=True)}
        right = _partitions(node, stored.right, [k.right for k in stored.keys], division, context)
        yield from right.fill(_with_keys(held.whole_input(), right_keys, context))
        left = _partitions(node, stored.left, [k.left for k in stored.keys], division, context)
        yield from left.fill(_with_keys(context.run(node.left), left_keys, context))
        yield from _join_partitions(stored, left, right, claim, context)


def _appetite(node: Join) -> Appetite:
    return Appetite(copies=2, row_bytes=_INDEX_ROW_BYTES * max(len(node.arms), 1))


def _over_stored_inputs(node: Join, read: set[int]) -> Join:
    """The same join, of inputs that have only the columns that it reads, and its keys computed."""

    def stored(key: Expression, number: int) -> Column:
        return key if isinstance(key, Column) else Column(FIRST_OWN_ID + number, key.type)

    def stand_in(source: Node, keys: Sequence[Expression]) -> Values:
        columns = [column for column in outputs(source) if column.id in read]
        by_id = {column.id: column for column in (*columns, *keys) if isinstance(column, Column)}
        return Values(tuple(by_id.values()), ())

    keys = tuple(
        JoinKey(stored(key.left, 2 * at + 1), stored(key.right, 2 * at + 2), key.null_safe)
        for at, key in enumerate(node.keys)
    )
    left = stand_in(node.left, [key.left for key in keys])
    right = stand_in(node.right, [key.right for key in keys])
    return replace(node, left=left, right=right, keys=keys, needed=outputs(node))


def _partitions(
    node: Join, side: Node, keys: Sequence[Expression], division: Division, context: Context
) -> Partitions:
    columns = [key for key in keys if isinstance(key, Column)]
    return Partitions(node, [column.id for column in outputs(side)], columns, division, context)


def _with_keys(batches: Batches, keys: dict[Expression, Expression], context: Context) -> Batches:
    computed = {new.id: old for new, old in keys.items() if isinstance(new, Column) and new != old}
    return with_computed(batches, computed, context)


def _join_partitions(
    node: Join, left: Partitions, right: Partitions, claim: Claim, context: Context
) -> Batches:
    for number in np.flatnonzero(left.sizes + right.sizes).tolist():
        cost = right.cost(number, _appetite(node))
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
    held = Held(right, [column.id for column in outputs(node.right)], _appetite(node), claim)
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
    alone = flags.finish()
    for block in blocks:
        for batch in join(pairing, _numbered(left()), block, context):
            found = batch[_LEFT_ROW.id]
            partnered = found.values if found.nulls is None else found.values[~found.nulls]
            if kind is JoinKind.SINGLE:
                refuse_second_partner(partnered.astype(np.uint32), alone)
            alone[partnered] = False
            if kind not in LEFT_ONLY:
                yield batch
    yield from stream(_numbered(left()), lambda batch: [_left_result(node, batch, alone)])


def _numbered(batches: Batches) -> Batches:
    start = 0
    for batch in batches:
        numbers = Vector(np.arange(start, start + batch.rows))
        yield batch.beside(Batch(batch.rows, {_LEFT_ROW.id: numbers}))
        start += batch.rows


def _left_result(node: Join, batch: Batch, all_alone: np.ndarray) -> Batch:
    alone = all_alone[batch[_LEFT_ROW.id].values]
    if node.mark is not None:
        return batch.beside(Batch(batch.rows, {node.mark.id: Vector(~alone)}))
    rest = batch.take(rows_where(~alone if node.kind is JoinKind.SEMI else alone))
    return rest.beside(null_columns(outputs(node.right), rest.rows))
