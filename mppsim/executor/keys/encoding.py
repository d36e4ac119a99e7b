"""Turning a key column into integer columns that are equal exactly where its values are."""

from collections.abc import Sequence

import numpy as np

from mppsim.columns import numeric, wide
from mppsim.columns.hashing import one_spelling, value_words
from mppsim.columns.pool import Pool
from mppsim.columns.rows import gather, rows_where
from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.executor.arrays import scatter
from mppsim.executor.keys.strings import StringTable, rows_as_strings
from mppsim.kernels.jit import kernel
from mppsim.values.calendar import interval_span

_ABSENT = -1  # the code of a string that a frozen encoder does not have
_UNSEEN, _PENDING = -3, -2  # for a string of the input's pool: not met yet; being looked up
_SCALE_BITS = 16
_MOST_TO_PAD = 2**63 // 10


class Encoder:
    """For one column. Text is dictionary-encoded, and a numeric or interval takes two columns.

    A join calls `freeze` after its build side, so that probe strings do not grow the dictionary.
    """

    def __init__(self, type: SqlType) -> None:
        self._type = type
        self._strings: StringTable | None = None
        self._frozen = False
        self._pool: Pool | None = None
        self._translation: np.ndarray | None = None  # our code for each string of `_pool`
        self._untranslated = 0  # how many of those are still unseen
        self._scale: int | None = None  # of the first numerics that came
        self.width = 2 if type.kind in (Kind.NUMERIC, Kind.INTERVAL) else 1
        is_plain_text = type.is_text and not type.has_many_spellings
        self.reversible = type.is_ordinal or is_plain_text or type.kind is Kind.BOOLEAN

    @property
    def nbytes(self) -> int:
        return self._strings.nbytes if self._strings else 0

    def freeze(self) -> None:
        self._frozen = True

    def encode(self, vector: Vector) -> list[Vector]:
        type, nulls = self._type, vector.nulls
        if type.is_ordinal:
            return [vector]
        if type.is_text:
            codes = self._text_codes(one_spelling(vector, type))
            bounds = (_ABSENT if self._frozen else 0, max(self._table().count - 1, 0))
            return [Vector(codes, nulls, bounds=bounds)]
        if type.kind is Kind.NUMERIC:
            return self._numeric_codes(vector)
        if type.kind is Kind.INTERVAL:
            return [Vector(words, nulls) for words in interval_span(vector.values)]
        bounds_of_type = (0, 1) if type.kind is Kind.BOOLEAN else None
        return [Vector(value_words(vector, type), nulls, bounds=bounds_of_type)]

    def decode(self, codes: Vector) -> Vector:
        """Undo `encode`, if it is `reversible`."""
        if self._type.is_text:
            return Vector(codes.values, codes.nulls, pool=self._table().pool())
        if self._type.kind is Kind.BOOLEAN:
            return Vector(codes.values.view(np.bool_), codes.nulls)
        return codes

    def _table(self) -> StringTable:
        if self._strings is None:
            self._strings = StringTable()
        return self._strings

    def _look_up(self, strings: Vector) -> np.ndarray:
        if not self._frozen:
            return self._table().insert(strings)[0].view(np.int32)
        rows, numbers = self._table().match(strings)
        if len(rows) == len(strings):
            return numbers.view(np.int32)
        codes = np.full(len(strings), _ABSENT, np.int32)
        scatter(codes.view(np.uint32), rows, numbers)
        return codes

    def _text_codes(self, vector: Vector) -> np.ndarray:
        """If rows share the strings of their pool, hash each string once and not once per row."""
        pool, rows = vector.pool, len(vector)
        assert pool is not None
        is_same_pool = pool is self._pool
        if not is_same_pool:
            self._pool, self._translation = pool, None
        if self._translation is None:
            # A larger pool pays too if later batches will use it, as they do a file's dictionary.
            are_shared = len(pool) < rows or (
                len(pool) < 64 * rows and (is_same_pool or pool.distinct)
            )
            if not are_shared:
                return self._look_up(vector)
            self._translation = np.full(len(pool), _UNSEEN, np.int32)
            self._untranslated = len(pool)
        if self._untranslated:
            unseen = np.empty(rows, np.int32)
            unseen = unseen[: _find_unseen(vector.values, self._translation, unseen)]
            if len(unseen):
                found = self._look_up(Vector(unseen, pool=pool))
                scatter(self._translation, unseen.view(np.uint32), found)
                self._untranslated -= len(unseen)
        return gather(self._translation, vector.values.view(f"u{vector.values.itemsize}"))

    def _numeric_codes(self, vector: Vector) -> list[Vector]:
        """A canonical pair of scaled integer and scale for each value, so that 1.50 equals 1.5.

        The scale is the first vector's if that holds the value in 64 bits, and else the smallest.
        Digits that exceed 64 bits also get a dictionary code, in the scale column's upper bits.
        """
        values, nulls, rows = vector.values, vector.nulls, len(vector)
        if self._scale is None:
            self._scale = vector.scale if values.ndim == 1 else 0
        usual = self._scale
        if values.ndim == 1 and vector.scale == usual:
            return [vector, Vector(np.full(rows, usual, np.int8), bounds=(usual, usual))]
        digits, scales = np.empty(rows, np.int64), np.empty(rows, np.int64)
        if values.ndim == 1:
            _strip_narrow(values.astype(np.int64, copy=False), vector.scale, digits, scales)
        else:
            stripped, too_long = numeric.empty_wide(rows), np.empty(rows, np.bool_)
            _strip_wide(values, vector.scale, stripped, scales, too_long)
            digits, long = stripped[:, 0].copy(), rows_where(too_long)
            if len(long):
                codes = self._look_up(rows_as_strings(stripped[long])).astype(np.int64)
                scales[long] += (codes - _ABSENT + 1) << _SCALE_BITS
        _pad(digits, scales, usual)
        if nulls is not None:
            np.putmask(scales, nulls, usual)
        return [Vector(digits, nulls), Vector(scales)]


