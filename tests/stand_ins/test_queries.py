"""Queries on tables that are marked as stand-ins."""

import pytest

from mppsim.errors import SqlError
from mppsim.plan.stand_ins import CAVEAT


@pytest.fixture
def session(cluster):
    with cluster().connect() as connection:
        connection.sql(
            "CREATE TEMP TABLE made WITH (stand_in = true) AS SELECT g::smallint AS a, 7 AS b"
            " FROM generate_series(0, 2) g; CREATE TEMP TABLE kept AS TABLE made;"
            " CREATE TEMP VIEW seen AS TABLE made"
        )
        yield connection


@pytest.mark.parametrize("sql", ["TABLE made", "TABLE seen", "EXPLAIN TABLE made"])
def test_every_query_says_so(session, sql):
    for _ in ("planned", "cached"):
        session.sql(sql)
        assert session.notices == [f"the rows of made are {CAVEAT}"]
    session.sql("TABLE kept")
    assert session.notices == []


@pytest.mark.parametrize(
    ("sql", "values"),
    [
        ("SELECT b / a FROM {} ORDER BY a", [None, 7, 3]),
        ("SELECT b % (a + 0.0) FROM {} ORDER BY a", [None, 0, 1]),
        ("SELECT nullif(b / a::real, 7) FROM {} ORDER BY a", [None, None, 3.5]),
        ("SELECT count(*) FROM kept WHERE a = (SELECT DISTINCT a FROM {} WHERE b = 7)", [1]),
    ],
)
def test_only_stand_ins_are_spared_errors_that_their_rows_cause(session, sql, values):
    assert session.sql(sql.format("made"))[0].to_pylist() == values
    with pytest.raises(SqlError, match=r"division by zero|more than one row"):
        session.sql(sql.format("kept"))


def test_a_filter_is_not_judged_on_empty_tables(session):
    session.sql("CREATE TEMP TABLE few (id int); CREATE TEMP TABLE many (id int)")
    plan = session.sql("EXPLAIN (VERBOSE) SELECT * FROM few JOIN many USING (id)")[0].to_pylist()
    refusals = [line for line in plan if "Refused" in line]
    assert refusals and all("cannot judge, with no rows and no stat" in line for line in refusals)
