import csv
import os
import re

import pytest

from mppsim.bench.workloads.sql_files import read_statements

JOIN = """\ufeff-- Temporary tables and SET reach every combination.
SET anser.cost_gate = off; SET anser.transfer = off;
CREATE TEMP TABLE b AS SELECT 'k' || g * 20 AS id FROM generate_series(1, 2000) g;
CREATE TEMP TABLE p AS SELECT 'k' || g AS id FROM generate_series(1, 100000) g;
SELECT count(*) FROM b JOIN p USING (id)
"""


@pytest.fixture
def sweep(command, cluster, tmp_path):
    def run(text, *words, status=0):
        file, out = tmp_path / "queries.sql", tmp_path / "out.csv"
        file.write_text(text, "utf-8", newline="\r\n")
        common = ["--dsn", cluster().dsn, "--runs", 2, "--csv", out]
        process = command("sweep", file, *words, *common, status=status)
        return process, list(csv.DictReader(out.read_text().splitlines())) if out.exists() else []

    return run


def test_false_positives_are_counted_and_an_idle_setting_is_named(sweep, tmp_path):
    words = ["--vary", "anser.bits_per_key=4,16", "--vary", "anser.in_list_threshold=5,6"]
    words += ["--baseline", "anser.bits_per_key=16", "--set", "anser.min_bytes=64"]
    words += ["--report", tmp_path / "out.md"]
    process, rows = sweep(JOIN, *words, "--set", "anser.profile=adaptive")
    assert [row["anser.bits_per_key"] for row in rows] == ["16", "16", "4", "4"]
    for row in rows:
        assert int(row["false_positives"]) == 100_000 - 2000 - float(row["rows_pruned"])
        assert len(row["runs_ms"].split()) == 2
        assert int(row["peak_bytes"]) > 0 and float(row["cpu_ms"]) > 0
    assert float(rows[0]["false_positive_rate"]) < 0.02 < float(rows[2]["false_positive_rate"])
    assert "anser.in_list_threshold had no effect" in process.stderr
    assert "anser.bits_per_key" not in process.stderr
    assert "\nno filter " in process.stdout and float(rows[0]["no_filter_ms"]) > 0
    report = (tmp_path / "out.md").read_text()
    assert "Segments: 3;" in report and "engine: mppsim. Baseline: anser.bits" in report
    assert "| line 5 | no filter | no |" in report and report.count("| yes |") == 4
    assert len(re.findall(r"\*\*(Adopt|Reject)\*\* anser", report)) == 3


def test_set_up_runs_once_in_order_and_under_no_varied_setting(sweep, cluster):
    text = """CREATE TABLE sweep_log AS SELECT 'first' AS link; TABLE sweep_log;
        INSERT INTO sweep_log SELECT current_setting('netem.link');
        SELECT * INTO sweep_copy FROM sweep_log; SELECT count(*) FROM sweep_copy;
        DROP TABLE sweep_copy"""
    process, rows = sweep(text, "--vary", "netem.link=delay 15ms,,delay 1ms")
    assert sorted(cluster().sql("TABLE sweep_log")[0].to_pylist()) == ["", "first"]
    cluster().sql("DROP TABLE sweep_log")
    assert [row["line"] for row in rows] == ["1"] * 3 + ["3"] * 3
    assert float(rows[0]["median_ms"]) > 30 and "no effect" not in process.stderr


def test_a_strategy_is_undone_before_the_next_statement(sweep, cluster):
    text = """SET anser.placement = v4; SET anser.bits_per_key = 5; SELECT 1;
        CREATE TABLE sweep_seen AS SELECT current_setting('anser.placement') || ' '
            || current_setting('anser.bits_per_key') || current_setting('anser.runtime_filter')"""
    process, _ = sweep(text, "--vary", "anser.strategy=anser1,none")
    assert cluster().sql("TABLE sweep_seen")[0].to_pylist() == ["v4 5on"]
    cluster().sql("DROP TABLE sweep_seen")
    assert "\nno filter " not in process.stdout  # `none` is that run


