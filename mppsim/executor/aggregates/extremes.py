"""Aggregates that return one of their inputs, or its bits: min, max, any_value, bit_and, bit_or."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from mppsim.columns.rows import Rows, among, first_rows, gather, rows_where
from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import INT64_MAX, Vector
from mppsim.executor.aggregates.accumulator import Accumulator, Backlog, Groups, fetch_ahead
from mppsim.executor.arrays import scattered, with_room
from mppsim.executor.ordering import float_words, floats_of, text_word, value_order_words
from mppsim.kernels.jit import inline, kernel
from mppsim.values.text import pool_of


def extreme(type: SqlType, greatest: bool) -> Accumulator:
    if type.sorts_as_text:
        return Backlog(partial(_best_text, greatest=greatest))
    if not type.is_text and type.kind not in (Kind.INTERVAL, Kind.NUMERIC):
        return _WordExtreme(type, greatest)
    backlog = Backlog(partial(_best_words, type=type, greatest=greatest))
    if type.kind is not Kind.NUMERIC:
        return backlog
    return _NumericExtreme(_WordExtreme(type, greatest), backlog)


def any_value() -> Accumulator:
    return Backlog(lambda vector, numbers, count: vector.take(_some_rows(numbers, count)))


class _WordExtreme:
    """For types whose values are, or map to, single integers."""

    def __init__(self, type: SqlType, greatest: bool) -> None:
        self._type = type
        self._flip = -1 if greatest else 0  # the least of the complements is the greatest
        self._least = np.zeros(0, np.int64)

    def add(self, args: Sequence[Vector], groups: Groups) -> None:
        values = args[0].values
        words = float_words(values) if self._type.is_float else values
        self._least = with_room(self._least, groups.count, INT64_MAX)
        if groups.count == 1:
            best = int(words.max() if self._flip else words.min())
            self._least[0] = min(self._least[0], best ^ self._flip)
        else:
            words = words.view(np.int8) if words.dtype == np.bool_ else words
            _keep_least(words, self._flip, groups.numbers, self._least)

    def result(self, count: int) -> Vector:
        words = with_room(self._least, count)[:count] ^ self._flip
        if self._type.is_float:
            words = floats_of(words)
        with np.errstate(all="ignore"):
            return Vector(words.astype(self._type.dtype, copy=False))


class _NumericExtreme:
    """As words for the narrow values of the first scale to come, and in a backlog for others."""

    def __init__(self, words: _WordExtreme, backlog: Backlog) -> None:
        self._words, self._backlog = words, backlog
        self._scale: int | None = None
        self._used = np.zeros(0, np.bool_)  # the groups with a value among the words

    def add(self, args: Sequence[Vector], groups: Groups) -> None:
        vector = args[0]
        if vector.values.ndim == 1 and self._scale in (None, vector.scale):
            self._scale, self._used = vector.scale, groups.mark(self._used)
            self._words.add(args, groups)
        else:
            self._backlog.add(args, groups)

    def result(self, count: int) -> Vector:
        if self._scale is not None:
            best = Vector(self._words.result(count).values, scale=self._scale)
            if not self._backlog.rows:
                return best
            used = rows_where(self._used)
            self._backlog.add([best.take(used)], Groups(len(used), count, used))
        return self._backlog.result(count)


class Bits:
    def __init__(self, combine: np.ufunc) -> None:
        self._combine = combine
        self._bits = np.zeros(0, np.int64)

    def add(self, args: Sequence[Vector], groups: Groups) -> None:
        self._bits = with_room(self._bits, groups.count, self._combine.identity)
        self._combine.at(self._bits, groups.numbers, args[0].values.astype(np.int64))

    def result(self, count: int) -> Vector:
        return Vector(with_room(self._bits, count)[:count])


def _some_rows(numbers: Rows, count: int) -> Rows:
    """A row of each group."""
    return scattered(first_rows(len(numbers)), numbers, count, 0)


def _best_words(vector: Vector, numbers: Rows, count: int, type: SqlType, greatest: bool) -> Vector:
    flip = -1 if greatest else 0
    rows = None  # those that are still level with their group's best
    for words in value_order_words(vector, type):
        words = words if rows is None else gather(words, rows)
        least = np.full(count, INT64_MAX)
        _keep_least(words, flip, numbers, least)
        level = rows_where(gather(least ^ flip, numbers) == words)
        rows, numbers = among(rows, level), gather(numbers, level)
    assert rows is not None
    return vector.take(scattered(rows, numbers, count, 0))


def _best_text(vector: Vector, numbers: Rows, count: int, greatest: bool) -> Vector:
    pool, codes = pool_of(vector), vector.values.astype(np.int32, copy=False)
    best = _some_rows(numbers, count)
    prefixes = np.full(count, ~np.uint64(0))
    _keep_best_text(pool.offsets, pool.data, codes, numbers, greatest, best, prefixes)
    return vector.take(best)


@kernel
def _keep_least(words: np.ndarray, flip: int, numbers: Rows, least: np.ndarray) -> None:
    few = len(least) <= 1024  # then the best seldom changes, and a branch beats a store
    for i in range(len(numbers)):
        fetch_ahead(least, numbers, i)
        word, best = np.int64(words[i]) ^ flip, least[numbers[i]]
        if not few or word < best:
            least[numbers[i]] = min(word, best)


@inline
def _precedes(offsets: np.ndarray, data: np.ndarray, code: np.uint64, other: np.uint64) -> bool:
    at, end = offsets[code], offsets[code + np.uint64(1)]
    other_at, other_end = offsets[other], offsets[other + np.uint64(1)]
    while other_at < other_end:
        word, other_word = text_word(data, at, end), text_word(data, other_at, other_end)
        if word != other_word:
            return bool(word < other_word)
        at, other_at = at + 8, other_at + 8
    return False


@kernel
def _keep_best_text(
    offsets: np.ndarray,
    data: np.ndarray,
    codes: np.ndarray,
    numbers: Rows,
    greatest: bool,
    best: Rows,
    prefixes: np.ndarray,
) -> None:
    """`prefixes` has the best first word of each group, which rules out most rows."""
    for i in range(len(numbers)):
        first, group = np.uint64(codes[i]), numbers[i]
        prefix = text_word(data, offsets[first], offsets[first + np.uint64(1)])
        prefix = ~prefix if greatest else prefix
        if prefix <= prefixes[group]:
            prefixes[group], second = prefix, np.uint64(codes[best[group]])
            if greatest:
                first, second = second, first
            if first != second and _precedes(offsets, data, first, second):
                best[group] = i
