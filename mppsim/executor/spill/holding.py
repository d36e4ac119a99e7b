"""Reading an input into memory for as long as it fits."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

from mppsim.columns.batch import Batch
from mppsim.columns.pool import Pool
from mppsim.columns.rows import BATCH_ROWS
from mppsim.columns.sizes import batch_bytes
from mppsim.executor.context import IDLE, Batches, Context, coalesce, consume, stream
from mppsim.executor.expressions import compile_in_pieces
from mppsim.executor.spill.tape import Tape
from mppsim.executor.workspace import Claim, bytes_of
from mppsim.plan.expressions import Expression
from mppsim.plan.nodes import Node

FIRST_OWN_ID = 2**30  # for the columns that spilling adds; no plan has so many
_POOL_SHARE = 4


class Footprint(NamedTuple):
    """The memory that an operator needs at its peak for the rows that it holds."""

    copies: int  # of their columns
    row_bytes: int  # besides, for its index or order
    shares_strings: bool = True  # rows with the same string do not each copy it

    def cost(self, batch: Batch) -> int:
        """For a batch whose columns are fetched."""
        size = bytes_of(batch.vectors.values()) if self.shares_strings else batch_bytes(batch)
        return self.copies * size + self.row_bytes * batch.rows


class Held:
    """The start of an input, or all of it."""

    def __init__(
        self, source: Batches, columns: Sequence[int], footprint: Footprint, claim: Claim
    ) -> None:
        self._source, self._columns, self._footprint, self._claim = (
            source,
            columns,
            footprint,
            claim,
        )
        self.batches: deque[Batch] = deque()
        self.rows = self.cost = 0

    def fill(self) -> Generator[Batch, None, bool]:
        """`whole = yield from held.fill()` reads on until the input ends or the claim is full."""
        self.rows = self.cost = 0
        pools: set[Pool] = set()
        pool_bytes = 0
        for batch in self._source:
            if batch is IDLE:
                yield IDLE
                continue
            batch = batch.fetch(self._columns)
            # A few rows keep all the strings of their pool alive. Copying them out takes time,
            # so it is done only once the pools matter.
            for column, vector in batch.vectors.items():
                if vector.pool is not None and vector.pool not in pools:
                    if pool_bytes > self._claim.allowance // _POOL_SHARE:
                        batch.vectors[column] = vector.compact()
                    else:
                        pools.add(vector.pool)
                        pool_bytes += vector.pool.nbytes
            self.batches.append(batch)
            self.rows += batch.rows
            self.cost += self._footprint.cost(batch)
            if not self._claim.resize(self.cost):
                return False
        return True

    def release(self) -> Batches:
        """What is held, letting go of each batch."""
        while self.batches:
            yield self.batches.popleft()

    def whole_input(self) -> Batches:
        """For spilling: what is held, and with the claim given back, all that follows."""
        yield from self.release()
        self._claim.resize(0)
        yield from self._source


def replay(batches: Iterable[Batch], context: Context) -> Batches:
    """Batches that come from disk, with the pauses that `Context.run` makes."""
    for batch in batches:
        context.check_interrupt()
        yield batch


def with_computed(batches: Batches, values: dict[int, Expression], context: Context) -> Batches:
    """The same rows, with a further column for each of `values`."""
    compute = compile_in_pieces(list(values.values()), context)

    def add(batch: Batch) -> Iterator[Batch]:
        for piece, vectors in compute(batch):
            yield piece.beside(Batch(piece.rows, dict(zip(values, vectors, strict=True))))

    return stream(batches, add) if values else batches


def in_full_batches(batches: Batches, columns: Sequence[int]) -> Batches:
    return coalesce(batches, columns, lambda: BATCH_ROWS)


def keep(
    node: Node, source: Batches, columns: Sequence[int], context: Context
) -> Generator[Batch, None, list[Batch]]:
    """All the batches, to stay until the statement ends: on disk if they do not fit."""
    held = Held(source, columns, Footprint(copies=1, row_bytes=0), Claim(context.workspace))
    if (yield from held.fill()):
        return list(held.release())
    return (yield from write_all(node, held.whole_input(), columns, context))


def write_all(
    node: Node, source: Batches, columns: Sequence[int], context: Context
) -> Generator[Batch, None, list[Batch]]:
    """All the batches, on disk. Use with `yield from`."""
    tape = Tape(node, columns, context)
    yield from consume(in_full_batches(source, columns), tape.write)
    return tape.finish()
