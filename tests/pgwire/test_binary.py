"""Binary values that a client must not get past the decoder."""

import io
import struct

import pytest

from mppsim.columns.types import INTEGER, JSONB, NUMERIC, UUID, array_of
from mppsim.errors import SqlError, SqlState
from mppsim.pgwire.binary import byte_fields, decode_column
from mppsim.pgwire.binary_copy import read_fields

INTEGERS = array_of(INTEGER)


def words(code, *numbers):
    return struct.pack(f"!{len(numbers)}{code}", *numbers)


BAD_VALUES = {
    "short integer": (INTEGER, bytes(3)),
    "short uuid": (UUID, bytes(15)),
    "empty jsonb": (JSONB, b""),
    "jsonb of another version": (JSONB, b"\x021"),
    "numeric without a head": (NUMERIC, bytes(6)),
    "numeric of an odd size": (NUMERIC, bytes(9)),
    "numeric that lacks a digit": (NUMERIC, words("H", 1, 0, 0, 0)),
    "numeric with too large a digit": (NUMERIC, words("H", 1, 0, 0, 0, 10_000)),
    "numeric with too large a scale": (NUMERIC, words("H", 0, 0, 0, 0x4000)),
    "array without a head": (INTEGERS, bytes(11)),
    "array of seven dimensions": (INTEGERS, words("i", 7, 0, 23, *[1] * 14, -1)),
    "array that lacks an element": (INTEGERS, words("i", 1, 0, 23, 2, 1, -1)),
    "array with bytes left over": (INTEGERS, words("i", 1, 0, 23, 1, 1, -1, 0)),
    "element of a negative size": (INTEGERS, words("i", 1, 0, 23, 1, 1, -2)),
}


@pytest.mark.parametrize("case", BAD_VALUES)
def test_a_malformed_value_is_refused(case):
    type, data = BAD_VALUES[case]
    with pytest.raises(SqlError) as caught:
        decode_column(byte_fields([None, data]), type)
    assert caught.value.state is SqlState.INVALID_BINARY_REPRESENTATION


def test_copy_refuses_a_field_of_a_negative_size():
    data = b"PGCOPY\n\xff\r\n\0" + bytes(8) + words("h", 1) + words("i", -2)
    with pytest.raises(SqlError, match="invalid field size"):
        list(read_fields(io.BytesIO(data), 1))
