"""psycopg, SQLAlchemy and pandas."""

import datetime
from contextlib import suppress
from decimal import Decimal
from functools import partial

import pandas as pd
import psycopg
import pytest
import sqlalchemy as sa
from sqlalchemy.engine import ObjectKind


@pytest.fixture
def connection(dsns):
    with psycopg.connect(dsns[0]) as connection:
        yield connection
        connection.rollback()


@pytest.fixture(scope="module")
def engines(dsns):
    made = [
        sa.create_engine("postgresql+psycopg://", creator=partial(psycopg.connect, dsn))
        for dsn in dsns
    ]
    yield made
    for engine in made:
        engine.dispose()


@pytest.mark.parametrize("binary", [False, True])
def test_server_side_cursors_interleave(connection, binary):
    with (
        connection.cursor("many", binary=binary) as many,
        connection.cursor("few", scrollable=True) as few,
    ):
        many.execute("SELECT id * 3000 - i FROM item, generate_series(0, %s) i", [2999])
        first = many.fetchmany(5)
        few.execute("SELECT name FROM item WHERE id <= %s ORDER BY id", [3])
        few.scroll(2, "absolute")
        assert few.fetchall() == [("item 3",)]
        assert sorted(first + many.fetchall()) == [(n,) for n in range(1, 300_001)]


def test_a_cursor_computes_only_what_is_fetched(connection):
    with connection.cursor("endless") as cursor:
        cursor.execute("SELECT id FROM item, generate_series(1, 1000000000000)")
        assert len(cursor.fetchmany(3)) == 3
    assert connection.execute("SELECT count(*) FROM item").fetchone() == (100,)


def test_a_cursor_that_has_failed_does_not_seem_complete(connection):
    connection.execute(
        "DECLARE c CURSOR FOR SELECT 1 / (i - 900000) FROM generate_series(1, 900000) i"
    )
    with pytest.raises(psycopg.errors.DivisionByZero), connection.transaction():
        connection.execute("MOVE ALL IN c")
    with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState):
        connection.execute("FETCH ALL FROM c")


@pytest.mark.parametrize(
    "number", ["0", "-0", "1e-4", "9.9e-5", "0.1", "-120", "999999999999999", "1e15", "NaN"]
)
def test_one_row_reads_as_it_does_among_several(connection, number):
    query = f"SELECT '{number}'::float8, -7, NULL::int, 'a'::char(2) FROM generate_series(1, %s)"
    one, two = (connection.execute(query, [rows]).pgresult for rows in (1, 2))
    assert [one.get_value(0, at) for at in range(4)] == [two.get_value(1, at) for at in range(4)]


def test_lists_are_parameters(connection):
    query = "SELECT array_agg(id ORDER BY id) FROM item WHERE id = ANY (%s) OR name = ANY (%s)"
    assert connection.execute(query, [[3, 70000], ["item 9", 'a "b"']]).fetchone() == ([3, 9],)


@pytest.mark.parametrize(
    ("type", "values"),
    [
        ("bigint", [1, -7, 40000, 2**40, 5, 6]),
        ("text", ["", "a", "é", "long " * 9, "b", "c"]),
        ("char(4)", ["a", "b  ", "cd", "e", "f", "g"]),
        ("numeric(9,3)", [Decimal(text) for text in ("1", "2.50", "-0.125", "70", "8", "9.9")]),
        ("double precision", [0.0, 1.5, -2.0, 1e100, 4.0, 5.0]),
        ("date", [datetime.date(2020, month, 1) for month in range(1, 7)]),
    ],
)
def test_a_lookup_by_distribution_key_goes_to_its_segment(connection, type, values):
    connection.execute(f"CREATE TABLE keyed (k {type}, n integer) DISTRIBUTED BY (k)")
    connection.cursor().executemany("INSERT INTO keyed VALUES (%s, 1)", [[v] for v in values])
    lookup = "SELECT count(*), sum(n) FROM keyed WHERE k = %s"
    for value in values:
        assert connection.execute(lookup, [value], prepare=True).fetchone() == (1, 1)
    assert connection.execute(lookup, [None], prepare=True).fetchone() == (0, None)
    assert "Gather Motion 1:1" in str(
        connection.execute(f"EXPLAIN {lookup}", values[:1]).fetchall()
    )


def test_part_of_a_distribution_key_goes_to_every_segment(connection):
    connection.execute(
        "CREATE TABLE pairs AS SELECT id % 2 a, id b FROM item DISTRIBUTED BY (a, b)"
    )
    connection.execute("PREPARE whole AS SELECT b FROM pairs WHERE b = $1 AND a = $1 % 2 LIMIT 1")
    found = [connection.execute(f"EXECUTE whole({b})").fetchall() for b in range(1, 9)]
    assert found == [[(b,)] for b in range(1, 9)]
    assert "Motion 1:1" in str(connection.execute("EXPLAIN EXECUTE whole(1)").fetchall())
    assert connection.execute("SELECT count(*) FROM pairs WHERE a = 1").fetchone() == (50,)


