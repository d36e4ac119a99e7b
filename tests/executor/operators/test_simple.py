import numpy as np
import pytest

from mppsim.columns import types as t
from mppsim.errors import SqlError, SqlState
from mppsim.plan import nodes
from mppsim.plan.expressions import Constant, predicate
from mppsim.values.literals import parse_literal
from tests.executor.operators.harness import FakeContext, Source, ask, bag, new_column

ONE_ROW = nodes.Values((), ((),))


def bigint(value):
    return Constant(value, t.BIGINT)


def test_filter_counts_what_it_removes():
    source = Source.of_arrays(np.arange(10))
    context = FakeContext(source)
    node = nodes.Filter(source.node, predicate(">", source.columns[0], bigint(7)))
    assert context.rows(node) == [(8,), (9,)]
    assert context.measured["Rows Removed by Filter"] == 8


def test_project_does_not_fetch_what_it_passes_on():
    source, added = Source.of_arrays(np.arange(3)), new_column(t.BIGINT)
    node = nodes.Project(source.node, (*source.columns, added), (*source.columns, bigint(7)))
    assert FakeContext(source).rows(node) == [(0, 7), (1, 7), (2, 7)]
    assert list(FakeContext(source).batches(node)[0].vectors) == [added.id]


def test_append_and_expand_return_each_part():
    source, out = Source.of_arrays(np.arange(2)), new_column(t.BIGINT)
    constant, expanded = new_column(t.BIGINT), new_column(t.BIGINT)
    values = nodes.Values((constant,), ((bigint(5),), (bigint(None),)))
    expand = nodes.Expand(source.node, (expanded,), (source.columns, (bigint(9),)))
    node = nodes.Append((values, expand), (out,), ((constant,), (expanded,)))
    assert FakeContext(source).rows(node) == [(5,), (None,), (0,), (1,), (9,), (9,)]


@pytest.mark.parametrize(
    ("count", "offset", "abandons"),
    [
        (0, 0, True),
        (5, None, True),
        (30_000, 19_999, True),
        (None, 49_998, False),
        (9, 10**6, False),
    ],
)
def test_limit_abandons_its_input_once_satisfied(count, offset, abandons):
    source = Source.of_arrays(np.arange(50_000))
    context = FakeContext(source)
    found = context.rows(nodes.Limit(source.node, bigint(count), bigint(offset)))
    assert found == [(value,) for value in range(50_000)][offset:][:count]
    assert context.abandoned == [source.node] * abandons


def test_a_negative_limit_is_refused():
    with pytest.raises(SqlError) as error:
        FakeContext().rows(nodes.Limit(ONE_ROW, bigint(-1), bigint(None)))
    assert error.value.state is SqlState.INVALID_ROW_COUNT_IN_LIMIT_CLAUSE


@pytest.mark.parametrize(
    ("type", "start", "stop", "step"),
    [
        (t.INTEGER, "1", "70000", "1"),
        (t.INTEGER, "5", "-7", "-3"),
        (t.INTEGER, "5", "4", "1"),
        (t.BIGINT, str(-(2**63)), str(2**63 - 1), str(2**62)),
        (t.NUMERIC, "0.5", "2", "0.25"),
        (t.NUMERIC, "1", "3.001", "0.5"),
        (t.NUMERIC, "1e30", "3e30", "1e30"),
        (t.TIMESTAMP, "2020-01-31", "2020-12-01", "1 month"),
        (t.TIMESTAMP, "2020-03-01", "2020-02-20", "-1 day -3 hours"),
    ],
)
def test_segments_share_a_series_that_agrees_with_postgres(postgres, type, start, stop, step):
    types = (type, type, t.INTERVAL if type == t.TIMESTAMP else type)
    pairs = list(zip((start, stop, step), types, strict=True))
    args = [Constant(parse_literal(text, each.kind, "UTC"), each) for text, each in pairs]
    node = nodes.Series(ONE_ROW, new_column(type), *args, split=True)
    found = [row for part in range(3) for row in FakeContext(segment=part, segments=3).rows(node)]
    value = "(extract(epoch from g) * 1000000)::bigint" if type == t.TIMESTAMP else "g"
    literals = ", ".join(f"'{text}'::{each}" for text, each in pairs)
    expected = ask(postgres, f"select {value} from generate_series({literals}) g")
    assert bag(found, type == t.NUMERIC) == bag(expected, type == t.NUMERIC)


def test_a_series_repeats_its_input_row():
    source = Source.of_arrays(np.array([2, 0, 1]))
    node = nodes.Series(source.node, new_column(t.BIGINT), bigint(1), *source.columns, bigint(1))
    assert FakeContext(source).rows(node) == [(2, 1), (2, 2), (1, 1)]
