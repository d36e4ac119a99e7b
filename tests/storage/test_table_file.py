import numpy as np
import pytest

from mppsim.columns import types
from mppsim.columns.batch import Batch
from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.vector import Vector
from mppsim.storage.store import Store, TableWriter
from mppsim.storage.summary import Statistics

COLUMNS = [
    (types.BIGINT, [-(2**63), None, 2**63 - 1, 0]),
    (types.INTEGER, [127, -128, None, 1]),
    (types.INTEGER, [None] * 4),
    (types.BOOLEAN, [True, None, False, True]),
    (types.DOUBLE, [1.5, float("inf"), None, -0.25]),
    (types.NUMERIC, ["1.50", "-2.25", None, "0.00"]),
    (types.NUMERIC, ["1.5", "123456789012345678901234567890.125", None, "7"]),
    (types.INTERVAL, [(1, 2, 3), None, (0, 0, 0), (-1, 0, 5)]),
    (types.TEXT, ["žluť", "", None, "x" * 100]),
    (types.TEXT, [None] * 4),
]


@pytest.mark.parametrize("repeats", [1, 3000])
def test_values_come_back_as_written(tmp_path, repeats):
    store = Store(tmp_path)
    writer = TableWriter(store, "t", [type for type, _ in COLUMNS])
    vectors = [from_scalars(values * repeats, type) for type, values in COLUMNS]
    for _ in range(2):
        writer.add(Batch(4 * repeats, dict(enumerate(vectors))), range(len(COLUMNS)))
    writer.flush()
    (entry,) = writer.entries
    for position, (type, values) in enumerate(COLUMNS):
        assert to_scalars(store.open(entry).column(position), type) == values * repeats * 2


@pytest.mark.parametrize("distinct", [1, 700, 50_000, 1_500_000])
def test_statistics_merge_across_files(tmp_path, distinct):
    values = np.arange(3_000_000) % distinct * 1_000_003
    writer = TableWriter(Store(tmp_path), "t", [types.BIGINT])
    for batch in Batch(len(values), {0: Vector(values)}).split():
        writer.add(batch, [0])
    writer.flush()
    column = Statistics(len(values), writer.summary, [types.BIGINT]).column(0)
    assert len(writer.entries) == 3
    assert (column.low, column.high) == (0, values.max())
    assert column.distinct == pytest.approx(distinct, rel=0.08)
