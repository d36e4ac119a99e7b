"""The shell on scripts, with real psql as the oracle."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from mppsim.cli.console.interpreter import format_timing

HERE = Path(__file__).parent


@pytest.fixture
def shell(command, cluster):
    return lambda *words, **options: command("shell", "-D", cluster().data_dir, *words, **options)


@pytest.fixture
def psql():
    if not shutil.which("psql"):
        pytest.skip("psql is not installed")
    return lambda *words: subprocess.run(["psql", "-X", *words], capture_output=True, text=True)


def test_output_is_that_of_psql_on_postgres(shell, psql, cluster, postgres_dsn):
    script = HERE / "like_psql.sql"
    expected = psql(postgres_dsn, "-f", script)
    for found in (shell("-f", script, status=1), psql(cluster().dsn, "-f", script)):
        assert found.stdout == expected.stdout
        assert re.sub("(?m)^mppsim:", "psql:", found.stderr) == expected.stderr


def test_the_join_benchmark_script(shell, psql, cluster):
    words = ["-v", "BUILD_KEYS=100", "-v", "PROBE_ROWS=200000", "-v", "KEY_SPACE=10000"]
    words += ["-f", HERE / "join_benchmark.sql"]
    outputs = [shell(*words).stdout, psql(cluster().dsn, *words).stdout]
    ours, theirs = (re.sub(r"Time: \d+\.\d{3} ms.*", "Time", output) for output in outputs)
    assert ours == theirs
    assert ours.count(" count \n-------\n  2000\n(1 row)\n\nTime\n") == 2


def test_describing(shell):
    script = r"""
        BEGIN;
        CREATE TABLE shown (a int NOT NULL, "B" numeric(5,2) DEFAULT 1.5) DISTRIBUTED BY (a);
        CREATE TABLE shown_too (a int) DISTRIBUTED RANDOMLY;
        INSERT INTO shown_too VALUES (1), (2);
        \d public.SHOWN
        \dt show*
    """
    assert shell(input=script).stdout.split("INSERT 0 2\n")[1].splitlines() == [
        '                  Table "public.shown"',
        " Column |     Type     | Collation | Nullable | Default ",
        "--------+--------------+-----------+----------+---------",
        " a      | integer      |           | not null | ",
        " B      | numeric(5,2) |           |          | 1.5",
        "Distributed by: (a)",
        "",
        "          List of relations",
        " Schema |   Name    | Type  | Owner  ",
        "--------+-----------+-------+--------",
        " public | shown     | table | mppsim",
        " public | shown_too | table | mppsim",
        "(2 rows)",
        "",
    ]


def test_listing_with_sizes(shell):
    script = r"""
        BEGIN;
        CREATE TABLE sized AS SELECT md5(n::text) FROM generate_series(1, 5000) n;
        SELECT pg_size_pretty(pg_table_size('sized')) AS on_disk;
        \dt+ sized
    """
    output = shell(input=script).stdout
    size = re.search(r"on_disk \n-+\n (\d+ kB)", output)[1]
    assert f" public | sized | table | mppsim | {size}" in output


def test_including_files_and_stopping_at_an_error(shell, tmp_path):
    inner = tmp_path / "inner file.sql"
    inner.write_text("\\echo inner :n\n\\nope\n\\echo after\n")
    words = ["-v", "n=7", "-c", f"\\i '{inner}'"]
    assert shell(*words, status=1).stdout == "inner 7\nafter\n"
    stopped = shell(*words, "-v", "ON_ERROR_STOP=1", status=1)
    assert stopped.stdout == "inner 7\n"
    assert f"{inner}:2: invalid command \\nope" in stopped.stderr


def test_a_file_that_includes_itself(shell, tmp_path):
    (tmp_path / "loop.sql").write_text(f"\\i {tmp_path}/loop.sql")
    assert "too deeply" in shell("-f", tmp_path / "loop.sql", status=1).stderr


def test_long_times_are_also_shown_as_a_clock():
    assert format_timing(61_500) == "Time: 61500.000 ms (01:01.500)"
    assert format_timing(3_600_000) == "Time: 3600000.000 ms (01:00:00.000)"
