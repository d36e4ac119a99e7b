"""The values that a client binds to $1, $2, ..."""

from collections.abc import Sequence

from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.types import TEXT, Scalar, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.pgwire.binary import byte_fields, decode_column
from mppsim.pgwire.frontend import Bind, binary_flags, decode_text, violation
from mppsim.values.conversion import convert


def decode_parameters(bind: Bind, types: Sequence[SqlType], time_zone: str) -> list[Scalar]:
    if len(bind.parameters) != len(types):
        raise violation(
            f"bind message supplies {len(bind.parameters)} parameters, "
            f'but prepared statement "{bind.statement}" requires {len(types)}'
        )
    binary = binary_flags(bind.parameter_formats, len(types), "parameters")
    values: list[Scalar] = []
    for data, type, is_binary in zip(bind.parameters, types, binary, strict=True):
        if data is None:
            values.append(None)
        elif is_binary and not type.is_string:
            values.append(_from_binary(data, type, number=len(values) + 1))
        else:
            text = from_scalars([decode_text(data)], TEXT)
            values += to_scalars(convert(text, TEXT, type, time_zone), type)
    return values


def _from_binary(data: bytes, type: SqlType, number: int) -> Scalar:
    try:
        return to_scalars(decode_column(byte_fields([data]), type), type)[0]
    except SqlError as error:
        if error.state is not SqlState.INVALID_BINARY_REPRESENTATION:
            raise
        raise SqlError(error.state, f"{error.message} in bind parameter {number}") from None
