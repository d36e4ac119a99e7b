"""`mppsim calibrate` on real servers, at the smallest size, and on saved plans."""

import json
import signal
import subprocess
import sys

import psycopg
import pytest
from typer.testing import CliRunner

from mppsim.calibration import measuring
from mppsim.calibration.fitting import FITTED
from mppsim.cli import app
from mppsim.errors import SqlError
from mppsim.prices.engines import engine_of

SCHEMAS = "SELECT nspname FROM pg_namespace WHERE nspname LIKE 'mppsim_calibrate%'"


def calibrate(*arguments):
    words = ["calibrate", *map(str, arguments)]
    return CliRunner().invoke(app, words, catch_exceptions=False).output


def left_behind(dsn):
    with psycopg.connect(dsn) as connection:
        return connection.execute(SCHEMAS).fetchall()


@pytest.mark.parametrize("name", ["postgres", "mppsim"])
def test_fits_a_running_server(name, request, tmp_path, monkeypatch):
    monkeypatch.setattr(measuring, "_MOST_PASSES", 1)
    get = request.getfixturevalue
    dsn = get("postgres_dsn") if name == "postgres" else get("cluster")().dsn
    output = calibrate("--dsn", dsn, "--rows", 10_000, "--out", out := tmp_path / "mine.toml")
    assert "Left out" not in output
    assert "On 14 queries that it was not fitted to: median error" in output
    engine = engine_of(str(out))
    assert engine.extends == name
    assert {engine.prices[price].source for price in ("node", "scan_row")} & {FITTED}
    assert "PostgreSQL 1" in engine.sources[FITTED] and dsn not in out.read_text()
    assert not left_behind(dsn)


def test_an_interrupt_removes_the_schema(postgres_dsn, tmp_path):
    words = [sys.executable, "-m", "mppsim", "calibrate", "--dsn", postgres_dsn]
    words += ["--rows", "50000000", "--out", tmp_path / "mine.toml"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert b"Making tables" in process.stdout.readline()
        assert left_behind(postgres_dsn)
        process.send_signal(signal.SIGTERM)
        assert b"Traceback" not in process.communicate()[1]
    assert not left_behind(postgres_dsn) and not list(tmp_path.iterdir())


def test_an_error_removes_the_schema(postgres_dsn, tmp_path):
    dsn = f"{postgres_dsn}?options=-c%20default_tablespace%3Dpg_global"
    with pytest.raises(SqlError, match="only shared relations"):
        calibrate("--dsn", dsn, "--out", tmp_path / "mine.toml")
    assert not left_behind(postgres_dsn)


def scan(rows, **statement):
    node = {"Node Type": "Seq Scan", "Relation Name": "t", "Plan Rows": rows, "Plan Width": 4}
    return json.dumps([{"Plan": node | {"Actual Rows": rows, "Actual Loops": 1}} | statement])


def test_saved_plans_are_scored_by_engines_fitted_without_them(tmp_path):
    """All take 1 µs a row but the last, whose error would be smaller had it been fitted."""
    times = {10**6: 1000, 2 * 10**6: 2000, 3 * 10**6: 3000, 4 * 10**6: 4000, 5 * 10**6: 10_000}
    plans = "\r\n".join(scan(rows, **{"Execution Time": ms}) for rows, ms in times.items())
    (file := tmp_path / "plans.json").write_text(plans, "utf-8-sig")
    output = calibrate(file, "--out", tmp_path / "mine.toml")
    (last,) = [line for line in output.splitlines() if "plan 5" in line]
    assert last.endswith(("-50%", "-51%"))
    assert "5 saved plans" in output and "On 5 queries" in output


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("SELECT 1;", [], "there is no plan in"),
        (scan(5), [], "has no execution time"),
        ('[{"Plan": {', [], 'plan.txt": could not read line 1'),
        (scan(5, **{"Execution Time": 1}), ["--set", "target.scale=2"], "cannot change"),
        (scan(5, **{"Execution Time": 1}), ["--out", "/nowhere/a.toml"], "cannot write"),
        (scan(5, **{"Execution Time": 1}), ["--dsn", "postgresql://u:p@ss@/d"], "not a valid"),
        (
            "\n".join(scan(5, Optimizer=by, **{"Execution Time": 1}) for by in ("", "mppsim")),
            [],
            "both mppsim and postgres",
        ),
    ],
)
def test_bad_input_leaves_the_old_file(tmp_path, text, arguments, message):
    (file := tmp_path / "plan.txt").write_text(text)
    (out := tmp_path / "mine.toml").write_text("old")
    with pytest.raises(SqlError, match=message):
        calibrate(file, "--out", out, *arguments)
    assert out.read_text() == "old"
