import random

import pytest

from mppsim.columns import types as t
from mppsim.errors import SqlError, SqlState
from mppsim.executor.spill import partitions, stored
from mppsim.plan.expressions import TRUE, Constant
from mppsim.plan.functions import resolve_call
from mppsim.plan.nodes import Frame, FrameBound, FrameUnit, SortKey, Window, WindowCall
from tests.executor.operators.calls import common_calls
from tests.executor.operators.harness import (
    DOMAINS,
    FakeContext,
    Table,
    ask,
    comparable,
    new_column,
    order_by,
)

# In the order in which they may follow each other: (direction, distance).
BOUNDS = [(-1, None), (-1, 3), (-1, 1), (0, None), (1, 0), (1, 2), (1, 5), (1, None)]
_RANKINGS = {
    "rank": t.BIGINT,
    "dense_rank": t.BIGINT,
    "percent_rank": t.DOUBLE,
    "cume_dist": t.DOUBLE,
}


def _calls_that_need_a_total_order(column):
    text, small, two = column["text"], column["small"], Constant(2, t.INTEGER)
    yield "row_number(){}", ("row_number", t.BIGINT, ())
    yield "ntile(7){}", ("ntile", t.INTEGER, (Constant(7, t.INTEGER),))
    yield "lag(text){}", ("lag", t.TEXT, (text,))
    yield "lead(dense, small, id){}", ("lead", t.INTEGER, (column["dense"], small, column["id"]))
    yield "first_value(text){}", ("first_value", t.TEXT, (text,))
    yield "last_value(small){}", ("last_value", t.INTEGER, (small,))
    yield "nth_value(text, 2){}", ("nth_value", t.TEXT, (text, two))
    yield "string_agg(text, ','){}", ("string_agg", t.TEXT, (text, Constant(",", t.TEXT)))


def _bound(direction, distance, unit, key):
    side = {-1: "preceding", 1: "following"}.get(direction)
    if distance is None:
        return f"unbounded {side}" if side else "current row", FrameBound(direction)
    offset = Constant(distance, t.BIGINT)
    if unit is FrameUnit.RANGE:
        offset = resolve_call(
            "+" if (direction > 0) != key.descending else "-", [key.column, offset]
        )
    return f"{distance} {side}", FrameBound(direction, offset)


def _draw_window(draw, table):
    unit = draw.choice(list(FrameUnit))
    first = draw.randrange(len(BOUNDS) - 1) if draw.random() < 0.7 else 0
    bounds = [BOUNDS[first], draw.choice(BOUNDS[max(first, 1) :])]
    if unit is FrameUnit.RANGE and any(distance is not None for _, distance in bounds):
        names = [draw.choice(["small", "money", "float", "id"])]
    else:
        names = draw.sample(list(DOMAINS), draw.randint(unit is FrameUnit.GROUPS, 2))
        names += ["id"] * (unit is FrameUnit.ROWS or draw.random() < 0.2)
    order = [(name, draw.random() < 0.5, draw.random() < 0.5) for name in names]
    keys = tuple(SortKey(table.column[name], *flags) for name, *flags in order)
    (start_sql, start), (end_sql, end) = (_bound(*b, unit, keys and keys[0]) for b in bounds)
    exclude = draw.choice(["", "", "", "current row", "group", "ties"])
    partition = draw.sample(["flag", "small", "interval"], draw.randint(0, 2))
    sql = "partition by " + ", ".join(f'"{name}"' for name in partition) if partition else ""
    sql += f" order by {order_by(order)}" if order else ""
    sql += f" {unit} between {start_sql} and {end_sql} exclude {exclude or 'no others'}"
    return sql, tuple(table.column[n] for n in partition), keys, Frame(unit, start, end, exclude)


@pytest.mark.parametrize("seeds", range(0, 160, 40))
def test_windows_agree_with_postgres(postgres, seeds):
    _compare_windows(postgres, range(seeds, seeds + 40), memory=2**40)


def test_partitions_on_disk_agree_with_postgres(postgres, monkeypatch):
    monkeypatch.setattr(stored, "BLOCK_ROWS", 4)
    monkeypatch.setattr(partitions, "FEW_ROWS", 0)
    assert _compare_windows(postgres, range(1000, 1030), memory=3000) > 0


def _compare_windows(postgres, seeds, memory):
    """Returns the bytes spilled."""
    spilled = 0
    for seed in seeds:
        draw = random.Random(seed)
        table = Table(postgres, "t", seed, draw.choice([1, 50, 50, 50]))
        window, partition, keys, frame = _draw_window(draw, table)
        aggregates = draw.sample(list(common_calls(table.column)), 12)
        others = [(f"{name}(){{}}", (name, type, ())) for name, type in _RANKINGS.items()]
        if keys and keys[-1].column == table.column["id"]:
            others += _calls_that_need_a_total_order(table.column)
        selected, calls = [], []
        for at, (sql, (function, type, args)) in enumerate(aggregates + others):
            filter = table.column["flag"] if at < 4 else TRUE
            selected.append(sql.replace("{}", " filter (where flag)" * (at < 4) + " over w"))
            calls.append(WindowCall(new_column(type), function, args, frame, filter))
        sql = f"select {', '.join(selected)} from t window w as ({window}) order by id"
        node = Window(table.node, partition, keys, tuple(calls))
        context = FakeContext(table, memory=memory)
        rows = context.rows(node, [table.column["id"], *[call.column for call in calls]])
        found = comparable([row[1:] for row in sorted(rows, key=lambda row: row[0])])
        spilled += context.measured["Disk Usage"]
        expected = comparable(ask(postgres, sql))
        for at, call in enumerate(selected):
            assert [row[at] for row in found] == [row[at] for row in expected], (seed, call, window)
    return spilled


@pytest.mark.parametrize(
    ("function", "distance", "state"),
    [
        ("ntile", 1, SqlState.INVALID_ARGUMENT_FOR_NTILE),
        ("sum", -1, SqlState.INVALID_PRECEDING_OR_FOLLOWING_SIZE),
        ("sum", None, SqlState.NULL_VALUE_NOT_ALLOWED),
    ],
)
def test_bad_arguments_are_refused(postgres, function, distance, state):
    table = Table(postgres, "t", 0, 5, ())
    frame = Frame(FrameUnit.ROWS, FrameBound(-1, Constant(distance, t.BIGINT)))
    call = WindowCall(new_column(t.BIGINT), function, (Constant(0, t.INTEGER),), frame)
    with pytest.raises(SqlError) as error:
        FakeContext(table).rows(Window(table.node, (), (), (call,)))
    assert error.value.state is state
