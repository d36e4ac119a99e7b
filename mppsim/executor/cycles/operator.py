"""The operator for a join that closes a cycle, together with the joins that make its paths.

All inputs but the first are held in memory. If they do not fit, each is cut into blocks on disk,
and the first input passes every combination of blocks.
"""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack

from mppsim.columns.batch import Batch, concat_batches
from mppsim.columns.rows import BATCH_ROWS
from mppsim.executor.context import Batches, Context, coalesce, consume, stream
from mppsim.executor.cycles.shapes import Squares, Triangles
from mppsim.executor.expressions import compile_condition
from mppsim.executor.spill.holding import Footprint, Held, replay, write_all
from mppsim.executor.workspace import Claim
from mppsim.plan.cycles import Cycle
from mppsim.plan.expressions import TRUE, columns_in, conjunction
from mppsim.plan.nodes import Join, Node
from mppsim.plan.tree import columns_read, output_ids

_FOOTPRINT = Footprint(copies=2, row_bytes=16)

Block = Sequence[Batch]


class CycleJoin:
    def __init__(self, node: Join, cycle: Cycle, context: Context) -> None:
        self._node, self._cycle, self._context = node, cycle, context
        # In the order in which the joins would test them one by one.
        conditions = [path.condition for path in cycle.paths]
        conditions += [conjunction(key.equality for key in cycle.other), node.condition]
        self._tests = [compile_condition(each, context) for each in conditions if each != TRUE]
        self._read = output_ids(node) | columns_in(*conditions)
        self._held = self._read | columns_read(node, *cycle.paths)

    def batches(self) -> Batches:
        first, *others = self._cycle.inputs
        node, context = self._node, self._context
        with ExitStack() as stack:
            claims = [stack.enter_context(Claim(context.workspace)) for _ in others]
            wholes: list[Block] = []
            fits = True
            for source, claim in zip(reversed(others), claims, strict=True):
                columns = self._columns(source)
                held = Held(context.run(source), columns, _FOOTPRINT, claim)
                if fits := fits and (yield from held.fill()):
                    whole = list(held.release())
                else:
                    whole = yield from write_all(node, held.whole_input(), columns, context)
                wholes.insert(0, whole)
            if fits:
                context.measure(node, "Memory Usage", sum(claim.size for claim in claims))
                yield from self._join(context.run(first), wholes)
                return
            stored = yield from write_all(node, context.run(first), self._columns(first), context)
            claim = stack.enter_context(Claim(context.workspace))
            claim.resize(claim.allowance)
            room = max(claim.size, context.workspace.limit // 2) // len(others)
            for blocks in itertools.product(*[list(_blocks(whole, room)) for whole in wholes]):
                yield from self._join(replay(stored, context), blocks)

    def _columns(self, source: Node) -> list[int]:
        return list(output_ids(source) & self._held)

    def _join(self, first: Batches, blocks: Sequence[Block]) -> Batches:
        if not all(blocks):
            yield from consume(first, lambda batch: None)
            return
        cycle = self._cycle
        columns, *others = map(self._columns, cycle.inputs)
        inputs = list(map(concat_batches, blocks, others))
        shape = (Triangles, Squares)[len(cycle.paths) - 1](cycle, inputs, self._read, self._context)
        # A list is marked once for each batch, so a batch should have about as many rows as they.
        rows = max(BATCH_ROWS, *[batch.rows for batch in inputs])
        found = stream(
            coalesce(first, columns, lambda: rows), lambda b: shape.join(b.fetch(columns))
        )
        yield from stream(found, self._passing) if self._tests else found
        self._context.measure(self._node, "List Entries Read", shape.entries)

    def _passing(self, batch: Batch) -> Iterable[Batch]:
        rows = batch.rows
        for test in self._tests:
            batch = batch.subset(test(batch))
        self._context.measure(self._node, "Rows Removed by Join Filter", rows - batch.rows)
        return [batch]


def _blocks(batches: Block, room: int) -> Iterator[Block]:
    start = cost = 0
    for at, batch in enumerate(batches, 1):
        cost += _FOOTPRINT.cost(batch)
        if cost >= room or at == len(batches):
            yield batches[start:at]
            start, cost = at, 0
