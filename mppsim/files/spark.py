"""Times as Spark, Hive and Impala write them in Parquet files."""

from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mppsim.columns.types import Kind, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.files.blocks import Place
from mppsim.files.exact import would_change
from mppsim.files.streams import open_file

_FIRST_GREGORIAN_DAY = date(1582, 10, 15)


def from_int96(both: pa.StructArray, type: SqlType, first: Place) -> pa.Array:
    """Times from their microseconds and their wrapped nanoseconds. `first` is the first's place."""
    microseconds, nanoseconds = (part.view(pa.int64()) for part in both.flatten())
    rest = pc.subtract(nanoseconds, pc.multiply(microseconds, 1000))  # which wraps around alike
    times = both.field("us")
    if (row := pc.index(pc.not_equal(rest, 0), True).as_py()) < 0:
        return times.cast(pa.timestamp("us", "UTC")) if type.kind is Kind.TIMESTAMPTZ else times
    digits = pc.utf8_lpad(rest.cast(pa.string()), 3, "0")
    text = pc.binary_join_element_wise(times.cast(pa.string()), digits, "")
    if type.is_text:
        return text
    raise _place(first, row, text).blame(would_change(type))


def has_julian_dates(path: bytes) -> bool:
    """Before version 3, and later on request, Spark counts early days by the Julian calendar."""
    with open_file(path) as file:
        notes = pq.read_metadata(file).metadata or {}
    is_old = notes.get(b"org.apache.spark.version", b"").startswith((b"1.", b"2."))
    return is_old or any(key.startswith(b"org.apache.spark.legacy") for key in notes)


def refuse_julian_dates(column: pa.Array, first: Place) -> None:
    if pa.types.is_date(column.type) or pa.types.is_timestamp(column.type):
        days = column.cast(pa.date32(), safe=False)
        row = pc.index(pc.less(days, pa.scalar(_FIRST_GREGORIAN_DAY)), True).as_py()
        if row >= 0:
            error = SqlError(
                SqlState.DATETIME_FIELD_OVERFLOW,
                "cannot load a date before 1582-10-15 that Spark wrote in the Julian calendar",
                hint="Write the file with Spark 3 or later, in the rebase mode CORRECTED.",
            )
            raise _place(first, row, column).blame(error)


def _place(first: Place, row: int, column: pa.Array) -> Place:
    value = column[row : row + 1].cast(pa.string())[0].as_py()
    return first._replace(row=(first.row or 1) + row, value=value)
