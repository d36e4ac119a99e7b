from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

WORKLOADS = Path(__file__).parents[3] / "shared" / "workloads"
TIED_QUOTIENTS = (["0.10", "0.30"], ["0.30", "0.90"])  # which differ as floats
MOVIE_SCHEMA = """
    CREATE TABLE title (id int PRIMARY KEY, title text NOT NULL, production_year int, extra date);
    CREATE TABLE keyword (id int PRIMARY KEY, keyword text NOT NULL);
    CREATE TABLE movie_keyword (id int PRIMARY KEY, movie_id int, keyword_id int)"""
MOVIE_QUERY = """SELECT count(*) FROM title t, movie_keyword mk, keyword k
    WHERE t.id = movie_id AND k.id = keyword_id AND keyword = 'lighthouse'
    AND title LIKE '%Harbour%' AND production_year > 1970"""


def test_checking_and_reusing_ones_own_data(command, cluster, tmp_path):
    (tmp_path / "q2.sql").write_text("SELECT sum(at.n) FROM numbers AS at;")
    (tmp_path / "q10.sql").write_text("SELECT n FROM numbers ORDER BY n DESC LIMIT 1")
    (tmp_path / "q2.csv").write_text("sum\n6\n")
    (tmp_path / "q10.csv").write_text("n\n3\n")
    pq.write_table(pa.table({"n": [1, 2, 3]}), tmp_path / "numbers.parquet")
    words = ["bench", "tpch", "--scale", 7, "--queries", tmp_path, "--data", tmp_path, "--runs", 1]
    words += ["-D", cluster().data_dir]
    table_id = "SELECT 'tpch_sf7.numbers'::regclass::oid"

    output = command(*words, "--peers", "--compare", "anser.enable=off,anser.debug=off").stdout
    assert output.index("q2 ") < output.index("q10 ") and output.count("2 of 2 ran") == 4
    loaded = cluster().sql(table_id)
    assert "1 of 1 ran" in command(*words, "--answers", tmp_path, "--only", "10").stdout
    assert cluster().sql(table_id) == loaded

    pq.write_table(pa.table({"n": [2, 3]}), tmp_path / "numbers.parquet")
    failure = command(*words, "--answers", tmp_path, status=1)
    assert "wrong answer: (5,), expected (6,)" in failure.stdout
    assert failure.stderr == "ERROR:  failed or wrong: q2\n"
    cluster().sql("DROP SCHEMA tpch_sf7 CASCADE")


def test_decimal_quotients_are_not_judged_by_floats(command, cluster, tmp_path):
    (tmp_path / "half.sql").write_text("SELECT round(n * 1.00 / 200, 2), n / 2 FROM sums")
    (tmp_path / "tie.sql").write_text(
        "SELECT rank() OVER (ORDER BY sum(a) / sum(b)) FROM sums GROUP BY a"
    )
    (tmp_path / "wrong.sql").write_text("SELECT a / b + random() FROM sums")
    a, b = (pa.array(texts).cast(pa.decimal128(15, 2)) for texts in TIED_QUOTIENTS)
    pq.write_table(pa.table({"n": [57, 57], "a": a, "b": b}), tmp_path / "sums.parquet")
    words = ["--queries", tmp_path, "--data", tmp_path, "--dsn", cluster().dsn, "--runs", 1]
    failure = command("bench", "tpch", *words, "--peer", "duckdb", status=1)
    assert failure.stderr == "ERROR:  failed or wrong: wrong\n"


@pytest.mark.skipif(not WORKLOADS.exists(), reason="the suites' queries are not here")
@pytest.mark.parametrize(("suite", "count"), [("tpch", 22), ("tpcds", 99), ("job", 113)])
def test_suites(command, cluster, suite, count):
    words = ["--queries", WORKLOADS / suite / "queries", "--dsn", cluster().dsn, "--runs", 1]
    scale = ["--scale", 0.001 if suite == "job" else 0.03]  # with less, TPC-DS divides by zero
    assert f"{count} of {count} ran" in command("bench", suite, *words, *scale).stdout


def test_generated_movies_have_what_the_queries_ask_for(command, tmp_path):
    (tmp_path / "schema.sql").write_text(MOVIE_SCHEMA)
    (tmp_path / "1.sql").write_text(MOVIE_QUERY)
    (tmp_path / "2.sql").write_text("SELECT nothing FROM title")
    words = ["bench", "job", "--queries", tmp_path, "--scale", 0.01, "--runs", 1]
    output = command(*words, "--only", 1, "-D", tmp_path / "data", "--segments", 1).stdout
    assert "not IMDB" in output and "1 of 1 ran" in output

    with duckdb.connect() as movies:
        for file in tmp_path.glob("data/bench/*/*.parquet"):
            movies.sql(f"CREATE TABLE {file.stem} AS FROM '{file}'")
        assert movies.sql("SELECT count(*) FROM title").fetchall() == [(25_000,)]
        assert movies.sql(MOVIE_QUERY).fetchall()[0][0] > 0
        most_used = """SELECT keyword FROM keyword k JOIN movie_keyword ON keyword_id = k.id
            GROUP BY 1 ORDER BY count(*) DESC LIMIT 1"""
        assert movies.sql(most_used).fetchall() == [("lighthouse",)]


@pytest.mark.parametrize(
    ("schema", "words", "message"),
    [
        ("", [], "job needs --schema"),
        (MOVIE_SCHEMA, ["--scale", 5], "--scale must be at most 1"),
        (MOVIE_SCHEMA, ["--save", "saved"], "job needs --data for --save"),
        ("CREATE TABLE books (id int)", [], 'cannot generate table "books"'),
    ],
    ids=["no schema", "too large", "saved", "other table"],
)
def test_movies_that_cannot_be_generated(command, cluster, tmp_path, schema, words, message):
    (tmp_path / "schema.sql").write_text(schema)
    (tmp_path / "1.sql").write_text("SELECT 1")
    words = [*words, "--queries", tmp_path, "--dsn", cluster().dsn]
    assert message in command("bench", "job", *words, status=1).stderr
