"""Sorting more rows than fit: sorted runs on disk, merged a stretch at a time.

The runs are cut into blocks, which are loaded in the order of their first rows. No row that is
still on disk comes before the first row of the next block, so a sort of the loaded rows may return
all that precede that one. Equal rows keep their order, as in memory.
"""

from collections.abc import Sequence

import numpy as np

from mppsim.columns.batch import Batch, concat_batches
from mppsim.columns.rows import BATCH_ROWS, Rows
from mppsim.executor.context import Batches, Context
from mppsim.executor.ordering import order_keys, sort_rows
from mppsim.executor.sort import sort
from mppsim.executor.spill.holding import Appetite, Held
from mppsim.executor.spill.partitions import FEW_ROWS
from mppsim.executor.spill.tape import Tape
from mppsim.executor.spill.workspace import Claim
from mppsim.plan.nodes import Sort
from mppsim.plan.tree import outputs

_APPETITE = Appetite(copies=3, row_bytes=32)
_LEADER_BYTES = 256  # a generous guess for each value of a top-N sort, with its copies
_BLOCKS_A_RUN = 8  # in one stretch; up to one block of each run is sorted again in the next


def run_sort(node: Sort, context: Context) -> Batches:
    columns = [column.id for column in outputs(node.input)]
    with Claim(context.workspace) as claim:
        if not node.keys or _leaders_fit(node.limit, len(columns), claim):
            yield from sort(node, context.run(node.input), context)
            return
        held = Held(context.run(node.input), columns, _APPETITE, claim)
        if (yield from held.fill()):
            yield from sort(node, held.release(), context)
            return
        tape, row_cost = Tape(node, columns, context), 0.0
        while held.rows:
            row_cost = max(row_cost, held.cost / held.rows)
            tape.write(_run(node, concat_batches(list(held.release()), columns), context))
            yield from held.fill()
        claim.resize(claim.allowance)
        stretch = max(int(claim.size / row_cost), FEW_ROWS)
        yield from _merge(node, tape.finish(), stretch, context)


def _leaders_fit(limit: int | None, columns: int, claim: Claim) -> bool:
    return limit is not None and limit <= max(FEW_ROWS, claim.allowance // columns // _LEADER_BYTES)


def _order(node: Sort, batch: Batch, context: Context, limit: int | None = None) -> Rows:
    return sort_rows(order_keys(batch, node.keys), context.check_interrupt, limit).rows


def _run(node: Sort, batch: Batch, context: Context) -> Batch:
    return batch.take(_order(node, batch, context, node.limit))


def _merge(node: Sort, runs: Sequence[Batch], stretch: int, context: Context) -> Batches:
    """`stretch` is how many rows may be in memory."""
    columns, lengths = list(runs[0].vectors), np.array([run.rows for run in runs])
    block = max(stretch // ((_BLOCKS_A_RUN + 1) * len(runs)), 64)
    owners = _block_owners(node, runs, block, context)
    step = max(stretch // block - len(runs), len(runs))
    blocks, returned = np.zeros(len(runs), np.int64), np.zeros(len(runs), np.int64)
    wanted = int(lengths.sum()) if node.limit is None else node.limit
    for at in range(0, len(owners), step):
        context.check_interrupt()
        blocks += np.bincount(owners[at : at + step], minlength=len(runs))
        loaded = np.minimum(blocks * block, lengths)
        following = owners[at + step : at + step + 1]
        loaded[following] += 1  # the first row of the next block, if there is one
        spans = zip(runs, returned.tolist(), loaded.tolist(), strict=True)
        batch = concat_batches([run.take(slice(a, b)) for run, a, b in spans if a < b], columns)
        rows, ends = _order(node, batch, context), np.cumsum(loaded - returned)
        if len(following):
            count = np.argmax(rows == np.uint32(ends[following[0]] - 1))
            waiting = np.searchsorted(ends, rows[count:], side="right")
            rows, returned = rows[:count], loaded - np.bincount(waiting, minlength=len(runs))
        for piece in batch.take(rows[:wanted]).split(BATCH_ROWS):
            yield piece.fetch(columns)
        wanted -= len(rows)
        if wanted <= 0:
            return
        del batch, rows


def _block_owners(node: Sort, runs: Sequence[Batch], block: int, context: Context) -> np.ndarray:
    """The run of each block, in the order of the blocks' first rows."""
    firsts = [run.take(np.arange(0, run.rows, block, dtype=np.uint32)) for run in runs]
    owners = np.arange(len(runs)).repeat([first.rows for first in firsts])
    keys = concat_batches(firsts, [key.column.id for key in node.keys])
    return owners[_order(node, keys, context)]
