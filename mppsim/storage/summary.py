"""Statistics of some rows, in a form that merges: each write adds its own to its table's."""

from collections.abc import Sequence
from functools import cached_property
from itertools import repeat

import msgspec
import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.combine import concat, from_scalars
from mppsim.columns.hashing import mix, value_words
from mppsim.columns.packing import pack, unpack
from mppsim.columns.rows import rows_where
from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.kernels.jit import kernel
from mppsim.plan.tables import ColumnStatistics
from mppsim.values.text import from_spans, spans_of

# A condition that keeps one month of 200 years still matches about seven rows of the sample.
SAMPLE_ROWS = 16384
# The catalog holds the sample and every write copies it, so wide rows get a shorter one, and a
# long string is represented by its beginning.
SAMPLE_BYTES = 8 * 2**20
SAMPLED_CHARACTERS = 1000
# A distinct count is off by about 1 / sqrt(its sketch's size). The columns of a very wide table
# have smaller sketches, which share SKETCH_BYTES.
SKETCH_SIZE = 2048
SKETCH_BYTES = 4 * 2**20
_SKETCH_SEED = np.uint64(0x13198A2E03707344)


class ColumnSummary(msgspec.Struct, frozen=True):
    nulls: int
    low: float | None
    high: float | None
    size: float  # bytes of all its values
    packed_sketch: bytes  # the smallest hashes of its distinct values, sorted
    sketch_size: int = SKETCH_SIZE  # how many of those are kept

    @property
    def sketch(self) -> np.ndarray:
        return np.frombuffer(self.packed_sketch, np.uint64)

    @property
    def distinct(self) -> float:
        sketch = self.sketch
        if len(sketch) < self.sketch_size:
            return float(len(sketch))
        return (self.sketch_size - 1) * 2.0**64 / float(sketch[-1])


class Summary(msgspec.Struct, frozen=True):
    rows: int
    columns: tuple[ColumnSummary, ...]
    # Every row draws a random number, and those with the lowest are the sample, in that order.
    # The numbers are its last column.
    packed_sample: bytes

    def sample(self) -> list[Vector]:
        return unpack(memoryview(bytearray(self.packed_sample)))[1]


