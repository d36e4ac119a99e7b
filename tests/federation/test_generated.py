"""Generated queries give the same rows with pushdown on, with it off, and on a local copy.

For a longer run: FEDERATION_SEEDS=0:20 FEDERATION_QUERIES=300 pytest tests/federation -k generated
"""

import os
import re
from dataclasses import replace
from random import Random

import psycopg
import pytest

from tests.generator.compare import answer, difference, set_all, tables_of
from tests.generator.statements import make_settings, make_statement

SEEDS = range(*map(int, os.environ.get("FEDERATION_SEEDS", "0:1").split(":")))
QUERIES = int(os.environ.get("FEDERATION_QUERIES", "30"))

_POSTGRES_ONLY = ["bytea", "jsonb", "integer[]", "numeric[]", "text[]"]  # as they are written here
# For each type of source: the types that it lacks, with the nearest that it has, if any...
NEAREST = {
    "postgres": {},
    "mariadb": {"numeric": "numeric(30,6)", "boolean": None, "time": None, "interval": None}
    | dict.fromkeys(["uuid", *_POSTGRES_ONLY]),
    "duckdb": {"numeric": "numeric(30,6)", "char(10)": "text", "varchar(12)": "text"}
    | dict.fromkeys(_POSTGRES_ONLY),
}
# ...its own names for types...
SPELLINGS = {
    "mariadb": {"real": "float", "timestamp": "datetime(6)", "timestamptz": "timestamp(6) NULL"}
}
# ...and collations that ignore case or trailing blanks, or sort by a locale.
COLLATIONS = {
    "postgres": ['"default"', "nocase", '"en-x-icu"'],
    "mariadb": ["utf8mb4_general_ci", "utf8mb4_bin", "latin1_swedish_ci"],
    "duckdb": ["nocase", "noaccent", "de"],
}


def adapted(table, source, random):
    """With only types that the source has, and with texts that its collations confuse."""
    types = [NEAREST[source].get(column.type, column.type) for column in table.columns]
    kept = [at for at, type in enumerate(types) if type]

    def cell(text, column):
        if text is not None and column.family == "text":
            return random.choice([text, text, text.upper(), f"{text} "])
        return "1" if source == "mariadb" and text in ("NaN", "-0") else text

    columns = [replace(table.columns[at], type=types[at], not_null=False) for at in kept]
    rows = [[cell(row[at], table.columns[at]) for at in kept] for row in table.rows]
    return replace(table, columns=columns, rows=rows)


def as_stored(table, source, random):
    def spelled(column):
        if column.family == "text":
            return f"{column.type} COLLATE {random.choice(COLLATIONS[source])}"
        return SPELLINGS.get(source, {}).get(column.type, column.type)

    return replace(table, columns=[replace(each, type=spelled(each)) for each in table.columns])


def attached_names(sql, random):
    """In some queries, some of the tables stay local."""
    share = random.choice([1, 1, 0.6])
    return re.sub(r"\bt\d AS a", lambda name: "r." * (random.random() < share) + name[0], sql)


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_queries(seed, remote, ours):
    random = Random(seed)
    tables = [adapted(table, remote.type, random) for table in tables_of(seed)]
    for table in tables:
        ours.execute(";".join(table.statements(distributed=True)))
        remote.run(f"DROP TABLE IF EXISTS {table.name}")
        for statement in as_stored(table, remote.type, random).statements(distributed=False):
            remote.run(statement)
    remote.attach(ours)
    faults, compared, collapsed = [], 0, 0
    while compared < QUERIES:
        local = make_statement(random, tables)
        ours.execute(set_all(settings := make_settings(random)))
        try:
            expected = None if local.changes else answer(ours, local)
        except psycopg.Error:
            continue
        if not (expected and expected.count):
            continue
        compared += 1
        statement = local._replace(sql=attached_names(local.sql, random))
        for pushdown in ("off", "on"):
            ours.execute(f"SET federation.pushdown = {pushdown}")
            if found := difference(ours, statement, expected):
                faults.append(f"-- {pushdown}: {found}\n{set_all(settings)}\n{statement.sql};")
        collapsed += "Foreign Scan on r " in str(
            ours.execute(f"EXPLAIN {statement.sql}").fetchall()
        )
    assert not faults, "\n\n".join(faults)
    assert collapsed
