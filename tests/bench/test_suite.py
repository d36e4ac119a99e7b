from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

WORKLOADS = Path(__file__).parents[3] / "shared" / "workloads"
TIED_QUOTIENTS = (["0.10", "0.30"], ["0.30", "0.90"])  # which differ as floats


def test_checking_and_reusing_ones_own_data(command, cluster, tmp_path):
    (tmp_path / "q2.sql").write_text("SELECT sum(at.n) FROM numbers AS at;")
    (tmp_path / "q10.sql").write_text("SELECT n FROM numbers ORDER BY n DESC LIMIT 1")
    (tmp_path / "q2.csv").write_text("sum\n6\n")
    (tmp_path / "q10.csv").write_text("n\n3\n")
    pq.write_table(pa.table({"n": [1, 2, 3]}), tmp_path / "numbers.parquet")
    words = ["bench", "tpch", "--scale", 7, "--queries", tmp_path, "--data", tmp_path, "--runs", 1]
    words += ["-D", cluster().data_dir]
    table_id = "SELECT 'tpch_sf7.numbers'::regclass::oid"

    output = command(*words, "--peers", "--compare", "anser.enable=off,anser.debug=off").stdout
    assert output.index("q2 ") < output.index("q10 ") and output.count("2 of 2 ran") == 4
    loaded = cluster().sql(table_id)
    assert "1 of 1 ran" in command(*words, "--answers", tmp_path, "--only", "10").stdout
    assert cluster().sql(table_id) == loaded

    pq.write_table(pa.table({"n": [2, 3]}), tmp_path / "numbers.parquet")
    failure = command(*words, "--answers", tmp_path, status=1)
    assert "wrong answer: (5,), expected (6,)" in failure.stdout
    assert failure.stderr == "ERROR:  failed or wrong: q2\n"
    cluster().sql("DROP SCHEMA tpch_sf7 CASCADE")


def test_decimal_quotients_are_not_judged_by_floats(command, cluster, tmp_path):
    (tmp_path / "half.sql").write_text("SELECT round(n * 1.00 / 200, 2), n / 2 FROM sums")
    (tmp_path / "tie.sql").write_text(
        "SELECT rank() OVER (ORDER BY sum(a) / sum(b)) FROM sums GROUP BY a"
    )
    (tmp_path / "wrong.sql").write_text("SELECT a / b + random() FROM sums")
    a, b = (pa.array(texts).cast(pa.decimal128(15, 2)) for texts in TIED_QUOTIENTS)
    pq.write_table(pa.table({"n": [57, 57], "a": a, "b": b}), tmp_path / "sums.parquet")
    words = ["--queries", tmp_path, "--data", tmp_path, "--dsn", cluster().dsn, "--runs", 1]
    failure = command("bench", "tpch", *words, "--peer", "duckdb", status=1)
    assert failure.stderr == "ERROR:  failed or wrong: wrong\n"


@pytest.mark.skipif(not WORKLOADS.exists(), reason="the suites' queries are not here")
@pytest.mark.parametrize(("suite", "count"), [("tpch", 22), ("tpcds", 99), ("job", 113)])
def test_suites(command, cluster, suite, count):
    words = ["--queries", WORKLOADS / suite / "queries", "--dsn", cluster().dsn, "--runs", 1]
    scale = [] if suite == "job" else ["--scale", 0.03]  # any less and TPC-DS divides by zero
    assert f"{count} of {count} ran" in command("bench", suite, *words, *scale).stdout
