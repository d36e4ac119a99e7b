"""Text files as people save them, loaded into a real cluster."""

import datetime as dt
import gzip
import random
from decimal import Decimal

import pytest

from mppsim.errors import SqlError
from mppsim.files import blocks

CLEAN = 'id,full_name,zip,amount,day\n1,"Lee, Ann",02134,1234.50,2024-01-15\n2,Bé,10001,-3.75,\n'
ROWS = [
    (1, "Lee, Ann", "02134", Decimal("1234.50"), dt.date(2024, 1, 15)),
    (2, "Bé", "10001", Decimal("-3.75"), None),
]
SEMICOLONS = CLEAN.replace(",", ";").replace("; ", ", ")
SAME_TABLE = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r").rstrip("\r"),
    "tabs": SEMICOLONS.replace(";", "\t").replace('"', ""),
    "padded": SEMICOLONS.replace(";", ", "),
    "decimal commas": SEMICOLONS.replace("1234.50", "1.234,50").replace("3.75", "3,75"),
    "thousands": CLEAN.replace("1234.50", '"1,234.5"').replace("-3", "\u22123"),
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,,,\n"),
    "title": "Sales, by day\nExported,2024-02-01\n\n" + CLEAN,
    "title in a grid": "Sales;;;;\n;;;;\n" + SEMICOLONS,
    "header words": CLEAN.replace("id,full_name", "ID ,Full Name"),
    "separator ends each line": CLEAN.replace("\n", ",\n"),
    "day first": CLEAN.replace("2024-01-15", "15.01.2024"),
    "month first": CLEAN.replace("2024-01-15", "1/15/2024"),
    "month name": CLEAN.replace("2024-01-15", "15-Jan-24").replace("75,", "75,N/A"),
}


