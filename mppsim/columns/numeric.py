"""The two forms of a numeric vector.

A narrow vector is scaled integers, all shown with the vector's scale. A wide one has five words a
row: a 256-bit scaled integer, low word first as in Arrow, and the scale that the value shows.
"""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from mppsim.columns.vector import Vector

WIDE_WORDS = 5


def from_decimals(numbers: Sequence[Decimal], nulls: np.ndarray | None = None) -> Vector:
    shown = [max(0, -int(number.as_tuple().exponent)) for number in numbers]
    scale = max(shown, default=0)
    scaled = [int(f"{number:.{scale}f}".replace(".", "")) for number in numbers]
    if len(set(shown)) <= 1 and all(abs(value) < 2**63 for value in scaled):
        return Vector(np.array(scaled, np.int64), nulls, scale)
    packed = bytearray().join(
        value.to_bytes(32, "little", signed=True) + digits.to_bytes(8, "little")
        for value, digits in zip(scaled, shown, strict=True)
    )
    return Vector(np.frombuffer(packed, np.int64).reshape(-1, WIDE_WORDS), nulls, scale)


def to_decimals(vector: Vector) -> list[Decimal]:
    if vector.values.ndim == 1:
        return [Decimal(f"{value}e-{vector.scale}") for value in vector.values.tolist()]
    return [
        Decimal(
            f"{int.from_bytes(row[:4].tobytes(), 'little', signed=True) // 10 ** (vector.scale - int(row[4]))}e-{row[4]}"
        )
        for row in vector.values
    ]


def align(vectors: Sequence[Vector]) -> list[Vector]:
    """The same numbers in one form and at one scale, so that their words compare."""
    if len({(vector.scale, vector.values.ndim) for vector in vectors}) == 1:
        return list(vectors)
    whole = from_decimals([number for vector in vectors for number in to_decimals(vector)])
    stops = np.cumsum([len(vector) for vector in vectors])
    return [
        whole.take(slice(stop - len(vector), stop)).with_nulls(vector.nulls)
        for vector, stop in zip(vectors, stops, strict=True)
    ]


def numeric_words(vector: Vector) -> np.ndarray:
    """One word a value, the same at any scale and width; a bigint's is the bigint itself."""
    numbers = to_decimals(vector)
    return np.array([int(n) if n == int(n) and abs(n) < 2**63 else hash(n) for n in numbers], "i8")
