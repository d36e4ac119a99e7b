import tracemalloc
from types import SimpleNamespace

import msgspec
import numpy as np
import pytest

from mppsim.columns import types
from mppsim.columns.batch import Batch
from mppsim.columns.combine import from_scalars, to_scalars
from mppsim.columns.pool import Pool
from mppsim.columns.vector import Vector
from mppsim.executor.modify import TableChange
from mppsim.plan.row_rules import RowRules
from mppsim.storage.store import Store, TableWriter
from mppsim.storage.summary import Statistics, merge, summarize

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


def read(store, entry, position, type):
    return to_scalars(store.open(entry).column(position).take(slice(0, entry.rows)), type)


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
        assert read(store, entry, position, type) == values * repeats * 2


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


def repeated(strings, codes):
    return Vector(np.asarray(codes, np.int32), pool=Pool.of(strings))


NAMES = [f"name {number}" for number in range(3000)]
BULKY = {
    "wide": lambda: [Vector(np.arange(20_000) << 33)] * 150,
    "long": lambda: [repeated([f"{n}" + "ž" * 10_000 for n in range(3000)], range(3000))],
    "one long and common": lambda: [
        repeated([*NAMES, "x" * 50_000], [*range(3000)] + [3000] * 3000)
    ],
    "few of a large pool": lambda: [repeated([*NAMES, "x" * 50_000], [7] + [3000] * 2000)],
}


@pytest.mark.parametrize("shape", BULKY)
def test_a_write_holds_about_one_file_and_a_small_sample(tmp_path, monkeypatch, shape):
    monkeypatch.setattr("mppsim.storage.store.FILE_BYTES", 4 * 2**20)
    monkeypatch.setattr("mppsim.storage.summary.SAMPLE_BYTES", 2**19, raising=False)
    monkeypatch.setattr("mppsim.storage.summary.SKETCH_BYTES", 2**18, raising=False)
    vectors, store = BULKY[shape](), Store(tmp_path)
    type, rows = types.TEXT if vectors[0].pool else types.BIGINT, len(vectors[0])

    def write(prefix):
        writer = TableWriter(store, prefix, [type] * len(vectors))
        batch = Batch(rows, dict(enumerate(vectors))).take(np.arange(rows, dtype=np.uint32))
        writer.add(batch, range(len(vectors)))
        writer.flush()
        return writer

    write("loads-the-kernels")
    tracemalloc.start()
    try:
        writer = write("t")
        assert tracemalloc.get_traced_memory()[1] < 16 * 2**20
    finally:
        tracemalloc.stop()
    assert len(msgspec.msgpack.encode(writer.summary)) < 2**20
    written = to_scalars(vectors[0], type)
    stored = [v for e in writer.entries for v in read(store, e, 0, type)]
    assert stored == written
    assert writer.summary.columns[0].distinct == pytest.approx(len(set(written)), rel=0.25)
    sampled = to_scalars(writer.summary.sample()[0], type)
    assert len(sampled) > 100
    assert set(sampled) <= {value[:1000] if type.is_text else value for value in written}


def test_samples_that_were_cut_short_merge_without_bias(monkeypatch):
    monkeypatch.setattr("mppsim.storage.summary.SAMPLE_BYTES", 2**20)
    random = np.random.default_rng(0)
    long, short = (
        summarize([repeated([string], [0] * 10_000)], [types.TEXT], random)
        for string in ("x" * 900, "y")
    )
    sampled = to_scalars(merge([long, short]).sample()[0], types.TEXT)
    assert sampled.count("y") / len(sampled) == pytest.approx(0.5, abs=0.05)


def test_files_that_a_few_long_rows_fill_are_not_merged_again(tmp_path):
    store = Store(tmp_path)
    store.file_bytes = 2**17
    writer = TableWriter(store, "t", [types.TEXT])
    for length in [100_000] * 8 + [1] * 4:
        writer.add(Batch(1, {0: repeated(["x" * length], [0])}), [0])
        writer.flush()
    table = SimpleNamespace(columns=[SimpleNamespace(type=types.TEXT)])
    change = TableChange(store, "merged", table, writer.entries, RowRules())
    change.absorb(writer.entries)
    assert change.removed == [entry.name for entry in writer.entries[8:]]
    assert [entry.rows for entry in change.added] == [4]
