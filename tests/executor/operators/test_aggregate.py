import random
from collections import Counter, defaultdict

import numpy as np
import pytest
from msgspec.structs import replace

from mppsim.columns import types as t
from mppsim.columns.batch import Batch
from mppsim.columns.combine import from_scalars
from mppsim.columns.vector import Vector
from mppsim.errors import SqlError, SqlState
from mppsim.executor.keys.dependent import MANY_STRINGS, plan_dependent
from mppsim.plan.expressions import TRUE, Constant
from mppsim.plan.nodes import Aggregate, AggregateCall, Phase, SortKey
from tests.executor.operators.calls import common_calls
from tests.executor.operators.harness import (
    DOMAINS,
    FakeContext,
    Source,
    Table,
    ask,
    bag,
    new_column,
)


def _ordered_calls(column):
    share = (Constant(0.3, t.DOUBLE),)
    yield (
        "string_agg(text, text order by id desc){}",
        ("string_agg", t.TEXT, (column["text"],) * 2, (SortKey(column["id"], True, True),)),
    )
    for function, args, name in [
        ("percentile_cont", share, "finite"),
        ("percentile_disc", share, "text"),
        ("mode", (), "small"),
    ]:
        sql = f"{function}({'0.3' if args else ''}) within group (order by {name}){{}}"
        yield sql, (function, column[name].type, args, (SortKey(column[name]),))


@pytest.mark.parametrize("seeds", range(0, 80, 20))
def test_aggregates_agree_with_postgres(postgres, seeds):
    for seed in range(seeds, seeds + 20):
        draw = random.Random(seed)
        table = Table(postgres, "t", seed, 3500 if seed % 20 == 0 else draw.choice([0, 3, 90, 90]))
        names = draw.sample(list(DOMAINS), draw.choice([0, 1, 1, 2, 3, 6]))
        keys = tuple(table.column[name] for name in names)
        selected, calls = [f'"{name}"' for name in names], []
        offered = [(sql, (*call, ())) for sql, call in common_calls(table.column)]
        for sql, (function, type, args, order) in [*offered, *_ordered_calls(table.column)]:
            filtered = draw.random() < 0.3
            selected.append(sql.replace("{}", " filter (where flag)" if filtered else ""))
            filter = table.column["flag"] if filtered else TRUE
            calls.append(AggregateCall(new_column(type), function, args, False, filter, order))
        grouping = ", ".join(selected[: len(keys)]) or "()"
        expected = ask(postgres, f"select {', '.join(selected)} from t group by {grouping}")
        found = FakeContext(table).rows(Aggregate(table.node, keys, tuple(calls)))
        for at in range(len(keys), len(selected)):
            ours, theirs = ([(*r[: len(keys)], r[at]) for r in rows] for rows in (found, expected))
            assert bag(ours) == bag(theirs), (seed, selected[at])


def test_a_sum_shows_the_largest_scale_of_its_own_group(postgres):
    for seed in range(10):
        table = Table(postgres, "t", seed, 40, ("small", "numeric"))
        call = AggregateCall(new_column(t.NUMERIC), "sum", (table.column["numeric"],))
        found = FakeContext(table).rows(Aggregate(table.node, (table.column["small"],), (call,)))
        expected = ask(postgres, 'select small, sum("numeric") from t group by 1')
        assert bag(found, exact_scale=True) == bag(expected, exact_scale=True)


