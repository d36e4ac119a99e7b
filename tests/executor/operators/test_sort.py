import random

import numpy as np
import pytest

from mppsim.columns.batch import Batch
from mppsim.columns.combine import from_scalars
from mppsim.columns.types import TEXT
from mppsim.plan.nodes import Sort, SortKey
from tests.executor.operators.harness import (
    DOMAINS,
    FakeContext,
    Source,
    Table,
    ask,
    new_column,
    order_by,
)


@pytest.mark.parametrize("seeds", range(0, 60, 20))
def test_order_agrees_with_postgres(postgres, seeds):
    for seed in range(seeds, seeds + 20):
        draw = random.Random(seed)
        names = draw.sample(list(DOMAINS), draw.choice([1, 1, 2, 3, 5]))
        table = Table(postgres, "t", seed, draw.choice([0, 1, 100, 100, 7000]), names)
        keys = [(name, draw.random() < 0.5, draw.random() < 0.5) for name in [*names, "id"]]
        expected = ask(postgres, f"select id from t order by {order_by(keys)}")
        sort_keys = tuple(SortKey(table.column[name], *flags) for name, *flags in keys)
        for limit in (None, 0, 1, 10, 3000):
            found = FakeContext(table).rows(Sort(table.node, sort_keys, limit), table.columns[:1])
            assert found == expected[:limit], (seed, limit)


@pytest.mark.parametrize("limit", [None, 5, 50_000])
def test_keys_longer_than_a_word_are_refined(limit):
    draw = np.random.default_rng(2)
    high, low = draw.integers(-3, 3, 150_000) << 61, draw.integers(0, 9, 150_000)
    first, second = high + low, draw.integers(-(2**63), 2**63, 150_000)
    source = Source.of_arrays(first, second)
    keys = (SortKey(source.columns[0]), SortKey(source.columns[1], descending=True))
    _, found = FakeContext(source).arrays(Sort(source.node, keys, limit))
    assert np.array_equal(found, second[np.lexsort([~second, first])][:limit])


def test_a_few_long_strings_among_short_ones():
    words = ["x" * 8, "b", "x" * 5000 + "b", "x" * 5000, "x" * 5000 + "a", "x" * 5000] + ["a"] * 99
    column = new_column(TEXT)
    source = Source([column], [Batch(len(words), {column.id: from_scalars(words, TEXT)})])
    found = FakeContext(source).rows(Sort(source.node, (SortKey(column),)))
    assert found == [(word,) for word in sorted(words)]
