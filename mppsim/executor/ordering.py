"""Putting rows in order.

Each round packs a row's rank so far, as many further bits of its keys as fit, and its position into
one word, and sorts those words. Only the rows that are still tied go into the next.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from mppsim.columns import numeric
from mppsim.columns.batch import Batch
from mppsim.columns.effort import checkpoint
from mppsim.columns.pool import Pool
from mppsim.columns.rows import Rows, first_rows, gather, rows_where
from mppsim.columns.types import INTEGER, TEXT, Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.executor.arrays import scatter, scattered
from mppsim.executor.radix import sort_words
from mppsim.kernels.intrinsics import load_word, swap_bytes
from mppsim.kernels.jit import inline, kernel
from mppsim.plan.nodes import SortKey
from mppsim.values import json_text
from mppsim.values.calendar import interval_span
from mppsim.values.parsing import elements_of, label_ranks
from mppsim.values.text import as_dictionary, pool_of, to_strings

_SIZE_BITS = 2**63 - 1  # of a double: all but its sign
_INFINITY, _NAN = np.array([np.inf, np.nan]).view(np.int64).tolist()


class OrderKey(NamedTuple):
    vector: Vector
    type: SqlType
    descending: bool = False
    nulls_first: bool = False


class Ordering(NamedTuple):
    rows: Rows  # equal rows keep the order they had
    differs: np.ndarray  # whether each of `rows` differs from the one before


class _Field(NamedTuple):
    """The unsigned `bits` low bits of `words - low`, or of `low - words` when descending."""

    words: np.ndarray
    low: int
    bits: int
    descending: bool


def order_keys(batch: Batch, keys: Sequence[SortKey]) -> list[OrderKey]:
    return [OrderKey(batch[k.column.id], k.column.type, k.descending, k.nulls_first) for k in keys]


def sort_rows(
    keys: Sequence[OrderKey], check_interrupt: Callable[[], None], limit: int | None = None
) -> Ordering:
    """The order of at least one row, by at least one key. `limit` is positive."""
    return _Sorter(keys, check_interrupt).sort(limit)


def float_words(values: np.ndarray, merges_zeros: bool = False) -> np.ndarray:
    """Integers in the order of the floats, with NaN last and -0.0 just before 0.0, or merged."""
    words = np.empty(len(values), np.int64)
    _order_floats(values.astype(np.float64, copy=False).view(np.int64), merges_zeros, words)
    return words


def floats_of(words: np.ndarray) -> np.ndarray:
    """Undo `float_words`."""
    return (words ^ ((words >> 63) & _SIZE_BITS)).view(np.float64)


def value_order_words(vector: Vector, type: SqlType) -> list[np.ndarray]:
    """Integers that order the values, the most significant first.

    Not for a type that sorts as text. Those of jsonb and of arrays hold only within this vector.
    """
    if type.is_text:
        return [_text_ranks(vector, type)]
    if type.is_float:
        return [float_words(vector.values, merges_zeros=True)]
    if type.kind is Kind.INTERVAL:
        return list(interval_span(vector.values))
    if vector.values.ndim > 1:
        return numeric.order_words(vector)
    return [vector.values.view(np.int8) if type.kind is Kind.BOOLEAN else vector.values]


def _text_ranks(vector: Vector, type: SqlType) -> np.ndarray:
    """For enums, jsonb and arrays. Each distinct value is looked at once."""
    ranks = np.zeros(len(vector), np.int32)
    present = first_rows(len(vector)) if vector.nulls is None else rows_where(~vector.nulls)
    if not len(present):
        return ranks
    coded = as_dictionary(vector.take(present).with_nulls(None))
    used = np.flatnonzero(np.bincount(coded.values)).astype(np.int32)
    distinct, by_code = Vector(used, pool=coded.pool), np.zeros(len(pool_of(coded)), np.int32)
    if type.kind is Kind.ENUM:
        by_code[used] = label_ranks(distinct, type)
    elif type.kind is Kind.JSONB:
        by_code[used] = json_text.ranks(to_strings(distinct).to_pylist())
    else:
        by_code[used] = _array_ranks(distinct, type)
    ranks[present] = by_code[coded.values]
    return ranks


def _array_ranks(arrays: Vector, type: SqlType) -> np.ndarray:
    """Arrays sort by their elements, with NULL last, and then by their shapes."""
    firsts, values, shapes = elements_of(arrays, type)
    ranks = (
        _dense_ranks([OrderKey(values, type.element)], checkpoint) if len(values) else firsts[:0]
    )
    # As strings of the elements' ranks, none of which is zero.
    strings = Pool(4 * firsts, ranks.astype(">u4").view(np.uint8))
    shape_ranks = np.zeros(len(arrays), np.int32)
    known = sorted(set(shapes.values()), key=lambda shape: (len(shape), shape))
    shape_ranks[list(shapes)] = [1 + known.index(shape) for shape in shapes.values()]
    keys = [
        OrderKey(Vector.of_pool(strings, len(arrays)), TEXT),
        OrderKey(Vector(shape_ranks), INTEGER),
    ]
    return _dense_ranks(keys, checkpoint)


def _dense_ranks(keys: Sequence[OrderKey], check_interrupt: Callable[[], None]) -> np.ndarray:
    """From 1, and equal for equal rows."""
    rows, differs = sort_rows(keys, check_interrupt)
    return scattered(np.cumsum(differs, dtype=np.int32), rows, len(rows))


class _Sorter:
    def __init__(self, keys: Sequence[OrderKey], check_interrupt: Callable[[], None]) -> None:
        self._count = len(keys[0].vector)
        self._check_interrupt = check_interrupt
        self._tied: Rows | None = None  # the rows of this round; None is all
        self._fields = (field for key in keys for field in self._key_fields(key))
        self._rest: _Field | None = None  # of the field that did not fit into the last round

    def sort(self, limit: int | None) -> Ordering:
        words = np.zeros(self._count, np.uint64)
        more = self._fill(words, 0)
        rows, differs = _sort_round(words, limit)
        moved, places, tied_differs = rows, None, differs
        while more and not tied_differs.all():
            self._check_interrupt()
            still, words = _find_ties(tied_differs)
            places = still if places is None else gather(places, still)
            self._tied = gather(rows, places)
            if self._rest is not None:
                rest = gather(self._rest.words, gather(moved, still))
                self._rest = self._rest._replace(words=rest)
            more = self._fill(words, int(words[-1]).bit_length())
            moved, tied_differs = _sort_round(words, None)
            scatter(rows, places, gather(self._tied, moved))
            scatter(differs, places, tied_differs)
        self._fields.close()  # it refers to us, which would keep the keys until a collection
        return Ordering(rows[:limit], differs[:limit])

    def _fill(self, words: np.ndarray, used: int) -> bool:
        """Append key bits to `words`, leaving room for positions. Whether more may follow."""
        room = 64 - used - _position_bits(len(words))
        while room:
            field = self._rest or next(self._fields, None)
            if field is None:
                return False
            taken = min(room, field.bits)
            left = field.bits - taken
            _append_bits(words, field.words, field.low, field.descending, left, taken)
            self._rest = field._replace(bits=left) if left else None
            room -= taken
        return True

    def _read(self, values: np.ndarray) -> np.ndarray:
        return values if self._tied is None else gather(values, self._tied)

    def _key_fields(self, key: OrderKey) -> Iterator[_Field]:
        nulls = key.vector.nulls
        if nulls is not None:
            yield from _field(self._read(nulls).view(np.int8), key.nulls_first)
        for words in self._key_words(key):
            if nulls is not None:
                here = self._read(nulls)
                words = np.where(here, words[np.argmin(here)], words)
            yield from _field(words, key.descending)

    def _key_words(self, key: OrderKey) -> Iterator[np.ndarray]:
        """Each is read from the rows that are tied when it is asked for."""
        vector, pool = key.vector, key.vector.pool
        rows = self._count if self._tied is None else len(self._tied)
        if pool is None or not key.type.sorts_as_text:
            yield from map(self._read, value_order_words(vector, key.type))
        elif "ranks" in pool.memo or 2 * len(pool) <= rows:
            if "ranks" not in pool.memo:
                pool.memo["ranks"] = self._rank(Vector.of_pool(pool, len(pool)))
            yield pool.memo["ranks"].take(self._read(vector.values))
        else:
            yield from self._string_words(vector.values, pool)

    def _string_words(self, all_codes: np.ndarray, pool: Pool) -> Iterator[np.ndarray]:
        for depth in count(0, 8):
            self._check_interrupt()
            # Reading every string in turn beats jumping between many of them.
            most = self._tied is None or 8 * len(self._tied) > self._count
            codes = all_codes if most else self._read(all_codes)
            codes, words = codes.astype(np.int32, copy=False), np.empty(len(codes), np.int64)
            longer = _text_words(pool.offsets, pool.data, codes, depth, words)
            yield self._read(words) if most else words
            if 8 * longer < len(codes):
                break
        if longer:  # so few that they are best ranked on their own
            codes = self._read(all_codes)
            long = rows_where(pool.lengths(codes) > depth + 8)
            if len(long):
                ranks = np.zeros(len(codes), np.int32)
                ranks[long] = self._rank(Vector(codes[long].astype(np.int32), pool=pool))
                yield ranks

    def _rank(self, strings: Vector) -> np.ndarray:
        return _dense_ranks([OrderKey(strings, TEXT)], self._check_interrupt)


def _field(words: np.ndarray, descending: bool) -> Iterator[_Field]:
    low, high = int(words.min()), int(words.max())
    if low < high:
        yield _Field(words, high if descending else low, (high - low).bit_length(), descending)


def _position_bits(rows: int) -> int:
    return (rows - 1).bit_length()


def _sort_round(words: np.ndarray, limit: int | None) -> Ordering:
    """Sort `words`, keeping at least the first `limit` and those tied with them."""
    bits = _position_bits(len(words))
    _append_bits(words, first_rows(len(words)).view(np.int32), 0, False, 0, bits)
    if limit is not None and 4 * limit < len(words):
        last = np.partition(words, limit - 1)[limit - 1] | np.uint64(2**bits - 1)
        words = gather(words, rows_where(words <= last))
    if (words[1:] < words[:-1]).any():
        sort_words(words, bits)
    ordering = Ordering(np.empty(len(words), np.uint32), np.empty(len(words), np.bool_))
    _unpack(words, bits, *ordering)
    return ordering


def _find_ties(differs: np.ndarray) -> tuple[Rows, np.ndarray]:
    """The places that equal a neighbour, and for each the number of its run."""
    alone = differs.copy()
    alone[:-1] &= differs[1:]
    places = rows_where(~alone)
    return places, np.cumsum(gather(differs, places), dtype=np.uint64)


@kernel
def _order_floats(bits: np.ndarray, merges_zeros: bool, words: np.ndarray) -> None:
    for i in range(len(bits)):
        size = bits[i] & _SIZE_BITS
        is_negative = bits[i] < 0 and not (merges_zeros and size == 0)
        words[i] = _NAN if size > _INFINITY else ~size if is_negative else size


@kernel
def _append_bits(
    words: np.ndarray, field: np.ndarray, low: int, descending: bool, shift: int, bits: int
) -> None:
    mask = ~(~np.uint64(0) << np.uint64(bits)) if bits < 64 else ~np.uint64(0)
    for i in range(len(words)):
        value = np.uint64(np.int64(field[i]))
        value = np.uint64(low) - value if descending else value - np.uint64(low)
        words[i] = (words[i] << np.uint64(bits)) | ((value >> np.uint64(shift)) & mask)


@kernel
def _unpack(words: np.ndarray, bits: int, rows: Rows, differs: np.ndarray) -> None:
    mask = ~(~np.uint64(0) << np.uint64(bits))
    for i in range(len(words)):
        rows[i] = words[i] & mask
    differs[0] = True
    for i in range(len(words) - 1):
        differs[np.uint64(i + 1)] = (words[i] ^ words[np.uint64(i + 1)]) > mask


@inline
def text_word(data: np.ndarray, at: int, end: int) -> np.uint64:
    """Up to eight bytes of `data[at:end]`, padded with zeros, as a number that orders them."""
    size = min(end - at, 8)
    if size > 0 and at + 8 <= len(data):
        return swap_bytes(load_word(data, at)) & (~np.uint64(0) << np.uint64(64 - 8 * size))
    word = np.uint64(0)
    for byte in range(size):
        word |= np.uint64(data[at + byte]) << np.uint64(56 - 8 * byte)
    return word


@kernel
def _text_words(
    offsets: np.ndarray, data: np.ndarray, codes: np.ndarray, depth: int, words: np.ndarray
) -> int:
    """Each string's word from byte `depth` on, made signed. Returns how many go on beyond it."""
    longer = 0
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        start, end = offsets[code], offsets[code + np.uint64(1)]
        longer += end - start > depth + 8
        words[i] = text_word(data, start + depth, end) ^ (np.uint64(1) << np.uint64(63))
    return longer
