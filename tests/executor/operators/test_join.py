import random

import numpy as np
import pytest
from msgspec.structs import replace

from mppsim.columns.rows import BATCH_ROWS
from mppsim.columns.types import BOOLEAN
from mppsim.errors import SqlError, SqlState
from mppsim.plan.expressions import TRUE, conjunction, predicate
from mppsim.plan.nodes import Join, JoinKey, JoinKind
from tests.executor.operators.harness import (
    DOMAINS,
    FakeContext,
    Source,
    Table,
    ask,
    bag,
    new_column,
)

_PAIRS = "select l.id, r.id from l join r on {on}"
_LEFT_ALONE = "select l.id{null} from l where not exists (select from r where {on})"
_RIGHT_ALONE = "select {null}r.id from r where not exists (select from l where {on})"
_LEFT_REST = " union all " + _LEFT_ALONE.replace("{null}", ", null")
_RIGHT_REST = " union all " + _RIGHT_ALONE.replace("{null}", "null, ")
QUERIES = {
    JoinKind.INNER: _PAIRS,
    JoinKind.LEFT: _PAIRS + _LEFT_REST,
    JoinKind.RIGHT: _PAIRS + _RIGHT_REST,
    JoinKind.FULL: _PAIRS + _LEFT_REST + _RIGHT_REST,
    JoinKind.SEMI: "select l.id from l where exists (select from r where {on})",
    JoinKind.ANTI: _LEFT_ALONE.replace("{null}", ""),
    JoinKind.RIGHT_SEMI: "select r.id from r where exists (select from l where {on})",
    JoinKind.RIGHT_ANTI: _RIGHT_ALONE.replace("{null}", ""),
    JoinKind.MARK: "select l.id, exists (select from r where {on}) from l",
    JoinKind.SINGLE: _PAIRS + _LEFT_REST,
}


@pytest.mark.parametrize("seeds", range(0, 120, 30))
def test_every_kind_agrees_with_postgres(postgres, seeds):
    for seed in range(seeds, seeds + 30):
        draw = random.Random(seed)
        left = Table(postgres, "l", seed, draw.choice([0, 60, 60, 60]))
        right = Table(postgres, "r", seed, draw.choice([0, 1, 4, 12, 50, 50]))
        keys, tests = [], ["true"]
        for name in draw.sample(list(DOMAINS), draw.choice([0, 1, 1, 1, 2, 2, 3])):
            keys.append(JoinKey(left.column[name], right.column[name], draw.random() < 0.4))
            sign = "is not distinct from" if keys[-1].null_safe else "="
            tests.append(f'l."{name}" {sign} r."{name}"')
        condition = TRUE
        if draw.random() < 0.4:
            condition = predicate("<", left.column["finite"], right.column["finite"])
            tests.append("l.finite < r.finite")
        for kind, sql in QUERIES.items():
            expected = ask(postgres, sql.format(on=" and ".join(tests)))
            _check(kind, left, right, tuple(keys), condition, expected, seed)


def _check(kind, left, right, keys, condition, expected, seed):
    mark = new_column(BOOLEAN) if kind is JoinKind.MARK else None
    needed = (left.column["id"], mark or right.column["id"])
    if kind in (JoinKind.SEMI, JoinKind.ANTI):
        needed = needed[:1]
    elif kind in (JoinKind.RIGHT_SEMI, JoinKind.RIGHT_ANTI):
        needed = needed[1:]
    for width in range(len(needed), -1, -1):
        node = Join(kind, left.node, right.node, keys, condition, mark, needed[:width])
        context = FakeContext(left, right)
        if kind is JoinKind.SINGLE and len(expected) > len({row[0] for row in expected}):
            with pytest.raises(SqlError) as error:
                context.rows(node)
            assert error.value.state is SqlState.CARDINALITY_VIOLATION
        else:
            assert bag(context.rows(node)) == bag(row[:width] for row in expected), (seed, kind)