def reflected(engine):
    inspector = sa.inspect(engine)
    aspects = "columns pk_constraint unique_constraints indexes foreign_keys check_constraints"
    found = {
        (name, aspect): repr(value)
        for aspect in [*aspects.split(), "table_comment"]
        for (_, name), value in getattr(inspector, f"get_multi_{aspect}")(
            kind=ObjectKind.ANY
        ).items()
    }
    lists = "table_names view_names materialized_view_names sequence_names enums domains"
    return found | {
        it: sorted(map(repr, getattr(inspector, f"get_{it}")())) for it in lists.split()
    }


def test_sqlalchemy_reflects_what_it_does_from_postgres(engines):
    ours, theirs = map(reflected, engines)
    assert ours == theirs and "'identity': {'always': True" in ours["sale", "columns"]
    assert "shop" in sa.inspect(engines[0]).get_schema_names()


def test_sqlalchemy_changes_and_streams_a_reflected_table(engines):
    item = sa.Table("item", sa.MetaData(), autoload_with=engines[0])
    with engines[0].connect() as connection:
        connection.execute(item.insert(), [{"id": 101}, {"id": 102}])
        connection.execute(item.update().where(item.c.id == 102).values(name="last"))
        query = sa.select(item.c.name).where(item.c.id > 99).order_by(item.c.id)
        names = connection.execution_options(yield_per=2).scalars(query).all()
    assert names == ["item 100", "none", "last"]


def test_sqlalchemy_draws_a_serial_key_without_returning(engines):
    key = sa.Column("id", sa.Integer, primary_key=True)
    table = sa.Table("drawn", sa.MetaData(), key, implicit_returning=False)
    with engines[0].connect() as connection:
        table.create(connection)
        keys = [connection.execute(table.insert()).inserted_primary_key for _ in range(2)]
    assert keys == [(1,), (2,)]


def test_pandas_writes_and_reads_a_frame(engines):
    frame = pd.DataFrame(
        {
            "n": [1, 2, 3],
            "Weight": [0.5, None, 2.0],
            "word": ["a", None, "c'd"],
            "ok": [True, False, True],
            "at": pd.to_datetime(["2020-01-02 03:04:05", None, "2021-01-01 00:00:00"]),
        }
    )
    results = []
    for engine in engines:
        for mode in ("fail", "replace", "append"):
            frame.to_sql("frame", engine, if_exists=mode)
        whole = pd.read_sql("frame", engine).sort_values("n", ignore_index=True)
        sums = pd.read_sql("SELECT ok, sum(n) FROM frame GROUP BY 1 ORDER BY 1", engine)
        results.append((whole, sums))
    assert len(results[0][0]) == 6
    for ours, theirs in zip(*results, strict=True):
        pd.testing.assert_frame_equal(ours, theirs)


@pytest.mark.parametrize("wanted", ["any", "read-write", "read-only", "primary", "standby"])
@pytest.mark.parametrize("read_only", ["on", "off"])
def test_libpq_chooses_a_server_by_its_session_attributes(dsns, wanted, read_only):
    def connects(dsn):
        options = f"-c default_transaction_read_only={read_only}"
        with suppress(psycopg.OperationalError):
            psycopg.connect(dsn, target_session_attrs=wanted, options=options).close()
            return True

    assert connects(dsns[0]) == connects(dsns[1])


def test_a_plan_in_json_arrives_parsed(connection):
    ((plans,),) = connection.execute("EXPLAIN (FORMAT JSON) TABLE item")
    assert plans[0]["Plan"]["Node Type"] == "Gather Motion"


@pytest.mark.parametrize("binary", [False, True])
def test_every_type_goes_out_and_in(dsns, binary):
    def round_trip(dsn):
        with psycopg.connect(dsn) as connection, connection.transaction(force_rollback=True):
            cursor = connection.cursor(binary=binary)
            result = cursor.execute("TABLE typed ORDER BY n").pgresult
            values = [result.get_value(0, at) for at in range(result.nfields)]
            numbers = ", ".join(f"${at + 1}" for at in range(len(values)))
            insert, types = (
                f"INSERT INTO typed VALUES ({numbers})",
                map(result.ftype, range(len(values))),
            )
            connection.pgconn.exec_params(
                insert.encode(), values, list(types), [binary] * len(values)
            )
            return connection.execute("TABLE typed ORDER BY n").fetchall()

    ours, theirs = map(round_trip, dsns)
    assert ours == theirs and len(ours) == 4
