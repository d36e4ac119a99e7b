"""The messages that the server sends, as bytes."""

import struct
from collections.abc import Sequence
from functools import lru_cache

from mppsim.columns.types import BYTEA, SqlType
from mppsim.errors import SqlError, SqlState
from mppsim.pgwire.oids import describe_type
from mppsim.plan.tables import NO_ORIGIN, ResultColumn, TableColumn


def _message(kind: bytes, body: bytes = b"") -> bytes:
    return kind + (len(body) + 4).to_bytes(4) + body


def _string(text: str) -> bytes:
    return text.replace("\0", "\\0").encode(errors="replace") + b"\0"


NO_ENCRYPTION = b"N"
AUTHENTICATION_OK = _message(b"R", (0).to_bytes(4))
PARSE_COMPLETE = _message(b"1")
BIND_COMPLETE = _message(b"2")
CLOSE_COMPLETE = _message(b"3")
NO_DATA = _message(b"n")
EMPTY_QUERY = _message(b"I")
PORTAL_SUSPENDED = _message(b"s")
COPY_DONE = _message(b"c")


def negotiate_version(unknown_options: Sequence[str]) -> bytes:
    head = struct.pack("!HHi", 3, 0, len(unknown_options))
    return _message(b"v", head + b"".join(map(_string, unknown_options)))


def sasl_offer(mechanism: str) -> bytes:
    return _message(b"R", (10).to_bytes(4) + _string(mechanism) + b"\0")


def sasl_continue(text: str) -> bytes:
    return _message(b"R", (11).to_bytes(4) + text.encode())


def sasl_final(text: str) -> bytes:
    return _message(b"R", (12).to_bytes(4) + text.encode())


def cancel_key(session_id: int, secret: bytes) -> bytes:
    return _message(b"K", session_id.to_bytes(4) + secret)


def parameter_status(name: str, value: str) -> bytes:
    return _message(b"S", _string(name) + _string(value))


def ready_for_query(status: str) -> bytes:
    return _message(b"Z", status.encode())


def command_complete(tag: str) -> bytes:
    return _message(b"C", _string(tag))


def parameter_description(types: Sequence[SqlType]) -> bytes:
    oids = [describe_type(type)[0] for type in types]
    return _message(b"t", struct.pack(f"!H{len(oids)}I", len(oids), *oids))


def _field(column: TableColumn, binary: bool) -> bytes:
    origin = column.origin if isinstance(column, ResultColumn) else NO_ORIGIN
    return _string(column.name) + struct.pack(
        "!IhIhih", *origin, *describe_type(column.type), binary
    )


@lru_cache(maxsize=64)
def row_description(columns: tuple[TableColumn, ...], binary: tuple[bool, ...]) -> bytes:
    fields = [_field(*pair) for pair in zip(columns, binary, strict=True)]
    return _message(b"T", len(fields).to_bytes(2) + b"".join(fields))


def blob_description(name: str) -> bytes:
    """Describes rows that are one binary bytea each."""
    return row_description((TableColumn(name, BYTEA),), (True,))


def blob_row_header(size: int) -> bytes:
    """What precedes the `size` bytes of such a row."""
    return struct.pack("!cihi", b"D", size + 10, 1, size)


def copy_in_response(columns: int, binary: bool) -> bytes:
    return _message(b"G", struct.pack("!bH", binary, columns) + binary.to_bytes(2) * columns)


def copy_out_response(columns: int, binary: bool) -> bytes:
    return _message(b"H", struct.pack("!bH", binary, columns) + binary.to_bytes(2) * columns)


def copy_data(data: bytes) -> bytes:
    return _message(b"d", data)


def _report(kind: bytes, severity: str, **fields: str | int | None) -> bytes:
    present = {"S": severity, "V": severity} | fields
    body = b"".join(_string(f"{code}{text}") for code, text in present.items() if text is not None)
    return _message(kind, body + b"\0")


def error_response(error: SqlError, severity: str = "ERROR") -> bytes:
    return _report(
        b"E",
        severity,
        C=error.state,
        M=error.message,
        D=error.detail,
        H=error.hint,
        P=error.position,
    )


def notice_response(severity: str, message: str, hint: str | None) -> bytes:
    return _report(b"N", severity, C=SqlState.SUCCESSFUL_COMPLETION, M=message, H=hint)
