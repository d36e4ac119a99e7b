"""Dense sets against Python's. Narrow ones are probed as bytes, and wide ones as bits."""

import numpy as np
import pytest

from mppsim.columns.dense_set import DenseSet
from mppsim.columns.types import BIGINT
from mppsim.columns.vector import Vector
from mppsim.filters.building import census_of
from mppsim.filters.exact import Bitmap, MinMax
from mppsim.storage.encoding import encode

ROWS = 1003
LOWEST, HIGHEST = -(2**63), 2**63 - 1


def bitmap(keys):
    words = np.array(keys)
    return Bitmap.build(Bitmap.shape_for(census_of(words)), [words]).members


def whole_range(keys):
    return MinMax.of(census_of(np.array(keys))).members


def listed(keys):
    return DenseSet.of([np.array(keys)], keys[0], keys[-1] - keys[0] + 1)


@pytest.mark.parametrize("has_nulls", [False, True])
@pytest.mark.parametrize(
    ("make", "dtype", "keys", "others"),
    [
        (listed, "i2", [-7, 0, 90], [-300, -8, 1, 91, 300]),
        (bitmap, "i4", [-65, 3, 100_000], [-(2**31), -129, -128, 4, 100_001, 2**31 - 1]),
        # The last bit of this bitmap is set, and must not answer for the values beyond it.
        (bitmap, "i8", [2**40, 2**40 + 127], [LOWEST, 0, 2**40 + 126, 2**40 + 128, HIGHEST]),
        (listed, "i8", [HIGHEST - 9, HIGHEST], [LOWEST, LOWEST + 1, HIGHEST - 1]),
        (whole_range, "i2", [-1, 5, 62], [-2, 63, 64, 126, 127]),
        (whole_range, "i2", [7, 8, 9], [6, 10]),
    ],
)
def test_finds_the_rows_that_have_a_key(make, dtype, keys, others, has_nulls):
    random = np.random.default_rng(1)
    values = random.choice(np.array(keys + others, dtype), ROWS)
    nulls = random.random(ROWS) < 0.3 if has_nulls else None
    members, is_member = make(keys), np.array([value in keys for value in values.tolist()])
    if isinstance(members, DenseSet):
        assert np.array_equal(members.contains(values), is_member)
        assert members.count(values) == is_member.sum()
    passes = is_member & ~nulls if has_nulls else is_member
    for bounds in (None, (int(values.min()), int(values.max()))):
        selected = members.select(Vector(values, nulls, bounds=bounds), slice(0, len(values)))
        assert np.array_equal(selected, np.flatnonzero(passes))


@pytest.mark.parametrize("has_nulls", [False, True])
@pytest.mark.parametrize("run", [1, 3, 40, 700])
@pytest.mark.parametrize("span", [100, 3000, 200_000])
def test_selects_from_a_stored_column(span, run, has_nulls):
    random, rows = np.random.default_rng(span + run), 40_001
    values = random.integers(-50, span, rows)[np.cumsum(random.random(rows) < 1 / run) - 1]
    nulls = random.random(rows) < 0.3 if has_nulls else None
    column, _ = encode(Vector(values, nulls), BIGINT, span)
    middle = np.arange(span // 3, span // 2)
    for make, keys in ((bitmap, middle[::3]), (listed, middle[::2]), (whole_range, middle)):
        members, passes = make(keys), np.isin(values, keys) & (nulls is None or ~nulls)
        scattered = random.integers(0, rows, 501).astype(np.uint32)
        for chosen in (slice(0, rows), slice(8192, 8192 + 640), slice(3, 803), scattered):
            assert np.array_equal(members.select(column, chosen), np.flatnonzero(passes[chosen]))
