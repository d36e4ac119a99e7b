import csv

CHAIN = """
CREATE TEMP TABLE t AS SELECT g AS id, g % 100 AS k FROM generate_series(1, 2000) g;
SELECT count(*) FROM t a JOIN t b ON b.k = a.id JOIN t c ON c.k = b.id WHERE a.id < 5;
"""


def test_each_strategy_runs_the_same_different_orders(command, cluster, tmp_path):
    file, out = tmp_path / "queries.sql", tmp_path / "out.csv"
    file.write_text(CHAIN)
    words = ["--dsn", cluster().dsn, "--runs", 1, "--csv", out, "--timeout", 5]
    printed = command("bench", "orders", file, "--strategies", "rpt", *words).stdout
    rows = list(csv.DictReader(out.read_text().splitlines()))
    seeds = {s: [row["seed"] for row in rows if row["strategy"] == s] for s in ("none", "rpt")}
    assert seeds["none"] == seeds["rpt"] and len(seeds["rpt"]) == 3
    assert "2 random orders" in printed  # a chain of three tables has no more
    times = [float(row["median_ms"]) for row in rows if row["strategy"] == "rpt"][1:]
    (line,) = [line for line in printed.splitlines() if line.startswith("rpt")]
    assert abs(float(line.split()[-1]) - max(times) / min(times)) < 0.01


def test_a_run_that_times_out_is_a_lower_bound(command, cluster, tmp_path):
    (file := tmp_path / "slow.sql").write_text("SELECT pg_sleep(5)")
    words = ["--dsn", cluster().dsn, "--strategies", "none", "--timeout", 0.2]
    assert "> 200.0" in command("bench", "orders", file, *words).stdout
