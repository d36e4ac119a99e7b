"""Reading whole vectors of text as values of a type.

`digits` reads the plainest spellings, and Arrow the other usual ones, which mean the same to it as
to PostgreSQL. A vector that has any other spelling goes through `literals`, once for each distinct
string.
"""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns.combine import from_scalars
from mppsim.columns.effort import checkpoint
from mppsim.columns.numeric import WORD_DIGITS, empty_wide, from_wide
from mppsim.columns.strict import VectorFunction, apply_to_present
from mppsim.columns.types import JSON_KINDS, NUMERIC_DIGITS, Kind, SqlType
from mppsim.columns.vector import Vector, narrowest_dtype
from mppsim.errors import SqlError, SqlState
from mppsim.values import array_text, calendar
from mppsim.values.array_text import Elements
from mppsim.values.byte_strings import USUAL_BYTEA, USUAL_UUID
from mppsim.values.digits import iso_dates, plain_numbers
from mppsim.values.formatting import held_text
from mppsim.values.infinity import INFINITIES, SPELLINGS, signs_of, with_infinities
from mppsim.values.literals import INTEGER_LIMITS, parse_literal
from mppsim.values.modifiers import fit
from mppsim.values.text import (
    array_values,
    as_dictionary,
    buffer_values,
    byte_lengths,
    join,
    matches,
    on_strings,
    pool_of,
    rewrite_rows,
    to_strings,
)

_DATE = r"[1-9]\d\d\d-\d\d-\d\d"
_TIMESTAMP = rf"{_DATE}[ T]\d\d:\d\d:\d\d(\.\d{{1,6}})?"
_INTEGER = r"-?\d+"

# Few enough digits to be far from overflow and underflow, which Arrow does not report.
_FLOAT = r"-?\d{1,18}(\.\d{1,24})?([eE][+-]?(0?\d|1[0-2]))?"

_USUAL_SPELLINGS = {
    Kind.SMALLINT: (_INTEGER, pa.int16()),
    Kind.INTEGER: (_INTEGER, pa.int32()),
    Kind.BIGINT: (_INTEGER, pa.int64()),
    Kind.REAL: (_FLOAT, pa.float32()),
    Kind.DOUBLE: (r"-?\d{1,99}(\.\d{1,99})?([eE][+-]?\d\d?)?", pa.float64()),
    Kind.NUMERIC: (r"-?\d{1,38}(\.\d{1,38})?", None),
    Kind.TIMESTAMP: (_TIMESTAMP, pa.timestamp("us")),
    Kind.TIMESTAMPTZ: (rf"{_TIMESTAMP}(Z|[+-](0\d|1[0-5])(:[0-5]\d)?)?", pa.timestamp("us", "UTC")),
}

_USUAL_TEXT = {Kind.UUID: USUAL_UUID, Kind.BYTEA: USUAL_BYTEA}

# Below this, setting Arrow up takes longer than Python does.
_FEWEST_FOR_ARROW = 16


def from_text(vector: Vector, type: SqlType, time_zone: str) -> Vector:
    def parse(present: Vector) -> Vector:
        if type.is_text:
            return _parse_held_as_text(present, type, time_zone)
        plain = parse_plain(present, type) if len(present) >= _FEWEST_FOR_ARROW else None
        return fit(_parse(present, type.kind, time_zone) if plain is None else plain, type)

    if not len(vector):
        return from_scalars([], type)
    return apply_to_present(partial(around_infinities, parse, type), [vector], type)


def around_infinities(parse: VectorFunction, type: SqlType, texts: Vector) -> Vector:
    """`parse` for the finite dates or timestamps alone, so that they keep their fast path."""
    if type.kind in INFINITIES and (byte_lengths(texts) <= len("-infinity")).any():
        signs = signs_of(*(matches(texts, f"(?i)^{word}$") for word in SPELLINGS))
        if signs is not None:
            finite = apply_to_present(parse, [texts.with_nulls(signs != 0)], type)
            return with_infinities(finite, signs, type.kind)
    return parse(texts)


def elements_of(arrays: Vector, type: SqlType) -> Elements:
    """The elements of arrays of that type, as values."""
    if type.kind is Kind.INT2VECTOR:
        arrays = _with_braces(arrays).with_nulls(arrays.nulls)
    elements = array_text.split(arrays)
    return elements._replace(values=parse_elements(elements.values, type.element))


def parse_elements(texts: Vector, type: SqlType) -> Vector:
    """Undo `formatting.held_text`."""
    return texts if type.is_text else from_text(texts, type, "UTC")


def arrays_of(elements: Elements, type: SqlType) -> Vector:
    """Undo `elements_of`."""
    arrays = array_text.build(elements._replace(values=held_text(elements.values, type.element)))
    if type.kind is Kind.INT2VECTOR:
        return on_strings(on_strings(arrays, "ascii_trim", "{}"), "replace_substring", ",", " ")
    return arrays


