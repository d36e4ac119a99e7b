import numpy as np

from mppsim.columns.vector import Vector
from mppsim.storage.value_index import ValueIndex


def test_finds_rows_once_enough_has_been_scanned():
    values = np.random.default_rng(0).integers(-3000, 3000, 9000).astype(np.int16)
    values[:2000] = 7
    index = ValueIndex(Vector(values, bounds=(-3000, 2999)), len(values))
    assert index.find(1, len(values)) is None
    assert index.find(7, 1000 * len(values)) is None  # too common
    for value in (-3000, -1, 0, 8, 2999, 3000, 2**16, -(2**40)):
        assert index.find(value, 0).tolist() == np.flatnonzero(values == value).tolist()


def test_repeated_lookups_stop_scanning_and_stay_right(cluster):
    with cluster(1).connect() as db:
        db.sql(
            "CREATE TEMP TABLE looked AS SELECT nullif(i * 7919 % 20000, 0) AS k, i "
            "FROM generate_series(1, 40000) i"
        )
        for key in range(150, -2, -1):
            found = db.sql("SELECT i FROM looked WHERE k = $1 AND i > 9", [key])["i"].to_pylist()
            first = key * pow(7919, -1, 20000) % 20000
            assert found == [i for i in (first, first + 20000) if i > 9 and key > 0]
        plan = db.sql("EXPLAIN ANALYZE SELECT i FROM looked WHERE k = 9999 AND i / 20000 = 1")
    assert "Rows Removed by Filter: 1" in [line.strip() for line in plan[0].to_pylist()]
