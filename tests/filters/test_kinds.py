"""Every kind of filter against Python's sets."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mppsim.columns.hashing import place
from mppsim.filters.base import HIGHEST, LOWEST, Census, Shape
from mppsim.filters.bloom import PartitionedBloom
from mppsim.filters.building import KeyBuffer, census_of
from mppsim.filters.exact import Bitmap, KeyList, MinMax
from mppsim.filters.kinds import build

ANY_WORD = st.integers(LOWEST, HIGHEST) | st.integers(-200, 200)


@st.composite
def nearby_words(draw):
    """Keys and probes around one place, which may be the edge of a width."""
    centre = draw(st.sampled_from([0, 2**31, -(2**31), LOWEST, HIGHEST, 10**12]))
    near = st.integers(max(centre - 300, LOWEST), min(centre + 300, HIGHEST))
    return draw(st.lists(near, min_size=1)), draw(st.lists(near | ANY_WORD))


def narrowest(words):
    return np.array(words, "i4" if all(-(2**31) <= word < 2**31 for word in words) else "i8")


def made_of(shape_for, keys):
    return build(shape_for(census_of(narrowest(keys))), [narrowest(keys)])


@pytest.mark.parametrize("kind", [Bitmap, KeyList])
@given(nearby_words())
def test_exact_kinds_pass_the_keys_and_nothing_else(kind, words):
    keys, others = words
    made = made_of(kind.shape_for, keys)
    assert made.words().tolist() == sorted(set(keys))
    for filter in (made, made.simplified()):
        for probes in (keys, others):
            assert filter.may_contain(narrowest(probes)).tolist() == [p in keys for p in probes]


@given(st.lists(ANY_WORD, min_size=1), st.lists(ANY_WORD))
def test_a_list_of_scattered_keys_is_exact(keys, others):
    passes = made_of(KeyList.shape_for, keys).may_contain(narrowest(keys + others))
    assert passes.tolist() == [probe in keys for probe in keys + others]


@given(nearby_words())
def test_min_max_passes_what_lies_between(words):
    keys, probes = words
    passes = MinMax.of(census_of(narrowest(keys))).may_contain(narrowest(probes))
    assert passes.tolist() == [min(keys) <= probe <= max(keys) for probe in probes]


@pytest.mark.parametrize("kind", [Bitmap, KeyList])
@given(nearby_words())
def test_exact_kinds_skip_every_block_without_a_key(kind, words):
    keys, ends = words
    blocks = [sorted(pair) for pair in zip(ends, ends[1:] + keys, strict=False)]
    lows, highs = np.array(blocks, np.int64).reshape(-1, 2).T.copy()
    expected = [any(low <= key <= high for key in keys) for low, high in blocks]
    assert made_of(kind.shape_for, keys).may_overlap(lows, highs).tolist() == expected


@pytest.mark.parametrize("kind", ["blocked_bloom", "flat_bloom"])
@given(st.lists(ANY_WORD), st.sampled_from([8, 64, 2**21]), st.integers(1, 16))
def test_bloom_filters_lose_no_key_at_either_width(kind, keys, size, hashes):
    made = build(Shape(kind, Census(len(keys)), size, hashes), [narrowest(keys * 9)])
    assert made.may_contain(np.array(keys * 9, np.int64)).all()


PATTERNS = {
    "consecutive": lambda numbers: numbers,
    "strided": lambda numbers: numbers * 4096,
    "microseconds of days": lambda numbers: numbers * 86_400_000_000,
    "floats": lambda numbers: numbers.astype(np.float64).view(np.int64),
    "scattered": lambda numbers: np.random.default_rng(1).integers(0, 2**62, len(numbers)),
}


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize(("kind", "limit"), [("blocked_bloom", 0.025), ("flat_bloom", 0.008)])
def test_false_positives_are_few_at_twelve_bits_a_key(pattern, kind, limit):
    words = PATTERNS[pattern](np.arange(400_000))
    chosen = np.zeros(len(words), np.bool_)
    chosen[np.random.default_rng(2).permutation(len(words))[:43_690]] = True
    made = build(Shape(kind, Census(43_690), 2**16, 4), [words[chosen]])
    assert made.may_contain(words[~chosen]).mean() < limit


@pytest.mark.parametrize("part_bytes", [4096, 2**20])
def test_partitioned_filter_looks_in_the_part_of_the_keys_segment(part_bytes):
    keys, others = np.random.default_rng(3).integers(LOWEST, HIGHEST, (2, 5000))
    parts = [
        build(Shape("blocked_bloom", Census(1), part_bytes + 8 * i, 4), [keys[place(keys, 3) == i]])
        for i in range(3)
    ]
    joined = PartitionedBloom.join(parts)
    assert joined.may_contain_placed(keys, place(keys, 3)).all()
    assert joined.may_contain_placed(others, place(others, 3)).mean() < 0.02


@pytest.mark.parametrize("share", [0.0, 0.3, 1.0])
def test_share_of_matches_is_estimated_whatever_the_duplicates(share):
    random = np.random.default_rng(4)
    space = random.integers(LOWEST, HIGHEST, 100_000)
    keys = KeyBuffer(ordinal=True)
    for _ in range(3):
        keys.add(np.append(space[: int(share * len(space))], 0))
    assert keys.share_found(random.choice(space, 16_000)) == pytest.approx(share, abs=0.1)


@pytest.mark.parametrize("dtype, base", [("i4", -5000), ("i8", LOWEST), ("i8", HIGHEST - 20_000)])
@pytest.mark.parametrize("key_count", [1, 40, 5000])
def test_a_bitmap_answers_sorted_and_nearly_sorted_rows_alike(dtype, base, key_count):
    random = np.random.default_rng(key_count)
    keys = (base + random.integers(500, 19_000, key_count)).astype(dtype)
    probes = np.sort(base + random.integers(0, 20_000, 50_001)).astype(dtype)
    probes[random.integers(0, len(probes), 10)] = keys[0]
    bitmap = build(Bitmap.shape_for(census_of(keys)), [keys])
    assert (bitmap.may_contain(probes) == np.isin(probes, keys)).all()
