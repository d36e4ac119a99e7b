"""Cutting and joining text vectors. NULL flags are ignored, and one row stands for all."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.combine import concat
from mppsim.columns.effort import allocate, checkpoint, spend
from mppsim.columns.pool import SHORT_STRING, Pool
from mppsim.columns.rows import first_rows
from mppsim.columns.strict import row_count, spread
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.kernels.intrinsics import copy_bytes, count_ones, load_word
from mppsim.kernels.jit import inline, kernel

# PostgreSQL's limit on one value.
_LONGEST_STRING = 2**30 - 5

_HIGH_BITS = np.uint64(0x8080808080808080)


class Spans(NamedTuple):
    """Strings as ranges of bytes, which can be cut without copying."""

    data: np.ndarray
    starts: np.ndarray
    stops: np.ndarray

    def skip(self, characters: np.ndarray | int) -> "Spans":
        return Spans(self.data, self._after(characters), self.stops)

    def first(self, characters: np.ndarray | int) -> "Spans":
        return Spans(self.data, self.starts, self._after(characters))

    def lengths(self) -> np.ndarray:
        """In characters."""
        lengths = np.empty(len(self.starts), np.int32)
        _count_characters(*self, lengths)
        return lengths

    def _after(self, characters: np.ndarray | int) -> np.ndarray:
        positions = np.empty_like(self.starts)
        _advance(*self, np.atleast_1d(characters).astype(np.int64, copy=False), positions)
        return positions


def pool_of(vector: Vector) -> Pool:
    assert vector.pool is not None
    return vector.pool


def spans_of(vector: Vector) -> Spans:
    pool, codes = pool_of(vector), vector.values.astype(np.intp)
    spans = Spans(pool.data, pool.offsets.take(codes), pool.offsets[1:].take(codes))
    if pool.longest > SHORT_STRING:
        spend(int((spans.stops - spans.starts).sum()))
    return spans


def byte_lengths(vector: Vector) -> np.ndarray:
    return pool_of(vector).lengths(vector.values)


def reserve(sizes: np.ndarray) -> None:
    """Call this before making strings of these sizes."""
    if (sizes > _LONGEST_STRING).any():
        raise SqlError(SqlState.PROGRAM_LIMIT_EXCEEDED, "requested length too large")
    allocate(int(sizes.sum(dtype=np.float64)))


def first_string(vector: Vector) -> str:
    return pool_of(vector)[vector.values[0]]


@lru_cache(maxsize=256)
def literal(string: str) -> Vector:
    return Vector.of_pool(Pool.of([string], distinct=True), 1)


def choose(strings: Sequence[str], codes: np.ndarray) -> Vector:
    """`strings[code]` for each code, which may be a boolean."""
    codes = codes.view(np.int8) if codes.dtype == np.bool_ else codes.astype(np.int32)
    return Vector(codes, None, 0, Pool.of(strings, len(set(strings)) == len(strings)))


def only_where(condition: np.ndarray, vector: Vector) -> Vector:
    """Empty where the condition is false."""
    data, starts, stops = spans_of(spread(vector, len(condition)))
    return from_spans(Spans(data, starts, np.where(condition, stops, starts)))


def join(*pieces: Vector | str) -> Vector:
    vectors = [literal(piece) if isinstance(piece, str) else piece for piece in pieces]
    return _join_spans([spans_of(vector) for vector in vectors], row_count(*vectors))


def from_spans(spans: Spans) -> Vector:
    return _join_spans([spans], len(spans.starts))


def repeat_text(vector: Vector, times: np.ndarray) -> Vector:
    strings = to_strings(spread(vector, row_count(vector, Vector(times))))
    times = np.broadcast_to(np.maximum(times, 0, dtype=np.int64), len(strings))
    reserve(times * pc.binary_length(strings).to_numpy())
    return from_strings(pc.binary_repeat(strings, pa.array(times)))


def pad_blanks(vector: Vector, length: int, on_left: bool = False) -> Vector:
    spend(length * min(len(vector), len(pool_of(vector))))
    return on_strings(vector, "utf8_lpad" if on_left else "utf8_rpad", length)


def trim_blanks(vector: Vector) -> Vector:
    data, starts, stops = spans_of(vector)
    if len(data) and (data.take(stops[stops > starts] - 1) == ord(" ")).any():
        return on_strings(vector, "ascii_rtrim", " ")
    return vector


def on_strings(vector: Vector, function: str, *options: object) -> Vector:
    """Apply a text-to-text function of pyarrow's; to the pool instead if that is smaller."""
    pool, compute = pool_of(vector), getattr(pc, function)
    if len(pool) < len(vector) and pool.nbytes <= pool.bytes_at(vector.values):
        spend(pool.nbytes)
        changed = from_strings(compute(pool_strings(pool), *options))
        return Vector(vector.values, vector.nulls, 0, changed.pool)
    return from_strings(compute(to_strings(vector), *options)).with_nulls(vector.nulls)


def matches(vector: Vector, pattern: str) -> np.ndarray:
    return array_values(pc.match_substring_regex(to_strings(vector), pattern))


def with_rows(vector: Vector, rows: np.ndarray, strings: Sequence[str]) -> Vector:
    """The vector with `strings` at `rows`, which rise."""
    if not len(rows):
        return vector
    replacements = Vector.of_pool(Pool.of(strings), len(rows))
    if len(rows) == len(vector):
        return replacements.with_nulls(vector.nulls)
    sources = first_rows(len(vector)).copy()
    sources[rows] = len(vector) + first_rows(len(rows))
    return concat([vector, replacements]).take(sources).with_nulls(vector.nulls)