@pytest.fixture
def load(db, tmp_path):
    def load(text, name="t.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        db.load("t", tmp_path / name, **options)
        load.notices = list(db.notices)
        return [tuple(row.values()) for row in db.sql("TABLE t ORDER BY 1").to_pylist()]

    return load


def types(db):
    query = "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
    rows = db.sql(f"{query} WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum")
    return dict(zip(*rows.to_pydict().values(), strict=True))


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_the_same_table_as_a_clean_file(db, load, variant):
    assert load(SAME_TABLE[variant]) == ROWS
    assert list(types(db)) == ["id", "full_name", "zip", "amount", "day"]
    assert bool(load.notices) == variant.startswith(("title", "blank"))


@pytest.mark.parametrize(
    ("cells", "type", "value"),
    [
        (["007", "12"], "text", "007"),
        (["+4412345", "12"], "text", "+4412345"),
        (["12E345", "12"], "text", "12E345"),
        (["10.100.200.100"], "text", "10.100.200.100"),
        (["1234567890123456789012", "1"], "numeric(38,0)", 1234567890123456789012),
        (["0.1", "1e-20", "NaN"], "double precision", 0.1),
        (["0.30000000000000004", "1234.5"], "double precision", 0.1 + 0.2),
        (["1.234", "12.500"], "numeric(18,3)", Decimal("1.234")),
        ([".5", "+2.25", " 7 "], "numeric(18,2)", Decimal("0.5")),
        (["1e5", "+2", "0.5"], "double precision", 1e5),
        (["NA", "US"], "text", "NA"),
        (["NA", "5"], "bigint", None),
        (["TRUE", "false"], "boolean", True),
        (['5" pipe', '"a ""b"""'], "text", '5" pipe'),
        (["13/1/2024 2:30 PM"], "timestamp without time zone", dt.datetime(2024, 1, 13, 14, 30)),
        (
            ["2024-01-13T02:00:00+01:00"],
            "timestamp with time zone",
            dt.datetime(2024, 1, 13, 1, tzinfo=dt.UTC),
        ),
    ],
)
def test_types(db, load, cells, type, value):
    rows = load("n,v\n" + "".join(f"{n},{cell}\n" for n, cell in enumerate(cells)))
    assert (types(db)["v"], rows[0][1]) == (type, value)


@pytest.mark.parametrize(
    ("text", "words", "option", "row"),
    [
        (
            "n,d\n1,01/02/2024\n",
            'line 2, value "01/02/2024".*--date-order dmy',
            {"date_order": "dmy"},
            (1, dt.date(2024, 2, 1)),
        ),
        (
            "d,e\n31.01.2024,24.01.15\n",
            "day or the year",
            {"date_order": "dmy"},
            (dt.date(2024, 1, 31), dt.date(2015, 1, 24)),
        ),
        ("n;x\n1;1.234\n", "--decimal", {"decimal": ","}, (1, 1234)),
        ('n,x\n1,"1,234"\n', "--decimal", {"decimal": "."}, (1, 1234)),
        ("1,a\n2,b\n", "line 1.*--no-header", {"header": False}, (1, "a")),
        ("n,2024\n1,2\n", "--header", {"header": True}, (1, 2)),
        ("a,b\nn,x,y\n1,2,3\n", "line 2.*--skip", {"skip": 1}, (1, 2, 3)),
        ('n,t\n1,"a\n2,b\n', "line 2.*--quote", {"quote": ""}, (1, '"a')),
        ("n,t\n1,é\n".encode("cp1252"), "line 2.*--encoding", {"encoding": "cp1252"}, (1, "é")),
        ("n\tt\r\n1\té\r\n".encode("utf-16"), "--encoding", {"encoding": "utf-16"}, (1, "é")),
    ],
)
def test_a_message_names_the_option_that_settles_it(load, text, words, option, row):
    with pytest.raises(SqlError, match=f"(?s){words}"):
        load(text)
    assert load(text, **option)[0] == row


@pytest.mark.parametrize("block_bytes", [2**20, 61])
def test_backslashes_may_escape_quotes(load, monkeypatch, block_bytes):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", block_bytes)
    choose = random.Random(2).choices
    texts = ["plain"] * 20 + ["".join(choose('a,"\\\n', k=n % 9)) + '"' for n in range(100)]
    rows = [(n, text, "C:\\\\") for n, text in enumerate(texts)]
    quoted = [text.replace("\\", "\\\\").replace('"', '\\"') for text in texts]
    assert load("n,t,u\n" + "".join(f'{n},"{t}",C:\\\\\n' for n, t in enumerate(quoted))) == rows
    assert "backslash" in load.notices[0]


def test_a_backslash_is_ordinary_where_it_can_be(load):
    assert load('n,t\n1,"C:\\a\\"\n2,"\\\\b"\n') == [(1, "C:\\a\\"), (2, "\\\\b")]


def test_nan_beside_long_integers_is_null(db, load):
    text, rows = "n,v\n1,9007199254740993\n2,NaN\n", [(1, 2**53 + 1), (2, None)]
    assert load(text) == rows and types(db)["v"] == "bigint"
    assert load(text) == sorted(2 * rows, key=str)  # into the table that now exists
    assert load.notices == ['NaN is NULL in column "v", whose type is bigint']


def test_repeated_names_are_numbered(db, load):
    text = "Sum,sum,sum_2,SUM\n1,2,3,4\n"
    assert load(text) == [(1, 2, 3, 4)] and len(load.notices) == 2
    assert list(types(db)) == ["sum", "sum_3", "sum_2", "sum_4"]
    assert load(text) == 2 * [(1, 2, 3, 4)]


def test_the_last_row_has_a_say_in_the_type(db, load, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 4000)
    text = "a,b,c,d\n" + "".join(f"{n},{n},{n},01/02/2024\n" for n in range(2000))
    rows = load(text + "2000,0.5,unknown,13/02/2024\n")
    assert list(types(db).values()) == ["bigint", "numeric(18,1)", "text", "date"]
    assert rows[7] == (7, 7, "7", dt.date(2024, 2, 1))
    assert 'line 2002, value "unknown"' in load.notices[0]


@pytest.mark.parametrize(
    "last", ["1,2.5,x,", "007,2.5,x,", "1,2.125,x,", "1.0,2,x,", "1,NaN,x,", '1,2,5" x,', "1,2,x,y"]
)
def test_a_guess_from_the_start_changes_nothing(db, load, monkeypatch, last):
    text = "a,b,c,\n" + "".join(f"{n},{n}.5,x,\n" for n in range(2, 600)) + f"{last}\n2,0,x,\n"
    outcomes = []
    for size in (2**20, 1000):
        monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
        counts = []
        outcomes.append((sorted(map(repr, load(text, progress=counts.append))), types(db)))
        assert sum(counts) == 600
        db.sql("DROP TABLE t")
    assert outcomes[0] == outcomes[1]


@pytest.mark.parametrize("stray", ["", '5" '])
@pytest.mark.parametrize("name", ["t.csv", "t.csv.gz"])
def test_rows_may_straddle_blocks(load, monkeypatch, stray, name):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 97)
    choose = random.Random(1).choices
    rows = [(n, "x" + "".join(choose('a,"\n\ré', k=n % 70)), f"{stray}y") for n in range(200)]
    lines = ['{},"{}",{}\r\n'.format(n, text.replace('"', '""'), last) for n, text, last in rows]
    data = "".join(["n,t,u\r\n", *lines]).encode()
    assert load(gzip.compress(data) if name.endswith("gz") else data, name) == rows