@pytest.mark.parametrize("stride", [1, 7, 2**40 + 1])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("copies", [1, 3])
def test_large_builds_find_each_partner(stride, shuffled, copies):
    draw = np.random.default_rng(0)
    build = np.arange(50_000).repeat(copies)
    build = draw.permutation(build) if shuffled else build
    probe = np.concatenate([np.arange(30_000), draw.integers(-20_000, 70_000, 80_000)])
    left, right = Source.of_arrays(probe * stride), Source.of_arrays(build * stride, build)
    key = JoinKey(left.columns[0], right.columns[0])
    keys, _, payload = FakeContext(left, right).arrays(
        Join(JoinKind.INNER, left.node, right.node, (key,))
    )
    assert np.array_equal(payload, probe[(probe >= 0) & (probe < 50_000)].repeat(copies))
    assert np.array_equal(keys, payload * stride)


def test_duplicates_come_in_bounded_batches():
    left, right = Source.of_arrays(np.ones(3, "i8")), Source.of_arrays(np.ones(100_000, "i8"))
    node = Join(JoinKind.INNER, left.node, right.node, (JoinKey(*left.columns, *right.columns),))
    sizes = [batch.rows for batch in FakeContext(left, right).batches(node)]
    assert sum(sizes) == 300_000
    assert max(sizes) <= 2 * BATCH_ROWS


@pytest.mark.parametrize("skippable", [False, True])
def test_an_empty_build_skips_the_probe_only_if_allowed(skippable):
    left, right = Source.of_arrays(np.arange(5)), Source.of_arrays(np.arange(0))
    context = FakeContext(left, right, skippable=skippable)
    assert context.rows(Join(JoinKind.INNER, left.node, right.node)) == []
    assert (left.node in context.started) != skippable


@pytest.mark.parametrize("seed", range(12))
def test_inequalities_without_keys_agree_with_postgres(postgres, seed):
    draw = random.Random(seed)
    left, right = Table(postgres, "l", seed, 60), Table(postgres, "r", seed, 40)
    parts, tests = [], []
    for name in draw.choices(["small", "extreme", "float", "money", "numeric"], k=1 + seed % 3):
        sides = draw.sample([("l", left), ("r", right)], 2)
        sign = draw.choice(["<", "<=", ">", ">="])
        parts.append(predicate(sign, *[table.column[name] for _, table in sides]))
        tests.append(f" {sign} ".join(f'{alias}."{name}"' for alias, _ in sides))
    for kind, sql in QUERIES.items():
        expected = ask(postgres, sql.format(on=" and ".join(tests)))
        _check(kind, left, right, (), conjunction(parts), expected, seed)


def test_bands_that_do_not_overlap_are_not_tried_in_turn():
    draw = np.random.default_rng(0)
    lows = draw.permutation(1000) * 10
    left, right = Source.of_arrays(draw.integers(0, 10_000, 5000)), Source.of_arrays(lows, lows + 9)
    (value,), (low, high) = left.columns, right.columns
    between = conjunction([predicate(">=", value, low), predicate("<=", value, high)])
    context = FakeContext(left, right)
    values, found, _ = context.arrays(Join(JoinKind.INNER, left.node, right.node, (), between))
    assert len(values) == 5000 and np.array_equal(found, values // 10 * 10)
    assert context.measured["Rows Removed by Join Filter"] == 0


@pytest.mark.parametrize("stride", [2**33 + 1, 2**50, -(2**40)])
@pytest.mark.parametrize("keys", [2, 45, 2900])
def test_a_small_table_answers_alike_after_many_lookups(stride, keys):
    probe = np.random.default_rng(keys).integers(-keys, 2 * keys, 200_000)
    build = np.arange(1, keys + 1)
    left, right = Source.of_arrays(probe * stride), Source.of_arrays(build * stride, build)
    node = Join(JoinKind.INNER, left.node, right.node, (JoinKey(*left.columns, right.columns[0]),))
    expected = probe[(probe >= 1) & (probe <= keys)]
    assert np.array_equal(FakeContext(left, right).arrays(node)[2], expected)
    counted = FakeContext(left, right).batches(replace(node, needed=()))
    assert sum(batch.rows for batch in counted) == len(expected)
