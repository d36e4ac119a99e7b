"""Conversions for loading. Where a SQL cast would round or cut a value, these raise an error."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.arrow_types import sql_type_of
from mppsim.columns.nested import items_of, map_leaves
from mppsim.columns.strict import apply_strictly, apply_to_present
from mppsim.columns.types import (
    BYTEA,
    JSON_KINDS,
    JSONB,
    NUMERIC,
    TEXT,
    TIMESTAMP,
    TIMESTAMPTZ,
    Kind,
    SqlType,
)
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.files.floats import exact_floats
from mppsim.files.spellings import BELOW_MICROSECONDS, any_match
from mppsim.values import calendar, conversion
from mppsim.values.arithmetic import comparands
from mppsim.values.array_text import Elements
from mppsim.values.arrow import check_family, from_arrow, has_nanoseconds
from mppsim.values.formatting import to_text
from mppsim.values.modifiers import fit
from mppsim.values.parsing import around_infinities, arrays_of, from_text, parse_plain, parse_usual
from mppsim.values.text import from_strings, null_flags, spans_of, to_strings

_LEAP_SECOND = r":\d\d?:60"
_MORE_THAN_A_CLOCK = r"(?i)[^\d:.\sapm]"  # a date or a zone
# 01/02/2024, 24.01.31, 15-Jan-68 or Jan 15, 68
_UNCLEAR_DATE = (
    r"(?i)^\s*(\d\d?[-/.]\d\d?[-/.]\d"
    r"|(\d\d?[ -]?[a-z]+|[a-z]+[ -]\d\d?\b),?[ -]?\d\d?(\D|$))"
)
_ZONE_OR_ERA = r"(?i)(:[\d.]+ ?([ap]m ?)?[-+]|[^m\d\s]\s*$|[a-z]{2}m\s*$)"


def would_change(type: SqlType) -> SqlError:
    return SqlError(
        SqlState.DATA_EXCEPTION,
        f"cannot load a value into type {type} without changing it",
        hint="Load it into a column of a type that holds it, such as text, and cast it in SQL.",
    )


def convert_exactly(array: pa.Array, type: SqlType, zone: str) -> Vector:
    """Times without a zone are in `zone`, if `type` needs one."""
    if array.null_count == len(array):
        return from_arrow(pa.nulls(len(array)), type)
    if pa.types.is_dictionary(array.type) and not sql_type_of(array.type).is_text:
        array = array.dictionary_decode()
    if type.is_array and sql_type_of(array.type).is_array:
        firsts, items = items_of(array)
        elements = Elements(firsts, convert_exactly(items, type.element, zone), {})
        return arrays_of(elements, type).with_nulls(null_flags(array))
    if has_nanoseconds(array):
        array = map_leaves(array, partial(_nanoseconds_as_text, type=type))
    if type.is_string and sql_type_of(array.type) == BYTEA:  # older writers do not mark text
        array = array.cast(pa.large_string())
    if type != JSONB and isinstance(array.type, pa.JsonType):
        array = array.storage  # as it was written
    if type.kind in JSON_KINDS and pa.types.is_nested(array.type):
        return from_arrow(array, type)
    source = sql_type_of(array.type)
    check_family(source, type)
    vector = from_arrow(array, source)
    if type.is_string:
        return _to_text(vector, source, type, zone)
    if type.is_text and source != type:
        change = partial(conversion.convert, source=source, target=type, time_zone=zone)
        return apply_to_present(partial(change, truncates=False), [vector], type)
    if source.is_string:
        parse = partial(around_infinities, partial(_parse, type=type, zone=zone), type)
        return apply_to_present(parse, [vector], type)
    if source == type:
        return vector
    if source == TIMESTAMPTZ and type.kind is not Kind.TIMESTAMPTZ:
        clock_times = from_arrow(pc.local_timestamp(array), TIMESTAMP)
        check = partial(_without_zone, type=type, zone=zone)
        vector, source = apply_to_present(check, [vector, clock_times], TIMESTAMP), TIMESTAMP
    return apply_strictly(partial(_cast, source=source, type=type, zone=zone), [vector], type)


def _nanoseconds_as_text(leaf: pa.Array, type: SqlType) -> pa.Array:
    if not has_nanoseconds(leaf):
        return leaf
    if not type.is_string or sql_type_of(leaf.type).kind is Kind.INTERVAL:
        raise would_change(type)
    return leaf.cast(pa.large_string())


def _to_text(vector: Vector, source: SqlType, type: SqlType, zone: str) -> Vector:
    def fit_whole(text: Vector) -> Vector:
        fitted = fit(text, type)
        if type.kind is Kind.VARCHAR and fitted is not text:  # it may have cut off blanks
            before, after = spans_of(text), spans_of(fitted)
            _require_equal(before.stops - before.starts, after.stops - after.starts, type)
        return fitted

    if not source.is_text:
        vector = conversion.convert(vector, source, TEXT, zone).with_nulls(vector.nulls)
    return vector if type == TEXT else apply_strictly(fit_whole, [vector], type)


def _cast(vector: Vector, source: SqlType, type: SqlType, zone: str) -> Vector:
    """Between two types of number, or two of time."""
    if source.kind is Kind.NUMERIC and type.is_float:
        if (source.length or 0) > np.finfo(type.dtype).precision:
            return _parse(to_text(vector, source, zone), type, zone)
        return conversion.convert(vector, source, type, zone)
    if source.is_float and type.kind is Kind.NUMERIC:
        return _float_to_numeric(vector, source, type)
    result = conversion.convert(vector, source, type, zone)
    if type.kind is Kind.INTERVAL or (source.is_integer and type.is_integer):
        return result
    if source.is_float:
        _require_equal(result.values.astype(np.float64), vector.values, type)
    elif source.kind is Kind.NUMERIC or type.kind is Kind.NUMERIC:
        _require_equal(*comparands(result, vector), type)
    else:
        _require_equal(conversion.convert(result, type, source, zone).values, vector.values, type)
    return result


def _float_to_numeric(vector: Vector, source: SqlType, type: SqlType) -> Vector:
    """Each float's shortest digits, or all if it is a whole number. A cast keeps only 15."""
    result = conversion.convert(vector, source, type, "UTC")
    is_large = abs(vector.values) >= 2.0 ** (np.finfo(source.dtype).nmant + 1)
    back = conversion.convert(result, type, source, "UTC")
    if not is_large.any() and (back.values == vector.values).all():
        return result
    shortest = to_strings(to_text(vector, source, "UTC"))
    whole = pa.array([str(int(value)) for value in vector.values[is_large]], shortest.type)
    return _parse(from_strings(pc.replace_with_mask(shortest, is_large, whole)), type, "UTC")


