"""Functions of bytea and uuid, most of which work on the hexadecimal text."""

import base64
import hashlib
import os
import re

import numpy as np

from mppsim.columns.pool import Pool
from mppsim.columns.strict import row_count, spread
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState, invalid_parameter, unsupported
from mppsim.executor.functions.md5 import md5
from mppsim.executor.functions.site import Implementation, Site, in_python, with_options, words
from mppsim.executor.functions.strings import cut
from mppsim.values import byte_strings
from mppsim.values.byte_strings import UUID_BYTES, bytea_text, bytes_to_uuid, to_bytes
from mppsim.values.text import byte_lengths, from_spans, join, rewrite_rows, spans_of

_PREFIX = len("\\x")


def _bytes(value: str) -> bytes:
    return byte_strings.from_hex(value[_PREFIX:])


def _digits(values: Vector) -> Vector:
    return from_spans(spans_of(values).skip(_PREFIX))


def _substring(site: Site, values: Vector, start: Vector, *count: Vector) -> Vector:
    """As for text, with two digits for each byte."""
    digits = spans_of(spread(values, row_count(values, start, *count))).skip(_PREFIX)
    return join("\\x", cut(digits, 2 * (words(start) - 1), *[2 * words(each) for each in count]))


def _base64(value: str) -> str:
    data = _bytes(value)  # only a full line, of 57 bytes, ends with a newline
    return base64.encodebytes(data).decode()[: -1 if len(data) % 57 else None]


def _escape(value: str) -> str:
    def escaped(byte: re.Match[bytes]) -> bytes:
        return b"\\\\" if byte[0] == b"\\" else b"\\%03o" % ord(byte[0])

    return re.sub(rb"[\0\\\x80-\xff]", escaped, _bytes(value)).decode()


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise invalid_parameter("invalid base64 data") from None


_ENCODERS = {"base64": _base64, "escape": _escape}
_DECODERS = {"hex": byte_strings.from_hex, "base64": _from_base64, "escape": byte_strings.unescape}


def _format(name: str) -> str:
    if name.lower() not in _DECODERS:
        raise invalid_parameter(f'unrecognized encoding: "{name}"')
    return name.lower()


def _encode(values: Vector, name: str) -> Vector:
    is_hex = _format(name) == "hex"
    return _digits(values) if is_hex else rewrite_rows(values, True, _ENCODERS[_format(name)])


def _check_utf8(encoding: str) -> None:
    if encoding.lower().replace("-", "") != "utf8":
        raise unsupported(f'conversion with the encoding "{encoding}"')


def _convert_to(text: str, encoding: str) -> str:
    _check_utf8(encoding)
    return bytea_text(text.encode())


def _convert_from(value: str, encoding: str) -> str:
    _check_utf8(encoding)
    data = _bytes(value)
    text = data.decode(errors="ignore")
    if len(text.encode()) < len(data) or "\0" in text:
        message = 'invalid byte sequence for encoding "UTF8"'
        raise SqlError(SqlState.CHARACTER_NOT_IN_REPERTOIRE, message)
    return text


def _random_uuids(site: Site, rows: int) -> Vector:
    data = np.frombuffer(bytearray(os.urandom(UUID_BYTES * rows)), np.uint8)
    data[6::UUID_BYTES] = data[6::UUID_BYTES] & 0x0F | 0x40  # version 4
    data[8::UUID_BYTES] = data[8::UUID_BYTES] & 0x3F | 0x80  # RFC 4122's variant
    return bytes_to_uuid(Vector.of_pool(Pool(np.arange(rows + 1) * UUID_BYTES, data), rows))


FUNCTIONS: dict[str, Implementation] = {
    "bytea_length": lambda site, values: Vector((byte_lengths(values) - _PREFIX) // 2),
    "bytea_concat": lambda site, left, right: join(left, _digits(right)),
    "bytea_substring": _substring,
    "bytea_md5": lambda site, values: md5(to_bytes(values)),
    "sha256": in_python(lambda value: bytea_text(hashlib.sha256(_bytes(value)).digest())),
    "encode": with_options(_encode),
    "decode": in_python(lambda text, name: bytea_text(_DECODERS[_format(name)](text))),
    "convert_to": in_python(_convert_to),
    "convert_from": in_python(_convert_from),
    "gen_random_uuid": _random_uuids,
}
