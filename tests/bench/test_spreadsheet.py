import csv

from mppsim.bench.report.spreadsheet import write_csv
from mppsim.experiments.journal import Journal

FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\tx", "\rx", " =1", "'=1", "-1+1"]
HARMLESS = ["-1", "+2.5e-3", "a=b", "'a", "a\r=1", ""]


def cells(path):
    with path.open(newline="") as file:
        return list(csv.reader(file))


def test_formulas_become_text_and_numbers_stay(tmp_path):
    write_csv(tmp_path / "out.csv", [{"=name": text, "n": -1.5} for text in FORMULAS + HARMLESS])
    expected = [f"'{text}" for text in FORMULAS] + HARMLESS
    assert cells(tmp_path / "out.csv") == [["'=name", "n"], *([text, "-1.5"] for text in expected)]


def test_a_journal_is_guarded_and_reads_back_unchanged(tmp_path):
    journal = Journal(tmp_path / "journal.csv")
    for text in FORMULAS + HARMLESS:
        journal.add(text, [{"n": -1.0}])
    assert journal.rows == [{"case": text, "n": -1} for text in FORMULAS + HARMLESS]
    assert cells(journal.path)[1] == ["'=1+1", "-1"]