def rewrite_rows(vector: Vector, mask: np.ndarray | bool, rewrite: Callable[[str], str]) -> Vector:
    """Apply Python to the marked rows, once for each distinct string."""

    @cache
    def rewritten(string: str) -> str:
        checkpoint()
        return rewrite(string)

    rows = np.flatnonzero(np.broadcast_to(mask, len(vector)))
    strings = to_strings(vector.take(rows.astype(np.uint32))).to_pylist() if len(rows) else []
    return with_rows(vector, rows, list(map(rewritten, strings)))


def regroup(pieces: Vector, firsts: np.ndarray) -> Vector:
    """String i is `pieces[firsts[i]:firsts[i + 1]]`, end to end."""
    pool = pool_of(pieces).take(pieces.values)
    return Vector.of_pool(Pool(pool.offsets[firsts], pool.data), len(firsts) - 1)


def pool_strings(pool: Pool) -> pa.Array:
    buffers = [None, pa.py_buffer(pool.offsets), pa.py_buffer(pool.data)]
    return pa.Array.from_buffers(pa.large_string(), len(pool), buffers)


def to_strings(vector: Vector) -> pa.Array:
    """An Arrow array without NULLs."""
    pool, codes = pool_of(vector), vector.values
    is_whole_pool = len(pool) == len(codes) and (codes == first_rows(len(codes)).view("i4")).all()
    spend(pool.nbytes if is_whole_pool else 0)
    return pool_strings(pool if is_whole_pool else pool.take(codes))[: len(codes)]


def strings_pool(array: pa.Array, distinct: bool = False) -> Pool:
    """Undo `pool_strings`."""
    _, offsets, data = array.buffers()
    ends = buffer_values(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    return Pool(ends, buffer_values(data, np.uint8), distinct)


def from_strings(array: pa.Array) -> Vector:
    array = array.cast(pa.large_string())
    return Vector.of_pool(strings_pool(array), len(array), null_flags(array))


def as_dictionary(vector: Vector) -> Vector:
    """The same text, with equal codes for equal strings."""
    if pool_of(vector).distinct:
        return vector
    vector = vector.compact()
    encoded = pool_strings(pool_of(vector)).dictionary_encode()
    pool = strings_pool(encoded.dictionary, distinct=True)
    return Vector(array_values(encoded.indices).take(vector.values), vector.nulls, 0, pool)


def buffer_values(buffer: pa.Buffer | None, dtype: type) -> np.ndarray:
    """The buffer's own memory. It must not be written, but is flagged as writable, because kernels
    would be compiled again for read-only arrays."""
    if not buffer:
        return np.empty(0, dtype)
    item = np.dtype(dtype)
    layout = {"shape": (buffer.size // item.itemsize,), "typestr": item.str}
    interface = layout | {"data": (buffer.address, False)}
    view = np.asarray(SimpleNamespace(__array_interface__=interface, owner=buffer))
    return np.require(view, requirements="A")


def array_values(array: pa.Array) -> np.ndarray:
    """The numbers or booleans of an Arrow array, with zero for NULL."""
    if array.null_count:
        array = array.fill_null(pa.scalar(0).cast(array.type))
    return np.require(array.to_numpy(zero_copy_only=False), requirements="W")


def null_flags(array: pa.Array) -> np.ndarray | None:
    return array_values(array.is_null()) if array.null_count else None


def _join_spans(pieces: Sequence[Spans], count: int) -> Vector:
    offsets = np.zeros(count + 1, np.int64)
    for piece in pieces:
        offsets[1:] += piece.stops - piece.starts
    np.cumsum(offsets, out=offsets)
    if offsets[-1] > _LONGEST_STRING:
        reserve(np.diff(offsets))
    spend(int(offsets[-1]))
    data, cursors = np.empty(offsets[-1], np.uint8), offsets[:-1].copy()
    for piece in pieces:
        _append(*piece, cursors, data)
    return Vector.of_pool(Pool(offsets, data), count)


@inline
def continues_character(byte: int) -> bool:
    return byte & 0xC0 == 0x80


@kernel
def _append(
    data: np.ndarray, starts: np.ndarray, stops: np.ndarray, cursors: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(cursors)):
        source = np.uint64(row if len(starts) > 1 else 0)
        start, size = starts[source], stops[source] - starts[source]
        if size == 1:
            out[np.uint64(cursors[row])] = data[np.uint64(start)]
        else:
            copy_bytes(out, cursors[row], data, start, size)
        cursors[row] += size


@kernel
def _advance(
    data: np.ndarray, starts: np.ndarray, stops: np.ndarray, counts: np.ndarray, out: np.ndarray
) -> None:
    for row in range(len(out)):
        at, stop, count = starts[row], stops[row], counts[row if len(counts) > 1 else 0]
        if count >= stop - at:
            at = stop
        while count > 0 and at < stop:
            at += 1
            count -= 1
            while at < stop and continues_character(data[np.uint64(at)]):
                at += 1
        out[row] = at


@kernel
def _count_characters(
    data: np.ndarray, starts: np.ndarray, stops: np.ndarray, lengths: np.ndarray
) -> None:
    for row in range(len(lengths)):
        at, stop = starts[row], stops[row]
        count = stop - at
        while at < stop and at + 8 <= len(data):
            word = load_word(data, at) << np.uint64(8 * max(at + 8 - stop, 0))
            if word & _HIGH_BITS:
                count -= np.int64(count_ones(word & ~(word << np.uint64(1)) & _HIGH_BITS))
            at += 8
        for last in range(at, stop):
            count -= continues_character(data[np.uint64(last)])
        lengths[row] = count
