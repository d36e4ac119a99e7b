import numpy as np
import pytest

import mppsim
from mppsim.filters.audit import Tally, false_positives

KEYS = {
    "integer": "b.n = p.n",
    "text": "b.t = p.t",
    "tuple": "b.n = p.n AND b.t = p.t",
}
LEAKY = "SET anser.min_bytes = 64; SET anser.bits_per_key = 3; SET anser.filter_type = bf_only"


@pytest.fixture(scope="module")
def dsn(cluster):
    def table(name, numbers):
        return f"""CREATE TABLE audit.{name} AS SELECT n, 'k' || n AS t
            FROM (SELECT nullif({numbers}) AS s DISTRIBUTED BY (n);"""

    cluster().sql(
        "CREATE SCHEMA audit;"
        + table("b", "g * 20, 40) AS n FROM generate_series(1, 2000) g")
        + table("p", "g % 50000, 7) AS n FROM generate_series(1, 150000) g")
    )
    yield cluster().dsn
    cluster().sql("DROP SCHEMA audit CASCADE")


def audit(dsn, settings, condition=KEYS["integer"]):
    with mppsim.connect(dsn) as connection:
        connection.sql(f"SET anser.audit = on; SET anser.transfer = off; {settings}")
        query = f"SELECT count(*) FROM audit.b JOIN audit.p ON {condition}"
        assert connection.sql(query)[0].to_pylist() == [3 * 1999]
        (row,) = connection.sql("TABLE anser_last_audit").to_pylist()
    return row


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("profile", ["classic", "adaptive"])
def test_what_passes_and_does_not_join_is_a_false_positive(dsn, profile, key):
    settings = f"SET anser.profile = {profile}; SET anser.cost_gate = off; {LEAKY}"
    row = audit(dsn, settings, KEYS[key])
    assert row["rows_pruned"] > 50_000 and row["rows_unchecked"] == 0
    assert row["false_positives"] == 150_000 - row["rows_pruned"] - 3 * 1999 > 1000


def test_an_exact_filter_has_none(dsn):
    row = audit(dsn, "SET anser.cost_gate = off")
    assert (row["kind"], row["false_positives"]) == ("bitmap", 0)
    assert row["rows_pruned"] == 150_000 - 3 * 1999


def test_rows_that_met_no_filter_are_counted_apart(dsn):
    row = audit(dsn, "SET anser.profile = classic; SET anser.max_info_size = 100")
    assert (row["false_positives"], row["rows_unchecked"]) == (0, 150_000)


def test_counts_survive_merging():
    random = np.random.default_rng(1)
    chunks = [random.integers(-300, 300, size, np.int32) for size in (5, 0, 900, 20, 4000, 1)]
    passed, keys = Tally(), Tally()
    for chunk in chunks:
        passed.add(chunk)
    keys.add(np.arange(0, 300, 2))
    expected = sum(word < 0 or word % 2 for chunk in chunks for word in chunk.tolist())
    assert false_positives([passed.result()], [keys.result()]) == expected
