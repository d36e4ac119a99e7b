"""With almost no memory, operators divide again and again, and still give the same rows."""

import random
import tempfile

import numpy as np
import pytest

from mppsim.columns.batch import Batch
from mppsim.columns.combine import from_scalars
from mppsim.columns.types import BIGINT, BOOLEAN, TEXT
from mppsim.errors import SqlError, SqlState
from mppsim.executor.spill import holding, partitions, sort
from mppsim.executor.spill.tape import Tape
from mppsim.plan.expressions import TRUE, predicate
from mppsim.plan.nodes import Aggregate, AggregateCall, Join, JoinKey, JoinKind, Sort, SortKey
from tests.executor.operators.harness import DOMAINS, FakeContext, Source, Table, bag, new_column


@pytest.fixture
def tiny_pieces(monkeypatch):
    monkeypatch.setattr(partitions, "FEW_ROWS", 8)
    monkeypatch.setattr(sort, "FEW_ROWS", 8)
    monkeypatch.setattr(sort, "FEW_BYTES", 500)
    monkeypatch.setattr(holding, "BATCH_ROWS", 5)


def _spilled(context):
    return context.measured["Disk Usage"]


def _outcome(context, node):
    try:
        return bag(context.rows(node))
    except SqlError as error:
        return error.state


@pytest.mark.parametrize("seed", range(12))
def test_every_kind_of_join(postgres, tiny_pieces, seed):
    draw = random.Random(seed)
    names = draw.sample(list(DOMAINS), seed % 3)
    domains = list(dict.fromkeys([*names, "finite"]))
    left, right = (Table(postgres, name, seed, 50, domains) for name in "lr")
    keys = tuple(JoinKey(left.column[n], right.column[n], draw.random() < 0.4) for n in names)
    condition = predicate("<", left.column["finite"], right.column["finite"]) if seed % 2 else TRUE
    for kind in JoinKind:
        mark = new_column(BOOLEAN) if kind is JoinKind.MARK else None
        node = Join(kind, left.node, right.node, keys, condition, mark)
        context = FakeContext(left, right, memory=300)
        assert _outcome(context, node) == _outcome(FakeContext(left, right), node), kind
        assert _spilled(context)
        assert context.workspace.claimed == 0


@pytest.mark.parametrize("limit", [None, 700])
@pytest.mark.parametrize("name", DOMAINS)
def test_a_sort_keeps_the_order_of_equal_rows(postgres, tiny_pieces, name, limit):
    table = Table(postgres, "t", name, 1500, [name])
    key = SortKey(table.column[name], descending=bool(limit), nulls_first=len(name) % 2 == 0)
    node, context = Sort(table.node, (key,)), FakeContext(table, memory=300)
    expected = FakeContext(table).rows(node, [table.column["id"]])[:limit]
    assert context.rows(Sort(table.node, (key,), limit), [table.column["id"]]) == expected
    assert _spilled(context)


@pytest.mark.parametrize("spread", [1, 1_000_003])
def test_groups_beyond_the_estimate(spread):
    draw = np.random.default_rng(0)
    keys = np.concatenate([draw.integers(0, 40_000, 100_000), draw.integers(0, 10**6, 400_000)])
    source = Source.of_arrays(keys * spread)
    count = AggregateCall(new_column(BIGINT), "count", ())
    context = FakeContext(source, memory=2**23)
    found, counts = context.arrays(Aggregate(source.node, source.columns, (count,), rows=30_000))
    expected, order = np.unique(keys * spread, return_counts=True), found.argsort()
    assert np.array_equal((found[order], counts[order]), expected)
    assert _spilled(context)


def test_keys_in_order_are_written_once_and_meet_scattered_ones():
    ordered = np.arange(-300_000, 900_000, 3)
    scattered = np.random.default_rng(0).integers(-400_000, 1_000_000, 200_000).astype(np.int32)
    left, right = Source.of_arrays(scattered), Source.of_arrays(ordered)
    node = Join(JoinKind.INNER, left.node, right.node, (JoinKey(*left.columns, *right.columns),))
    context = FakeContext(left, right, memory=2**20)
    expected = np.sort(scattered[np.isin(scattered, ordered)])
    assert all(np.array_equal(np.sort(keys), expected) for keys in context.arrays(node))
    assert 1 <= _spilled(context) / (ordered.nbytes + scattered.nbytes) < 1.01


def test_strings_are_written_in_the_order_of_their_rows():
    """Otherwise reading one partition reads every page of the file."""
    words, order = [f"w{n}" for n in range(100)], np.random.default_rng(0).permutation(100)
    tape = Tape(None, [0], FakeContext())
    tape.write(Batch(100, {0: from_scalars(words, TEXT).take(order.astype(np.uint32))}))
    (batch,) = tape.finish()
    assert [batch[0].pool[code] for code in batch[0].values] == [words[n] for n in order]
    assert batch[0].values.tolist() == list(range(100))


def test_a_full_disk_is_named(monkeypatch):
    source = Source.of_arrays(np.arange(100_000))
    with open("/dev/full", "wb", buffering=0) as full, pytest.raises(SqlError) as error:
        monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: full)
        FakeContext(source, memory=1000).batches(Sort(source.node, (SortKey(*source.columns),)))
    assert error.value.state is SqlState.DISK_FULL
    assert "No space left on device" in str(error.value)
