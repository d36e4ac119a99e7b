"""The messages that a client sends, and their decoder."""

import struct
from collections.abc import Callable
from enum import Enum, auto

from msgspec import Struct

from mppsim.errors import SqlError, SqlState, invalid_byte, invalid_parameter

# PostgreSQL's own limits. Before the password is checked, a peer can make us hold very little.
MAX_STARTUP_BYTES = 10_000
MAX_MESSAGE_BYTES = 2**30 - 1

_CANCEL_CODE = 80877102
_SSL_CODE = 80877103
_GSS_CODE = 80877104


class Message(Struct, frozen=True):
    """One whole message from a client."""


class EncryptionRequest(Message, frozen=True):
    """Asks for SSL or GSSAPI."""


class CancelRequest(Message, frozen=True):
    session_id: int
    secret: bytes


class Startup(Message, frozen=True):
    minor_version: int
    parameters: dict[str, str]


class Password(Message, frozen=True):
    """Either of the client's two steps in SCRAM."""

    body: bytes


class Query(Message, frozen=True):
    text: str


class Parse(Message, frozen=True):
    statement: str
    text: str
    type_oids: tuple[int, ...]


class Bind(Message, frozen=True):
    portal: str
    statement: str
    parameter_formats: tuple[int, ...]
    parameters: tuple[bytes | None, ...]
    result_formats: tuple[int, ...]


class Describe(Message, frozen=True):
    is_portal: bool
    name: str


class Execute(Message, frozen=True):
    portal: str
    max_rows: int  # 0 for all


class Close(Message, frozen=True):
    is_portal: bool
    name: str


class Flush(Message, frozen=True):
    pass


class Sync(Message, frozen=True):
    pass


class Terminate(Message, frozen=True):
    pass


class CopyData(Message, frozen=True):
    data: bytearray


class CopyDone(Message, frozen=True):
    pass


class CopyFail(Message, frozen=True):
    reason: str


class Malformed(Message, frozen=True):
    """A whole message whose contents are wrong. The ones after it can still be read."""

    is_query: bool
    error: SqlError


class Phase(Enum):
    STARTUP = auto()  # messages have no type byte yet
    AUTHENTICATION = auto()
    READY = auto()


def violation(message: str) -> SqlError:
    return SqlError(SqlState.PROTOCOL_VIOLATION, message)


def decode_text(data: bytes | bytearray) -> str:
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise invalid_byte(data[error.start]) from None
    if "\0" in text:
        raise invalid_byte(0)
    return text


class Fields:
    """Reads the fields of one message in turn."""

    def __init__(self, body: bytes | bytearray) -> None:
        self._body = body
        self._at = 0

    def take(self, size: int) -> bytes:
        if not 0 <= size <= len(self._body) - self._at:
            raise violation("insufficient data left in message")
        self._at += size
        return bytes(self._body[self._at - size : self._at])

    def int32(self) -> int:
        return int.from_bytes(self.take(4), signed=True)

    def count(self) -> int:
        return int.from_bytes(self.take(2))

    def numbers(self, code: str) -> tuple[int, ...]:
        layout = f"!{self.count()}{code}"
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def string(self) -> str:
        end = self._body.find(0, self._at)
        if end < 0:
            raise violation("invalid string in message")
        return decode_text(self.take(end + 1 - self._at)[:-1])

    def value(self) -> bytes | None:
        size = self.int32()
        return None if size == -1 else self.take(size)

    def is_portal(self) -> bool:
        kind = self.take(1)
        if kind not in (b"S", b"P"):
            raise violation(f"invalid message subtype {kind[0]}")
        return kind == b"P"

    def finish(self) -> None:
        if self._at != len(self._body):
            raise violation("invalid message format")


def _bind(fields: Fields) -> Bind:
    portal, statement, formats = fields.string(), fields.string(), fields.numbers("h")
    parameters = tuple(fields.value() for _ in range(fields.count()))
    return Bind(portal, statement, formats, parameters, fields.numbers("h"))


_READERS: dict[str, Callable[[Fields], Message]] = {
    "Q": lambda fields: Query(fields.string()),
    "P": lambda fields: Parse(fields.string(), fields.string(), fields.numbers("I")),
    "B": _bind,
    "D": lambda fields: Describe(fields.is_portal(), fields.string()),
    "E": lambda fields: Execute(fields.string(), max(fields.int32(), 0)),
    "C": lambda fields: Close(fields.is_portal(), fields.string()),
    "H": lambda fields: Flush(),
    "S": lambda fields: Sync(),
    "X": lambda fields: Terminate(),
    "c": lambda fields: CopyDone(),
    "f": lambda fields: CopyFail(fields.string()),
}


class Decoder:
    """Cuts a client's bytes into messages. After it raises, the connection must be closed."""

    def __init__(self, phase: Phase = Phase.STARTUP) -> None:
        self.phase = phase
        self._buffer = bytearray()

    def feed(self, data: bytes | memoryview) -> None:
        self._buffer += data

    def next_message(self) -> Message | None:
        """The next whole message, or None until more bytes are fed."""
        buffer = self._buffer
        start = 0 if self.phase is Phase.STARTUP else 1
        if len(buffer) < start + 4:
            return None
        length = int.from_bytes(buffer[start : start + 4])
        limit = MAX_MESSAGE_BYTES if self.phase is Phase.READY else MAX_STARTUP_BYTES
        if not 4 <= length <= limit:
            raise violation("invalid message length")
        if len(buffer) < start + length:
            return None
        kind, body = chr(buffer[0]), buffer[start + 4 : start + length]
        del buffer[: start + length]
        if self.phase is Phase.STARTUP:
            return self._opening(Fields(body))
        if self.phase is Phase.READY:
            return _command(kind, body)
        if kind != "p":
            raise violation(f"expected SASL response, got message type {ord(kind)}")
        return Password(bytes(body))

    def _opening(self, fields: Fields) -> Message:
        code = fields.int32()
        if code in (_SSL_CODE, _GSS_CODE):
            return EncryptionRequest()
        if code == _CANCEL_CODE:
            return CancelRequest(fields.int32(), fields.take(4))
        major, minor = divmod(code, 2**16)
        if major != 3:
            message = f"unsupported frontend protocol {major}.{minor}: server supports 3.0 to 3.0"
            raise SqlError(SqlState.FEATURE_NOT_SUPPORTED, message)
        parameters = {name: fields.string() for name in iter(fields.string, "")}
        self.phase = Phase.AUTHENTICATION
        return Startup(minor, parameters)


def _command(kind: str, body: bytearray) -> Message:
    if kind == "d":
        return CopyData(body)
    if kind not in _READERS:
        raise violation(f"invalid frontend message type {ord(kind)}")
    fields = Fields(body)
    try:
        message = _READERS[kind](fields)
        fields.finish()
    except SqlError as error:
        return Malformed(kind == "Q", error)
    return message


def binary_flags(formats: tuple[int, ...], count: int, what: str) -> list[bool]:
    """Which of `count` values are binary, from Bind's codes: none, one for all, or one each."""
    for code in formats:
        if code not in (0, 1):
            raise invalid_parameter(f"unsupported format code: {code}")
    if len(formats) <= 1:
        return [1 in formats] * count
    if len(formats) != count:
        raise violation(f"bind message has {len(formats)} formats but there are {count} {what}")
    return [code == 1 for code in formats]