def _shapes():
    draw, rows = np.random.default_rng(1), np.arange(200_000)
    return {
        "sorted": [rows // 3],
        "sorted, then not": [np.concatenate([rows[:150_000] // 3, rows[:50_000]])],
        "falling": [-rows // 2],
        "dense": [draw.integers(0, 90_000, len(rows))],
        "scattered": [draw.integers(0, 90_000, len(rows)) * (2**44 + 7)],
        "spreading": [draw.integers(0, rows + 1) ** 3],
        "two growing": [rows // 5, draw.integers(0, rows // 50 + 1)],
        "two wide": [
            draw.integers(0, 300, len(rows)) << 54,
            draw.integers(0, 300, len(rows)) << 50,
        ],
        "clustered": [draw.integers(0, 4, len(rows)), rows // 7],
        "clustered, then not": [rows % 150_000 // 7, draw.integers(0, 4, len(rows))],
        "wide and growing": [
            draw.integers(0, rows + 1) << 40,
            draw.integers(0, 2, len(rows)) << 60,
        ],
    }


@pytest.mark.parametrize("shape", _shapes())
def test_groups_survive_changes_of_table(shape):
    keys = _shapes()[shape]
    source = Source.of_arrays(*keys)
    call = AggregateCall(new_column(t.BIGINT), "count", ())
    *found, counts = FakeContext(source).arrays(Aggregate(source.node, source.columns, (call,)))
    order = np.lexsort(found[::-1])
    expected, expected_counts = np.unique(np.stack(keys, axis=1), axis=0, return_counts=True)
    assert np.array_equal(np.stack(found, axis=1)[order], expected)
    assert np.array_equal(counts[order], expected_counts)


def test_a_partial_aggregate_that_gains_nothing_stops_grouping():
    source = Source.of_arrays(np.concatenate([np.arange(200_000), np.zeros(1000, "i8")]))
    call = AggregateCall(new_column(t.BIGINT), "count", ())
    node = Aggregate(source.node, source.columns, (call,), Phase.PARTIAL)
    keys, counts = FakeContext(source).arrays(node)
    assert len(keys) == counts.sum() == 201_000


def test_an_integer_sum_is_exact_or_an_error():
    def total(*values):
        source = Source.of_arrays(np.array(values))
        call = AggregateCall(new_column(t.BIGINT), "sum", source.columns)
        return FakeContext(source).rows(Aggregate(source.node, (), (call,)))

    assert total(2**62, 2**62, 2**62, -(2**63)) == [(2**62,)]
    with pytest.raises(SqlError) as error:
        total(2**62, 2**62)
    assert error.value.state is SqlState.NUMERIC_VALUE_OUT_OF_RANGE


@pytest.mark.parametrize("descending", [False, True])
def test_percentiles_of_large_groups(descending):
    draw = np.random.default_rng(5)
    groups, values = draw.geometric(0.5, 100_000), draw.lognormal(0, 9, 100_000).round(2) - 3
    source = Source.of_arrays(groups.astype(float), values, type=t.DOUBLE)
    key, value = source.columns
    order, share = (SortKey(value, descending),), (Constant(0.3, t.DOUBLE),)
    call = AggregateCall(new_column(t.DOUBLE), "percentile_cont", share, order=order)
    keys, found = FakeContext(source).arrays(Aggregate(source.node, (key,), (call,)))
    expected = [np.quantile(values[groups == key], 0.7 if descending else 0.3) for key in keys]
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("null_keys_from", [0, 40_000])
@pytest.mark.parametrize("sizes", [(40_000,), (4000, 4)])
def test_dense_keys_with_nulls_and_strays(sizes, null_keys_from):
    draw, rows = np.random.default_rng(6), np.arange(60_000)
    strays = (rows > 30_000) * (rows % 50 == 0) * draw.integers(-(2**40), 2**40, len(rows))
    arrays = [draw.integers(-7, size, len(rows)) + strays for size in sizes] + [rows - 9]
    nulls = [(draw.random(len(rows)) < 0.1) & (rows >= null_keys_from) for _ in arrays]
    *keys, value = columns = [new_column(t.BIGINT) for _ in arrays]
    vectors = {c.id: Vector(a, n) for c, a, n in zip(columns, arrays, nulls, strict=True)}
    source = Source(columns, list(Batch(len(rows), vectors).split(20_000)))
    calls = tuple(AggregateCall(new_column(t.BIGINT), f, (value,)) for f in ("sum", "count", "min"))
    groups = defaultdict(list)
    for *key, number in FakeContext(source).rows(source.node):
        groups[tuple(key)] += [] if number is None else [number]
    found = FakeContext(source).rows(Aggregate(source.node, tuple(keys), calls, rows=45_000))
    assert Counter(found) == Counter(
        (*key, sum(known) if known else None, len(known), min(known, default=None))
        for key, known in groups.items()
    )


@pytest.mark.parametrize(("kind", "gives_up"), [("few repeats", True), ("drawn at random", False)])
def test_a_partial_aggregate_foresees_its_gain(kind, gives_up):
    keys = np.random.default_rng(7).integers(0, 400_000, 700_000)
    keys = (np.arange(len(keys)) * 0.7).astype(int) if kind == "few repeats" else keys
    source = Source.of_arrays(keys)
    node = Aggregate(replace(source.node, rows=2e6), source.columns, (), Phase.PARTIAL)
    (found,) = FakeContext(source).arrays(node)
    assert (len(found) > len(np.unique(keys))) == gives_up


@pytest.mark.parametrize(("strays", "pools"), [(0, 1), (0, 3), (0.02, 1), (0.02, 3), (1, 3)])
def test_text_is_grouped_rightly_however_far_an_integer_determines_it(strays, pools):
    draw = random.Random(strays)
    number, name, note = columns = [new_column(type) for type in (t.BIGINT, t.TEXT, t.TEXT)]

    def text(key):
        if draw.random() < strays:
            return draw.choice([None, "", f"name {draw.randrange(9)}"])
        return f"name {key}"

    batches, rows = [], []
    for limit in (5000, 9000, 9000)[:pools]:  # later pools bring known strings under other codes
        keys = [key * 7 or None for key in draw.sample(range(limit), MANY_STRINGS + 99)]
        keys += draw.sample(keys, 2000 if strays else 0)
        cells = keys, list(map(text, keys)), list(map(text, keys))
        vectors = {c.id: from_scalars(v, c.type) for c, v in zip(columns, cells, strict=True)}
        whole = Batch(len(keys), vectors)
        batches += [*whole.split(1500), whole]
        rows += 2 * list(zip(*cells, strict=True))
    first = [batches[0][column.id] for column in columns]
    assert plan_dependent([column.type for column in columns], first, 9000)
    source, count = Source(columns, batches), AggregateCall(new_column(t.BIGINT), "count", ())
    found = FakeContext(source).rows(
        Aggregate(source.node, (name, number, note), (count,), rows=9000)
    )
    assert Counter(found) == Counter((b, a, c, n) for (a, b, c), n in Counter(rows).items())
