"""The size of a batch in bytes, and cutting a batch down to a size.

A string counts in full for every row that has it, even if the rows share one copy: whatever
compares, prints or sends the rows does that much work, and may make that many copies.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.pool import SHORT_STRING
from mppsim.columns.rows import Rows
from mppsim.columns.vector import Vector

# The most that a batch of several rows holds, but see `batch_limit`. 65,536 rows of 32 numbers fit.
BATCH_BYTES = 16 << 20

# Narrow integers and text codes are widened to a word by most of what reads them.
VALUE_BYTES = 8

_FEWEST_ROWS = 4096  # of numbers; with fewer, Python's cost for each column outweighs the work

_Column = tuple[Vector, Rows | slice]  # a vector, and which of its rows a batch has


def batch_limit(columns: int) -> int:
    """The bytes that a batch of so many columns may have: `BATCH_BYTES`, up to 512 of them."""
    return max(BATCH_BYTES, columns * VALUE_BYTES * _FEWEST_ROWS)


def batch_bytes(batch: Batch, columns: Iterable[int] | None = None) -> int:
    """An upper bound for `columns`, or for all. It is close unless the strings are short."""
    fixed, long_texts = _measure(batch, columns)
    return fixed * batch.rows + sum(int(_lengths(*text).sum()) for text in long_texts)


def split_by_bytes(
    batch: Batch, columns: Iterable[int] | None = None, limit: int = BATCH_BYTES
) -> Iterable[Batch]:
    """The batch in pieces of at most `limit` bytes, or of one row. Nothing is copied."""
    if batch.rows <= 1:
        return (batch,)
    fixed, long_texts = _measure(batch, columns)
    if long_texts:
        sizes = sum((_lengths(*text) for text in long_texts), np.int64(fixed))
        return map(batch.subset, slices_within(np.cumsum(sizes), limit))
    if fixed * batch.rows <= limit:
        return (batch,)
    count = -(-batch.rows // max(limit // fixed, 1))
    return batch.split(-(-batch.rows // count))


def slices_within(ends: np.ndarray, limit: int) -> Iterator[slice]:
    """Rows of at most `limit` bytes, or one row. `ends` has the bytes up to the end of each."""
    start = 0
    while start < len(ends):
        before = ends[start - 1] if start else 0
        stop = max(int(ends.searchsorted(before + limit, "right")), start + 1)
        yield slice(start, stop)
        start = stop


def _measure(batch: Batch, columns: Iterable[int] | None) -> tuple[int, list[_Column]]:
    """The bytes that every row is taken to have, and the columns to be measured row by row."""
    if columns is None:
        columns = set(batch.vectors).union(*[vectors for vectors, _ in batch.sources])
    fixed, long_texts = 0, []
    for column in columns:
        try:
            source, _ = batch.source(column)
        except KeyError:
            continue  # such as a value that an expression names for its own use
        fixed += VALUE_BYTES * source.width
        if (longest := source.longest) <= SHORT_STRING:
            fixed += longest
        else:
            long_texts.append(batch.unfetched(column))
    return fixed, long_texts


def _lengths(text: Vector, rows: Rows | slice) -> np.ndarray:
    assert text.pool is not None
    return text.pool.lengths(text.values[rows])
