"""Packing several integer columns into as few words as their ranges allow."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from mppsim.columns.vector import INT64_MAX, INT64_MIN, Vector, either_null
from mppsim.executor.keys.strings import rows_as_strings
from mppsim.kernels.jit import kernel


class KeyRange(NamedTuple):
    """The values that one column may hold, both ends included."""

    low: int
    high: int
    nullable: bool

    @classmethod
    def of(cls, vector: Vector) -> "KeyRange":
        return cls(*vector.known_bounds(), vector.nulls is not None)

    @property
    def size(self) -> int:
        return self.high - self.low + 1

    def union(self, other: "KeyRange") -> "KeyRange":
        nullable = self.nullable or other.nullable
        return KeyRange(min(self.low, other.low), max(self.high, other.high), nullable)

    def widen(self, down: int, up: int) -> "KeyRange":
        return KeyRange(
            max(self.low - down, INT64_MIN), min(self.high + up, INT64_MAX), self.nullable
        )

    def excludes(self, vector: Vector, low: int, high: int) -> np.ndarray | None:
        """Which rows lie outside this range, given bounds on their values. None is no row."""
        outside = None
        if low < self.low or high > self.high:
            outside = (vector.values < self.low) | (vector.values > self.high)
            if vector.nulls is not None:
                outside &= ~vector.nulls
        return outside if self.nullable else either_null(outside, vector.nulls)


class _Digit(NamedTuple):
    column: int
    is_null_flag: bool  # the column's NULL flag, not its value
    low: int
    size: int


class Packing:
    """Writes a row as a mixed-radix number, with a digit for each column and each NULL flag.

    With ranges 1..12 and 0..99, the row (3, 7) becomes (3 - 1) * 100 + 7. A key with only one
    digit is left as it is, which saves a copy.
    """

    def __init__(self, ranges: Sequence[KeyRange]) -> None:
        self.ranges = ranges
        digits = [_Digit(at, False, r.low, r.size) for at, r in enumerate(ranges) if r.size > 1]
        digits += [_Digit(at, True, 0, 2) for at, r in enumerate(ranges) if r.nullable]
        self.size = prod(digit.size for digit in digits)
        # The column whose values serve as the words, if there is only that digit.
        is_sole = len(digits) == 1 and not digits[0].is_null_flag
        self._sole_column = digits[0].column if is_sole else None
        self.low = 0 if self._sole_column is None else digits[0].low  # of a single word
        self._words: list[list[_Digit]] = [[]]
        filled = 1
        for digit in digits:
            filled *= digit.size
            if filled > 2**64:
                self._words.append([])
                filled = digit.size
            self._words[-1].append(digit)
        self.is_single_word = len(self._words) == 1

    def word(self, columns: Sequence[Vector]) -> np.ndarray:
        """For a packing that `is_single_word`."""
        if self._sole_column is not None:
            return columns[self._sole_column].values
        return self._pack(columns, self._words[0])

    def strings(self, columns: Sequence[Vector]) -> Vector:
        words = [self._pack(columns, digits) for digits in self._words]
        return rows_as_strings(np.stack(words, axis=1))

    def out_of_range(self, columns: Sequence[Vector]) -> np.ndarray | None:
        """Which rows lie outside the ranges. Their digits overflow, so they may pack to the word
        of some other key, and a match for them is false. None if there can be no such row."""
        outside = None
        for at, (vector, key_range) in enumerate(zip(columns, self.ranges, strict=True)):
            bounds = vector.bounds or (INT64_MIN, INT64_MAX)
            if at == self._sole_column:  # it has no digit to overflow
                bounds = key_range.low, key_range.high
            outside = either_null(outside, key_range.excludes(vector, *bounds))
        return outside

    def _pack(self, columns: Sequence[Vector], digits: Sequence[_Digit]) -> np.ndarray:
        narrow = self.size < 2**31
        words = np.zeros(len(columns[0]), np.uint32 if narrow else np.uint64)
        for digit in digits:
            vector = columns[digit.column]
            base = words.dtype.type(digit.size % 2**64)
            if digit.is_null_flag:
                nulls = np.zeros(len(words), np.bool_) if vector.nulls is None else vector.nulls
                _append_digit(words, base, nulls.view(np.int8), 0)
            elif vector.nulls is None:
                _append_digit(words, base, vector.values, digit.low)
            else:
                _append_nullable(words, base, vector.values, digit.low, vector.nulls.view(np.int8))
        return words.view(np.int32 if narrow else np.int64)


@kernel
def _append_digit(
    words: np.ndarray, base: np.unsignedinteger, values: np.ndarray, low: int
) -> None:
    for i in range(len(words)):
        digit = np.uint64(np.int64(values[i])) - np.uint64(low)
        words[i] = np.uint64(words[i]) * base + digit


@kernel
def _append_nullable(
    words: np.ndarray, base: np.unsignedinteger, values: np.ndarray, low: int, nulls: np.ndarray
) -> None:
    for i in range(len(words)):
        digit = np.uint64(np.int64(values[i])) - np.uint64(low)
        words[i] = np.uint64(words[i]) * base + (digit & np.uint64(np.int64(nulls[i]) - 1))