def test_a_target_that_leaves_the_rows_alone_is_predicted_but_not_run(sweep, tmp_path):
    text = JOIN.replace("\nSELECT count", "\nALTER TABLE p SET (stand_in = true);\nSELECT count")
    words = ["--set", "target.engine=cloudberry", "--report", tmp_path / "out.md"]
    words += ["--vary", "anser.strategy=adaptive,none", "--vary", "target.cores=64,0.5"]
    process, rows = sweep(text, *words)
    assert [bool(row["median_ms"]) for row in rows] == [True, False, True, False]
    predicted = [float(row["predicted_ms"]) for row in rows]
    assert predicted[1] > predicted[0] and predicted[3] > predicted[2]
    assert [float(row["predicted_no_filter_ms"]) for row in rows] == predicted[2:] * 2
    assert rows[1]["target"].startswith("cloudberry, 3 segments") and "0.5 c" in rows[1]["target"]
    assert "no effect" not in process.stderr
    report = (tmp_path / "out.md").read_text()
    for output in (process.stdout, report):
        assert output.count("rows of p are stand-ins") == 1 and output.count(" not run") == 3
    assert "| Predicted, ms |" in report and len(re.findall(r"\*(Adopt|Reject)\*", report)) == 1


def test_a_varied_search_path_is_put_back(sweep, cluster):
    text = "SELECT 1; CREATE TABLE sweep_path AS SELECT current_setting('search_path')"
    sweep(text, "--vary", "search_path=a,b")
    assert cluster().sql("TABLE public.sweep_path")[0] == cluster().sql("SHOW search_path")[0]
    cluster().sql("DROP TABLE sweep_path")


def test_a_report_quotes_no_password(sweep, tmp_path):
    text = "-- ATTACH 'postgresql://me:hunter2@127.0.0.1/shop' AS shop;\nSELECT 1"
    sweep(text, "--vary", "optimizer=on,off", "--report", tmp_path / "out.md")
    report = (tmp_path / "out.md").read_text()
    assert "The SQL is left out" in report and "hunter2" not in report


def test_the_run_with_no_filter_may_time_out(sweep):
    text = "SELECT pg_sleep(CASE current_setting('anser.runtime_filter') WHEN 'off' THEN 60 END)"
    process, rows = sweep(
        text, "--vary", "anser.fold=byte,word", "--set", "statement_timeout=500ms"
    )
    assert re.search("no filter .*FAILED: .*timeout", process.stdout)
    assert [row["no_filter_ms"] for row in rows] == ["", ""]


def test_different_rows_are_an_error(sweep):
    text = """CREATE TEMP TABLE t AS SELECT 1; SELECT 'NaN'::float8;
        SELECT current_setting('anser.fold')"""
    process, rows = sweep(text, "--vary", "anser.fold=byte,word", status=1)
    assert "line 2 with anser.fold=word gave different rows" in process.stderr
    assert [bool(row["failure"]) for row in rows] == [False, False, False, True]
    assert not any(row["cpu_ms"] for row in rows)  # the counters are still those of the set-up


@pytest.mark.parametrize(
    ("last", "words", "message"),
    [
        ("SELECT 1", "--vary anser.nope=1,2", 'parameter "anser.nope"'),
        ("SELECT 1", "--vary anser.hash_count=1,99", '"anser.hash_count": "99"'),
        ("SELECT 1", "--vary anser.hash_count=1,2 --baseline anser.hash_count=3", "not among"),
        ("SELEC 1", "--vary anser.hash_count=1,2", "queries.sql:2: syntax error"),
        ("", "--vary anser.hash_count=1,2", "there is no query"),
    ],
)
def test_mistakes_stop_it_before_the_set_up(sweep, cluster, last, words, message):
    process, _ = sweep(f"CREATE TABLE sweep_never (n int);\n{last}", *words.split(), status=1)
    assert message in process.stderr
    assert cluster().sql("SELECT to_regclass('sweep_never') IS NULL")[0].to_pylist() == [True]


def test_statements_keep_their_text(tmp_path):
    attach = "ATTACH 'é;x' AS other (TYPE sqlite);"
    (tmp_path / "a.sql").write_text(f";; {attach} -- why;\n\n(VALUES (';'));; /* end */", "utf-8")
    found = [(one.text, one.line, one.is_query) for one in read_statements(tmp_path / "a.sql")]
    assert found == [(attach, 1, False), ("(VALUES (';'));", 3, True)]


def test_the_default_cluster_is_used(command, cluster, tmp_path):
    (tmp_path / "a.sql").write_text("SELECT 1")
    words = ["sweep", tmp_path / "a.sql", "--vary", "optimizer=on,off", "--runs", 1]
    process = command(*words, env=os.environ | {"MPPSIM_DATA": str(cluster().data_dir)})
    assert process.stdout.startswith("Segments: 3;")
    assert ("outnumber" in process.stderr) == (os.cpu_count() < 4)