def label_ranks(labels: Vector, type: SqlType) -> np.ndarray:
    """The place of each label in its enum, from 0; -1 if it is none of the enum's."""
    assert type.named is not None
    ranks = pc.index_in(to_strings(labels), pa.array(type.named.labels, pa.large_string()))
    return array_values(ranks.fill_null(-1))


def _with_braces(vectors: Vector) -> Vector:
    numbers = on_strings(vectors, "ascii_trim_whitespace")
    return join("{", on_strings(numbers, "replace_substring_regex", " +", ","), "}")


def _parse_held_as_text(texts: Vector, type: SqlType, time_zone: str) -> Vector:
    kind = type.kind
    if type.is_array:
        literals = _with_braces(texts) if kind is Kind.INT2VECTOR else texts
        elements = array_text.split(array_text.tidy(literals))
        values = from_text(elements.values, type.element, time_zone)
        return arrays_of(elements._replace(values=values), type)
    if kind in JSON_KINDS or kind in _USUAL_TEXT:
        is_unusual = kind in JSON_KINDS or ~matches(texts, _USUAL_TEXT[kind])
        return rewrite_rows(texts, is_unusual, lambda text: str(parse_literal(text, kind, "UTC")))
    if kind is Kind.ENUM and len(wrong := texts.values[label_ranks(texts, type) < 0]):
        message = f'invalid input value for enum {type.name}: "{pool_of(texts)[wrong[0]]}"'
        raise SqlError(SqlState.INVALID_TEXT_REPRESENTATION, message)
    return fit(texts, type)


def from_arrow_decimals(array: pa.Array, shown: np.ndarray | None = None) -> Vector:
    """A decimal128 or decimal256 array without NULLs, and the places that each value shows."""
    width, scale = array.type.byte_width // 8, array.type.scale
    words = buffer_values(array.buffers()[1], np.int64)[array.offset * width :]
    words = words[: len(array) * width].reshape(-1, width)
    if array.type.precision <= WORD_DIGITS and shown is None:
        return Vector(words[:, 0].copy(), None, scale)
    out = empty_wide(len(array))
    out[:, :4] = words[:, -1:] >> 63
    out[:, :width] = words
    out[:, 4] = scale if shown is None else shown
    return from_wide(out, scale)


def parse_plain(vector: Vector, type: SqlType) -> Vector | None:
    """Dates and numbers, if all are in their plainest spelling and need no rounding."""
    if type.kind is Kind.DATE:
        return iso_dates(to_strings(vector))
    if type.kind is Kind.NUMERIC:
        return plain_numbers(vector, type.scale)
    if type.is_integer and (numbers := plain_numbers(vector, 0)) is not None:
        low, high = numbers.known_bounds()
        if max(~low, high) < INTEGER_LIMITS[type.kind]:
            narrow = numbers.values.astype(narrowest_dtype(low, high), copy=False)
            return Vector(narrow, bounds=(low, high))
    return None


def _parse(vector: Vector, kind: Kind, time_zone: str) -> Vector:
    if len(vector) >= _FEWEST_FOR_ARROW:
        parsed = parse_usual(to_strings(vector), kind, time_zone)
        if parsed is not None:
            return parsed
    if len(vector) > 1:
        vector = as_dictionary(vector)
    used, positions = np.unique(vector.values, return_inverse=True)
    pool = pool_of(vector)
    scalars = []
    for code in used.tolist():
        checkpoint()
        scalars.append(parse_literal(pool[code], kind, time_zone))
    return from_scalars(scalars, SqlType(kind)).take(positions.astype(np.uint32))


def parse_usual(strings: pa.Array, kind: Kind, time_zone: str) -> Vector | None:
    """None unless all are in the usual spelling, in which a time needs no rounding."""
    if kind not in _USUAL_SPELLINGS:
        return None
    spelling, arrow_type = _USUAL_SPELLINGS[kind]
    if not _all_match(strings, spelling):
        return None
    if kind is Kind.NUMERIC:
        return _parse_decimals(strings)
    if kind is Kind.TIMESTAMPTZ and _all_match(strings, _TIMESTAMP):
        local = parse_usual(strings, Kind.TIMESTAMP, time_zone)
        return None if local is None else Vector(calendar.to_utc(local.values, time_zone))
    try:
        array = strings.cast(arrow_type)
    except pa.ArrowInvalid:  # out of range; `literals` says how
        return None
    return Vector(array_values(array.view(pa.from_numpy_dtype(SqlType(kind).dtype))))


def _all_match(strings: pa.Array, spelling: str) -> bool:
    return not pc.match_substring_regex(strings, f"^{spelling}$").false_count


def _parse_decimals(strings: pa.Array) -> Vector:
    points = array_values(pc.find_substring(strings, "."))
    shown = np.where(points < 0, 0, array_values(pc.binary_length(strings)) - points - 1)
    return from_arrow_decimals(strings.cast(pa.decimal256(NUMERIC_DIGITS, shown.max())), shown)
