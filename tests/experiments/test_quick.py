"""One quick run of all four experiments, interrupted and resumed."""

import csv
import math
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

NAMES = ["sizing", "abandon", "framing", "fold"]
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
    words += ["--plugin", str(Path(__file__).parents[2] / "examples/deflate.py")]
    with subprocess.Popen(
        [sys.executable, "-m", "mppsim", *words], cwd=home, stdout=subprocess.PIPE, text=True
    ) as process:
        assert any(line.startswith("Level 2, 2 of") for line in process.stdout)
        process.send_signal(signal.SIGINT)
    results = home / "experiments-quick"
    assert process.returncode and not (results / "sizing.md").exists()
    interrupted = read(results / "sizing/join.csv")
    assert "Level 1" not in command(*words, cwd=home).stdout
    return results, words, interrupted


def test_resuming_keeps_what_was_measured(run):
    results, _, interrupted = run
    rows = read(results / "sizing/join.csv")
    assert interrupted and rows[: len(interrupted)] == interrupted
    assert len({(row["case"], row["variant"]) for row in rows}) == len(rows) == 4 * 10


def test_other_options_do_not_mix_in(run, command):
    results, words, _ = run
    before = (results / "sizing/join.csv").read_bytes()
    refusal = command(*words, "--link", "rate 10gbit", cwd=results.parent, status=1)
    assert "holds a run with other options: link" in refusal.stderr
    assert (results / "sizing/join.csv").read_bytes() == before


@pytest.mark.parametrize("name", NAMES)
def test_reports_have_the_sources_form(run, name):
    text = (run[0] / f"{name}.md").read_text()
    assert re.match(r"# \w+\n\n\*\*(Adopt|Reject)", text)
    assert re.findall(r"^## (.+)", text, re.MULTILINE) == HEADINGS
    assert not re.search(r"\bnan\b", text)
    links = re.findall(rf"\]\(({name}/[^)]+)\)", text)
    assert {link.split(".")[-1] for link in links} == {"md", "csv", "png"}
    assert all((run[0] / link).stat().st_size for link in links)
    assert "**1. Injected queries:** 1 of 2." in (run[0] / name / "tpcds.md").read_text()


def test_pruning_agrees_with_the_keys_and_with_theory(run):
    cell = Cell(Keys.SCATTERED, 1_000_000, 1, 200_000)
    build, probe = (side.reader().read_all()["id"].to_numpy() for side in (cell.build, cell.probe))
    matches = np.isin(probe, build).sum()
    rows = [row for row in read(run[0] / "sizing/join.csv") if row["case"].endswith("1M 1%")]
    assert {(int(row["matching_rows"]), row["false_negatives"]) for row in rows} == {(matches, "0")}
    for variant, hashes in (("classic", 6), ("9/3", 3)):
        (row,) = [row for row in rows if row["variant"] == variant]
        expected = (1 - math.exp(-hashes * 1e6 / 2**23)) ** hashes
        assert float(row["false_positive_rate"]) == pytest.approx(expected, rel=0.1)
        assert int(row["rows_pruned"]) > 190_000
        assert int(row["peak_bytes"]) > 3 * 2**20  # a bitset in each process


def test_a_plug_in_enters_the_experiment_that_is_about_it(run, command):
    rows = [row for row in read(run[0] / "framing/join.csv") if "10K" in row["case"]]
    sent = {row["variant"]: float(row["wire_bytes"]) for row in rows}
    assert 0 < sent["plug-in deflate"] < sent["cobs"]
    assert all(int(row["rows_pruned"]) > 190_000 for row in rows if "deflate" in row["variant"])
    assert "| plug-in deflate |" in (run[0] / "framing.md").read_text()
    assert "deflate" not in (run[0] / "fold.md").read_text()
    refusal = command("experiment", "fold", *run[1][-2:], cwd=run[0], status=1)
    assert "no plug-in fits" in refusal.stderr


def test_only_identical_work_shares_its_runs(run):
    def shared(name):
        rows = read(run[0] / name / "join.csv")
        return {r["variant"] for r in rows if r["timed_as"] and "10K" in r["case"]}

    assert shared("sizing") == {"4/3", "cap 8 MB", "cap 2 MB"}
    assert shared("framing") == shared("fold") == set()


def test_the_suite_prunes_and_keeps_its_answers(run):
    rows = read(run[0] / "fold/tpcds.csv")
    assert {row["wrong_answer"] for row in rows} == {""}
    pruned = {row["variant"]: row["rows_pruned"] for row in rows if row["case"] == "q1"}
    assert pruned["classic"] == pruned["vector"] == str(50_000 * 93 // 100)
    tables = {row["relname"]: row["reltuples"] for row in read(run[0] / "fold/tpcds-tables.csv")}
    assert tables["sales"] == "50000"
