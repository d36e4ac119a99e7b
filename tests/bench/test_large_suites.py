import csv

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mppsim.bench.harness.saved_work import read_work
from mppsim.bench.workloads.suite_data import Dataset, TpcData
from mppsim.errors import SqlError
from mppsim.files import generated

QUERIES = {
    "half": "SELECT round(n * 1.00 / 200, 2) FROM keys WHERE n = 57",  # a float rounds it down
    "join": "SELECT count(*) FROM facts JOIN keys ON k = n WHERE n % 100 = 7",
}
UNFILTERED = ("--compare", "anser.runtime_filter=off")


@pytest.fixture
def bench(command, cluster, tmp_path):
    """Runs a small suite with --save, and returns the outcome and the CSV's rows."""
    facts = pa.table({"id": range(200_000), "k": [n * 7919 % 20_000 for n in range(200_000)]})
    pq.write_table(facts, tmp_path / "facts.parquet")
    pq.write_table(pa.table({"n": range(20_000)}), tmp_path / "keys.parquet")
    for name, sql in QUERIES.items():
        (tmp_path / f"{name}.sql").write_text(sql)
    words = ["bench", "tpcds", "--scale", 77, "--queries", tmp_path, "--data", tmp_path, "--once"]
    words += ["--set", "anser.cost_gate=off"]
    words += ["-D", cluster().data_dir, "--save", tmp_path / "a" / "b", "--csv", tmp_path / "out"]

    def run(*more, status=0):
        outcome = command(*words, *more, status=status)
        with (tmp_path / "out").open() as file:
            return outcome, {(row["case"], row["contender"]): row for row in csv.DictReader(file)}

    yield run
    cluster().sql("DROP SCHEMA IF EXISTS tpcds_sf77 CASCADE")


def test_engines_run_apart_and_a_run_resumes(bench, tmp_path):
    (tmp_path / "fails.sql").write_text("SELECT (1 / (n - n)) IS NULL FROM keys LIMIT 1")
    (tmp_path / "differs.sql").write_text("SELECT sum(n + random()) FROM keys")
    _, first = bench(*UNFILTERED, "--only", "join")
    assert first["join", "mppsim"]["first_ms"] == first["join", "mppsim"]["median_ms"]
    assert float(first["join", "mppsim"]["rows_pruned"]) > 0

    outcome, alone = bench(*UNFILTERED, status=1)
    assert outcome.stderr == "ERROR:  failed or wrong: differs, fails\n"
    assert alone["join", "mppsim"] == first["join", "mppsim"]
    assert not alone["differs", "mppsim"]["failure"]
    assert "wrong answer" in alone["differs", UNFILTERED[1]]["failure"]

    outcome, both = bench("--duckdb", status=1)
    assert outcome.stderr == "ERROR:  failed or wrong: differs, fails\n"
    assert "wrong answer" in both["differs", "mppsim"]["failure"]
    assert both["join", "mppsim"] == first["join", "mppsim"] and both["join", "DuckDB"]["ratio"]
    assert "mppsim's tables take" in outcome.stdout and "DuckDB's tables take" in outcome.stdout

    next(tmp_path.glob("a/b/*/*.duckdb")).unlink()
    _, again = bench(*UNFILTERED, "--only", "half,join")
    assert again["half", "DuckDB"] == both["half", "DuckDB"]


def test_saved_work_is_priced_again(bench, tmp_path):
    target = ["--set", "target.engine=cloudberry", "--set", "target.link=rate 100mbit"]
    _, rows = bench(*target, *UNFILTERED, "--only", "join")
    works = [read_work(path) for path in tmp_path.glob("a/b/*/*.json.xz")]
    plain, filtered = sorted(works, key=lambda saved: len(saved.queries["join"].filters))
    assert filtered.queries["join"].filters and not plain.queries["join"].filters
    for saved, name in ((filtered, "mppsim"), (plain, UNFILTERED[1])):
        expected = float(rows["join", name]["predicted_ms"])
        assert saved.predict("join").ms == pytest.approx(expected, 1e-3)
    switched_off = filtered.predict("join", {"anser.runtime_filter": "off"})
    assert switched_off.ms == pytest.approx(plain.predict("join").ms, 0.05)

    larger = {"target.segments": "24", "target.hosts": "24"}
    assert plain.predict("join", larger).ms < plain.predict("join").ms
    blooms = {"anser.filter_type": "bf_only", "anser.min_bytes": "64"}
    small, large = (
        filtered.predict("join", blooms | {"anser.bits_per_key": n}) for n in ("4", "32")
    )
    assert small.filters[0].filter_bytes < large.filters[0].filter_bytes
    assert small.filters[0].rows_pruned < large.filters[0].rows_pruned
    with pytest.raises(SqlError, match="is not saved work"):
        read_work(tmp_path / "out")


def test_tables_that_are_generated_in_parts_are_whole(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(generated, "_VALUES_PER_PART", 6_000_000)
    tpc, keys = TpcData("tpcds", 2, tmp_path / "whole"), []
    for part in tpc.parts("customer_demographics"):
        assert list(tmp_path.rglob("*.parquet")) == [part]
        keys.append(pq.read_table(part, columns=["cd_demo_sk"])[0].to_numpy())
    assert len(keys) == 3 and np.array_equal(np.concatenate(keys), np.arange(1, 1_920_801))

    ddl = "CREATE TABLE income_band (ib_income_band_sk int, ib_lower_bound int, ib_upper_bound int)"
    dataset, query = Dataset("parts", ddl, {}, tpc), "SELECT * FROM income_band ORDER BY 1"
    with cluster().connect() as db:
        db.sql("SET search_path = parts")
        dataset.load(db)
        rows = db.sql(query).to_pylist()
        db.sql("DROP SCHEMA parts CASCADE")
    assert len(rows) == 20 and rows == dataset.duckdb(tmp_path).sql(query).to_pylist()
    assert not list(tmp_path.rglob("*.parquet"))


def test_a_load_that_fails_keeps_the_tables_that_it_finished(cluster, tmp_path):
    files = {name: [tmp_path / f"{name}.parquet"] for name in "ab"}
    for (path,) in files.values():
        pq.write_table(pa.table({"n": [1, 2, 3]}), path)
    dataset = Dataset(
        "resumed", "CREATE TABLE a (n int); CREATE TABLE b (n int CHECK (n < 3))", files
    )
    with cluster().connect() as db:
        db.sql("SET search_path = resumed")
        with pytest.raises(SqlError, match="check constraint"):
            dataset.load(db)
        db.sql("ROLLBACK; INSERT INTO a VALUES (10); DROP TABLE b; CREATE TABLE b (n int)")
        dataset.load(db)
        sums = db.sql("SELECT sum(n)::int FROM a UNION ALL SELECT sum(n)::int FROM b ORDER BY 1")
        db.sql("DROP SCHEMA resumed CASCADE")
    assert sums[0].to_pylist() == [6, 16]