def encode_all(encoders: Sequence[Encoder], vectors: Sequence[Vector]) -> list[Vector]:
    pairs = zip(encoders, vectors, strict=True)
    return [codes for encoder, vector in pairs for codes in encoder.encode(vector)]


@kernel
def _find_unseen(codes: np.ndarray, translation: np.ndarray, unseen: np.ndarray) -> int:
    count = 0
    for i in range(len(codes)):
        if translation[np.uint64(codes[i])] == _UNSEEN:
            translation[np.uint64(codes[i])] = _PENDING
            unseen[np.uint64(count)] = codes[i]
            count += 1
    return count


@kernel
def _strip_narrow(values: np.ndarray, scale: int, digits: np.ndarray, scales: np.ndarray) -> None:
    for i in range(len(values)):
        value, left = values[i], scale
        while left > 0 and value % 10 == 0:
            value, left = value // 10, left - 1
        digits[i], scales[i] = value, left


@kernel
def _pad(digits: np.ndarray, scales: np.ndarray, scale: int) -> None:
    """Bring to `scale` the values that have fewer places, if they then fit a word."""
    for i in range(len(digits)):
        value, places = digits[i], scales[i]
        while places < scale and -_MOST_TO_PAD <= value <= _MOST_TO_PAD:
            value, places = 10 * value, places + 1
        if places == scale:
            digits[i], scales[i] = value, places


@kernel
def _strip_wide(
    values: np.ndarray, scale: int, stripped: np.ndarray, scales: np.ndarray, too_long: np.ndarray
) -> None:
    for i in range(len(values)):
        value, left = wide.value_at(values, i), scale
        while left > 0:
            tenth, rest = wide.divide_sizes(wide.magnitude(value), wide.plus(10, 0))
            if not wide.same(rest, 0):
                break
            value, left = wide.negate_if(wide.below(value, 0), tenth), left - 1
        wide.put(stripped, i, value, 0)
        scales[i], too_long[i] = left, not wide.is_narrow(value)
