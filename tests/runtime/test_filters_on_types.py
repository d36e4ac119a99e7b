"""Types held as text, and infinite times, as join keys: PostgreSQL's answers, with rows pruned."""

import pytest

from tests.generator.compare import connect, scratch_schema

PROBE_ROWS = 3000
# A key from the number n. The two tables spell its fraction differently.
KEYS = {
    "id": "md5(n::text)::uuid",
    "bytes": "decode(md5(n::text), 'hex')",
    "document": """('{"a": [' || n || FRACTION || ']}')::jsonb""",
    "integers": "ARRAY[n, NULL]",
    "numerics": "('{' || n || FRACTION || '}')::numeric[]",
    "texts": "ARRAY['a b', n::text]",
    "day": "CASE n WHEN 1 THEN '-infinity' WHEN 31 THEN 'infinity' ELSE date '2020-01-01' + n END",
    "moment": "CASE n WHEN 1 THEN '-infinity' WHEN 31 THEN 'infinity' ELSE to_timestamp(n) END",
    "label": "n::text::label",
}


@pytest.fixture(scope="module")
def ours(cluster, postgres):
    columns = ", ".join(f"CASE WHEN n % 97 > 0 THEN {key} END AS {c}" for c, key in KEYS.items())
    with connect(cluster(3).dsn) as connection, scratch_schema(connection):
        for database in (connection, postgres):
            labels = ", ".join(f"'{n}'" for n in range(PROBE_ROWS, 0, -1))
            database.execute(f"CREATE TYPE label AS ENUM ({labels})")
        for table, step, fraction in (("build", 30, "'.0'"), ("probe", 1, "''")):
            rows = f"SELECT n, {columns} FROM generate_series(1, {PROBE_ROWS}, {step}) n"
            for database in (connection, postgres):
                database.execute(f"CREATE TABLE {table} AS {rows.replace('FRACTION', fraction)}")
        connection.execute("SET optimizer_enable_motion_broadcast = off")
        yield connection


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("profile", ["adaptive", "classic"])
def test_answers_are_unchanged_and_rows_are_pruned(ours, postgres, profile, key):
    ours.execute(f"SET anser.profile = {profile}; SET anser.cost_gate = off")
    query = f"SELECT b.n, p.n FROM build b JOIN probe p USING ({key}) ORDER BY 1"
    expected = postgres.execute(query).fetchall()
    assert len(expected) > 90 and ours.execute(query).fetchall() == expected
    (pruned,) = ours.execute("SELECT sum(rows_pruned) FROM anser_last_query").fetchone()
    assert pruned > 0.9 * PROBE_ROWS
