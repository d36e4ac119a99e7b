"""The settings by which an experiment holds a join still and measures it."""

import pytest

import mppsim

JOIN = "SELECT count(*) FROM generate_series(1, 100) few JOIN numbers ON few = n"


@pytest.fixture
def connection(cluster):
    with mppsim.connect(cluster(2).dsn) as connection:
        connection.sql("BEGIN")
        connection.sql(
            "CREATE TABLE numbers AS SELECT g::bigint * g AS n FROM generate_series(1, 500000) g"
        )
        connection.sql("SET anser.cost_gate = off")
        yield connection
        connection.sql("ROLLBACK")


def test_the_written_side_is_built_and_its_memory_is_tracked(connection):
    def run():
        assert connection.sql(JOIN)[0].to_pylist() == [10]
        query = (
            "SELECT source, rows_pruned, peak_bytes FROM anser_last_query, mppsim_last_statement"
        )
        return connection.sql(query).to_pylist()[0]

    assert run()["peak_bytes"] is None
    connection.sql("SET track_memory = on")
    small_build = run()
    connection.sql("SET optimizer_join_order = query")
    large_build = run()
    assert "numbers" not in small_build["source"] and small_build["rows_pruned"] > 499_000
    assert "numbers" in large_build["source"] and large_build["rows_pruned"] > 0
    assert large_build["peak_bytes"] > 8 * 500_000 > small_build["peak_bytes"] > 0
