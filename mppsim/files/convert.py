"""Cells as vectors of a table's types, or an error that points at the first bad one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import pyarrow as pa

from mppsim.columns.types import TEXT, SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.files.blocks import Cells
from mppsim.files.exact import convert_exactly
from mppsim.plan.tables import Table, TableColumn
from mppsim.values.arrow import from_arrow
from mppsim.values.parsing import from_text

Converter = Callable[[pa.Array, SqlType, str], Vector]

_SAMPLE_ROWS = 1024
_BINARY_TYPES = {
    pa.string(): pa.binary(),
    pa.large_string(): pa.large_binary(),
    pa.string_view(): pa.binary_view(),
}


def convert_copy_text(array: pa.Array, type: SqlType, time_zone: str) -> Vector:
    """As PostgreSQL's COPY reads text, which rounds it to the column's type."""
    return from_text(from_arrow(_coded(array, type), TEXT), type, time_zone)


def convert_text(array: pa.Array, type: SqlType, time_zone: str) -> Vector:
    return convert_exactly(_coded(array, type), type, time_zone)


def convert_arrow(array: pa.Array, type: SqlType, time_zone: str) -> Vector:
    """For arrays that someone else made."""
    array.validate(full=not pa.types.is_decimal(array.type))  # kernels check no bounds
    return convert_text(array, type, time_zone)


def _coded(array: pa.Array, type: SqlType) -> pa.Array:
    """Repetitive text as codes, which are cheaper to send, summarize and store."""
    is_long_text = type.is_text and array.type == pa.large_string() and len(array) > _SAMPLE_ROWS
    if is_long_text and len(array[:_SAMPLE_ROWS].unique()) <= _SAMPLE_ROWS // 4:
        return array.dictionary_encode()
    return array


def to_vectors(
    cells: Cells, table: Table, time_zone: str, converters: Converter | Sequence[Converter]
) -> list[Vector]:
    """`table` has just the columns that are loaded."""
    if not isinstance(converters, Sequence):
        converters = [converters] * len(table.columns)
    vectors = []
    for array, column, converter in zip(cells.columns, table.columns, converters, strict=True):
        attempt = partial(_attempt, converter, table, column, time_zone)
        outcome = attempt(array)
        if isinstance(outcome, SqlError):
            if not _is_well_formed(array):
                raise cells.place(0)._replace(row=0, column=column.name).blame(outcome)
            row, error = _first_failure(array, attempt, outcome)
            value = _as_text(_decoded(array[row : row + 1]))
            raise cells.place(row)._replace(column=column.name, value=value).blame(error)
        vectors.append(outcome)
    return vectors


def _attempt(
    converter: Converter, table: Table, column: TableColumn, time_zone: str, array: pa.Array
) -> Vector | SqlError:
    try:
        vector = converter(array, column.type, time_zone)
    except SqlError as error:
        return error
    except pa.ArrowInvalid as error:
        return SqlError(SqlState.DATA_EXCEPTION, f"invalid value: {error}")
    if column.not_null and vector.nulls is not None and vector.nulls.any():
        return table.null_violation(column)
    return vector


def _first_failure(
    array: pa.Array, attempt: Callable[[pa.Array], Vector | SqlError], error: SqlError
) -> tuple[int, SqlError]:
    """The first row that fails, and its error. Converters name no row, so this bisects."""
    start, stop = 0, len(array)
    while stop - start > 1:
        middle = (start + stop) // 2
        if isinstance(attempt(_decoded(array[start:middle])), SqlError):
            stop = middle
        else:
            start = middle
    outcome = attempt(_decoded(array[start:stop]))
    return start, outcome if isinstance(outcome, SqlError) else error


def _decoded(array: pa.Array) -> pa.Array:
    """Only the dictionary entries that these rows use, so that no other entry can fail them."""
    is_coded = pa.types.is_dictionary(array.type)
    return array.dictionary.take(array.indices.unique()) if is_coded else array


def _raw_type(type: pa.DataType) -> pa.DataType:
    """A type of the same layout, in which every value is valid."""
    if pa.types.is_dictionary(type):
        return pa.dictionary(type.index_type, _raw_type(type.value_type))
    if pa.types.is_temporal(type) or pa.types.is_decimal(type):
        return {4: pa.int32(), 8: pa.int64()}.get(type.byte_width, pa.binary(type.byte_width))
    return _BINARY_TYPES.get(type, type)


def _is_well_formed(array: pa.Array) -> bool:
    """Whether its offsets and codes are in bounds, so that its values can be looked at."""
    try:
        array.view(_raw_type(array.type)).validate(full=True)
    except pa.ArrowException:
        return False
    return True


def _as_text(value: pa.Array) -> str | None:
    if value.null_count or pa.types.is_nested(value.type):
        return None
    if value.type in _BINARY_TYPES:
        data = value.view(_raw_type(value.type))[0].as_py()
        return str(data.decode(errors="backslashreplace")).replace("\0", "\\0")
    if pa.types.is_duration(value.type):
        return f"{value[0].value} {value.type.unit}"
    with suppress(pa.ArrowException):
        value.validate(full=True)
        return str(value[0] if pa.types.is_interval(value.type) else value.cast(pa.string())[0])
    return str(value.view(_raw_type(value.type))[0])
