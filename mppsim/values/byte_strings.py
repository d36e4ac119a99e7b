"""bytea and uuid, which are held as their hexadecimal text. That text sorts as the bytes do."""

import re

import numpy as np

from mppsim.columns.effort import spend
from mppsim.columns.pool import Pool
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState, invalid_parameter
from mppsim.kernels.jit import kernel
from mppsim.values.text import Spans, from_spans, join, pool_of, spans_of

UUID_BYTES = 16

# Text that matches these is already as PostgreSQL writes it.
USUAL_BYTEA = r"^\\x(?:[0-9a-f]{2})*$"
USUAL_UUID = r"^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$"

_DIGIT_VALUES = np.array(["0123456789abcdef".find(chr(byte)) for byte in range(256)], np.int8)
_UUID_GROUPS = ((0, 8), (8, 12), (12, 16), (16, 20), (20, 32))


def parse_uuid(text: str) -> str:
    digits = text[1:-1] if text.startswith("{") and text.endswith("}") else text
    if not re.fullmatch(r"(?:[0-9a-fA-F]{4}-?){7}[0-9a-fA-F]{4}", digits):
        message = f'invalid input syntax for type uuid: "{text}"'
        raise SqlError(SqlState.INVALID_TEXT_REPRESENTATION, message)
    digits = digits.replace("-", "").lower()
    return "-".join(digits[start:stop] for start, stop in _UUID_GROUPS)


def parse_bytea(text: str) -> str:
    return bytea_text(from_hex(text[2:]) if text.startswith("\\x") else unescape(text))


def bytea_text(data: bytes) -> str:
    return "\\x" + data.hex()


def from_hex(digits: str) -> bytes:
    try:
        return bytes.fromhex(digits)
    except ValueError:
        raise invalid_parameter("invalid hexadecimal data") from None


def unescape(text: str) -> bytes:
    """The bytes of text in which a backslash is doubled, or comes before three octal digits."""

    def byte(escape: re.Match[bytes]) -> bytes:
        if not escape[1]:
            message = "invalid input syntax for type bytea"
            raise SqlError(SqlState.INVALID_TEXT_REPRESENTATION, message)
        return b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 8)])

    return re.sub(rb"\\(\\|[0-3][0-7]{2})?", byte, text.encode())


def hex_digits(raw: Vector) -> Vector:
    """Two digits for each byte of each string."""
    pool = pool_of(raw).take(raw.values)
    spend(2 * pool.nbytes)
    digits = np.frombuffer(bytearray(pool.data.data.hex(), "ascii"), np.uint8)
    return Vector.of_pool(Pool(2 * pool.offsets, digits), len(raw))


def bytes_to_bytea(raw: Vector) -> Vector:
    return join("\\x", hex_digits(raw)).with_nulls(raw.nulls)


def bytes_to_uuid(raw: Vector) -> Vector:
    """Each string that is not NULL has `UUID_BYTES`."""
    data, starts, stops = spans_of(hex_digits(raw))
    pieces: list[Vector | str] = []
    for start, stop in _UUID_GROUPS:
        ends = np.minimum(starts + start, stops), np.minimum(starts + stop, stops)
        pieces += "-", from_spans(Spans(data, *ends))
    return join(*pieces[1:]).with_nulls(raw.nulls)


def to_bytes(values: Vector) -> Vector:
    """The bytes of bytea or uuid values, in a pool that holds no text."""
    spans = spans_of(values)
    offsets = np.zeros(len(values) + 1, np.int64)
    raw = np.empty((spans.stops - spans.starts).sum() // 2 + 1, np.uint8)
    _read_hex(*spans, _DIGIT_VALUES, offsets, raw)
    return Vector.of_pool(Pool(offsets, raw[: offsets[-1]]), len(values), values.nulls)


@kernel
def _read_hex(
    data: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    digit_values: np.ndarray,
    offsets: np.ndarray,
    raw: np.ndarray,
) -> None:
    """Skips whatever is no digit."""
    size = 0
    for row in range(len(starts)):
        at = starts[row]
        while at + 1 < stops[row]:
            high, low = digit_values[data[np.uint64(at)]], digit_values[data[np.uint64(at + 1)]]
            raw[np.uint64(size)] = 16 * high + low
            is_pair = high >= 0 and low >= 0
            at, size = at + 1 + is_pair, size + is_pair
        offsets[row + 1] = size
