from decimal import Decimal

import pyarrow as pa
import pytest

from mppsim.bench.harness.answers import csv_rows, difference, disagreement

ANSWER = pa.table({"k": [1, 1, 2, 2], "v": ["a", "b", "c", None]})
SWAPPED_TIE = [(1.0, "b"), (1.0, "a"), (2.0, "c"), (2.0, None)]
REVERSED = SWAPPED_TIE[::-1]
OTHER_LAST_ROW = [*SWAPPED_TIE[:3], (2.0, "z")]


@pytest.mark.parametrize(
    ("clauses", "expected", "agrees"),
    [
        ("", REVERSED, True),
        ("ORDER BY k", SWAPPED_TIE, True),
        ("ORDER BY t.k", REVERSED, False),
        ("ORDER BY 1, 2", SWAPPED_TIE, False),
        ("ORDER BY k", OTHER_LAST_ROW, False),
        ("ORDER BY k LIMIT 4", OTHER_LAST_ROW, True),
        ("ORDER BY k, hidden LIMIT 4", OTHER_LAST_ROW, False),
        ("ORDER BY k LIMIT 4", [(1.0, "z"), *SWAPPED_TIE[1:]], False),
        ("", SWAPPED_TIE[:3], False),
        ("", [(*row, None) for row in SWAPPED_TIE], False),
    ],
)
def test_only_what_sql_leaves_open_may_differ(clauses, expected, agrees):
    assert (difference(f"SELECT k, v FROM t {clauses}", ANSWER, expected) == "") == agrees


@pytest.mark.parametrize(
    ("text", "agrees"), [("1.0000000001", True), ("1.00001", False), ("\\N", False)]
)
def test_numbers_in_answer_files(tmp_path, text, agrees):
    answer = pa.table({"n": [Decimal("1.00")], "zip": ["007"]})
    (tmp_path / "q.csv").write_text(f"n,zip\n{text},007\n")
    expected = csv_rows(tmp_path / "q.csv", answer.schema)
    assert (difference("SELECT n, zip FROM t", answer, expected) == "") == agrees


@pytest.mark.parametrize("type", [pa.int64(), pa.decimal128(38, 0)])
def test_integers_must_be_equal(type):
    def table(*offsets):
        return pa.table({"n": pa.array([10**17 + offset for offset in offsets], type)})

    assert disagreement("SELECT n FROM t", table(1, 2), table(1, 3))
    assert not difference("SELECT n FROM t", table(1, 2), [(10**17 + 2,), (10**17 + 1,)])
    assert not difference("SELECT n FROM t", table(1), [(1e17,)])
