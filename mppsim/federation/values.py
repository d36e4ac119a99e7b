"""A source's values as vectors. Each arrives exactly, or an error names it and its column."""

import pyarrow as pa

from mppsim.columns.types import Kind, SqlType
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.plan.nodes import RemoteScan
from mppsim.values.arrow import from_arrow
from mppsim.values.infinity import POSTGRES_EPOCHS

_SHOWN_CHARACTERS = 100


def remote_vectors(arrays: pa.RecordBatch, node: RemoteScan) -> dict[int, Vector]:
    vectors = {}
    for column, origin, array in zip(node.columns, node.origins, arrays.columns, strict=False):
        result = _converted(array, column.type)
        if isinstance(result, SqlError):
            value = _first_unreadable(array, column.type)
            where = f'column {origin} of attached database "{node.source}"'
            message = f"cannot read {_shown(value)} from {where}"
            raise SqlError(result.state, message, detail=result.message)
        vectors[column.id] = result
    return vectors


def _converted(array: pa.Array, type: SqlType) -> Vector | SqlError:
    try:
        if type.kind is Kind.BOOLEAN:  # MySQL sends a number
            array = array.cast("bool")
        elif pa.types.is_timestamp(array.type):  # fails rather than drop nanoseconds
            array = array.cast(pa.timestamp("us", array.type.tz))
        return from_arrow(array, type)
    except pa.ArrowInvalid as error:
        return SqlError(SqlState.DATA_EXCEPTION, str(error))
    except SqlError as error:
        return error


def _first_unreadable(array: pa.Array, type: SqlType) -> pa.Array:
    while len(array) > 1:
        first, rest = array[: len(array) // 2], array[len(array) // 2 :]
        array = first if isinstance(_converted(first, type), SqlError) else rest
    return array


def _shown(value: pa.Array) -> str:
    if pa.types.is_date32(value.type) or pa.types.is_timestamp(value.type):
        # Infinities are the ends of the integer's range, counted from the source's own epoch.
        bits = value.type.bit_width
        count = value.view(f"int{bits}")[0].as_py()
        for epoch in (0, POSTGRES_EPOCHS[Kind.DATE if bits == 32 else Kind.TIMESTAMP]):
            beyond_largest = (count - epoch - (2 ** (bits - 1) - 1)) % 2**bits
            if beyond_largest <= 2:
                return "'-infinity'" if beyond_largest else "'infinity'"
        return repr(str(value.to_numpy(zero_copy_only=False)[0]).replace("T", " "))
    return repr(str(value[0])[:_SHOWN_CHARACTERS])
