"""Evaluating expressions on as many rows at once as is safe; see `columns.effort`."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.combine import concat
from mppsim.columns.effort import EFFORT_BYTES, Meter, TooMuchEffort
from mppsim.columns.pool import Pool
from mppsim.columns.rows import Rows, first_rows
from mppsim.columns.sizes import batch_bytes, split_by_bytes
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.executor.context import Environment
from mppsim.plan.expressions import Call, Column, Expression

T = TypeVar("T")

# Rows times the expressions or aggregates computed for each. Up to 64 do not shorten a batch.
MOST_VALUES = 1 << 23

# Text that is computed for a whole batch may have so many bytes, or a few times the batch's own.
_MOST_TEXT_BYTES, _MOST_GROWTH = 1 << 29, 4


class Pieces(Generic[T]):
    """Applies a function that computes `expressions` to a batch, a piece at a time.

    Nearly always the one piece is the batch itself. `compile` is called for the first batch.
    """

    def __init__(
        self,
        compile: Callable[[], Callable[[Batch], T]],
        expressions: Sequence[Expression],
        env: Environment,
    ) -> None:
        self._compile, self._expressions, self._env = compile, expressions, env
        self._evaluate: Callable[[Batch], T] | None = None
        self._rows = MOST_VALUES  # that a piece may have, going by the last ones

    def __call__(self, batch: Batch) -> Iterable[tuple[Batch, T]]:
        """Each piece, in order, with its result."""
        evaluate = self._evaluate = self._evaluate or self._compile()
        if batch.rows == 1:
            return ((batch, evaluate(batch)),)
        texts, most_rows = self._shape
        if not texts and batch.rows < min(self._rows, most_rows):  # the usual case
            try:
                with Meter(self._env.check_interrupt):
                    return ((batch, evaluate(batch)),)
            except TooMuchEffort:
                self._rows = batch.rows // 2
        return self._in_pieces(batch, evaluate)

    def _in_pieces(self, batch: Batch, evaluate: Callable[[Batch], T]) -> Iterator[tuple[Batch, T]]:
        texts, most_rows = self._shape
        for part in split_by_bytes(batch, texts) if texts else (batch,):
            start = 0
            while start < part.rows:
                rows = min(part.rows - start, self._rows, most_rows)
                piece = part.subset(slice(start, start + rows))
                if piece is not batch:
                    self._env.check_interrupt()
                meter = Meter(self._env.check_interrupt, EFFORT_BYTES if rows > 1 else math.inf)
                try:
                    with meter:
                        result = evaluate(piece)
                except TooMuchEffort:
                    self._rows = max(rows * EFFORT_BYTES // (2 * meter.spent), 1)
                    continue
                if rows == self._rows and 4 * meter.spent < EFFORT_BYTES:
                    self._rows *= 2
                start += rows
                yield piece, result

    @cached_property
    def _shape(self) -> tuple[set[int], int]:
        """The text columns that are read, and the most rows for so many expressions."""
        texts, calls, pending = set(), set(), list(self._expressions)
        while pending:
            part = pending.pop()
            if isinstance(part, Column) and part.type.is_text:
                texts.add(part.id)
            elif isinstance(part, Call) and id(part) not in calls:
                calls.add(id(part))
                pending += part.args
        return texts, max(MOST_VALUES // max(len(calls), len(self._expressions), 1), 1)


def whole_vectors(batch: Batch, pieces: Iterable[tuple[Batch, list[Vector]]]) -> list[Vector]:
    """The vectors of a batch's pieces end to end, for an operator that needs them all at once."""
    results, size, limit = [], 0, 0
    pools: set[Pool] = set()
    for piece, vectors in pieces:
        if piece is batch:
            return vectors
        results.append([vector.compact() for vector in vectors])
        fresh = {vector.pool for vector in results[-1] if vector.pool is not None} - pools
        pools |= fresh
        size += sum(pool.nbytes for pool in fresh)
        limit = limit or max(_MOST_TEXT_BYTES, _MOST_GROWTH * batch_bytes(batch))
        if size > limit:
            raise SqlError(
                SqlState.OUT_OF_MEMORY,
                "out of memory",
                detail=f"The text of a key or an argument takes more than {limit >> 20} MB.",
                hint="Compute it in a MATERIALIZED common table expression, which can spill.",
            )
    return [concat(column) for column in zip(*results, strict=True)]


def whole_selection(batch: Batch, pieces: Iterable[tuple[Batch, Rows | None]]) -> Rows | None:
    """The rows of a batch that were chosen in its pieces. None is all."""
    chosen, start = [], 0
    for piece, rows in pieces:
        if piece is batch:
            return rows
        chosen.append((first_rows(piece.rows) if rows is None else rows) + np.uint32(start))
        start += piece.rows
    return np.concatenate(chosen)
