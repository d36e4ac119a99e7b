"""Fitting values to the range, length, precision and scale of their type."""

import numpy as np

from mppsim.columns.numeric import signs
from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.values.arithmetic import Rounding, round_to
from mppsim.values.calendar import DAY, FIRST_DAY, LAST_DAY
from mppsim.values.literals import INTEGER_LIMITS
from mppsim.values.text import Spans, from_spans, spans_of, trim_blanks

_RANGES = {kind: (-limit, limit - 1) for kind, limit in INTEGER_LIMITS.items()} | {
    Kind.DATE: (FIRST_DAY, LAST_DAY),
    Kind.TIME: (0, DAY),
    Kind.TIMESTAMP: (FIRST_DAY * DAY, (LAST_DAY + 1) * DAY - 1),
    Kind.TIMESTAMPTZ: (FIRST_DAY * DAY, (LAST_DAY + 1) * DAY - 1),
}
_TIME_PLACES = 6


def fit(vector: Vector, type: SqlType, truncates: bool = False) -> Vector:
    """Round and check values of the right kind. Text that is too long fails unless `truncates`."""
    if type.is_text:
        vector = vector if type.length is None else _shorten(vector, type, type.length, truncates)
        return trim_blanks(vector) if type.kind is Kind.CHAR else vector
    if type.kind is Kind.NUMERIC and type.scale is not None:
        vector = round_to(vector, type.scale)
        if type.length is not None:
            _check_precision(vector, type.length, type.scale)
    elif type.is_ordinal and type.length is not None and type.length < _TIME_PLACES:
        return round_to(vector, type.length - _TIME_PLACES)
    return vector


def check_range(vector: Vector, kind: Kind) -> Vector:
    """The vector, if its values are in the range of that integer or time type; else an error."""
    low, high = _RANGES[kind]
    if vector.values.ndim == 1:
        least, most = vector.known_bounds()
        if low <= least and most <= high:
            return vector
        vector = Vector(vector.values)  # the bounds may only have been too cautious
        least, most = vector.known_bounds()
        if low <= least and most <= high:
            return vector
    raise out_of_range(kind)


def out_of_range(kind: Kind) -> SqlError:
    if kind in INTEGER_LIMITS:
        return SqlError(SqlState.NUMERIC_VALUE_OUT_OF_RANGE, f"{kind} out of range")
    return SqlError(SqlState.DATETIME_FIELD_OVERFLOW, f"{kind.split()[0]} out of range")


def _check_precision(vector: Vector, precision: int, scale: int) -> None:
    whole = precision - scale
    if vector.values.ndim == 1 and max(map(abs, vector.known_bounds())) < 10**precision:
        return
    if signs(round_to(vector, -whole, Rounding.TRUNCATE)).any():
        raise SqlError(
            SqlState.NUMERIC_VALUE_OUT_OF_RANGE,
            "numeric field overflow",
            detail=f"A field with precision {precision}, scale {scale} must round to an "
            f"absolute value less than {f'10^{whole}' if whole else 1}.",
        )


def _shorten(vector: Vector, type: SqlType, length: int, truncates: bool) -> Vector:
    spans = spans_of(vector)
    if not np.any(spans.stops - spans.starts > length):
        return vector
    kept = spans.first(length)
    if not truncates:
        excess = spans_of(from_spans(Spans(spans.data, kept.stops, spans.stops))).data
        if (excess != ord(" ")).any():
            raise SqlError(SqlState.STRING_DATA_RIGHT_TRUNCATION, f"value too long for type {type}")
    return from_spans(kept)
