"""The sideband, its framings and the push: round trips, Anser's own frames, and damage."""

import struct
from contextlib import suppress

import google_crc32c
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mppsim.exchange.bodies import decode_filter, encode_bitset, encode_filter, fold_bitset
from mppsim.exchange.cobs import cobs_encode
from mppsim.exchange.framing import FRAMINGS, Runs, writable_bytes
from mppsim.exchange.hops import decode_hop, encode_hop
from mppsim.exchange.messages import Action, Address, Flags, Hop, Payload, Push, Sideband
from mppsim.exchange.push import decode_push, encode_push
from mppsim.exchange.sideband import decode_sideband, encode_sideband
from mppsim.filters.base import Census, DamagedFilter, Shape
from mppsim.filters.bloom import PartitionedBloom
from mppsim.filters.exact import Bitmap, KeyList
from mppsim.filters.folds import FOLDS
from mppsim.filters.kinds import build

ADDRESS = Address(42, 7, 3)
PART = Sideband(Action.PART, "B", ADDRESS, 1, 3)
LIMIT = 2**20
NUMBERS = "0000000042 0000000007 0000000003 0000000001 0000000003"

# Long stretches with and without NULs, around the lengths at which the framings change gear.
STRETCH = st.builds(
    bytes.__mul__,
    st.binary(min_size=1, max_size=2) | st.just(b"\0"),
    st.sampled_from([1, 2, 127, 253, 254, 255, 512, 1100]),
)
BODIES = st.lists(STRETCH, min_size=1, max_size=6).map(b"".join)


def encode_message(header, framing, body):
    return encode_sideband(header._replace(body=Runs.whole(body)), framing)


def decode(frame, framing, limit=LIMIT):
    return decode_sideband(memoryview(frame), framing, limit)


@st.composite
def damaged(draw, data):
    """`data` with one byte changed, or cut short."""
    at = draw(st.integers(0, len(data) - 1))
    if draw(st.booleans()):
        return data[:at]
    return data[:at] + bytes([data[at] ^ draw(st.integers(1, 255))]) + data[at + 1 :]


@pytest.mark.parametrize(
    ("header", "body", "frame"),
    [
        (PART, b"abc", f"anser3 P B {NUMBERS} 0000 0010 0000000004 f7b3c0d5anser_rf_3YWJj"),
        (
            PART._replace(action=Action.SUBSCRIBE, payload="-"),
            b"",
            f"anser3 S - {NUMBERS} 0000 0010 0000000000 ecd98662anser_rf_3",
        ),
        (
            PART._replace(flags=Flags.CANCELLED),
            b"",
            f"anser3 P B {NUMBERS} 0001 0010 0000000000 e88148e9anser_rf_3",
        ),
        (PART, b"\0\xff\0", f"anser3 P B {NUMBERS} 0000 0010 0000000004 027f789banser_rf_3AP8A"),
    ],
)
def test_golden_frames(header, body, frame):
    assert encode_message(header, FRAMINGS["base64"], writable_bytes(body)) == frame.encode()
    message = decode(frame.encode(), FRAMINGS["base64"])
    assert message[:6] == header[:6]
    assert message.body.dense().tobytes() == body


def test_cobs_matches_the_published_example():
    assert bytes(cobs_encode(writable_bytes(b"\x11\x22\0\x33"))) == b"\x03\x11\x22\x02\x33"


@pytest.mark.parametrize("framing", FRAMINGS.values(), ids=FRAMINGS)
@given(BODIES)
def test_framings_round_trip_without_nul(framing, body):
    frame = encode_message(PART, framing, writable_bytes(body))
    assert b"\0" not in frame
    assert decode(frame, framing, len(body)).body.dense().tobytes() == body
    assert decode(frame, framing, len(body) - 1).is_damaged


@pytest.mark.parametrize("framing", FRAMINGS.values(), ids=FRAMINGS)
@given(BODIES, st.data())
def test_a_damaged_message_never_yields_another_body(framing, body, data):
    frame = data.draw(damaged(encode_message(PART, framing, writable_bytes(body))))
    with suppress(DamagedFilter):
        message = decode(frame, framing)
        if not message.is_damaged:
            assert (message[:6], message.body.dense().tobytes()) == (PART[:6], body)


