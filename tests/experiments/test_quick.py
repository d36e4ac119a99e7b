"""One quick run of all six experiments, interrupted and resumed."""

import csv
import math
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mppsim.bench.workloads.join_cells import Cell
from mppsim.bench.workloads.options import Keys

NAMES = ["sizing", "abandon", "framing", "fold", "topology", "transfer"]
HEADINGS = ["Question", "Setup", "Method", "Results", "Interpretation", "Recommendation", "Limits"]


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def run(tmp_path_factory, command):
    """The results' directory, the command, and one journal as it was when interrupted."""
    home = tmp_path_factory.mktemp("experiments")
    pq.write_table(
        pa.table({"id": range(50_000), "day": np.arange(50_000) % 100}), home / "sales.parquet"
    )
    pq.write_table(
        pa.table({"day": range(100), "week": np.arange(100) // 7}), home / "days.parquet"
    )
    (home / "q1.sql").write_text("SELECT sum(id) FROM sales JOIN days USING (day) WHERE week = 3")
    (home / "q2.sql").write_text("SELECT count(*) FROM sales")
    words = ["experiment", *NAMES, "--quick", "--segments", "2", "--queries", ".", "--data", "."]
    words += ["--scale", "1"]
    words += ["--plugin", str(Path(__file__).parents[2] / "examples/deflate.py")]
    with subprocess.Popen(
        [sys.executable, "-m", "mppsim", *words], cwd=home, stdout=subprocess.PIPE, text=True
    ) as process:
        assert any(line.startswith("Level 2, 2 of") for line in process.stdout)
        process.send_signal(signal.SIGINT)
    results = home / "experiments-quick"
    assert process.returncode and not (results / "sizing.md").exists()
    interrupted = read(results / "sizing/measured.csv")
    assert "Level 1" not in command(*words, cwd=home).stdout
    return results, words, interrupted


def test_resuming_keeps_what_was_measured(run):
    results, _, interrupted = run
    rows = read(results / "sizing/measured.csv")
    assert interrupted and rows[: len(interrupted)] == interrupted
    assert len({(row["case"], row["variant"]) for row in rows}) == len(rows) == 4 * 11


def test_other_options_do_not_mix_in(run, command):
    results, words, _ = run
    before = (results / "sizing/measured.csv").read_bytes()
    refusal = command(*words, "--link", "rate 10gbit", cwd=results.parent, status=1)
    assert "holds a run with other options: link" in refusal.stderr
    assert (results / "sizing/measured.csv").read_bytes() == before


@pytest.mark.parametrize("name", NAMES)
def test_reports_have_the_authors_form(run, name):
    text = (run[0] / f"{name}.md").read_text()
    assert re.match(r"# \w+\n\n\*\*(Adopt|Reject)", text)
    assert re.findall(r"^## (.+)", text, re.MULTILINE) == HEADINGS
    assert not re.search(r"\bnan\b", text)
    links = re.findall(r"\]\((\w+/[^)]+)\)", text)
    assert {link.split(".")[-1] for link in links} == {"csv", "png"}
    assert all((run[0] / link).stat().st_size for link in links)
    assert "(tpcds_sf1): 1 of 2 queries have a filter" in " ".join(text.split())
    assert len(re.findall(r"^\| no filter \|", text, re.MULTILINE)) >= 3


def test_pruning_agrees_with_the_keys_and_with_theory(run):
    cell = Cell(Keys.SCATTERED, 1_000_000, 1, 100_000)
    build, probe = (side.reader().read_all()["id"].to_numpy() for side in (cell.build, cell.probe))
    matches = np.isin(probe, build).sum()
    rows = [
        row
        for row in read(run[0] / "sizing/measured.csv")
        if row["case"].startswith("narrow rows, 1,0")
    ]
    assert {(int(row["matching_rows"]), row["false_negatives"]) for row in rows} == {(matches, "0")}
    for variant, hashes in (("classic", 6), ("9/3", 3)):
        (row,) = [row for row in rows if row["variant"] == variant]
        expected = (1 - math.exp(-hashes * 1e6 / 2**23)) ** hashes
        assert float(row["false_positive_rate"]) == pytest.approx(expected, rel=0.1)
        assert int(row["rows_pruned"]) > 95_000
        assert int(row["peak_bytes"]) > 3 * 2**20  # a bitset in each process


def test_a_plug_in_enters_the_experiment_that_is_about_it(run):
    rows = [row for row in read(run[0] / "framing/measured.csv") if "10,000 keys" in row["case"]]
    sent = {row["variant"]: float(row["wire_bytes"]) for row in rows}
    assert 0 < sent["plug-in deflate"] < sent["cobs"]
    assert all(int(row["rows_pruned"]) > 95_000 for row in rows if "deflate" in row["variant"])
    assert "| plug-in deflate |" in (run[0] / "framing.md").read_text()
    assert "deflate" not in (run[0] / "fold.md").read_text()
    assert "plug-in deflate" in {row["variant"] for row in read(run[0] / "framing/suites.csv")}


def test_no_variant_borrows_the_times_of_another(run):
    rows = read(run[0] / "abandon/measured.csv")
    assert len({row["runs_ms"] for row in rows}) == len(rows) == 4 * 17


def test_predictions_agree_with_what_was_measured_and_with_arithmetic(run):
    predicted = read(run[0] / "sizing/predicted.csv")
    for row in read(run[0] / "sizing/measured.csv"):
        same = [p for p in predicted if (p["case"], p["variant"]) == (row["case"], row["variant"])]
        shares = [float(p["rows_pruned"]) / 100_000_000 for p in same]
        assert shares == pytest.approx([float(row["rows_pruned"]) / 100_000] * 6, abs=0.01)
    star = [
        row
        for row in read(run[0] / "topology/predicted.csv")
        if (row["case"], row["variant"], row["gbit"]) == ("filter of 1 MB", "star", "1")
    ]
    for row in star:  # every part comes in as base64, and every copy goes out, on one link
        on_link_ms = int(row["segments"]) * 2**20 * (4 / 3 + 1) * 8 / 1e6
        assert on_link_ms < float(row["exchange_ms"]) < 1.4 * on_link_ms
    assert len(star) == 4


def test_stars_prune_and_keep_their_rows(run):
    rows = read(run[0] / "transfer/measured.csv")
    assert {row["false_negatives"] for row in rows} == {"0"}
    assert all(int(row["rows_pruned"]) > 90_000 for row in rows if row["variant"] == "gates open")


def test_a_missing_extension_of_duckdb_is_explained(tmp_path):
    (tmp_path / "home").write_text("")  # DuckDB cannot keep an extension under a file
    words = ["experiment", "fold", "--quick", "--scale", "0.01"]
    environment = os.environ | {"HOME": str(tmp_path / "home")}
    process = subprocess.run(
        [sys.executable, "-m", "mppsim", *words],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1 and "DuckDB's tpcds extension" in process.stderr


def test_the_suite_prunes_and_keeps_its_answers(run):
    rows = read(run[0] / "counted/tpcds-tpcds_sf1.csv")
    assert {row["wrong_answer"] for row in rows} == {""}
    pruned = {row["variant"]: row["rows_pruned"] for row in rows if row["case"] == "q1"}
    assert pruned["classic"] == pruned["sparse_cobs"] == str(50_000 * 93 // 100)
    tables = read(run[0] / "counted/tpcds-tpcds_sf1-tables.csv")
    assert {row["relname"]: row["reltuples"] for row in tables}["sales"] == "50000"
