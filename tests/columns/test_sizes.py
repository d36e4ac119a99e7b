"""Batches are measured by the strings that their rows have, not by the mean of a pool."""

import numpy as np

from mppsim.columns.batch import Batch
from mppsim.columns.pool import Pool
from mppsim.columns.sizes import batch_bytes, split_by_bytes
from mppsim.columns.vector import Vector

SKEWED = Pool.of(["x" * 100_000, *map(str, range(5000))])


def test_one_long_string_counts_for_every_row_that_has_it():
    batch = Batch(5001, {1: Vector.of_pool(SKEWED, 5001)})
    assert batch_bytes(batch.take(np.zeros(100, np.uint32))) == 100 * 100_008
    assert batch_bytes(batch.take(slice(1, 11))) == 10 * 9


def test_pieces_keep_the_rows_in_order_and_within_the_limit():
    codes = np.random.default_rng(1).integers(0, 20, 3000).astype(np.int32)
    batch = Batch(3000, {1: Vector(codes, pool=SKEWED), 2: Vector(np.arange(3000))})
    for limit in (50_000, 1_000_000):
        pieces = list(split_by_bytes(batch, limit=limit))
        assert all(piece.rows == 1 or batch_bytes(piece) <= limit for piece in pieces)
        assert np.array_equal(np.concatenate([p[2].values for p in pieces]), np.arange(3000))
    assert list(split_by_bytes(batch, [2])) == [batch]
    assert [piece.rows for piece in split_by_bytes(batch, [2], 8000)] == [1000] * 3
