"""Inputs so large that tables and columns are visited by region."""

import numpy as np
import pytest

from mppsim.columns.types import BIGINT
from mppsim.plan.nodes import Aggregate, AggregateCall, Join, JoinKey, JoinKind, Sort, SortKey
from tests.executor.operators.harness import FakeContext, Source, new_column

ROWS = 1_500_000
STRIDES = [1, 61, 2**40 + 1]


@pytest.mark.parametrize("stride", STRIDES)
@pytest.mark.parametrize("copies", [1, 2])
def test_join(stride, copies):
    draw = np.random.default_rng(3)
    build, probe = draw.permutation(ROWS) // copies, draw.integers(-ROWS // 9, ROWS, ROWS)
    left, right = Source.of_arrays(probe * stride), Source.of_arrays(build * stride, build)
    key = JoinKey(left.columns[0], right.columns[0])
    needed = (left.columns[0], right.columns[1])
    node = Join(JoinKind.INNER, left.node, right.node, (key,), needed=needed, rows=2 * ROWS)
    keys, payload = FakeContext(left, right).arrays(node)
    expected = probe[(probe >= 0) & (probe < ROWS // copies)].repeat(copies)
    assert np.array_equal(np.sort(payload), np.sort(expected))
    assert np.array_equal(keys, payload * stride)


@pytest.mark.parametrize("stride", STRIDES)
def test_aggregate(stride):
    keys, values = np.random.default_rng(4).integers(0, ROWS, (2, ROWS))
    source = Source.of_arrays(keys * stride, values)
    call = AggregateCall(new_column(BIGINT), "sum", source.columns[1:])
    found, sums = FakeContext(source).arrays(Aggregate(source.node, source.columns[:1], (call,)))
    assert len(found) == np.count_nonzero(np.bincount(keys))
    assert np.array_equal(sums, np.bincount(keys, values)[found // stride])


def test_sort_of_skewed_keys():
    keys = np.random.default_rng(5).zipf(1.2, ROWS)
    source = Source.of_arrays(keys, np.arange(ROWS))
    _, rows = FakeContext(source).arrays(Sort(source.node, (SortKey(source.columns[0]),)))
    assert np.array_equal(rows, np.argsort(keys, kind="stable"))
