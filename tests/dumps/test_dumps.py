"""Dumps restore unedited, and the copy then behaves as the original."""

import subprocess
from pathlib import Path

import psycopg
import pytest
from psycopg.errors import FeatureNotSupported

from tests.postgres import program

HERE = Path(__file__).parent
NEEDS_SKIPPED = ("lib.review", "lib.short_names", "lib.shortest")


def run(name, *arguments):
    process = subprocess.run([program(name), *arguments], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stderr


def restore(dsn, path):
    return run("psql", "-X", "-v", "ON_ERROR_STOP=1", "-f", path, dsn)


def rows(connection, query):
    with connection.cursor().copy(f"COPY ({query}) TO STDOUT") as copy:
        return sorted(b"".join(copy).splitlines())


@pytest.fixture(scope="module")
def dump(postgres, postgres_dsn, tmp_path_factory):
    """`dump(*options)` is the path of a dump of library.sql."""
    restore(postgres_dsn, HERE / "library.sql")

    def with_options(*options):
        path = tmp_path_factory.mktemp("dump") / "library.sql"
        run("pg_dump", *options, "-f", path, postgres_dsn)
        return path

    return with_options


@pytest.fixture
def ours(cluster):
    with psycopg.connect(cluster().dsn, autocommit=True) as connection:
        yield connection
        connection.execute('DROP SCHEMA IF EXISTS lib, "Odd schema", dw CASCADE')
        connection.execute('DROP EXTENSION IF EXISTS citext, btree_gist, "uuid-ossp"')


def assert_same_rows(ours, postgres):
    names = postgres.execute("""
        SELECT oid::regclass::text FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S')
        AND relnamespace IN ('lib'::regnamespace, '"Odd schema"'::regnamespace)
    """).fetchall()
    assert len(names) > 25
    for (name,) in names:
        columns = "last_value, is_called" if name.endswith(("_seq", ".card")) else "*"
        query = f"SELECT {'count(*)' if name == 'lib.nothing' else columns} FROM {name}"
        if name not in NEEDS_SKIPPED:
            assert rows(ours, query) == rows(postgres, query), name


def outcome(connection, statement):
    try:
        with connection.transaction(force_rollback=True):
            return connection.execute(statement).statusmessage
    except psycopg.Error as error:
        return error.sqlstate


def test_psql_restores_a_dump(cluster, ours, postgres, dump):
    messages = restore(cluster().dsn, dump())
    assert messages.count("NOTICE") == 1
    for name in ("function lib.is_short", 'trigger "touching"', 'view "short_names"'):
        assert name in messages
    assert_same_rows(ours, postgres)
    for query in (
        "SELECT max(grade), min(grade) FROM lib.book",
        "SELECT obj_description('lib.member'::regclass, 'pg_class')",
        "SELECT col_description('lib.member'::regclass, 4)",
        "SELECT id, note FROM lib.review",
    ):
        assert rows(ours, query) == rows(postgres, query)
    for statement in (
        "INSERT INTO lib.member (name) VALUES ('new')",
        "INSERT INTO lib.member (name) VALUES ('')",
        "INSERT INTO lib.member (name, card) VALUES ('new', 1000)",
        "INSERT INTO lib.member (name, status) VALUES ('a', 'active'), ('A', 'active')",
        "UPDATE lib.member SET status = 'gone'",
        "INSERT INTO lib.book (isbn, price) VALUES ('1', 6)",
        "INSERT INTO lib.book (isbn, price) VALUES ('1', 4)",
        "INSERT INTO lib.book (isbn) VALUES ('x')",
        "UPDATE lib.book SET published = 1000 WHERE price > 5",
        "INSERT INTO lib.loan (day, branch) VALUES ('2030-01-01', 'east')",
        "INSERT INTO lib.loan_2023 VALUES (99, 10, 1, '2030-01-01', 'east')",
        "INSERT INTO lib.remark VALUES (2)",
    ):
        assert outcome(ours, statement) == outcome(postgres, statement), statement
    assert_same_rows(ours, postgres)  # the sequences have moved alike
    for statement, name in (
        ("UPDATE lib.remark SET id = 2", "touching"),
        ("DELETE FROM lib.remark", "kept"),
        ("INSERT INTO lib.review VALUES (2, 'bad')", "is_short"),
        ("INSERT INTO lib.motto_short VALUES ('x')", "is_short"),
        ("SELECT words FROM lib.review", "words"),
        ("INSERT INTO lib.booking VALUES (1, '[1,2)')", "booking_room_during_excl"),
        ("SELECT * FROM lib.shortest", "is_short"),
        ("SELECT * FROM lib.elsewhere", "elsewhere"),
    ):
        with pytest.raises(FeatureNotSupported, match=name):
            ours.execute(statement)
    # A row that breaks its foreign key is taken, and no join is left out on the key's account.
    ours.execute("INSERT INTO lib.loan (book, day, branch) VALUES (-1, '2024-01-01', 'east')")
    assert rows(ours, "SELECT count(*) FROM lib.loan JOIN lib.book b ON b.id = book") == [b"30"]


def test_the_shell_restores_a_dump_of_inserts_over_a_schema(cluster, command, ours, postgres, dump):
    schema = dump("--schema-only", "--create", "--quote-all-identifiers")
    whole = dump("--clean", "--if-exists", "--rows-per-insert=50")
    files = ("-f", schema, "-f", whole)
    command("shell", "-D", cluster().data_dir, "-v", "ON_ERROR_STOP=1", *files)
    assert_same_rows(ours, postgres)


def test_forms_of_other_servers(cluster, command, ours):
    command(
        "shell", "-D", cluster().data_dir, "-v", "ON_ERROR_STOP=1", "-f", HERE / "greenplum.sql"
    )
    for query, expected in {
        "SELECT id FROM dw.sale": "1 2 3",
        "SELECT id FROM dw.sale_1_prt_jan": "1 2",
        "SELECT id FROM dw.sale_1_prt_jan_2_prt_west": "1",
        "SELECT id FROM dw.sale_other": "3",
        "SELECT n FROM dw.step_1_prt_1": "4",
        "SELECT n FROM dw.step_1_prt_2": "10 6",
        "SELECT n FROM dw.step_1_prt_high": "99",
        "SELECT a FROM dw.pair_1_prt_one": "2",
        "SELECT word FROM dw.word WHERE word < 'a'": "Apple",
        "SELECT n FROM dw.latest": "99",
        "SELECT twice FROM dw.shop": "8",
    }.items():
        assert rows(ours, query) == expected.encode().split(), query
    assert outcome(ours, "INSERT INTO dw.step VALUES (0)") == "23514"
    assert outcome(ours, "INSERT INTO dw.pair VALUES (1, 'y')") == "23514"


def test_a_dump_in_utf16_is_told_so(cluster, command, tmp_path):
    path = tmp_path / "dump.sql"
    path.write_text("--\n\\restrict key\nSET lock_timeout = 0;\n", encoding="utf-16")
    stop = ("-v", "ON_ERROR_STOP=1")
    assert (
        "UTF-16" in command("shell", "-D", cluster().data_dir, *stop, "-f", path, status=1).stderr
    )
