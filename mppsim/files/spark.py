"""Times as Spark, Hive and Impala write them in Parquet files."""

from datetime import date

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from mppsim.columns.nested import leaves, map_leaves
from mppsim.columns.types import Kind, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.files.blocks import Place
from mppsim.files.exact import would_change
from mppsim.files.streams import open_file

_FIRST_GREGORIAN_DAY = date(1582, 10, 15)


def from_int96(both: pa.StructArray, type: SqlType, first: Place) -> pa.Array:
    """Times from their microseconds and their wrapped nanoseconds. `first` is the first's place."""
    column, wrapped = both.flatten()
    wrapped_leaves = leaves(wrapped)
    is_zoned = type.kind in (Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_ARRAY)

    def join(times: pa.Array) -> pa.Array:
        nanoseconds = next(wrapped_leaves)
        if nanoseconds.type == times.type:  # another leaf of a struct
            return times
        whole = pc.multiply(times.view(pa.int64()), 1000)  # which wraps around alike
        rest = pc.subtract(nanoseconds.view(pa.int64()), whole)
        if (row := pc.index(pc.not_equal(rest, 0), True).as_py()) < 0:
            return times.cast(pa.timestamp("us", "UTC")) if is_zoned else times
        digits = pc.utf8_lpad(rest.cast(pa.string()), 3, "0")
        text = pc.binary_join_element_wise(times.cast(pa.string()), digits, "")
        if type.is_string:
            return text
        raise _place(first, column, text, row).blame(would_change(type))

    return map_leaves(column, join)


def has_julian_dates(path: bytes) -> bool:
    """Before version 3, and later on request, Spark counts early days by the Julian calendar."""
    with open_file(path) as file:
        notes = pq.read_metadata(file).metadata or {}
    is_old = notes.get(b"org.apache.spark.version", b"").startswith((b"1.", b"2."))
    return is_old or any(key.startswith(b"org.apache.spark.legacy") for key in notes)


def refuse_julian_dates(column: pa.Array, first: Place) -> None:
    for leaf in leaves(column):
        if not (pa.types.is_date(leaf.type) or pa.types.is_timestamp(leaf.type)):
            continue
        days = leaf.cast(pa.date32(), safe=False)
        row = pc.index(pc.less(days, pa.scalar(_FIRST_GREGORIAN_DAY)), True).as_py()
        if row >= 0:
            error = SqlError(
                SqlState.DATETIME_FIELD_OVERFLOW,
                "cannot load a date before 1582-10-15 that Spark wrote in the Julian calendar",
                hint="Write the file with Spark 3 or later, in the rebase mode CORRECTED.",
            )
            raise _place(first, column, leaf, row).blame(error)


def _place(first: Place, column: pa.Array, leaf: pa.Array, at: int) -> Place:
    row = 0 if pa.types.is_nested(column.type) else first.row + at
    return first._replace(row=row, value=leaf[at : at + 1].cast(pa.string())[0].as_py())
