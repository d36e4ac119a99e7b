"""Our decoders as functions of bytes, each with sound samples. Only a clean error is swallowed."""

import struct
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from mppsim.columns.types import Kind, SqlType
from mppsim.errors import SqlError
from mppsim.filters.base import Census, DamagedFilter, Shape
from mppsim.filters.exact import Bitmap, KeyList
from mppsim.filters.kinds import build
from mppsim.pgwire import frontend, scram
from mppsim.pgwire.parameters import decode_parameters
from mppsim.trace.read import read_trace
from mppsim.wire.filter_bodies import decode_filter, encode_filter
from mppsim.wire.framing import FRAMINGS, writable_bytes
from mppsim.wire.push import Push, decode_push, encode_push
from mppsim.wire.sideband import Action, Address, Flags, Header, decode_message, encode_message
from netem import LinkModel, parse_link
from tests.trace.logs import Logs

TARGETS = {}
_LIMIT = 2**20
_ADDRESS = Address(4, 7, 0)
_KEYS, _CENSUS = np.array([3, 70, 200]), Census(3, 3, 200)
_SHAPES = [KeyList.shape_for(_CENSUS), Bitmap.shape_for(_CENSUS)]
_SHAPES += [Shape(kind, _CENSUS, 16, 4) for kind in ("flat_bloom", "blocked_bloom")]
_BODIES = [encode_filter(build(shape, [_KEYS])) for shape in _SHAPES]
_PART = Header(Action.PART, "F", _ADDRESS, 1, 3)
_TYPES = [SqlType(kind) for kind in Kind if kind is not Kind.UNKNOWN]


def target(clean_error, *samples):
    def register(decode):
        def run(data):
            with suppress(clean_error):
                decode(data)

        TARGETS[decode.__name__] = (run, samples)
        return decode

    return register


def framed(kind, body):
    return kind + struct.pack("!i", len(body) + 4) + body


@target(DamagedFilter, *(encode_message(_PART, f, _BODIES[1]) for f in FRAMINGS.values()))
def sideband(data):
    message = decode_message(memoryview(data))
    for framing in FRAMINGS.values():
        with suppress(DamagedFilter):
            message.read_body(framing, _LIMIT).dense()


@target(DamagedFilter, *(f.pack(_BODIES[1]).tobytes() for f in FRAMINGS.values()))
def framings(data):
    """Without the checksum, which would shield them."""
    for framing in FRAMINGS.values():
        with suppress(DamagedFilter):
            framing.unescape(memoryview(data))
        with suppress(DamagedFilter):
            assert len(framing.unpack(writable_bytes(data), _LIMIT).dense()) <= _LIMIT


@target(DamagedFilter, encode_push(Push("F", _ADDRESS, Flags.NONE, _BODIES[0])))
def push(data):
    decode_push(memoryview(data))


@target(DamagedFilter, *(body.tobytes() for body in _BODIES))
def filter_body(data):
    decode_filter(writable_bytes(data)).may_contain(_KEYS)


@target(
    SqlError,
    framed(b"", b"\0\3\0\0user\0ann\0\0"),
    framed(b"Q", b"SELECT 1\0") + framed(b"P", b"s\0SELECT $1\0\0\1\0\0\0\x17"),
    framed(b"B", b"p\0s\0\0\1\0\1\0\1\0\0\0\1x\0\0") + framed(b"E", b"p\0\0\0\0\5"),
)
def client_messages(data):
    for phase in frontend.Phase:
        decoder = frontend.Decoder(phase)
        decoder.feed(data)
        with suppress(SqlError):
            list(iter(decoder.next_message, None))


@target(SqlError, b"SCRAM-SHA-256\0\0\0\0\x0bn,,n=,r=abc\xffc=biws,r=abc,p=AAAA")
def client_password(data):
    first, _, second = data.partition(b"\xff")
    check = scram.PasswordCheck("ann", "secret")
    check.challenge(frontend.Password(first))
    check.verify(frontend.Password(second))
    raise AssertionError("admitted without the password")


@target(SqlError, b"12.5", b"2030-05-06 07:08:09+02", b"1 day 02:03", *map(bytes, (1, 2, 4, 8, 16)))
def client_parameters(data):
    for type in _TYPES:
        for format in (0, 1):
            with suppress(SqlError):
                decode_parameters(frontend.Bind("", "", (format,), (data,), ()), [type], "UTC")


@target((), b"rate 1gbit delay 1ms 0.5ms loss 1% slow 1 10x", b"partition 1 2")
def link(data):
    try:
        parsed = parse_link(data.decode(errors="replace"))
    except ValueError as error:
        assert str(error).endswith("."), "not one of our own messages"
        return
    assert parsed is None or LinkModel(2).reserve(parsed, 0, 1, 2000, 5.0) >= 5


@target(
    SqlError,
    "".join(row for _, row in Logs().delivered().rows[0][:4]).encode(),
    b"LOG:  anser: seg0 subscribed cond=0, waiting up to 10 ms  (seg0 slice1 1.1.1.1:70 pid=9)\n",
)
def trace(data):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "log.csv"
        path.write_bytes(data)
        read = read_trace([path])
    for number in range(len(read)):
        read.exchange(number)
