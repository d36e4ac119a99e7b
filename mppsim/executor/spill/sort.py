"""Sorting more rows than fit: sorted runs on disk, merged a stretch at a time.

The runs are cut into blocks, which are loaded in the order of their first rows. No row that is
still on disk comes before the first row of the next block, so a sort of the loaded rows may return
all that precede that one. Equal rows keep their order, as in memory.
"""

import math
from collections.abc import Sequence
from itertools import chain

import numpy as np

from mppsim.columns.batch import Batch, concat_batches
from mppsim.columns.pool import SHORT_STRING
from mppsim.columns.rows import BATCH_ROWS
from mppsim.executor.context import IDLE, Batches, Context
from mppsim.executor.sort import TopN, row_order, sort, sorted_batch
from mppsim.executor.spill.holding import Footprint, Held
from mppsim.executor.spill.partitions import FEW_ROWS
from mppsim.executor.spill.tape import Tape
from mppsim.executor.workspace import Claim, bytes_of
from mppsim.plan.expressions import Column
from mppsim.plan.nodes import Node, Sort, SortKey, Values
from mppsim.plan.tree import outputs

_FOOTPRINT = Footprint(copies=3, row_bytes=32)
_TOP_N_VALUE_BYTES = 256  # a generous guess for each value of a top-N sort, with its copies
_BLOCKS_PER_RUN = 8  # in one stretch; up to one block of each run is sorted again in the next
FEW_BYTES = 2**18  # so many may always be held: a batch in flight is larger


def run_sort(node: Sort, context: Context) -> Batches:
    return _sort(node, context.run(node.input), context)


def sorted_for(
    node: Node,
    source: Batches,
    columns: Sequence[Column],
    keys: Sequence[SortKey],
    context: Context,
) -> Batches:
    """Sort rows for another operator, which is shown as the one that spills."""
    return _sort(Sort(Values(tuple(columns), ()), tuple(keys), number=node.number), source, context)


def _sort(node: Sort, source: Batches, context: Context) -> Batches:
    if not node.keys and node.limit is None:
        yield from source
        return
    columns = [column.id for column in outputs(node.input)]
    with Claim(context.workspace) as claim:
        if _top_n_fits(node.limit, len(columns), claim):
            top_n = TopN(node, columns, context)
            for batch in source:
                if batch is IDLE:
                    yield IDLE
                    continue
                top_n.add(batch)
                if not claim.resize(_FOOTPRINT.copies * top_n.nbytes) and claim.size > FEW_BYTES:
                    source = chain(top_n.release(), source)
                    break
            else:
                yield from sort(node, top_n.release(), context)
                return
        held = Held(source, columns, _FOOTPRINT, claim)
        if (yield from held.fill()):
            yield from sort(node, held.release(), context)
            return
        tape = Tape(node, columns, context)
        while held.rows:
            tape.write(sorted_batch(concat_batches(list(held.release()), columns), node, context))
            yield from held.fill()
        # Half is left for others, since a slow client can keep the merge open for long.
        claim.resize(claim.allowance // 2)
        yield from _merge(node, tape.finish(), max(claim.size, FEW_BYTES), context)


def _top_n_fits(limit: int | None, columns: int, claim: Claim) -> bool:
    most = claim.allowance // max(columns, 1) // _TOP_N_VALUE_BYTES
    return limit is not None and limit <= max(FEW_ROWS, most)


def _merge(node: Sort, runs: Sequence[Batch], room: int, context: Context) -> Batches:
    """`room` is the bytes that the loaded rows may cost."""
    columns, block_cost = list(runs[0].vectors), _block_cost(node, runs, room)
    edges, costs = zip(*[_blocks(run, block_cost) for run in runs], strict=True)
    firsts = [run.take(at[:-1].astype(np.uint32)) for run, at in zip(runs, edges, strict=True)]
    key_columns = [key.column.id for key in node.keys]
    order = row_order(concat_batches(firsts, key_columns), node.keys, context)  # of the blocks
    owners = np.arange(len(runs)).repeat([len(each) for each in costs])[order]
    running_cost = np.concatenate(costs)[order].cumsum()
    step_cost = max(room - block_cost * len(runs), block_cost * len(runs))
    blocks, returned = np.zeros(len(runs), np.int64), np.zeros(len(runs), np.int64)
    wanted = sum(run.rows for run in runs) if node.limit is None else node.limit
    at = 0
    while wanted > 0 and at < len(owners):
        context.check_interrupt()
        stop = int(running_cost.searchsorted(running_cost[at] + step_cost - block_cost, "right"))
        blocks += np.bincount(owners[at:stop], minlength=len(runs))
        loaded = np.array([each[count] for each, count in zip(edges, blocks, strict=True)])
        at, following = stop, owners[stop : stop + 1]
        loaded[following] += 1  # the first row of the next block, if there is one
        spans = zip(runs, returned.tolist(), loaded.tolist(), strict=True)
        batch = concat_batches([run.take(slice(a, b)) for run, a, b in spans if a < b], columns)
        rows, ends = row_order(batch, node.keys, context), np.cumsum(loaded - returned)
        if len(following):
            count = np.argmax(rows == np.uint32(ends[following[0]] - 1))
            waiting = np.searchsorted(ends, rows[count:], side="right")
            rows, returned = rows[:count], loaded - np.bincount(waiting, minlength=len(runs))
        for piece in batch.take(rows[:wanted]).split(BATCH_ROWS):
            yield piece.fetch(columns)
        wanted -= len(rows)
        del batch, rows


def _block_cost(node: Sort, runs: Sequence[Batch], room: int) -> float:
    """Small blocks waste less work, but the first keys of all blocks are in memory together.

    Those keys and one block of each run take the least when they take the same.
    """
    total, rows = sum(map(_FOOTPRINT.cost, runs)), sum(run.rows for run in runs)
    keys = sum(_FOOTPRINT.cost(run.fetch(key.column.id for key in node.keys)) for run in runs)
    return max(
        room / ((_BLOCKS_PER_RUN + 1) * len(runs)), math.sqrt(total * keys / rows / len(runs))
    )


def _blocks(run: Batch, cost: float) -> tuple[np.ndarray, np.ndarray]:
    """The edges of blocks of about that cost, and what each does cost. Strings vary in length."""
    row_cost, lengths = float(_FOOTPRINT.row_bytes), []
    for vector in run.vectors.values():
        if vector.pool is not None and vector.pool.longest > SHORT_STRING:
            lengths.append(vector.pool.lengths(vector.values))
        else:
            row_cost += _FOOTPRINT.copies * bytes_of([vector]) / run.rows
    if not lengths:
        edges = np.append(np.arange(0, run.rows, math.ceil(cost / row_cost)), run.rows)
        return edges, row_cost * np.diff(edges)
    before = np.append(0, np.cumsum(row_cost + _FOOTPRINT.copies * np.sum(lengths, axis=0)))
    edges = np.union1d(before.searchsorted(np.arange(0, before[-1], cost)), [run.rows])
    return edges, np.diff(before[edges])
