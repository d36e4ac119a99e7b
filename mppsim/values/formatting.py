"""Values as PostgreSQL writes them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns import wide
from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.numeric import WORD_DIGITS, operand
from mppsim.columns.pool import Pool
from mppsim.columns.types import NUMERIC_DIGITS, TEXT, TIMESTAMPTZ, Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.kernels.jit import Kernel, inline, kernel
from mppsim.values import array_text, calendar
from mppsim.values.calendar import DAY, HOUR, MINUTE, SECOND
from mppsim.values.infinity import SPELLINGS, by_sign, finite_part, infinite_signs
from mppsim.values.literals import parse_literal
from mppsim.values.text import (
    array_values,
    choose,
    from_strings,
    join,
    only_where,
    pad_blanks,
    pool_of,
    to_strings,
)

_ZERO, _POINT, _MINUS, _PLUS, _E = b"0.-+e"

# Floats from 10 to these powers on are written with an exponent.
_PLAIN_BELOW = {Kind.REAL: 6, Kind.DOUBLE: 15}
_LONGEST_FLOAT = 25


def to_text(vector: Vector, type: SqlType, time_zone: str) -> Vector:
    if not type.is_text:
        return _format(vector, type, time_zone).with_nulls(vector.nulls)
    if type.kind is Kind.CHAR and type.length:
        return pad_blanks(vector, type.length)
    is_zoned = type.kind is Kind.TIMESTAMPTZ_ARRAY and time_zone != "UTC"
    if not (is_zoned or (type.kind is Kind.CHAR_ARRAY and type.element.length)):
        return vector
    elements = array_text.split(vector)
    values = _read_utc(elements.values) if is_zoned else elements.values
    texts = to_text(values, type.element, time_zone) if len(values) else elements.values
    return array_text.build(elements._replace(values=texts)).with_nulls(vector.nulls)


def held_text(vector: Vector, type: SqlType) -> Vector:
    """The text that stands for each value inside an array: in UTC, and without padding."""
    if type.is_text:
        return vector
    return to_text(vector, type, "UTC") if len(vector) else from_scalars([], TEXT)


def digits(values: np.ndarray, width: int = 1) -> Vector:
    """Integers, filled with zeros to at least `width` digits."""
    return decimal_text(Vector(values), width)


def decimal_text(vector: Vector, width: int = 1) -> Vector:
    longest = (NUMERIC_DIGITS if vector.values.ndim == 2 else WORD_DIGITS) + 1
    room = max(longest, vector.scale + width) + 2
    return _written(len(vector), room, _write_decimals, operand(vector), vector.scale, width)


def offset_text(offsets: np.ndarray) -> Vector:
    """Offsets from UTC, such as +02 or -03:30."""
    distinct, codes = np.unique(offsets // SECOND, return_inverse=True)
    texts = [
        f"{'-' if seconds < 0 else '+'}{size // 3600:02}:{size // 60 % 60:02}:{size % 60:02}"
        for seconds, size in zip(distinct, abs(distinct), strict=True)
    ]
    return choose([text.removesuffix(":00").removesuffix(":00") for text in texts], codes)


def _read_utc(texts: Vector) -> Vector:
    strings = to_strings(texts)
    if texts.nulls is not None:
        strings = pc.if_else(pa.array(texts.nulls), None, strings)
    try:
        return Vector(
            array_values(strings.cast(pa.timestamp("us", "UTC")).view("int64")), texts.nulls
        )
    except pa.ArrowInvalid:  # a year that has not four digits, or is BC
        moments = [
            text and parse_literal(str(text), Kind.TIMESTAMPTZ, "UTC")
            for text in to_scalars(texts, TEXT)
        ]
        return from_scalars(moments, TIMESTAMPTZ)


def _format(vector: Vector, type: SqlType, time_zone: str) -> Vector:
    values, kind = vector.values, type.kind
    if kind is Kind.BOOLEAN:
        return choose(["f", "t"], values)
    if type.is_integer or kind is Kind.NUMERIC:
        return decimal_text(vector)
    if type.is_float:
        return _floats(values.astype(type.dtype, copy=False), _PLAIN_BELOW[kind])
    if kind is Kind.INTERVAL:
        return _intervals(*values.T)
    if (signs := infinite_signs(vector, kind)) is not None:
        finite = _format(finite_part(vector, signs), type, time_zone)
        return _with_words(finite, SPELLINGS, by_sign(signs, np.array(-1), (0, 1)))
    values = values.astype(np.int64, copy=False)
    if kind is Kind.DATE:
        low, high = vector.known_bounds()
        if high - low < len(values) // 2:
            return _moments(np.arange(low, high + 1)).take((values - low).astype(np.uint32))
        return _moments(values)
    if kind is Kind.TIME:
        return _clock(values)
    if kind is Kind.TIMESTAMP:
        return _moments(values // DAY, " ", _clock(values % DAY))
    offsets = calendar.utc_offsets(values, time_zone)
    days, times = np.divmod(values + offsets, DAY)
    return _moments(days, " ", _clock(times), offset_text(offsets))


def _moments(days: np.ndarray, *rest: Vector | str) -> Vector:
    year, month, day = calendar.civil_from_days(days)
    is_ancient = year < 1
    era = [choose(["", " BC"], is_ancient)] if is_ancient.any() else []
    year = np.where(is_ancient, 1 - year, year)
    date = _write_fields(year * 10000 + month * 100 + day, 4, "-")
    return join(date, *rest, *era) if rest or era else date


def _clock(times: np.ndarray) -> Vector:
    fields = times // HOUR * 10000 + times // MINUTE % 60 * 100 + times // SECOND % 60
    return _write_fields(fields, 2, ":", times % SECOND)


def _write_fields(
    fields: np.ndarray, width: int, separator: str, micros: np.ndarray | None = None
) -> Vector:
    """Three fields of a date or a time, given as the digits of one number."""
    micros = np.zeros_like(fields) if micros is None else micros
    return _written(len(fields), 32, _write_triples, fields, micros, width, ord(separator))


def _written(count: int, room: int, write: Kernel, *args: object) -> Vector:
    """`count` strings of at most `room` bytes, which `write(*args, offsets, data)` makes."""
    offsets, data = np.zeros(count + 1, np.int64), np.empty(count * room, np.uint8)
    write(*args, offsets, data)
    return Vector.of_pool(Pool(offsets, data[: offsets[-1]]), count)


def _intervals(months: np.ndarray, days: np.ndarray, times: np.ndarray) -> Vector:
    odd_months = np.fmod(months, 12)
    pieces = []
    has_text = follows_negative = np.zeros(len(months), np.bool_)
    for amounts, unit in (
        ((months - odd_months) // 12, "year"),
        (odd_months, "mon"),
        (days, "day"),
    ):
        lead = choose(["", " ", " +"], has_text + (follows_negative & (amounts > 0)).astype("i1"))
        part = join(lead, digits(amounts), choose([f" {unit}s", f" {unit}"], amounts == 1))
        pieces.append(only_where(amounts != 0, part))
        has_text = has_text | (amounts != 0)
        follows_negative = np.where(amounts == 0, follows_negative, amounts < 0)
    sign = choose(["", "+", "-"], np.where(times < 0, 2, follows_negative))
    clock = join(choose(["", " "], has_text), sign, _clock(abs(times)))
    return join(*pieces, only_where((times != 0) | ~has_text, clock))


def _floats(values: np.ndarray, plain_below: int) -> Vector:
    """Arrow finds the shortest digits; PostgreSQL lays them out differently."""
    shortest = pool_of(from_strings(pa.array(values)))
    args = shortest.offsets, shortest.data, plain_below
    text = _written(len(values), _LONGEST_FLOAT, _lay_out_floats, *args)
    if np.isfinite(values).all():
        return text
    special = np.select([np.isnan(values), values == np.inf, values == -np.inf], [0, 1, 2], -1)
    return _with_words(text, ("NaN", "Infinity", "-Infinity"), special)


def _with_words(text: Vector, words: tuple[str, ...], which: np.ndarray) -> Vector:
    """`words[which]` in place of the text, wherever `which` is not negative."""
    pool = pool_of(text)
    codes = np.where(which < 0, text.values, len(pool) + which).astype(np.int32)
    return Vector(codes, None, 0, Pool.concat([pool, Pool.of(words)]))


@inline
def _write_number(data: np.ndarray, at: int, number: int, width: int) -> int:
    """Write exactly `width` digits; return where they end."""
    rest = np.uint64(number)
    for position in range(at + width - 1, at - 1, -1):
        data[np.uint64(position)] = np.uint64(_ZERO) + rest % np.uint64(10)
        rest //= np.uint64(10)
    return at + width


@kernel
def _write_decimals(
    values: np.ndarray, scale: int, width: int, offsets: np.ndarray, data: np.ndarray
) -> None:
    at = 0
    for row in range(len(offsets) - 1):
        value, shown = wide.value_at(values, row), wide.shown_at(values, row, scale)
        data[at] = _MINUS
        at += wide.below(value, 0)
        size = wide.magnitude(value)
        length = unwritten = max(wide.digit_count(size), scale + width)
        while unwritten > WORD_DIGITS:
            size, last = wide.divide_sizes(size, wide.power_of_ten(WORD_DIGITS))
            unwritten -= WORD_DIGITS
            _write_number(data, at + unwritten, wide.word_at_bit(last, 0), WORD_DIGITS)
        _write_number(data, at, wide.word_at_bit(size, 0), unwritten)
        at += length - scale
        carried = np.uint8(_POINT)
        for _ in range(shown + 1 if shown else 0):
            data[np.uint64(at)], carried = carried, data[np.uint64(at)]
            at += 1
        offsets[row + 1] = at


@kernel
def _write_triples(
    fields: np.ndarray,
    micros: np.ndarray,
    width: int,
    separator: int,
    offsets: np.ndarray,
    data: np.ndarray,
) -> None:
    at = 0
    for row in range(len(fields)):
        first = abs(fields[row]) // 10000
        at = _write_number(data, at, first, max(width, wide.digit_count(wide.plus(first, 0))))
        data[at] = data[at + 3] = separator
        _write_number(data, at + 1, fields[row] // 100, 2)
        at = _write_number(data, at + 4, fields[row], 2)
        if micros[row]:
            data[at] = _POINT
            at = _write_number(data, at + 1, micros[row], 6)
            while data[at - 1] == _ZERO:
                at -= 1
        offsets[row + 1] = at


@inline
def _read_float(text: np.ndarray, at: int, stop: int) -> tuple[int, int]:
    """The digits, without trailing zeros, and the power of ten to multiply them by."""
    number = exponent = 0
    in_fraction = False
    while at < stop and text[at] != _E:
        if _ZERO <= text[at] <= _ZERO + 9:
            number = number * 10 + text[at] - _ZERO
            exponent -= in_fraction
        in_fraction |= text[at] == _POINT
        at += 1
    power = 0
    for position in range(at + 2, stop):
        power = power * 10 + text[position] - _ZERO
    exponent += -power if at < stop and text[at + 1] == _MINUS else power
    while number and number % 10 == 0:
        number, exponent = number // 10, exponent + 1
    return number, exponent


@kernel
def _lay_out_floats(
    starts: np.ndarray, text: np.ndarray, plain_below: int, offsets: np.ndarray, data: np.ndarray
) -> None:
    at = 0
    for row in range(len(offsets) - 1):
        data[at] = _MINUS
        at += text[starts[row]] == _MINUS
        number, exponent = _read_float(text, starts[row], starts[row + 1])
        length = max(wide.digit_count(wide.plus(number, 0)), 1)
        leading = exponent + length - 1
        is_plain = -4 <= leading < plain_below
        places = max(-exponent, 0) if is_plain else length - 1
        if is_plain and exponent > 0:
            number, length = number * 10**exponent, length + exponent
        whole = number // 10**places if places < length else 0
        at = _write_number(data, at, whole, max(length - places, 1))
        if places:
            data[at] = _POINT
            at = _write_number(data, at + 1, number, places)
        if not is_plain:
            data[at], data[at + 1] = _E, _MINUS if leading < 0 else _PLUS
            at = _write_number(data, at + 2, abs(leading), 2 + (abs(leading) > 99))
        offsets[row + 1] = at
