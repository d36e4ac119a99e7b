"""Cells as vectors of a table's types, or an error that points at the first bad one."""

from collections.abc import Callable, Sequence

import pyarrow as pa

from mppsim.columns.arrow import from_arrow
from mppsim.columns.arrow_types import sql_type_of
from mppsim.columns.parsing import from_text
from mppsim.columns.types import SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError
from mppsim.files.blocks import Cells
from mppsim.plan.tables import Table

Converter = Callable[[pa.Array, SqlType, str], Vector]

_SAMPLE_ROWS = 1024


def convert(array: pa.Array, type: SqlType, time_zone: str) -> Vector:
    given = sql_type_of(array.type)
    if type.is_text and array.type == pa.large_string() and _is_repetitive(array):
        array = array.dictionary_encode()  # codes are cheaper to send, summarize and store
    if given.is_text:
        return from_text(from_arrow(array, given), type, time_zone)
    return from_arrow(array, type)


def _is_repetitive(array: pa.Array) -> bool:
    return len(array) > _SAMPLE_ROWS and len(array[:_SAMPLE_ROWS].unique()) <= _SAMPLE_ROWS // 4


def to_vectors(
    cells: Cells, table: Table, time_zone: str, converters: Sequence[Converter] = ()
) -> list[Vector]:
    """`table` has just the columns that are loaded."""
    vectors = []
    for position, (array, column) in enumerate(zip(cells.columns, table.columns, strict=True)):

        def attempt(rows: pa.Array, position: int = position) -> Vector | SqlError:
            converter = converters[position] if converters else convert
            return _checked(converter, rows, table, position, time_zone)

        outcome = attempt(array)
        if isinstance(outcome, SqlError):
            row, error = _first_failure(array, attempt, outcome)
            value = array[row : row + 1]
            shown = None if value.null_count else _as_text(value)
            raise cells.place(row)._replace(column=column.name, value=shown).blame(error)
        vectors.append(outcome)
    return vectors


def _checked(
    converter: Converter, array: pa.Array, table: Table, position: int, time_zone: str
) -> Vector | SqlError:
    column = table.columns[position]
    try:
        vector = converter(array, column.type, time_zone)
    except SqlError as error:
        return error
    if column.not_null and vector.nulls is not None and vector.nulls.any():
        return table.null_violation(column)
    return vector


def _first_failure(
    array: pa.Array, attempt: Callable[[pa.Array], Vector | SqlError], error: SqlError
) -> tuple[int, SqlError]:
    """By bisection, since a whole vector is converted at once."""
    start, stop = 0, len(array)
    while stop - start > 1:
        middle = (start + stop) // 2
        if isinstance(attempt(array[start:middle]), SqlError):
            stop = middle
        else:
            start = middle
    outcome = attempt(array[start:stop])
    return start, outcome if isinstance(outcome, SqlError) else error


def _as_text(value: pa.Array) -> str | None:
    try:
        return str(value.cast(pa.large_string())[0].as_py()).replace("\0", "\\0")
    except pa.ArrowException:
        return None
