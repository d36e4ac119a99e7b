"""Vectors to and from Arrow arrays."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mppsim.columns import types
from mppsim.columns.arrow_types import sql_type_of
from mppsim.columns.combine import from_scalars, repeat
from mppsim.columns.nested import items_of, leaves
from mppsim.columns.numeric import widen
from mppsim.columns.strict import apply_strictly
from mppsim.columns.types import NUMERIC_DIGITS, Kind, SqlType
from mppsim.columns.vector import Vector, either_null
from mppsim.errors import SqlError, SqlState, invalid_byte
from mppsim.values import byte_strings, json_values, text
from mppsim.values.array_text import Elements
from mppsim.values.calendar import DAY
from mppsim.values.conversion import convert
from mppsim.values.formatting import to_text
from mppsim.values.infinity import infinite_signs
from mppsim.values.modifiers import check_range
from mppsim.values.parsing import arrays_of, elements_of, from_arrow_decimals, from_text

_ARROW_TYPES = {
    Kind.BOOLEAN: pa.bool_(),
    Kind.SMALLINT: pa.int16(),
    Kind.INTEGER: pa.int32(),
    Kind.BIGINT: pa.int64(),
    Kind.REAL: pa.float32(),
    Kind.DOUBLE: pa.float64(),
    Kind.DATE: pa.date32(),
    Kind.TIME: pa.time64("us"),
    Kind.TIMESTAMP: pa.timestamp("us"),
    Kind.TIMESTAMPTZ: pa.timestamp("us", "UTC"),
    Kind.INTERVAL: pa.month_day_nano_interval(),
}
_ARROW_INTERVAL = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
_DECIMAL128_DIGITS = 38
_LONGEST_TIME = 2**63 // 1000  # microseconds that Arrow can count in nanoseconds


def to_arrow(vector: Vector, type: SqlType) -> pa.Array:
    """A numeric without a declared precision gets a decimal type that fits this vector."""
    if type.is_array:
        return _to_lists(vector, type)
    if type.kind is Kind.UUID:
        return pa.ExtensionArray.from_storage(
            pa.uuid(), to_arrow(vector, types.BYTEA).cast(pa.binary(16))
        )
    if type.kind in types.JSON_KINDS:
        return pa.ExtensionArray.from_storage(pa.json_(), to_arrow(vector, types.TEXT))
    if type.kind is Kind.BYTEA:
        array = text.to_strings(byte_strings.to_bytes(vector)).cast(pa.binary())
    elif type.is_text:
        array = text.to_strings(to_text(vector, type, "UTC")).cast(pa.string())
    elif type.kind is Kind.NUMERIC:
        array = _to_decimals(vector, type)
    elif type.kind is Kind.INTERVAL:
        months, days, time = vector.values.T
        _check_arrow_holds(vector, (time > _LONGEST_TIME) | (time < -_LONGEST_TIME), type)
        records = np.rec.fromarrays([months, days, time * 1000], dtype=_ARROW_INTERVAL)
        array = _from_bytes(_ARROW_TYPES[type.kind], records)
    else:
        if type.kind is Kind.TIME:
            _check_arrow_holds(vector, vector.values == DAY, type)
        elif (signs := infinite_signs(vector, type.kind)) is not None:
            _check_arrow_holds(vector, signs != 0, type)
        array = pa.array(vector.values.astype(type.dtype, copy=False)).view(_ARROW_TYPES[type.kind])
    if vector.nulls is None:
        return array
    validity = pa.array(~vector.nulls).buffers()[1]
    return pa.Array.from_buffers(array.type, len(array), [validity, *array.buffers()[1:]])


def from_arrow(array: pa.Array | pa.ChunkedArray, type: SqlType) -> Vector:
    """The values as SQL casts them to `type`. Times without a zone are taken to be UTC."""
    source = sql_type_of(array.type)
    if array.null_count == len(array):
        return repeat(None, type, len(array))
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if type.kind in types.JSON_KINDS and pa.types.is_nested(array.type):
        source = types.JSONB
    check_family(source, type)
    vector = _read(array, source)
    if source == type:
        return vector
    return apply_strictly(lambda v: convert(v, source, type, "UTC", False), [vector], type)


def check_family(source: SqlType, type: SqlType) -> None:
    if source.is_array and type.is_array:
        check_family(source.element, type.element)
    elif _family(source) != _family(type) and not (source.is_string or type.is_string):
        message = f"cannot load values of type {source.kind} into a column of type {type.kind}"
        raise SqlError(SqlState.DATATYPE_MISMATCH, message)


def has_nanoseconds(array: pa.Array) -> bool:
    """Whether a time has digits below the microsecond, which `from_arrow` drops."""
    if pa.types.is_nested(array.type):
        return any(map(has_nanoseconds, leaves(array)))
    if array.type == _ARROW_TYPES[Kind.INTERVAL]:
        counts = _interval_records(array.drop_null())["nanoseconds"]
    elif getattr(array.type, "unit", "") == "ns":
        counts = text.array_values(array.view(pa.int64()))
    else:
        return False
    return bool((counts // 1000 * 1000 != counts).any())


def _check_arrow_holds(vector: Vector, is_beyond: np.ndarray, type: SqlType) -> None:
    rows = np.flatnonzero(is_beyond if vector.nulls is None else is_beyond & ~vector.nulls)
    if len(rows):
        value = text.first_string(to_text(vector.take(slice(rows[0], rows[0] + 1)), type, "UTC"))
        message = f'Arrow and Parquet cannot hold the {type.kind.split()[0]} "{value}"'
        raise SqlError(SqlState.DATETIME_FIELD_OVERFLOW, message, hint="Cast it to text.")


def _to_lists(arrays: Vector, type: SqlType) -> pa.Array:
    elements = elements_of(arrays, type)
    if elements.shapes:
        message = "an array of several dimensions cannot be written as an Arrow or Parquet list"
        raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message, hint="Cast it to text.")
    values = to_arrow(elements.values, type.element)
    mask = None if arrays.nulls is None else pa.array(arrays.nulls)
    return pa.ListArray.from_arrays(pa.array(elements.firsts, pa.int32()), values, mask=mask)


def _family(type: SqlType) -> Kind:
    if type.kind in types.JSON_KINDS:
        return Kind.JSONB
    if type.is_integer or type.is_float:
        return Kind.NUMERIC
    return Kind.TIMESTAMP if type.kind in (Kind.DATE, Kind.TIMESTAMPTZ) else type.kind


def _read(array: pa.Array, type: SqlType) -> Vector:
    nulls = text.null_flags(array)
    if pa.types.is_dictionary(array.type):
        entries = _read(array.dictionary, type)
        if type.is_text:
            entries = text.as_dictionary(entries)
        vector = entries.take(text.array_values(array.indices).astype(np.uint32))
        return vector.with_nulls(either_null(nulls, vector.nulls))
    if type.is_array:
        firsts, items = items_of(array)
        values = _read(items, type.element) if len(items) else from_scalars([], type.element)
        return arrays_of(Elements(firsts, values, {}), type).with_nulls(nulls)
    if pa.types.is_nested(array.type):
        return _read_jsonb(array).with_nulls(nulls)
    if type.kind in (Kind.BYTEA, Kind.UUID):
        raw = text.from_strings(array.cast(pa.large_binary()).view(pa.large_string()))
        is_uuid = type.kind is Kind.UUID
        return byte_strings.bytes_to_uuid(raw) if is_uuid else byte_strings.bytes_to_bytea(raw)
    if type.kind is Kind.JSONB:
        return from_text(_read_text(array.storage), type, "UTC")
    if type.is_text:
        return _read_text(array)
    if type.kind is Kind.NUMERIC:
        assert type.length is not None
        decimal = pa.decimal128 if type.length <= _DECIMAL128_DIGITS else pa.decimal256
        array = array.cast(decimal(type.length, type.scale))
        return from_arrow_decimals(array if nulls is None else array.fill_null(0)).with_nulls(nulls)
    if type.kind is Kind.INTERVAL:
        return Vector(_read_intervals(array), nulls)
    array = array.cast(_ARROW_TYPES[type.kind], safe=getattr(array.type, "unit", "") != "ns")
    vector = Vector(text.array_values(array.view(pa.from_numpy_dtype(type.dtype))), nulls)
    return check_range(vector, type.kind) if type.kind in types.TIME_KINDS else vector


def _read_jsonb(array: pa.Array) -> Vector:
    """Any values as documents, with `null` for NULL."""
    if array.null_count == len(array):
        return repeat("null", types.TEXT, len(array))
    if not pa.types.is_nested(array.type):
        type = sql_type_of(array.type)
        values = _read(array, type)
        documents = json_values.scalars_to_jsonb(values, type)
        return json_values.with_null_words(documents, values.nulls)
    if pa.types.is_struct(array.type):
        fields = list(map(_read_jsonb, array.flatten()))
        documents = json_values.jsonb_records(array.type.names, fields, len(array))
    else:
        firsts, items = items_of(array)
        if not pa.types.is_map(array.type):
            documents = json_values.enclose(_read_jsonb(items), firsts)
        else:
            keys, values = items.flatten()
            names = from_arrow(keys, types.TEXT)
            documents = json_values.jsonb_maps(names, _read_jsonb(values), firsts)
    return json_values.with_null_words(documents, text.null_flags(array))


def _read_text(array: pa.Array) -> Vector:
    vector = text.from_strings(array)
    pool = text.pool_of(vector)
    has_zero = not pool.data[pool.offsets[0] : pool.offsets[-1]].all()
    if has_zero and pc.match_substring(array.cast(pa.large_string()), "\0").true_count:
        raise invalid_byte(0)
    return vector


def _read_intervals(array: pa.Array) -> np.ndarray:
    words = np.zeros((len(array), 3), np.int64)
    if pa.types.is_duration(array.type):
        time = array.cast(pa.duration("us"), safe=array.type.unit != "ns")
        words[:, 2] = text.array_values(time.view(pa.int64()))
    else:
        records = _interval_records(array)
        words.T[:] = records["months"], records["days"], records["nanoseconds"] // 1000
    return words


def _interval_records(array: pa.Array) -> np.ndarray:
    return np.frombuffer(array.buffers()[1], _ARROW_INTERVAL, len(array), array.offset * 16)


def _to_decimals(vector: Vector, type: SqlType) -> pa.Array:
    scale = max(vector.scale, type.scale or 0)
    words = widen(vector, scale).values
    precision = type.length
    if precision is None or scale != type.scale or not scale <= precision <= NUMERIC_DIGITS:
        top = words[:, 1]
        is_short = (words[:, 2:4] == top[:, None] >> 63).all() and (abs(top) < 10**38 >> 64).all()
        precision = _DECIMAL128_DIGITS if is_short and scale <= 38 else NUMERIC_DIGITS
    if precision <= _DECIMAL128_DIGITS:
        return _from_bytes(pa.decimal128(precision, scale), words[:, :2].copy())
    return _from_bytes(pa.decimal256(precision, scale), words[:, :4].copy())


def _from_bytes(type: pa.DataType, rows: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(type, len(rows), [None, pa.py_buffer(rows.tobytes())])
