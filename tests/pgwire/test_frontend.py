import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mppsim.errors import SqlError
from mppsim.pgwire import frontend as f


def framed(kind, body=b""):
    return kind + struct.pack("!i", len(body) + 4) + body


def decode(pieces, phase=f.Phase.READY):
    decoder, messages = f.Decoder(phase), []
    for piece in pieces:
        decoder.feed(piece)
        messages += iter(decoder.next_message, None)
    return messages


CONVERSATION = {
    framed(b"Q", "SELECT 'é'\0".encode()): f.Query("SELECT 'é'"),
    framed(b"P", b"s\0SELECT $1\0\0\1\0\0\0\x17"): f.Parse("s", "SELECT $1", (23,)),
    framed(b"B", b"p\0s\0\0\1\0\1\0\2\0\0\0\1x\xff\xff\xff\xff\0\0"): f.Bind(
        "p", "s", (1,), (b"x", None), ()
    ),
    framed(b"D", b"Pp\0"): f.Describe(True, "p"),
    framed(b"E", b"p\0\0\0\0\5"): f.Execute("p", 5),
    framed(b"C", b"Ss\0"): f.Close(False, "s"),
    framed(b"d", b"\0\xff"): f.CopyData(bytearray(b"\0\xff")),
    framed(b"S"): f.Sync(),
}


@pytest.mark.parametrize("size", [1, 3, 1000])
def test_messages_survive_fragmentation(size):
    wire = b"".join(CONVERSATION)
    pieces = [wire[at : at + size] for at in range(0, len(wire), size)]
    assert decode(pieces) == list(CONVERSATION.values())


def test_startup_follows_a_refused_encryption_request():
    wire = [
        framed(b"", struct.pack("!i", 80877103)),
        framed(b"", b"\0\3\0\0user\0ann\0\0"),
        framed(b"p", b"proof"),
    ]
    expected = [f.EncryptionRequest(), f.Startup(0, {"user": "ann"}), f.Password(b"proof")]
    assert decode(wire, f.Phase.STARTUP) == expected


@pytest.mark.parametrize(
    ("phase", "wire", "message"),
    [
        (f.Phase.STARTUP, b"GET / HTTP/1.1\r\n", "invalid message length"),
        (f.Phase.STARTUP, framed(b"", b"\0\2\0\0"), "unsupported frontend protocol 2.0"),
        (f.Phase.AUTHENTICATION, b"p\0\1\0\0", "invalid message length"),
        (f.Phase.AUTHENTICATION, framed(b"Q", b"SELECT 1\0"), "expected SASL response"),
        (f.Phase.READY, b"Q\x7f\xff\xff\xff", "invalid message length"),
        (f.Phase.READY, framed(b"?"), "invalid frontend message type"),
    ],
)
def test_bad_framing_is_fatal(phase, wire, message):
    with pytest.raises(SqlError, match=message):
        decode([wire], phase)


def test_bad_contents_spoil_only_their_own_message():
    bad, good = decode([framed(b"Q", b"\xff\0"), framed(b"S")])
    assert bad.error.message == 'invalid byte sequence for encoding "UTF8": 0xff'
    assert good == f.Sync()


@given(st.sampled_from(b"QPBDECHSXcf"), st.binary(max_size=30))
def test_any_contents_give_one_message(kind, body):
    assert len(decode([framed(bytes([kind]), body)])) == 1
