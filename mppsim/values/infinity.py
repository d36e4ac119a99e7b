"""`infinity` and `-infinity` as dates and timestamps.

Each is held as one ordinary integer beyond the finite range, so that comparing, hashing, sorting,
storing and filtering need not know of it. Code that computes with the calendar must: it takes
`infinite_signs`, works on `finite_part`, and finishes with `with_infinities`.
"""

import numpy as np

from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.values.calendar import DAY, FIRST_DAY, LAST_DAY

# No zone's offset moves a finite time this many days out of range, and int64 has room for them.
_MARGIN = 8
_DAYS = (FIRST_DAY - _MARGIN, LAST_DAY + _MARGIN)

# Part of the storage format. A timestamp is the date's midnight, as it is for a finite date.
INFINITIES = {Kind.DATE: _DAYS} | dict.fromkeys(
    (Kind.TIMESTAMP, Kind.TIMESTAMPTZ), (_DAYS[0] * DAY, _DAYS[1] * DAY)
)
SPELLINGS = ("-infinity", "infinity")

_DAYS_TO_2000 = 10_957
POSTGRES_EPOCHS = dict.fromkeys(INFINITIES, _DAYS_TO_2000 * DAY) | {Kind.DATE: _DAYS_TO_2000}


def infinite_signs(vector: Vector, kind: Kind) -> np.ndarray | None:
    """-1 for -infinity, 1 for infinity, and otherwise 0. None if no value is infinite."""
    if kind not in INFINITIES:
        return None
    (low, high), (least, most) = INFINITIES[kind], vector.known_bounds()
    if low < least and most < high:
        return None
    return signs_of(vector.values == low, vector.values == high)


def signs_of(is_negative: np.ndarray, is_positive: np.ndarray) -> np.ndarray | None:
    signs = is_positive.view(np.int8) - is_negative.view(np.int8)
    return signs if signs.any() else None


def finite_part(vector: Vector, signs: np.ndarray | None) -> Vector:
    """With the start of 1970 in place of each infinity."""
    return vector if signs is None else Vector(vector.values * (signs == 0), vector.nulls)


def with_infinities(vector: Vector, signs: np.ndarray | None, kind: Kind) -> Vector:
    if signs is None:
        return vector
    return Vector(by_sign(signs, vector.values, INFINITIES[kind]))


def postgres_counts(vector: Vector, type: SqlType) -> np.ndarray:
    """As PostgreSQL holds them: from the year 2000, with the integer's limits for infinities."""
    counts = vector.values.astype(type.dtype, copy=False) - POSTGRES_EPOCHS[type.kind]
    if (signs := infinite_signs(vector, type.kind)) is None:
        return counts
    limits = np.iinfo(type.dtype)
    return by_sign(signs, counts, (limits.min, limits.max))


def by_sign(signs: np.ndarray, finite: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    """`finite` where the sign is 0, and otherwise the lower or the upper end."""
    return np.where(signs == 0, finite, np.where(signs < 0, *ends))