def summarize(
    vectors: Sequence[Vector], types: Sequence[SqlType], random: np.random.Generator
) -> Summary:
    rows = len(vectors[0])
    sketch_size = min(SKETCH_SIZE, SKETCH_BYTES // 8 // len(vectors))
    columns = tuple(map(_summarize_column, vectors, types, repeat(sketch_size)))
    return Summary(rows, columns, _lowest_draws([*vectors, Vector(random.random(rows))], 1.0))


def merge(summaries: Sequence[Summary]) -> Summary:
    if len(summaries) == 1:
        return summaries[0]
    columns = zip(*(summary.columns for summary in summaries), strict=True)
    samples = [summary.sample() for summary in summaries]
    # Above the last draw of an incomplete sample, its rows would be missing from the merged one.
    last_draws = [
        draws.values[-1]
        for summary, (*_, draws) in zip(summaries, samples, strict=True)
        if len(draws) < summary.rows
    ]
    vectors = [concat(pieces) for pieces in zip(*samples, strict=True)]
    return Summary(
        sum(summary.rows for summary in summaries),
        tuple(map(_merge_column, columns)),
        _lowest_draws(vectors, min(last_draws, default=1.0)),
    )


def _lowest_draws(vectors: Sequence[Vector], highest: float) -> bytes:
    draws = vectors[-1].values
    limit = np.inf if len(draws) <= SAMPLE_ROWS else np.partition(draws, SAMPLE_ROWS)[SAMPLE_ROWS]
    rows = rows_where((draws < limit) & (draws <= highest))
    rows = rows[np.argsort(draws[rows])]
    fixed = sum(vector.values[:1].nbytes + 1 + 8 * (vector.pool is not None) for vector in vectors)
    longest = sum(vector.pool.longest for vector in vectors if vector.pool is not None)
    if (fixed + longest) * len(rows) <= SAMPLE_BYTES and longest <= SAMPLED_CHARACTERS:
        return b"".join(pack(len(rows), [vector.take(rows) for vector in vectors]))
    widths = np.full(len(rows), fixed)
    for vector in vectors:
        if vector.pool is not None:
            _, starts, stops = spans_of(vector.take(rows)).first(SAMPLED_CHARACTERS)
            widths += stops - starts
    rows = rows[: widths.cumsum().searchsorted(SAMPLE_BYTES)]
    return b"".join(pack(len(rows), [_shortened(vector.take(rows)) for vector in vectors]))


def _shortened(vector: Vector) -> Vector:
    """Text with its strings cut to length. A small pool of short strings is kept."""
    pool = vector.pool
    if pool is None:
        return vector
    is_small = len(pool) <= len(vector) and pool.nbytes <= pool.lengths(vector.values).sum()
    if is_small and pool.longest <= SAMPLED_CHARACTERS:
        return vector
    return from_spans(spans_of(vector).first(SAMPLED_CHARACTERS)).with_nulls(vector.nulls)


def _summarize_column(vector: Vector, type: SqlType, sketch_size: int) -> ColumnSummary:
    rows = len(vector)
    if vector.nulls is not None:
        vector = vector.take(rows_where(~vector.nulls))
    values, low, high = vector.values, None, None
    size = float(values.nbytes)
    if vector.pool is not None:
        codes = values[:: len(values) // 1024 + 1]
        size += float(vector.pool.lengths(codes).sum()) * len(values) / (len(codes) or 1)
    elif values.ndim == 1 and type.kind is not Kind.BOOLEAN:
        finite = values[np.isfinite(values)] if type.is_float else values
        if len(finite):
            low, high = (float(end) / 10**vector.scale for end in (finite.min(), finite.max()))
    sketch = _sketch(value_words(vector, type).astype(np.int64, copy=False), sketch_size)
    return ColumnSummary(rows - len(values), low, high, size, sketch.tobytes(), sketch_size)


def _merge_column(columns: Sequence[ColumnSummary]) -> ColumnSummary:
    sketch_size = min(column.sketch_size for column in columns)
    return ColumnSummary(
        sum(column.nulls for column in columns),
        min((column.low for column in columns if column.low is not None), default=None),
        max((column.high for column in columns if column.high is not None), default=None),
        sum(column.size for column in columns),
        _smallest([column.sketch for column in columns], sketch_size).tobytes(),
        sketch_size,
    )


def _smallest(hashes: Sequence[np.ndarray], count: int) -> np.ndarray:
    ordered = np.sort(np.concatenate(hashes))
    return ordered[np.diff(ordered, prepend=~ordered[:1]) != 0][:count]


def _sketch(words: np.ndarray, size: int) -> np.ndarray:
    sketch = np.empty(0, np.uint64)
    recent = np.zeros(4 * SKETCH_SIZE, np.uint64)
    start, step = 0, 2 * size
    while start < len(words):
        limit = sketch[-1] if len(sketch) == size else ~np.uint64(0)
        chunk = words[start : start + step]
        hashes = np.empty(len(chunk), np.uint64)
        sketch = _smallest([sketch, hashes[: _hashes_below(chunk, limit, recent, hashes)]], size)
        start, step = start + step, step * 4
    return sketch


@kernel
def _hashes_below(
    words: np.ndarray, limit: np.uint64, recent: np.ndarray, hashes: np.ndarray
) -> int:
    """Write the words' hashes that are below `limit`; `recent` weeds out most repeats."""
    count = 0
    for i in range(len(words)):
        hashed = mix(words[i], _SKETCH_SEED)
        slot = hashed & np.uint64(len(recent) - 1)
        if hashed < limit and recent[slot] != hashed:
            recent[slot] = hashes[count] = hashed
            count += 1
    return count


class Statistics:
    """A summary as the optimizer reads it. Deleted rows stay in it until ANALYZE."""

    def __init__(self, rows: int, summary: Summary | None, types: Sequence[SqlType]) -> None:
        self.rows = rows
        self._summary = summary
        self._types = types
        self._columns: dict[int, ColumnStatistics] = {}

    @cached_property
    def sample(self) -> Batch:
        if self._summary is None:
            return Batch(0, {at: from_scalars([], type) for at, type in enumerate(self._types)})
        *vectors, draws = self._summary.sample()
        for vector, type in zip(vectors, self._types, strict=True):
            if type.is_ordinal:
                vector.known_bounds()
        return Batch(len(draws), dict(enumerate(vectors)))

    def column(self, position: int) -> ColumnStatistics:
        if position not in self._columns:
            self._columns[position] = self._describe(position)
        return self._columns[position]

    def _describe(self, position: int) -> ColumnStatistics:
        if self._summary is None or position < 0:
            return ColumnStatistics(0.0, float(self.rows), None, None, 8.0, np.empty(0, np.uint64))
        column, rows = self._summary.columns[position], self._summary.rows
        distinct = min(column.distinct, rows - column.nulls, self.rows)
        if self._types[position].is_ordinal and column.low is not None and column.high is not None:
            distinct = min(distinct, column.high - column.low + 1)
        return ColumnStatistics(
            column.nulls / rows,
            distinct,
            column.low,
            column.high,
            column.size / rows,
            column.sketch,
        )
