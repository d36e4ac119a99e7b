import pyarrow.parquet as pq

from mppsim.bench.workloads.mixed_data import write_tables


def test_all_queries_agree_with_duckdb(command, cluster):
    words = ["--rows", "20K", "--peers", "--runs", 1, "--dsn", cluster().dsn]
    assert command("bench", "mixed", *words).stdout.count("45 of 45 ran") == 2


def test_the_rows_are_always_the_same(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        write_tables(500, tmp_path / name)
    first, second = (pq.read_table(tmp_path / name / "events") for name in "ab")
    assert first.num_rows == 500 and first.equals(second)


def test_kernels_are_shown_beside_memory(command):
    lines = command("bench", "kernels", "--keys", "1,5K", "--rows", "10K", "--runs", 1).stdout
    for name in ("memory read", "fold by word", "partition in 2", "bloom insert", "hash probe"):
        assert name in lines
