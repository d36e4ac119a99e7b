"""Folding several integer columns into as few words as their ranges allow."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from mppsim.columns.vector import Vector, either_null
from mppsim.executor.keys.strings import rows_as_strings
from mppsim.kernels.jit import kernel

_LOWEST, _HIGHEST = -(2**63), 2**63 - 1


class Span(NamedTuple):
    """What one column may hold."""

    low: int
    high: int
    nullable: bool

    @classmethod
    def of(cls, vector: Vector) -> "Span":
        return cls(*vector.known_bounds(), vector.nulls is not None)

    @property
    def size(self) -> int:
        return self.high - self.low + 1

    def union(self, other: "Span") -> "Span":
        nullable = self.nullable or other.nullable
        return Span(min(self.low, other.low), max(self.high, other.high), nullable)

    def widen(self, down: int, up: int) -> "Span":
        return Span(max(self.low - down, _LOWEST), min(self.high + up, _HIGHEST), self.nullable)


class _Digit(NamedTuple):
    column: int
    of_nulls: bool  # the column's NULL flag, not its value
    low: int
    size: int


class Packing:
    """Writes a row as a number whose digits are its columns, each in a base of its own."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self.spans = spans
        digits = [_Digit(at, False, s.low, s.size) for at, s in enumerate(spans) if s.size > 1]
        digits += [_Digit(at, True, 0, 2) for at, span in enumerate(spans) if span.nullable]
        self.size = prod(digit.size for digit in digits)
        self._plain = digits[0].column if len(digits) == 1 and not digits[0].of_nulls else None
        self.low = 0 if self._plain is None else digits[0].low  # of a single word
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
        if self._plain is not None:
            return columns[self._plain].values
        return self._pack(columns, self._words[0])

    def strings(self, columns: Sequence[Vector]) -> Vector:
        words = [self._pack(columns, digits) for digits in self._words]
        return rows_as_strings(np.stack(words, axis=1))

    def misfits(self, columns: Sequence[Vector]) -> np.ndarray | None:
        """Which rows lie outside the spans, yet might be given the word of a row inside."""
        misfits = None
        for at, (vector, span) in enumerate(zip(columns, self.spans, strict=True)):
            if not span.nullable:
                misfits = either_null(misfits, vector.nulls)
            low, high = vector.bounds or (_LOWEST, _HIGHEST)
            if at != self._plain and (low < span.low or high > span.high):
                outside = (vector.values < span.low) | (vector.values > span.high)
                if vector.nulls is not None:
                    outside &= ~vector.nulls
                misfits = either_null(misfits, outside)
        return misfits

    def _pack(self, columns: Sequence[Vector], digits: Sequence[_Digit]) -> np.ndarray:
        narrow = self.size < 2**31
        words = np.zeros(len(columns[0]), np.uint32 if narrow else np.uint64)
        for digit in digits:
            vector = columns[digit.column]
            base = words.dtype.type(digit.size % 2**64)
            if digit.of_nulls:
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