@pytest.mark.parametrize(
    ("line", "place"),
    [
        ("x,a,2024-01-01", 'column "n", value "x"'),
        ("99999,a,2024-01-01", 'column "n", value "99999"'),
        (",a,2024-01-01", 'column "n"'),
        ("1,too long,2024-01-01", 'column "t", value "too long"'),
        ("1,a,2024-02-30", 'column "d", value "2024-02-30"'),
        ("1,a", 'value "1,a"'),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_loaded(db, load, monkeypatch, line, place):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1000)
    db.sql("CREATE TABLE t (n smallint NOT NULL, t varchar(3), d date); INSERT INTO t VALUES (1)")
    good = '1.0,"a\nb",2024-01-01\n\n' * 100
    with pytest.raises(SqlError) as caught:
        load(f"N,T,D\n{good}{line}\n{good}")
    assert caught.value.detail.endswith(f't.csv", line 302, {place}.')
    assert db.sql("TABLE t").num_rows == 1


def test_patterns_and_columns_in_any_order(db, tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,2\n")
    (tmp_path / "2.csv").write_text("B;A\n2.5;3\n")
    counts = []
    assert db.load("t", tmp_path / "*.csv", "B", progress=counts.append) == sum(counts) == 2
    assert db.sql("TABLE t ORDER BY a").to_pydict() == {"a": [1, 3], "b": [2, Decimal("2.5")]}


def test_tpc_files(db, load):
    text = '1|"a, b |1996-01-02|\n2|||\n'
    rows = [(1, '"a, b ', dt.date(1996, 1, 2)), (2, None, None)]
    assert load(text, "t.tbl") == rows
    db.sql("DROP TABLE t; CREATE TABLE t (n int, t text, d date)")
    assert load(text, "t.dat") == rows


@pytest.mark.parametrize(
    ("cells", "notice"),
    [
        (["1", "2", "Total"], 'line 4, value "Total"'),
        (["$12", "$13"], 'line 2, value "$12"'),
        (["9007199254740993", "Infinity"], 'line 3, value "Infinity"'),
        (["2024-01-31 10:00+01", "2024-01-31 10:00"], 'line 3, value "2024-01-31 10:00"'),
    ],
)
def test_a_notice_shows_the_value_that_makes_a_column_text(load, cells, notice):
    rows = list(enumerate(cells))
    assert load("n,v\n" + "".join(f"{n},{cell}\n" for n, cell in rows)) == rows
    assert len(load.notices) == 1 and load.notices[0].endswith(notice)


def test_another_spelling_of_null(load):
    assert load("n,x,t\n1,-,a\n2,5,-\n", null="-") == [(1, None, "a"), (2, 5, None)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"_SUCCESS": ""}, "no files to load"),
        ({"a.csv": "\n\n"}, "has no rows"),
        ({"a.csv": "PK\x03\x04"}, "a workbook or a ZIP archive"),
        ({"a.csv": "a,b\n1,2\n", "b.csv": "a,c\n1,2\n"}, "does not have the same columns"),
        ({"a.csv": "a\n1\n", "k=1/b.csv": "a\n2\n"}, "does not have the same columns"),
        ({"a.csv": "a\n1\n", "b.parquet": ""}, "Parquet and text files"),
        ({"a.parquet": "", "_delta_log/0.json": ""}, "a Delta table"),
        ({"k=1/k=2/a.csv": "a\n1\n"}, 'two folders that name column "k"'),
    ],
)
def test_folders_that_make_no_table(db, tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    with pytest.raises(SqlError, match=message):
        db.load("t", tmp_path)
