"""Lookups against plain sets."""

import numpy as np
import pytest

from mppsim.columns.vector import Vector
from mppsim.filters.building import census_of
from mppsim.filters.exact import Bitmap
from mppsim.filters.lookup import Lookup

ROWS = 1003


@pytest.mark.parametrize("has_nulls", [False, True])
@pytest.mark.parametrize(
    ("dtype", "keys", "others"),
    [
        ("i2", [-7, 0, 90], [-300, -8, 1, 91, 300]),
        ("i4", [-65, 3, 100_000], [-(2**31), -129, -128, 4, 100_001, 2**31 - 1]),
        # The last bit of this bitmap is set, and must not answer for the values beyond it.
        ("i8", [2**40, 2**40 + 127], [-(2**63), 0, 2**40 + 126, 2**40 + 128, 2**63 - 1]),
    ],
)
def test_selects_the_rows_that_have_a_key(dtype, keys, others, has_nulls):
    random = np.random.default_rng(1)
    values = random.choice(np.array(keys + others, dtype), ROWS)
    nulls = random.random(ROWS) < 0.3 if has_nulls else None
    words = np.array(keys)
    bitmap = Bitmap.build(Bitmap.shape_for(census_of(words)), [words])
    lookup = Lookup(bitmap, min(others), max(others))
    scattered = random.integers(0, ROWS, 501).astype(np.uint32)
    for chosen in (slice(0, ROWS), slice(5, 10), slice(3, 803), scattered):
        rows = np.arange(ROWS)[chosen]
        expected = [
            at
            for at, row in enumerate(rows)
            if values[row] in keys and not (has_nulls and nulls[row])
        ]
        assert lookup.select(Vector(values, nulls), chosen).tolist() == expected
