"""Our decoders as functions of bytes, each with sound samples. Only a clean error is swallowed."""

import struct
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np

from mppsim.columns.types import Kind, NamedType, SqlType
from mppsim.errors import SqlError
from mppsim.exchange.agreement import Agreement
from mppsim.exchange.bodies import (
    decode_filter,
    decode_first_parts,
    encode_filter,
    encode_first_parts,
)
from mppsim.exchange.framing import FRAMINGS, Runs, writable_bytes
from mppsim.exchange.hops import decode_hop, encode_hop
from mppsim.exchange.messages import Action, Address, Flags, Hop, Payload, Push, Sideband
from mppsim.exchange.push import decode_push, encode_push
from mppsim.exchange.sideband import decode_sideband, encode_sideband
from mppsim.filters.base import Census, DamagedFilter, Shape
from mppsim.filters.exact import Bitmap, KeyList
from mppsim.filters.kinds import build
from mppsim.filters.merging import Piece
from mppsim.pgwire import frontend, scram
from mppsim.pgwire.parameters import decode_parameters
from mppsim.trace.read import read_trace
from netem import LinkModel, parse_link
from tests.trace.logs import Logs

TARGETS = {}
_LIMIT = 2**20
_ADDRESS = Address(4, 7, 0)
_KEYS, _CENSUS = np.array([3, 70, 200]), Census(3, 3, 200)
_SHAPES = [KeyList.shape_for(_CENSUS), Bitmap.shape_for(_CENSUS)]
_SHAPES += [Shape(kind, _CENSUS, 16, 4) for kind in ("flat_bloom", "blocked_bloom")]
_BODIES = [encode_filter(build(shape, [_KEYS])) for shape in _SHAPES]
_PART = Sideband(Action.PART, "F", _ADDRESS, 1, 3, body=Runs.whole(_BODIES[1]))
_HOP = Hop(Action.UP, Payload.CHUNK, _ADDRESS, body=Runs.whole(_BODIES[1]))
_TYPES = [
    SqlType(kind, named=NamedType("mood", 1, ("sad",)) if "anyenum" in kind else None)
    for kind in Kind
    if kind is not Kind.UNKNOWN
]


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


@target(DamagedFilter, *(encode_sideband(_PART, f) for f in FRAMINGS.values()))
def sideband(data):
    for framing in FRAMINGS.values():
        message = decode_sideband(memoryview(data), framing, _LIMIT)
        assert message.is_damaged or len(message.body.dense()) <= _LIMIT


@target(DamagedFilter, *(encode_hop(_HOP, f) for f in FRAMINGS.values()))
def hop(data):
    for framing in FRAMINGS.values():
        decode_hop(memoryview(data), framing, _LIMIT).body.dense()


@target(
    DamagedFilter,
    encode_first_parts({0: build(_SHAPES[0], [_KEYS]), 3: _SHAPES[2]}).tobytes(),
    Agreement("peer", (Piece(_SHAPES[2], (0, 1)),)).encode().tobytes(),
)
def first_round(data):
    with suppress(DamagedFilter):
        Agreement.decode(writable_bytes(data))
    decode_first_parts(writable_bytes(data))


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
