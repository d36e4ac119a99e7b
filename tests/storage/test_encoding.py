import numpy as np
import pytest

from mppsim.columns import types
from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.vector import Vector
from mppsim.storage.arrays import Plain, Runs
from mppsim.storage.bit_packing import MOST_BITS, Packed
from mppsim.storage.encoding import BLOCK_ROWS, encode
from mppsim.storage.words import Words


def selections(count, random):
    yield from (slice(0, count), slice(0, 0), slice(count, count), slice(count - 1, count))
    for _ in range(6):
        yield slice(*sorted(random.integers(0, count + 1, 2).tolist()))
    for size in (0, 1, 300):
        yield random.integers(0, count, size, np.uint32)
    yield np.array([count - 1, 0], np.uint32)


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64])
def test_every_width_unpacks_to_what_was_packed(dtype):
    random, limits = np.random.default_rng(0), np.iinfo(dtype)
    for bits in range(min(limits.bits, MOST_BITS) + 1):
        for low in (limits.min, limits.max - 2**bits + 1):
            count, high = int(random.integers(2, 200)), low + 2**bits - 1
            values = random.integers(low, high, count, dtype, endpoint=True)
            values[-2:] = low, high
            packed = Packed.of(values, low, bits)
            for rows in selections(count, random):
                assert packed.take(rows).tolist() == values[rows].tolist(), (bits, rows)


INTEGERS = {
    "scattered": (Plain, lambda random, n: random.integers(-(2**63), 2**63 - 1, n)),
    "narrow": (Packed, lambda random, n: random.integers(10**15, 10**15 + 5000, n)),
    "short runs": (Runs, lambda random, n: random.integers(-(10**6), 10**6, n).repeat(5)[:n]),
    "long runs": (Runs, lambda random, n: np.arange(n) // 3000),
    "runs of extremes": (Runs, lambda random, n: np.tile([-(2**63), 2**63 - 1], n).repeat(7)[:n]),
    "constant": (Packed, lambda random, n: np.full(n, -7)),
}


@pytest.mark.parametrize("null_share", [0, 0.1])
@pytest.mark.parametrize("count", [2 * BLOCK_ROWS, 2 * BLOCK_ROWS + 1, 20_063])
@pytest.mark.parametrize("shape", INTEGERS)
def test_any_rows_of_stored_integers_are_right(shape, count, null_share):
    random, (form, make) = np.random.default_rng(count), INTEGERS[shape]
    values, nulls = make(random, count), random.random(count) < null_share
    nulls[0] = null_share > 0
    vector = Vector(np.where(nulls, 2**62, values), nulls)
    stored, (lows, highs) = encode(vector, types.BIGINT, count)
    assert isinstance(stored.values, form)
    for rows in selections(count, random):
        taken = stored.take(rows)
        assert to_scalars(taken, types.BIGINT) == to_scalars(vector.take(rows), types.BIGINT)
        assert ((taken.bounds[0] <= taken.values) & (taken.values <= taken.bounds[1])).all()
    second = slice(BLOCK_ROWS, 2 * BLOCK_ROWS)
    present = values[second][~nulls[second]]
    assert (lows[1], highs[1]) == (present.min(), present.max())


WORDS = ["a", "the ", "žluťoučký ", "kůň, ", " ", "\t", "x" * 14, "y" * 15 + " ", "z" * 40, "0/\n"]


def sentences(random, count, most_words):
    lengths = random.integers(0, most_words, count)
    return [" ".join(WORDS[at] for at in random.integers(0, len(WORDS), n)) for n in lengths]


TEXTS = {
    "short": (True, lambda random: sentences(random, 5000, 6)),
    "long": (True, lambda random: sentences(random, 300, 200)),
    "more words than codes": (
        True,
        lambda random: [
            f"{n} abcdefghijklmnopqrstuvwxyz abcdefghijklmn" * 2 for n in range(70_000)
        ],
    ),
    "noise": (False, lambda random: [random.bytes(30).hex() for _ in range(30_000)]),
    "keys": (False, lambda random: [f"key {n % 9} {n // 9}" for n in range(5000)]),
}


@pytest.mark.parametrize("shape", TEXTS)
def test_any_rows_of_stored_text_are_right(shape):
    random, (compresses, make) = np.random.default_rng(1), TEXTS[shape]
    strings = np.array([*make(random), None, ""], object)
    stored, _ = encode(from_scalars(strings.tolist(), types.TEXT), types.TEXT, len(strings))
    assert isinstance(stored, Words) == compresses
    for rows in selections(len(strings), random):
        assert to_scalars(stored.take(rows), types.TEXT) == strings[rows].tolist()


def test_a_repeated_row_of_long_compressed_text_is_spelled_once():
    strings = ["long and winding " * 5000, *map(str, range(9))]
    stored, _ = encode(from_scalars(strings, types.TEXT), types.TEXT, len(strings))
    assert isinstance(stored, Words)
    assert stored.take(np.zeros(60_000, np.uint32)).pool.nbytes == len(strings[0])
