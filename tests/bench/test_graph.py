import numpy as np
import pyarrow.parquet as pq

from mppsim.bench.workloads.graph_data import write_tables


def test_all_queries_agree_with_duckdb(command, cluster):
    words = ["--rows", "5K", "--runs", 1, "--dsn", cluster().dsn]
    assert "14 of 14 ran" in command("bench", "graph", *words).stdout


def test_edges_are_distinct_and_a_few_people_have_many(tmp_path):
    write_tables(20_000, tmp_path)
    follows = pq.read_table(tmp_path / "follows.parquet")
    assert follows.group_by(["source", "target"]).aggregate([]).num_rows == 20_000
    degrees = np.bincount(follows["target"])
    assert degrees.max() > 30 * degrees.mean()
