"""Statistics and scripts as people save them."""

import re

import pytest

from mppsim.errors import SqlError
from mppsim.stand_ins.dump import Dump, TableName
from mppsim.stand_ins.reading.files import read_files

CLEAN = """\
relname,reltuples,attname,null_frac,n_distinct,most_common_vals,most_common_freqs
s,2000,a,0.25,40,,
s,2000,b,0,-0.5,"{x,""y é""}","{0.2,0.1}"
"""
SPREADSHEET = """\
relname;reltuples;attname;null_frac;n_distinct;most_common_vals;most_common_freqs
s;2000;a;0,25;40;;
s;2000;b;0;-0,5;"{x,""y é""}";{0.2,0.1}
"""
PSQL = """\
 relname | reltuples | attname | null_frac | n_distinct | most_common_vals | most_common_freqs
---------+-----------+---------+-----------+------------+------------------+-------------------
 s       |      2000 | a       |      0.25 |         40 |                  |
 s       |      2000 | b       |         0 |       -0.5 | {x,"y é"}        | {0.2,0.1}
(2 rows)
"""
SAME_STATISTICS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "title": "Statistics\n\n" + CLEAN,
    "header twice": CLEAN.splitlines(keepends=True)[0] + CLEAN,
    "separator ends each line": CLEAN.replace("\n", ",\n"),
    "words for NULL": CLEAN.replace(",,", ",NULL,\\N"),
    "decimal commas": SPREADSHEET,
    "tabs": SPREADSHEET.replace(";", "\t"),
    "padded": SPREADSHEET.replace(";", "; "),
    "psql's table": PSQL,
}


@pytest.fixture
def read(tmp_path):
    def read(text, name="stats.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        read_files([tmp_path / name], [], "utf-8", dump := Dump())
        return dump

    return read


@pytest.mark.parametrize("variant", SAME_STATISTICS)
def test_the_same_statistics_as_a_clean_file(read, variant):
    dump = read(SAME_STATISTICS[variant])
    assert dump.row_counts == {TableName(None, "s"): 2000}
    assert [(row.column, row.null_share, row.distinct, row.common) for row in dump.columns] == [
        ("a", 0.25, 40, {}),
        ("b", 0, -0.5, {"x": 0.2, "y é": 0.1}),
    ]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (SPREADSHEET.replace("2000", "2.000"), 2, "thousands separator"),
        ("relname;reltuples\ns;150.000\n", 2, "thousands separator"),
        ('relname,reltuples\ns,"150,000"\n', 2, "thousands separator"),
        (CLEAN + 's,"1\n', 4, "quoted field.* Export it with COPY"),
        (CLEAN + ",1,,,,,\n", 4, "names no table"),
        (CLEAN.replace("0.2,0.1", "0.9,0.9"), 3, "more than 1"),
        (CLEAN.encode("cp1252"), 3, "--encoding"),
        ("a,b\n", 1, "no header"),
    ],
)
def test_a_message_names_the_cause(read, text, line, cause):
    with pytest.raises(SqlError) as caught:
        read(text)
    assert caught.value.detail.endswith(f"line {line}.")
    assert re.search(cause, f"{caught.value.message} {caught.value.hint}")


def test_a_script_gives_definitions_and_counts_but_no_rows(read):
    dump = read(
        "CREATE TABLE s (a text);\nCOPY s FROM stdin;\nit's\n\\.\n"
        "UPDATE pg_class SET relpages = -(1::int), relacl = NULL, reltuples = 7::real\n"
        "WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = 'n') AND relname = 's'",
        "dump.sql",
    )
    assert [statement.text for statement in dump.definitions] == ["CREATE TABLE s (a text);"]
    assert dump.row_counts == {TableName("n", "s"): 7}


def test_a_statistic_that_is_computed_is_refused_at_its_line(read):
    with pytest.raises(SqlError, match="must be a constant") as caught:
        read("\nUPDATE pg_class SET\nreltuples = abs(1) WHERE relname = 's';", "dump.sql")
    assert caught.value.detail.endswith("line 3.")
