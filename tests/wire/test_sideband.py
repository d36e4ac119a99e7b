"""The sideband, its framings and the push: round trips, Anser's own frames, and damage."""

import struct
from contextlib import suppress

import google_crc32c
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mppsim.filters.base import Census, DamagedFilter, Shape
from mppsim.filters.bloom import PartitionedBloom
from mppsim.filters.exact import Bitmap, KeyList
from mppsim.filters.folds import FOLDS
from mppsim.filters.kinds import build
from mppsim.wire.filter_bodies import decode_filter, encode_bitset, encode_filter, fold_bitset
from mppsim.wire.framing import FRAMINGS, writable_bytes
from mppsim.wire.framing_cobs import cobs_encode
from mppsim.wire.push import Push, decode_push, encode_push
from mppsim.wire.sideband import Action, Address, Flags, Header, decode_message, encode_message

ADDRESS = Address(42, 7, 3)
PART = Header(Action.PART, "B", ADDRESS, 1, 3)
LIMIT = 2**20
NUMBERS = "0000000042 0000000007 0000000003 0000000001 0000000003"

# Long stretches with and without NULs, around the lengths at which the framings change gear.
STRETCH = st.builds(
    bytes.__mul__,
    st.binary(min_size=1, max_size=2) | st.just(b"\0"),
    st.sampled_from([1, 2, 127, 253, 254, 255, 512, 1100]),
)
BODIES = st.lists(STRETCH, min_size=1, max_size=6).map(b"".join)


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
    message = decode_message(memoryview(frame.encode()))
    assert message.header == header
    assert message.read_body(FRAMINGS["base64"], LIMIT).dense().tobytes() == body


def test_cobs_matches_the_published_example():
    assert bytes(cobs_encode(writable_bytes(b"\x11\x22\0\x33"))) == b"\x03\x11\x22\x02\x33"


@pytest.mark.parametrize("framing", FRAMINGS.values(), ids=FRAMINGS)
@given(BODIES)
def test_framings_round_trip_without_nul(framing, body):
    frame = encode_message(PART, framing, writable_bytes(body))
    assert b"\0" not in frame
    message = decode_message(memoryview(frame))
    assert message.read_body(framing, len(body)).dense().tobytes() == body
    with pytest.raises(DamagedFilter):
        message.read_body(framing, len(body) - 1)


@pytest.mark.parametrize("framing", FRAMINGS.values(), ids=FRAMINGS)
@given(BODIES, st.data())
def test_a_damaged_message_never_yields_another_body(framing, body, data):
    frame = data.draw(damaged(encode_message(PART, framing, writable_bytes(body))))
    with suppress(DamagedFilter):
        message = decode_message(memoryview(frame))
        assert message.read_body(framing, LIMIT).dense().tobytes() == body
        assert message.header == PART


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
    message = decode_message(memoryview(encode_message(PART, framing, encode_bitset(part))))
    fold_bitset(message.read_body(framing, LIMIT), merged, fold)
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