def _parse(text: Vector, type: SqlType, zone: str) -> Vector:
    if (plain := parse_plain(text, type)) is not None:
        return fit(plain, type)
    if type.is_float:
        if (floats := exact_floats(to_strings(text), type.kind)) is None:
            raise would_change(type)
        return Vector(floats)
    if type.is_integer or type.kind is Kind.BOOLEAN:
        return from_text(text, type, zone)
    if type.kind is Kind.NUMERIC:
        return _cast(from_text(text, NUMERIC, zone), NUMERIC, type, zone)
    strings = to_strings(text)
    # A local time may be one that the zone's clocks skip.
    is_local = (
        type.kind is Kind.TIMESTAMPTZ and zone != "UTC" and not any_match(strings, _ZONE_OR_ERA)
    )
    whole = TIMESTAMP if type.kind is Kind.DATE or is_local else SqlType(type.kind)
    vector = parse_usual(strings, whole.kind, zone)
    if vector is None:
        vector = _parse_unusual_times(text, whole, type, zone)
    return vector if whole == type else _cast(vector, whole, type, zone)


def _parse_unusual_times(text: Vector, whole: SqlType, type: SqlType, zone: str) -> Vector:
    """`whole` is like `type`, but has room for the time of day and every microsecond."""
    has = partial(any_match, to_strings(text).unique())
    if whole in (TIMESTAMP, TIMESTAMPTZ) and has(_UNCLEAR_DATE):
        raise SqlError(
            SqlState.INVALID_DATETIME_FORMAT,
            "the order of day and month, or the century, is not known for a date",
            hint="Write it as 2024-01-31, or in a text file write all dates in one order.",
        )
    from_text(text.take(slice(0, 1)), type, zone)  # so that bad syntax is reported for `type`
    vector = from_text(text, whole, zone)
    if has(f"{BELOW_MICROSECONDS}|{_LEAP_SECOND}") or (
        whole.kind is Kind.TIME and has(_MORE_THAN_A_CLOCK)
    ):
        raise would_change(type)
    if whole == TIMESTAMP and has(_ZONE_OR_ERA):
        return _without_zone(from_text(text, TIMESTAMPTZ, zone), vector, type, zone)
    return vector


def _without_zone(moments: Vector, clock_times: Vector, type: SqlType, zone: str) -> Vector:
    """A time may lose its zone only if the session's zone shows the same time."""
    local = calendar.to_local(moments.values.astype(np.int64, copy=False), zone)
    _require_equal(local, clock_times.values, type)
    return clock_times


def _require_equal(left: np.ndarray, right: np.ndarray, type: SqlType) -> None:
    left, right = np.broadcast_arrays(left, right)
    if not np.array_equal(left, right, equal_nan=left.dtype.kind == "f"):
        raise would_change(type)