@pytest.mark.parametrize("framing", FRAMINGS.values(), ids=FRAMINGS)
@given(BODIES, st.sampled_from([Action.UP, Action.DOWN]), st.data())
def test_a_hop_arrives_whole_or_is_known_to_be_lost(framing, body, action, data):
    hop = Hop(action, Payload.CHUNK, ADDRESS, 9, body=Runs.whole(writable_bytes(body)))
    frame = encode_hop(hop, framing)
    arrived = decode_hop(memoryview(frame), framing, LIMIT)
    assert (arrived[:5], arrived.body.dense().tobytes()) == (hop[:5], body)
    with suppress(DamagedFilter):
        arrived = decode_hop(memoryview(data.draw(damaged(frame))), framing, LIMIT)
        assert (arrived[:4], arrived.flags, arrived.body.size) == (hop[:4], Flags.LOST, 0)


@pytest.mark.parametrize("framing", FRAMINGS.values(), ids=FRAMINGS)
@given(BODIES, st.data())
def test_unpacking_survives_damage_that_a_checksum_missed(framing, body, data):
    packed = data.draw(damaged(framing.pack(writable_bytes(body)).tobytes()))
    with suppress(DamagedFilter):
        assert len(framing.unpack(writable_bytes(packed), LIMIT).dense()) <= LIMIT


@pytest.mark.parametrize("fold", FOLDS.values(), ids=FOLDS)
@pytest.mark.parametrize("framing", FRAMINGS.values(), ids=FRAMINGS)
@pytest.mark.parametrize("keys", [0, 5, 5000])
def test_folding_from_the_wire_is_a_union(fold, framing, keys):
    shape = Shape("blocked_bloom", Census(keys), 40_008, 4)
    merged, part = build(shape, [np.arange(900)]), build(shape, [np.arange(keys) * -7])
    expected = merged.data | part.data
    message = decode(encode_message(PART, framing, encode_bitset(part)), framing)
    fold_bitset(message.body, merged, fold)
    assert (merged.data == expected).all()


def test_sparse_framing_leaves_out_empty_blocks():
    part = build(Shape("flat_bloom", Census(3), LIMIT, 3), [np.arange(3)])
    assert len(encode_message(PART, FRAMINGS["sparse_cobs"], encode_bitset(part))) < 6000


def test_push_has_the_fields_of_v3c_in_order():
    rest = struct.pack(">5I", 3, 42, 7, 0, 10) + b"anser_rf_3" + struct.pack(">I", 3) + b"abc"
    checksum = google_crc32c.value(b"\0\0\0B" + rest)
    message = encode_push(Push("B", ADDRESS, Flags.NONE, writable_bytes(b"abc")))
    assert message == b"\0\0\0B" + struct.pack(">I", checksum) + rest
    push = decode_push(memoryview(message))
    assert (push.payload, push.address, push.body.tobytes()) == ("B", ADDRESS, b"abc")


def test_a_pulled_chunk_has_the_fields_of_anser4_in_order():
    rest = struct.pack(">7I", 3, 42, 7, 0, 900, 600, 10) + b"anser_rf_3" + b"\0\0\0\3abc"
    checksum = google_crc32c.value(b"\0\0\0B" + rest)
    chunk = Push("B", ADDRESS, Flags.NONE, writable_bytes(b"abc"), offset=600, total=900)
    message = encode_push(chunk, is_pulled=True)
    assert message == b"\0\0\0B" + struct.pack(">I", checksum) + rest
    assert decode_push(memoryview(message), is_pulled=True)[-2:] == (600, 900)
    request = encode_sideband(Sideband(Action.NEXT, "-", ADDRESS, 600), FRAMINGS["base64"], True)
    assert request.startswith(b"anser4 N - 0000000042 0000000007 0000000003 0000000600 ")


@given(st.binary(max_size=40), st.data())
def test_a_damaged_push_is_refused(body, data):
    message = data.draw(damaged(encode_push(Push("F", ADDRESS, Flags.NONE, writable_bytes(body)))))
    with pytest.raises(DamagedFilter):
        decode_push(memoryview(message))


@given(st.integers(0, 4), st.data())
def test_a_damaged_filter_is_refused_or_safe_to_probe(which, data):
    words, census = np.array([3, 70, 200]), Census(3, 3, 200)
    blocked = build(Shape("blocked_bloom", census, 16, 4), [words])
    original = [
        build(KeyList.shape_for(census), [words]),
        build(Bitmap.shape_for(census), [words]),
        build(Shape("flat_bloom", census, 16, 4), [words]),
        blocked,
        PartitionedBloom.join([blocked, blocked]),
    ][which]
    assert decode_filter(encode_filter(original)).shape == original.shape
    with suppress(DamagedFilter):
        filter = decode_filter(
            writable_bytes(data.draw(damaged(encode_filter(original).tobytes())))
        )
        assert len(filter.may_overlap(words, words)) == 3
        if not isinstance(filter, PartitionedBloom):
            assert len(filter.may_contain(words)) == 3
