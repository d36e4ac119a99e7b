import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fuzz.targets import TARGETS

PATCHES = st.binary(max_size=4) | st.sampled_from([b"\xff" * 4, b"9" * 20, b"-1", b",", b'"', b" "])


@st.composite
def mutations(draw, samples):
    data = bytearray(draw(st.sampled_from(samples)))
    for patch in draw(st.lists(PATCHES, max_size=4)):
        at = draw(st.integers(0, len(data)))
        data[at : at + draw(st.sampled_from([0, len(patch), len(patch), len(data)]))] = patch
    return bytes(data)


@pytest.mark.parametrize("name", TARGETS)
@settings(max_examples=60)
@given(data=st.data())
def test_any_bytes_give_a_result_or_a_clean_error(name, data):
    """A target raises whatever is not a clean error."""
    decode, samples = TARGETS[name]
    decode(data.draw(mutations(samples)))
