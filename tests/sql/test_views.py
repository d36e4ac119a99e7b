"""What cannot be compared with PostgreSQL statement by statement; the rest is cases/stored.sql."""

import psycopg
import pytest

from tests.generator.compare import connect, scratch_schema

QUERIES = [
    "SELECT * FROM low",
    "TABLE low",
    "SELECT 'é' AS e, l.*, '2020-01-01'::timestamptz FROM ONLY low AS l (x)",
    "SELECT low.a, c FROM low NATURAL JOIN (SELECT 1 AS a, 4 AS c) other",
    "SELECT * FROM base",
]


@pytest.fixture
def db(cluster):
    with connect(cluster().dsn) as connection, scratch_schema(connection):
        connection.execute("CREATE TABLE base AS SELECT 1 AS a; CREATE VIEW low AS TABLE base")
        yield connection


@pytest.mark.parametrize("query", QUERIES)
def test_the_definition_that_is_shown_gives_the_views_rows(db, query):
    db.execute(f"SET timezone = 'Asia/Tokyo'; CREATE VIEW high AS {query}")
    rows = db.execute("TABLE high").fetchall()
    db.execute("CREATE OR REPLACE VIEW low AS SELECT a, 5 AS c FROM base")
    db.execute("SET timezone = 'UTC'; CREATE TEMP TABLE base AS SELECT 2 AS a")
    for shown in (
        "SELECT pg_get_viewdef('high'::regclass, true)",
        "SELECT definition FROM pg_views WHERE viewname = 'high'",
        "SELECT view_definition FROM information_schema.views WHERE table_name = 'high'",
    ):
        assert db.execute(db.execute(shown).fetchone()[0]).fetchall() == rows


def test_concurrent_replacements_commit_no_cycle(db, cluster):
    """The two lock no view in common, so only the check at commit can see the cycle."""
    db.execute("CREATE VIEW a AS TABLE base; CREATE VIEW c AS TABLE base")
    db.execute("CREATE VIEW b AS TABLE c; CREATE VIEW d AS TABLE a")
    (schema,) = db.execute("SELECT current_schema").fetchone()
    db.execute("BEGIN; CREATE OR REPLACE VIEW a AS TABLE b")
    with connect(cluster().dsn) as other:
        other.execute(f"SET search_path = {schema}; CREATE OR REPLACE VIEW c AS TABLE d")
    with pytest.raises(psycopg.errors.InvalidTableDefinition, match="would read itself"):
        db.execute("COMMIT")
    assert db.execute("TABLE b").fetchall() == [(1,)]


@pytest.mark.parametrize(
    "rival",
    [
        "DROP VIEW high",
        "DROP VIEW low",
        "CREATE OR REPLACE VIEW high AS SELECT 1 AS a, 2 AS b",
        "CREATE OR REPLACE VIEW low AS TABLE high",
    ],
)
def test_a_replacement_holds_off_changes_to_the_view_and_what_it_reads(db, cluster, rival):
    db.execute("CREATE VIEW high AS SELECT 1 AS a")
    (schema,) = db.execute("SELECT current_schema").fetchone()
    with db.transaction(), connect(cluster().dsn) as other:
        db.execute("CREATE OR REPLACE VIEW high AS TABLE low")
        other.execute(f"SET search_path = {schema}; SET statement_timeout = 100")
        with pytest.raises(psycopg.errors.QueryCanceled):
            other.execute(rival)
    assert db.execute("TABLE high").fetchall() == [(1,)]


def test_a_full_join_computes_a_volatile_side_once(db):
    side = "(SELECT g FROM generate_series(1, 200) g WHERE random() < 0.5)"
    query = f"SELECT count(*) FROM {side} l FULL JOIN generate_series(1, 200) r ON (SELECT g = r)"
    assert {db.execute(query).fetchone() for _ in range(4)} == {(200,)}
